"""How a verdict counts when the judge marked it close, and neither votes nor a second judge settled it.

A lenient procedure counts a close failure as a pass. That happens after replies are read, so it asks no new question.
"""

from rubricate.core.question import Json
from rubricate.core.rubric import Rubric, RubricVerdict
from rubricate.core.value import digest

DOUBT_NOTE = "A close call against the response was counted as a pass, and is marked doubtful."


def with_leniency(fingerprint: str, lenient: bool) -> str:
    return digest(fingerprint, "lenient") if lenient else fingerprint


def is_open(slot: Json) -> bool:
    """Whether it is a close call that nothing has settled."""
    return slot["verdict"] is not None and slot["confidence"] == "close" and not slot.get("settled")


def read_verdict(rubric: Rubric, slot: Json, yes: str = "yes", *, lenient: bool = False) -> RubricVerdict:
    """The verdict that counts. A must-pass criterion gets no benefit of the doubt."""
    holds = None if slot["verdict"] is None else slot["verdict"] == yes
    doubtful = lenient and is_open(slot) and holds == rubric.is_penalty and not rubric.must_pass
    return RubricVerdict(
        rubric,
        not holds if doubtful else holds,
        f"Doubtful: the judge leaned the other way. {slot['evidence']}" if doubtful else slot["evidence"],
        close=slot["confidence"] == "close",
        steps=tuple(sorted(set(slot["steps"]))) if "steps" in slot else (),
        doubtful=doubtful,
    )
