"""Criteria that must pass on every row. They are a gate by themselves."""

from typing import Literal

import msgspec

from rubricate.core.score import Score

Outcome = Literal["pass", "fail", "undecided"]

_FAILURES_NAMED = 3


class MustPass(msgspec.Struct):
    """How one candidate did on one metric's must-pass criteria."""

    checked: int = 0
    failed: int = 0
    unknown: int = 0
    examples: list[str] = []

    def add(self, score: Score) -> None:
        if not score.rubric_verdicts:
            # The row's criteria are not known, so it may have had one that must pass.
            if score.no_response:
                self._fail(score, "no response")
            elif score.status != "scored":
                self.unknown += 1
        for verdict in score.rubric_verdicts:
            if verdict.evaluated_rubric.must_pass:
                self.checked += 1
                if verdict.verdict is False or score.no_response:
                    self._fail(score, verdict.evaluated_rubric.description)
                elif verdict.verdict is None:
                    self.unknown += 1

    def _fail(self, score: Score, what: str) -> None:
        self.failed += 1
        if len(self.examples) < _FAILURES_NAMED:
            self.examples.append(f"row {score.id}: {what.rstrip('.')}")

    def verdict(self, absent: int) -> tuple[Outcome, str]:
        if self.failed:
            more = self.failed - len(self.examples)
            return "fail", f"{self.failed} failed: {'; '.join(self.examples)}{f'; and {more} more' if more else ''}."
        if absent:
            return "fail", f"The candidate has no answer for {absent} of the baseline's rows."
        if self.unknown:
            return "undecided", f"None failed, but {self.unknown} went unjudged."
        if not self.checked:
            return "undecided", "Another candidate has must-pass criteria, but none was checked for this one."
        return "pass", f"All {self.checked} passed."
