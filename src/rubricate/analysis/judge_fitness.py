"""Whether a judge is fit to use, from how it did on cases with known answers."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from rubricate.analysis.rubric_quality import RubricQuality
from rubricate.core.score import Usage
from rubricate.core.text import plural
from rubricate.core.value import Value

MOST_WRONG = 0.15  # of the cases that a judge decides


class ProbeResult(Value, frozen=True):
    """How a judge did on one case or kind of question. One that has no label is at best `answered`."""

    name: str
    outcome: Literal["right", "wrong", "answered", "abstained", "failed", "not_finished"]
    reason: str = ""
    error_kind: str | None = None


class JudgeCheck(msgspec.Struct, kw_only=True):
    """What `check_judge` found."""

    judge: str
    fit: bool
    reasons: list[str]  # why it is unfit
    share_right: float | None  # of the labelled cases that it decided; None if it decided none
    results: list[ProbeResult]
    image_results: list[ProbeResult]  # they play no part in `fit`
    criteria_written: int
    criteria_unquoted: int  # those that quote nothing in their request
    price_per_1000_rows: float | None  # US dollars, for general quality on short rows; None if unknown
    usage: Usage
    notes: list[str]


def tally(results: Sequence[ProbeResult]) -> tuple[int, int]:
    """How many labelled cases were judged rightly, and how many were decided."""
    right, wrong = (sum(one.outcome == outcome for one in results) for outcome in ("right", "wrong"))
    return right, right + wrong


def reasons_unfit(results: Sequence[ProbeResult], quality: RubricQuality, cases_left: int = 0) -> list[str]:
    """None for a fit judge. It is given the benefit of `cases_left`, which it has yet to answer."""
    reasons = []
    right, decided = tally(results)
    if failed := sum(one.outcome == "failed" for one in results):
        reasons.append(f"It gave no usable answer to {plural(failed, 'question')}.")
    if decided - right > MOST_WRONG * (decided + cases_left):
        reasons.append(f"It judged {decided - right} of {decided} clear cases wrongly.")
    if not decided and not cases_left:
        reasons.append("It decided none of the clear cases.")
    return reasons + ([] if cases_left else quality.notes())
