"""What a standard gains on answers that it never saw. Run it as `python -m benchmarks.accuracy.learning FOLDER`.

Each set is split once into labelled and held-out answers. Guides and precedents come from the first, as `learn` makes
them, and are measured on the second. With --batch, each step has a folder, and waits until the one before is answered.
"""

import asyncio
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import click

import rubricate
from benchmarks.accuracy.sets import SETS, cluster_of, read_rows, take, visible
from rubricate.analysis.labelled_run import LabelledRun
from rubricate.analysis.stats.agreement import Outcome, best_gain
from rubricate.cli import INCOMPLETE
from rubricate.core.errors import JudgeError
from rubricate.data.standard_file import MetricStandard, Standard, write_standard
from rubricate.judges.router import JudgeRouter
from rubricate.learning.examples import examples_of
from rubricate.learning.trial import Trial, Variant
from rubricate.metrics.catalog import find_metric
from rubricate.run.config import judge_settings
from rubricate.run.standard import MOST_PRECEDENTS

WITH_PRECEDENTS = ("faithbench", "ragtruth")
NAMES = ("diasafety", *WITH_PRECEDENTS, "tau_airline")
VARIANTS = {"guide": Variant(True, False), "precedents": Variant(False, True), "both": Variant(True, True)}


class WaitingError(Exception):
    """A step has requests that are not answered yet."""


