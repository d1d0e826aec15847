"""Fits the built-in judge's calibration on the fitting half of each labelled set, and writes it into the package.

    python -m benchmarks.accuracy.builtin_fit DATA_FOLDER --readings readings.jsonl

It needs scikit-learn. The weights are fitted to sentences. One rule then sets the band in which the judge abstains, for
every kind of question, with each case judged by weights fitted without its document. A band is safe if each set clears
the bar with 90% confidence, and if passes and fails each reach it on their own, as they must where most answers are
good or most are bad. Of the safe bands that decide most, to within 1% of the cases, the widest is taken.
"""

import argparse
from itertools import product
from math import sqrt
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import msgspec
import numpy as np
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression

from benchmarks.accuracy.builtin_sets import SETS, KeptReadings, Tally, half
from rubricate.core.question import Parts
from rubricate.core.sentences import split_claims
from rubricate.judges.providers.local.builtin import PROCEDURES, grounding
from rubricate.judges.providers.local.builtin.calibration import FILE, Calibration
from rubricate.judges.providers.local.builtin.finding import Evidence
from rubricate.metrics.prompting.passages import Passages

LEAST_RIGHT, MOST_GOOD_FAILED = 0.88, 0.10
THRESHOLDS = [step / 4 for step in range(3, 15)]  # log-odds; nothing is decided at under two to one
SIGNALS = {
    "sentences_supported": """support conflict contradiction short_contradiction missing_figure misstated_field
        doubt_of_whole_source doubt_of_data doubt_among_claims belief_of_excerpt
        belief_among_claims overlap digest""",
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
    # The judge abstains on short summaries. They are fitted all the same, to keep the band safe for short answers.
    with patch.object(grounding, "is_short_summary", return_value=False):
        found = list(PROCEDURES[kind](parts, read))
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


def clears(outcomes, bar):
    """With 90% confidence. At most 100 outcomes count: those of a document go together, and users' data differs."""
    return bool(outcomes) and np.mean(outcomes) >= bar + 1.28 * sqrt(bar * (1 - bar) / min(100, len(outcomes)))


def is_safe(cases, verdicts):
    judged = list(zip(cases, verdicts, strict=True))
    for side in (0, 1):
        right = [case.label == side for case, given in judged if given == side]
        if not right or np.mean(right) < LEAST_RIGHT:
            return False
    for name in {case.set for case in cases}:
        pairs = [(given, case.label) for case, given in judged if case.set == name]
        right = [given == label for given, label in pairs if given is not None]
        spared = [given != 0 for given, label in pairs if label]
        if not (clears(right, LEAST_RIGHT) and clears(spared, 1 - MOST_GOOD_FAILED)):
            return False
    return True


def calibrated(cases, names):
    """The calibration, and what cross-validation expects of it on each set."""
    by_fold = [fitted([case for case in cases if case.fold != fold], names) for fold in range(FOLDS)]
    safe = {}
    for reject, accept in product(THRESHOLDS, THRESHOLDS):
        banded = [replace(one, reject=-reject, accept=accept) for one in by_fold]
        if is_safe(cases, verdicts := [verdict(case, banded[case.fold]) for case in cases]):
            safe[-reject, accept] = verdicts
    if not safe:
        raise SystemExit(f"No band clears the bar on {cases[0].set}.")
    fewest = min(verdicts.count(None) for verdicts in safe.values())
    as_good = [band for band, verdicts in safe.items() if verdicts.count(None) <= fewest + len(cases) / 100]
    reject, accept = max(as_good, key=lambda band: band[1] - band[0])
    expected = {}
    for name in dict.fromkeys(case.set for case in cases):
        judged = [
            (given, case.label) for case, given in zip(cases, safe[reject, accept], strict=True) if case.set == name
        ]
        expected[name] = Tally.of(*zip(*judged, strict=True))
    return replace(fitted(cases, names), reject=reject, accept=accept), expected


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
