"""One row of a run."""

from rubricate.core.case import Case
from rubricate.core.score import Score
from rubricate.core.value import Value


class Row(Value, frozen=True):
    """The cases that are graded together, one for each side."""

    id: str
    cases: dict[str, Case | None]  # None where a side lacks the row, or saved it without its answer
    saved: dict[str, dict[str, Score]] = {}  # a saved baseline's scores, by side and metric
    attempt: int | None = None  # which try, where several rows have its id
    # Shared by a target's tries of one question: what their rubrics are written from, by request.
    grounds: dict[str, Case] | None = None
