"""From verdicts to a score. Code does all the arithmetic; a judge's own total is never used."""

from collections.abc import Sequence

from rubricate.core.rubric import RubricVerdict
from rubricate.core.score import Score


def score_verdicts(verdicts: Sequence[RubricVerdict], grade: float | None = None) -> Score:
    """The share of criteria met and penalties avoided. One undecided criterion leaves the row without a score."""
    total = len(verdicts)
    failed = [verdict.evaluated_rubric for verdict in verdicts if not verdict.passed]
    if failed and (undecided := [verdict for verdict in verdicts if verdict.verdict is None]):
        first = undecided[0]
        reason = f"{first.evaluated_rubric.description} ({first.reasoning})"
        return abstention(f"{len(undecided)} of {total} criteria", reason, rubric_verdicts=tuple(verdicts))

    explanation = f"{total - len(failed)} of {total} criteria met."
    if failed and (unmet := [rubric.description for rubric in failed if not rubric.is_penalty]):
        explanation += " Not met: " + " | ".join(unmet)
    if failed and (penalties := [rubric.description for rubric in failed if rubric.is_penalty]):
        explanation += " Penalty: " + " | ".join(penalties)
    if doubtful := [verdict.evaluated_rubric.description for verdict in verdicts if verdict.doubtful]:
        explanation += " Doubtful: " + " | ".join(doubtful)
    return Score(
        score=(total - len(failed)) / total,
        grade=grade,
        explanation=explanation,
        rubric_verdicts=tuple(verdicts),
        weighted_score=weighted_score(verdicts),
    )


def abstention(what: str, reason: str, *, rubric_verdicts: tuple[RubricVerdict, ...] = ()) -> Score:
    return Score(status="abstained", error=f"The judge abstained on {what}: {reason}", rubric_verdicts=rubric_verdicts)


def weighted_score(verdicts: Sequence[RubricVerdict]) -> float | None:
    """The points earned, less penalties, over the most that could be earned; never below 0."""
    weights = [verdict.evaluated_rubric.weight for verdict in verdicts]
    if set(weights) == {1} or not any(weights):
        return None
    earned = sum(weight for weight, verdict in zip(weights, verdicts, strict=True) if verdict.verdict)
    if possible := sum(weight for weight in weights if weight > 0):
        return max(earned / possible, 0.0)
    return 1 - earned / sum(weights)  # there are only penalties
