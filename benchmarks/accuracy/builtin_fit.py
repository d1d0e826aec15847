"""Fits the built-in judge's calibration on the fitting half of each labelled set, and writes it into the package.

    python -m benchmarks.accuracy.builtin_fit DATA_FOLDER --readings readings.jsonl

It needs scikit-learn. The weights are fitted to sentences. The band in which the judge abstains is the one
likeliest to keep whole cases within the bar, when each is judged by weights fitted without its document.
"""

import argparse
from collections import defaultdict
from itertools import product
from math import log, sqrt
from pathlib import Path
from statistics import NormalDist
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression

from benchmarks.accuracy.builtin_sets import SETS, KeptReadings, Tally, half
from rubricate.core.question import Parts
from rubricate.core.sentences import split_claims
from rubricate.judges.providers.local.builtin import PROCEDURES
from rubricate.judges.providers.local.builtin.calibration import FILE, Calibration
from rubricate.judges.providers.local.builtin.finding import Evidence
from rubricate.metrics.prompting.passages import Passages

# The bar, with a margin on the 88% right that must hold on the other half.
LEAST_RIGHT, MOST_GOOD_FAILED = 0.92, 0.10
LEAST_DECIDED = defaultdict(lambda: 1 / 2, ragtruth=1 / 3)
SIGNALS = {
    "sentences_supported": """support conflict contradiction short_contradiction missing_figure misstated_field
        doubt_and_new_words doubt_of_whole_source doubt_of_data doubt_among_claims belief_of_excerpt
        belief_among_claims""",
    "answer_matches": "support backward_support backward_conflict overlap",
    "criteria_met": "support missing_figure excerpt_overlap passages_needed",
}
FOLDS = 8
FAILING = {"unsupported", "contradictory", "no"}


class Case(NamedTuple):
    set: str
    fold: int
    label: int
    found: list  # Evidence or a Finding for each sentence
    labels: list  # for each sentence; None where people labelled only the whole


def examined(kind, name, case, read):
    parts = Parts(prompt=case["prompt"], response=case["response"], reference=case.get("reference", ""))
    labels = [case["label"]]
    if kind == "criteria_met":
        parts = replace(parts, items=(case["constraint"],))
    elif kind == "sentences_supported":
        context = Passages()
        context.mark(case["context"])
        parts = replace(parts, items=tuple(split_claims(case["response"])), passages=tuple(context.texts))
        labels = list(sentence_labels(case, parts.items))
    # A margin is caution on top of the band, which would otherwise be fitted to undo it.
    found = [replace(one, margin=0.0) if isinstance(one, Evidence) else one for one in PROCEDURES[kind](parts, read)]
    return Case(name, int(case["document"][2:], 16) % FOLDS, case["label"], found, labels)


def sentence_labels(case, sentences):
    def span(text, start=0):
        return (at := case["response"].find(text, start)), at + len(text)

    wrong = [span(one["sentence"]) for one in case.get("sentence_labels", ()) if not one["label"]]
    wrong += case.get("unsupported_spans", ())
    end = 0
    for sentence in sentences:
        start, end = span(sentence, end)
        if wrong:
            yield int(not any(first < end and last > start for first, last in wrong))
        else:
            yield case["label"] if case["label"] or len(sentences) == 1 else None


def fitted(cases, names):
    examples = [
        (found.signals, label)
        for case in cases
        for found, label in zip(case.found, case.labels, strict=True)
        if isinstance(found, Evidence) and label is not None
    ]
    signals = np.array([[one[name] for name in names] for one, _ in examples], float)
    scale = signals.std(0) + 1e-9
    regression = LogisticRegression(C=0.3, max_iter=1000).fit(signals / scale, [label for _, label in examples])
    weights = dict(zip(names, (regression.coef_[0] / scale).round(3).tolist(), strict=True))
    return Calibration(weights, round(regression.intercept_.item(), 3), 0.0, 0.0)


def verdict(case, calibration):
    verdicts = {calibration.decide(found).verdict for found in case.found}
    return 0 if verdicts & FAILING else None if None in verdicts else 1


def tallies(cases, by_fold, reject, accept):
    banded = [replace(one, reject=reject, accept=accept) for one in by_fold]
    sets = {name: [case for case in cases if case.set == name] for name in dict.fromkeys(case.set for case in cases)}
    return {
        name: Tally.of([verdict(case, banded[case.fold]) for case in some], [case.label for case in some])
        for name, some in sets.items()
    }


def merit(name, tally):
    """The log of the chance that another 100 cases clear the bar. Being right counts double."""

    def clears(share, bar, count):
        error = sqrt(2 * bar * (1 - bar) / max(1, count))  # of the difference between two samples
        return log(max(NormalDist(bar, error).cdf(share), 1e-12))

    right = clears(tally.right, LEAST_RIGHT, 100 * tally.decided)
    fair = clears(1 - tally.good_failed, 1 - MOST_GOOD_FAILED, 50)
    return 2 * (right + fair) + clears(tally.decided, LEAST_DECIDED[name], 100)


def calibrated(cases, names):
    """The calibration, and what cross-validation expects of it on each set."""
    by_fold = [fitted([case for case in cases if case.fold != fold], names) for fold in range(FOLDS)]
    steps = [step / 4 for step in range(15)]
    expected = {(-reject, accept): tallies(cases, by_fold, -reject, accept) for reject, accept in product(steps, steps)}

    reject, accept = max(expected, key=lambda band: sum(merit(name, one) for name, one in expected[band].items()))
    return replace(fitted(cases, names), reject=reject, accept=accept), expected[reject, accept]


def fitting_cases(folder, kind, read):
    return [examined(kind, name, case, read) for name in SETS[kind] for case in half(folder, name, fitting=True)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--readings", type=Path, required=True, help="keeps the model's outputs between runs")
    options = parser.parse_args()
    readings, calibrations = KeptReadings(options.readings), {}
    for kind in SETS:
        calibrations[kind], expected = calibrated(
            fitting_cases(options.folder, kind, readings.read), SIGNALS[kind].split()
        )
        for name, tally in expected.items():
            print(
                f"{name}: {tally.decided:.0%} decided, {tally.right:.0%} right, {tally.good_failed:.0%} of good failed"
            )
    FILE.write_bytes(msgspec.json.format(msgspec.json.encode(calibrations)) + b"\n")