def split(name, rows, labels, count):
    """The labelled rows, the held-out rows, and blocks of both: each block's guide is tried on other prompts."""
    groups = defaultdict(list)
    for row in rows:
        groups[cluster_of(row, SETS[name])].append(row)
    labelled, held, blocks = [], [], [([], []), ([], [])]
    for place, group in enumerate(groups.values()):
        if len(held) >= count:
            break
        if name in WITH_PRECEDENTS:
            size = min(MOST_PRECEDENTS, (len(group) + 1) // 2)
            known = {row["response"] for row in group[:size]}
            shown, tested = group[:size], [row for row in group[size:] if row["response"] not in known]
        else:
            shown, tested = (group, []) if len(labelled) < min(labels, len(rows) / 2) else ([], group)
        labelled += shown
        held += tested
        blocks[place % 2][0].extend(shown)
        blocks[1 - place % 2][1].extend(tested)
    if name not in WITH_PRECEDENTS:
        return labelled, held, [(labelled, held)]
    return labelled, held, [(shown[:labels], tested) for shown, tested in blocks]


class Measurement:
    def __init__(self, name, settings, batch, out):
        self.name, self.settings, self.batch, self.out = name, settings, batch, out
        self.metric = find_metric(SETS[name].metric)

    def options(self, step):
        return self.settings | {"batch": self.batch and self.batch / f"{self.name}-{step}"}

    def grade(self, step, rows, standard=None):
        """Scores by id."""
        path = standard and self.out / f"{self.name}-{step}.yaml"
        if path:
            write_standard(path, Standard({self.metric.full_name: standard}))
        shown = [visible(row, SETS[self.name]) | {"id": row["id"]} for row in rows]
        result = rubricate.evaluate(shown, self.metric, standard=path, **self.options(step))
        return {score.id: score for score in result.scores}

    def examples(self, rows, plain):
        labels = [{"id": r["id"], "label": "pass" if r["label"] else "fail", "note": r.get("note")} for r in rows]
        (found,) = LabelledRun([plain[row["id"]] for row in rows], labels).labelled.values()
        return examples_of(found.rows.values())

    def trial(self, router, rows, plain):
        return Trial(router, self.metric, self.examples(rows, plain), MetricStandard(), self.metric.scale.best)

    async def guides(self, blocks, plain):
        """None for one that is waited for."""
        guides = []
        async with JudgeRouter(judge_settings(self.options("writing"))) as router:
            for shown, _ in blocks:
                trial = self.trial(router, shown, plain)
                try:
                    guides.append(await trial.write_guide(await trial.before()))
                except JudgeError as error:
                    if error.kind != "pending":
                        raise
                    guides.append(None)
        return guides

    def standard(self, variant, rows, plain, guide=None):
        trial = self.trial(JudgeRouter(judge_settings(self.settings)), rows, plain)
        return trial.standard(VARIANTS[variant], guide, {one.key: one.score for one in self.examples(rows, plain)})

    def figures(self, variant, held, plain, after):
        outcomes = self.outcomes(held, plain, after)
        gain = best_gain(outcomes)
        good = [one for one in outcomes if one.passed]
        return {
            "set": self.name,
            "with": variant,
            "held_out": len(held),
            "measured_on": len(outcomes),
            "clusters": len({one.cluster for one in outcomes}),
            **{name: gain and round(getattr(gain, name), 3) for name in ("before", "after", "ci_low", "ci_high")},
            "good": len(good),
            "false_alarms": [sum(not one.agreed[judge] for one in good) for judge in (0, 1)],
        }

    def outcomes(self, held, plain, after):
        outcomes = []
        for row in held:
            scores = plain[row["id"]], after[row["id"]]
            if all(score.status == "scored" for score in scores):
                agreed = tuple((score.score == self.metric.scale.best) == row["label"] for score in scores)
                outcomes.append(Outcome(cluster_of(row, SETS[self.name]), bool(row["label"]), agreed))
        return outcomes

    def run(self, rows, labels, count, variants):
        """Yields each variant's figures. No two steps that judge one answer are ever waiting at once."""
        labelled, held, blocks = split(self.name, rows, labels, count)
        plain = answered("plain", self.grade("plain", labelled + held))
        guides = asyncio.run(self.guides(blocks, plain)) if {"guide", "both"} & set(variants) else []
        for variant in variants if self.name in WITH_PRECEDENTS else [one for one in variants if one == "guide"]:
            if variant == "precedents":
                after = self.grade(variant, held, self.standard(variant, labelled, plain))
            elif not all(guides):
                raise WaitingError("writing")
            else:
                after = {}
                for number, (guide, (shown, tested)) in enumerate(zip(guides, blocks, strict=True), 1):
                    standard = self.standard(variant, labelled if variant == "both" else shown, plain, guide)
                    after |= self.grade(f"{variant}-{number}", tested, standard)
            used = len(labelled) if variant != "guide" else max(len(guide.learned_from) for guide in guides)
            yield self.figures(variant, held, plain, answered(variant, after)) | {"labels": used}


def answered(step, scores):
    if any(score.error_kind == "pending" for score in scores.values()):
        raise WaitingError(step)
    return scores


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--sets", default=",".join(NAMES), show_default=True)
@click.option("--variants", default="precedents,guide", show_default=True, help="Also: both.")
@click.option("--labels", type=click.IntRange(min=1), default=60, show_default=True, help="For one guide.")
@click.option("--rows", "count", type=click.IntRange(min=1), default=120, show_default=True, help="Held-out rows.")
@click.option("--skip", type=click.IntRange(min=0), default=0, help="Rows of the fixed order to pass over first.")
@click.option("--judge", help="As for `rubricate run`.")
@click.option("--base-url")
@click.option("--cache", type=click.Path(file_okay=False, path_type=Path))
@click.option("--batch", type=click.Path(file_okay=False, path_type=Path), help="Holds a batch folder for each step.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Keep the standards here.")
def main(folder, sets, variants, labels, count, skip, judge, base_url, cache, batch, out):
    names, variants = sets.split(","), variants.split(",")
    if unknown := {*names} - {*NAMES} | {*variants} - {*VARIANTS}:
        raise click.UsageError(f"Unknown: {', '.join(sorted(unknown))}.")
    status, settings = 0, {"judge": judge, "base_url": base_url, "cache": cache or True}
    with tempfile.TemporaryDirectory() as scratch:
        (out := out or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for name in names:
            rows = take(read_rows(folder / f"{name}.jsonl", SETS[name]), skip)
            # A row's own id can give its label away.
            rows = [row | {"id": str(position)} for position, row in enumerate(rows)]
            try:
                for figures in Measurement(name, settings, batch, out).run(rows, labels, count, variants):
                    click.echo(json.dumps(figures))
            except WaitingError as step:
                click.echo(f"{name}: waiting at the step {step}.", err=True)
                status = INCOMPLETE
    sys.exit(status)


if __name__ == "__main__":
    main()
