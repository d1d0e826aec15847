"""Turns signals into a verdict: a logistic regression for each kind of question, with a band in which it abstains."""

from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from rubricate.core.value import Value
from rubricate.judges.providers.local.builtin.finding import UNSURE, Evidence, Finding

FILE = Path(__file__).with_name("calibration.json")  # written by benchmarks/accuracy/builtin_fit.py
_CLOSE = 0.5  # log-odds; a verdict this near its threshold is a close call


class Calibration(Value, frozen=True):
    weights: dict[str, float]
    intercept: float
    # Log-odds, between which the judge abstains.
    reject: float
    accept: float

    def log_odds(self, evidence: Evidence) -> float:
        return self.intercept + sum(weight * evidence.signals[name] for name, weight in self.weights.items())

    def decide(self, found: Evidence | Finding) -> Finding:
        if isinstance(found, Finding):
            return found
        odds = self.log_odds(found)
        if odds >= self.accept:
            return replace(found.if_likely, is_close=odds < self.accept + _CLOSE)
        if odds <= self.reject:
            return replace(found.if_unlikely, is_close=odds > self.reject - _CLOSE)
        return UNSURE if found.if_likely.verdict else found.if_likely  # a rule's reason says more


@cache
def calibrations() -> dict[str, Calibration]:
    """By kind of question."""
    return msgspec.json.decode(FILE.read_bytes(), type=dict[str, Calibration])
