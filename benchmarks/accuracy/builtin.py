"""Fits the built-in judge's thresholds on half of each labelled set, and reports on the other half.

    python -m benchmarks.accuracy.builtin DATA_FOLDER --readings readings.jsonl [--fit]

Rows are split by a hash of their document, so no document is in both halves. The model's raw outputs are kept in the
readings file, which makes a second run, or a search over thresholds, almost free.
"""

import argparse
import asyncio
import hashlib
import json
from itertools import product
from math import sqrt
from pathlib import Path

from rubricate.core.question import Parts
from rubricate.core.sentences import split_sentences
from rubricate.judges.providers.local.builtin import BuiltinProvider, criteria, grounding, matching, support
from rubricate.judges.providers.local.builtin.finding import Reading
from rubricate.judges.providers.local.builtin.support import Thresholds
from rubricate.judges.providers.local.builtin.words import words
from rubricate.metrics.prompting.passages import Passages

CRITERIA_A_ROW = 4


class KeptReadings:
    def __init__(self, path):
        self.path, self.provider, self.started = path, BuiltinProvider(), None
        lines = path.read_text().splitlines() if path.exists() else []
        self.readings = {(source, claim): Reading(*odds) for source, claim, *odds in map(json.loads, lines)}

    async def __call__(self, source, claim):
        if (source, claim) not in self.readings:
            self.started = self.started or asyncio.create_task(self.provider.start())
            await self.started
            reading = self.readings[source, claim] = await self.provider.read(source, claim)
            with self.path.open("a") as file:
                print(json.dumps([source, claim, reading.support, reading.conflict]), file=file)
        return self.readings[source, claim]


def overlap(claim, source, size):
    """The share of the claim's words (size 1) or word pairs (size 2) that the source has."""
    wanted, found = (set(zip(*(words(text)[at:] for at in range(size)), strict=False)) for text in (claim, source))
    return len(wanted & found) / len(wanted) if wanted else 0


class Grounding:
    thresholds = support.THRESHOLDS

    def cases(row):
        sentences, context = tuple(split_sentences(row["response"])), Passages()
        context.mark(row["context"])
        yield Parts(sentences, row["prompt"], row["response"], passages=tuple(context.texts)), row["label"]

    async def judge(parts, read, thresholds):
        verdicts = {finding.verdict for finding in await grounding.label_sentences(parts, read, thresholds)}
        return 0 if verdicts & {"unsupported", "contradictory"} else None if None in verdicts else 1

    def overlap(parts, size):
        return min(overlap(sentence, " ".join(parts.passages), size) for sentence in parts.items)


class Matching:
    thresholds = matching.THRESHOLDS

    def cases(row):
        yield Parts(prompt=row["prompt"], response=row["response"], reference=row["reference"]), row["label"]

    async def judge(parts, read, thresholds):
        return {"yes": 1, "no": 0}.get((await matching.match_answer(parts, read, thresholds))[0].verdict)

    def overlap(parts, size):
        return max(overlap(answer, parts.response, size) for answer in parts.reference.split(" OR "))


class Criteria:
    thresholds = support.THRESHOLDS

    def cases(row):
        for one in sorted(row["constraint_labels"], key=lambda one: fingerprint(one["constraint"]))[:CRITERIA_A_ROW]:
            yield Parts(items=(one["constraint"],), response=row["response"]), one["label"]

    async def judge(parts, read, thresholds):
        return {"yes": 1, "no": 0}.get((await criteria.judge_criteria(parts, read, thresholds))[0].verdict)

    def overlap(parts, size):
        return overlap(parts.items[0].partition(":")[2], parts.response, size)


SETS = {
    "qags": Grounding,
    "begin_wow": Grounding,
    "nq_answer_match": Matching,
    "realsumm_rubrics": Criteria,
    "memerag_fr_de": Grounding,
}


def fingerprint(text):
    return hashlib.blake2b(text.encode(), digest_size=8).digest()


def half(folder, name, *, fitting):
    rows = map(json.loads, (folder / f"{name}.jsonl").read_text(encoding="utf-8").splitlines())
    kept = (row for row in rows if (fingerprint(row.get("context") or row["prompt"])[0] % 2 == 0) == fitting)
    return [case for row in kept for case in SETS[name].cases(row)]


async def outcomes(task, cases, read, thresholds):
    """For each case that is decided, whether the verdict is right."""
    verdicts = await asyncio.gather(*(task.judge(parts, read, thresholds) for parts, _ in cases))
    return [verdict == label for verdict, (_, label) in zip(verdicts, cases, strict=True) if verdict is not None]


def overlap_accuracy(task, fitting, held_out, decided):
    """Word overlap, made to decide as many rows. Its kind and its split between yes and no are fitted too."""

    def accuracy(cases, count, size, share_rejected):
        labels = [label for _, label in sorted(cases, key=lambda case: task.overlap(case[0], size))]
        rejected = round(count * share_rejected)
        return (labels[:rejected].count(0) + labels[len(labels) - count + rejected :].count(1)) / count

    count = max(1, round(decided * len(fitting) / len(held_out)))
    choices = product((1, 2), (step / 10 for step in range(11)))
    return accuracy(held_out, decided, *max(choices, key=lambda choice: accuracy(fitting, count, *choice)))


def wilson(right, total, z=1.96):
    centre, spread = right + z * z / 2, z * sqrt(right * (total - right) / total + z * z / 4)
    return f"{(centre - spread) / (total + z * z):.0%}-{(centre + spread) / (total + z * z):.0%}"


async def fit(folder, names, read):
    for task in dict.fromkeys(SETS[name] for name in names):
        sets = [half(folder, name, fitting=True) for name in names if SETS[name] is task and name != "memerag_fr_de"]
        print(f"{task.__name__}: reject, accept, then right / decided on each set")
        for reject, accept in product((-5, -4, -3, -2.5, -2, -1), (0, 1, 2, 2.5, 3, 3.5, 4, 4.5)):
            results = [
                (await outcomes(task, cases, read, Thresholds(reject, accept, accept)), len(cases)) for cases in sets
            ]
            cells = (f"{sum(right) / len(right):.1%} / {len(right) / total:.1%}" for right, total in results)
            print(f"{reject:3} {accept:2}  ", "   ".join(cells))


async def report(folder, names, read):
    print("| Set | Cases | Decided | Right (95% interval) | Word overlap, same coverage |\n|---|---|---|---|---|")
    for name in names:
        task, fitting, held_out = SETS[name], half(folder, name, fitting=True), half(folder, name, fitting=False)
        right = await outcomes(task, held_out, read, task.thresholds)
        cells = [name, len(held_out), f"{len(right)} ({len(right) / len(held_out):.0%})", "", ""]
        if right:
            cells[3] = f"{sum(right) / len(right):.0%} ({wilson(sum(right), len(right))})"
            cells[4] = f"{overlap_accuracy(task, fitting, held_out, len(right)):.0%}"
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--readings", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--fit", action="store_true", help="try a grid of thresholds on the fitting half")
    options = parser.parse_args()
    asyncio.run((fit if options.fit else report)(options.folder, options.sets, KeptReadings(options.readings)))
