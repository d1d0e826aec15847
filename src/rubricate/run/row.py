"""One row of a run."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from rubricate.analysis.scales import is_missing
from rubricate.analysis.sides import Sides
from rubricate.core.case import Case
from rubricate.core.score import Score
from rubricate.core.value import Value
from rubricate.metrics.procedures.asking import together

if TYPE_CHECKING:
    from rubricate.targets.answerer import Answerer


class Row(Value, frozen=True):
    """The cases that are graded together, one for each side."""

    id: str
    cases: dict[str, Case | None]  # None where a side lacks the row, or saved it without its answer
    saved: dict[str, dict[str, Score]] = {}  # a saved baseline's scores, by side and metric
    attempt: int | None = None  # which try, where several rows have its id
    # Shared by a target's tries of one question: what their rubrics are written from, by request.
    grounds: dict[str, Case] | None = None


async def answered(row: Row, sides: Sides, answerer: "Answerer") -> Row:
    """The row with each target's answer in place of its question."""
    questions = {side: case for side in sides.own if (case := row.cases[side])}
    answers = await together([answerer.answer(side, case) for side, case in questions.items()])
    return replace(row, cases=row.cases | dict(zip(questions, answers, strict=True)))


def own_scores(row: list[Score], sides: Sides) -> list[Score]:
    """What a run's results hold of a row: nothing of a saved baseline, nor of a row that only the baseline has."""
    if not sides.saved:
        return row
    scores = [score for score in row if score.candidate not in sides.saved]
    return [] if all(map(is_missing, scores)) else scores
