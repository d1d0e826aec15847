"""A score, or the reason there is none. One Score is one line of a results file."""

import re
from typing import Literal

import msgspec

from rubricate.core.case import Case
from rubricate.core.question import Exchange
from rubricate.core.rubric import RubricVerdict
from rubricate.core.value import Value

RESULTS_FORMAT = 1

Status = Literal["scored", "abstained", "failed"]

_VERSION = re.compile(r"_v\d+$")


def unversioned(metric: str) -> str:
    return _VERSION.sub("", metric)


class Scale(Value, frozen=True):
    """The range of a metric version, and which way it points. `best` may lie inside the range."""

    low: float = 0.0
    high: float = 1.0
    best: float = 1.0
    declared: bool = True  # false when nobody gave a range or a direction, so that nothing is decided by it

    @property
    def worst(self) -> float:
        return self.low if self.best - self.low >= self.high - self.best else self.high

    def merit(self, score: float) -> float:
        """The score as 0 (worst) to 1 (best), whichever way the metric points."""
        return 1 - abs(score - self.best) / abs(self.worst - self.best)


# It takes any score, and no row is ever given one of its ends.
UNDECLARED = Scale(-1e15, 1e15, 1e15, declared=False)


class Sentence(Value, frozen=True):
    sentence: str
    label: str | None  # supported, no_rad, unsupported, contradictory or disputed; None when the judge abstained
    rationale: str = ""
    supporting_excerpt: str | None = None
    contradicting_excerpt: str | None = None
    step: int | None = None  # where the agent said it
    steps: tuple[int, ...] = ()  # the steps whose results the label rests on


class Fingerprint(Value, frozen=True):
    """Scores can be compared only where these agree."""

    judge: str | None = None  # readable; None when no judge was needed
    prompts: str | None = None
    rubrics: str | None = None


class Score(msgspec.Struct, kw_only=True):
    """A procedure fills in the outcome; the run adds the row, the candidate and the rest."""

    id: str = ""
    candidate: str = ""
    metric: str = ""  # the versioned name
    score: float | None = None
    error: str | None = None
    status: Status = "scored"
    grade: float | None = None  # the judge's overall view, 0 (worst) to 1; breaks ties between candidates
    explanation: str | None = None
    rubric_verdicts: tuple[RubricVerdict, ...] = ()
    sentences: tuple[Sentence, ...] = ()
    weighted_score: float | None = None  # set when the rubrics have weights
    error_kind: str | None = None  # a FailureKind, when failed
    no_response: bool = False  # the candidate gave no answer, and so has the worst score
    notes: tuple[str, ...] = ()
    scale: Scale | None = None  # None in a file that another program wrote
    prompt_key: str | None = None  # rows that share it are not independent
    fingerprint: Fingerprint | None = None
    case: Case | None = None  # in a file, only on the first line of each row and candidate
    exchanges: tuple[Exchange, ...] = ()
    format: int = RESULTS_FORMAT

    # Google's names for the same things.

    @property
    def metric_name(self) -> str:
        return self.metric

    @property
    def error_message(self) -> str | None:
        return self.error

    @property
    def raw_output(self) -> list[str]:
        return [exchange.reply for exchange in self.exchanges]


class Usage(msgspec.Struct):
    """What a run spent. `calls` counts every request sent, retries included."""

    calls: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0  # US dollars; None when a price is unknown
