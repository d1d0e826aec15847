"""Scores for tests, made without a judge."""

from rubricate.core.case import Case
from rubricate.core.conversation import Conversation, Step, Turn
from rubricate.core.rubric import Rubric, RubricVerdict
from rubricate.core.score import Score
from rubricate.core.value import to_json
from rubricate.run.saved import summarise_saved


def scores(values, candidate="a", metric="grounding_v2", **fields):
    """None is a row that the judge failed on."""
    return [
        Score(id=str(number), candidate=candidate, metric=metric, score=value, **fields)
        if value is not None
        else Score(id=str(number), candidate=candidate, metric=metric, status="failed", error="timed out")
        for number, value in enumerate(values)
    ]


def case(prompt="Hello?", response="Hello.", **columns):
    return Case(Conversation((Turn(prompt, (Step(response),)),)), columns=columns)


def verdict(description, met, evidence="", **fields):
    return RubricVerdict(Rubric.of(description, **fields), met, evidence)


def save(path, rows):
    path.write_bytes(b"".join(to_json(row) + b"\n" for row in rows))
    return path


def summary_of(rows, *gates, baseline=None, slices=()):
    return summarise_saved(rows, baseline, gates=gates, slices=slices)


def summarise(rows):
    return summary_of(list(rows)).summary_metrics
