"""A score, or the reason there is none. One Score is one line of a results file."""

import re
from typing import Any, Literal

import msgspec

from rubricate.core.case import Case
from rubricate.core.question import Exchange
from rubricate.core.rubric import Rubric, RubricVerdict
from rubricate.core.value import Value

RESULTS_FORMAT = 2

Status = Literal["scored", "abstained", "failed", "not_applicable"]

# What a Python metric returns for a row that it does not apply to.
NotApplicable = Literal["not applicable"]
NOT_APPLICABLE: NotApplicable = "not applicable"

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
        below, above = self.best - self.low, self.high - self.best
        return 1 - abs(score - self.best) / (below if below > above else above)  # `max` takes as long as all the rest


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
    doubtful: bool = False  # a close call, which counts the other way from its label


class Fingerprint(Value, frozen=True):
    """The yardstick of one score. Scores can be compared only where these agree. All but the names are digests."""

    judge: str | None = None  # its name; None when no judge was needed
    prompts: str | None = None  # the judge's prompts, or the code of a custom function
    rubrics: str | None = None
    address: str | None = None  # where the judge was reached
    models: dict[str, str] = {}  # the model that answered, by judge
    reference: str | None = None  # None unless the metric reads it
    standard: str | None = None
    # These differ from row to row under one standard.
    precedents: str | None = None  # those that the judge was shown
    learned_from: bool = False  # its guide was written from this answer's label


class Usage(msgspec.Struct):
    """What a run spent. `calls` counts every request sent, retries included."""

    calls: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0  # US dollars; None when a price is unknown


class RunRecord(msgspec.Struct, frozen=True, kw_only=True):
    """What is known of a run as a whole. Its first score has the record as it began, and its last as it ended."""

    time: str  # of its start, in ISO 8601
    commit: str | None = None  # checked out in the working directory
    tag: str | None = None
    settings: dict[str, Any] = {}
    gates: tuple[str, ...] = ()
    slices: tuple[str, ...] = ()
    rows: int = 0  # how many it set out to grade
    chose_questions: bool = False  # it ran targets, or drew a sample
    finished: bool = False  # it got to the last of them
    complete: bool = False  # and no row was left unjudged by a failure
    usage: Usage | None = None
    had_baseline: bool = False  # a saved one, which is not among its results
    decisions: list[dict[str, Any]] = []
    gate_results: list[dict[str, Any]] = []


class Score(msgspec.Struct, kw_only=True, rename={"attempt": "try"}):
    """What one metric made of one candidate's answer to one row. It is also a line of a results file."""

    id: str = ""
    attempt: int | None = None  # which try, where several rows have its id; "try" in a file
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
    error_kind: str | None = None  # the kind of failure, such as too_long
    no_response: bool = False  # the candidate gave no answer, and so has the worst score
    notes: tuple[str, ...] = ()
    scale: Scale | None = None  # None in a file that another program wrote
    prompt_key: str | None = None  # rows that share it are not independent
    cluster: str | None = None  # rows that share it are tries of one case
    latency: float | None = None  # seconds that the app took, where a target ran
    fingerprint: Fingerprint | None = None
    case: Case | None = None  # the row; in a file, only on the first line of each row and candidate
    exchanges: tuple[Exchange, ...] = ()
    rubrics: tuple[Rubric, ...] = ()  # those it was to be graded on, kept only when it has no verdicts
    run: RunRecord | None = None  # the run's record, on its first and last score
    format: int = RESULTS_FORMAT

    @property
    def row_name(self) -> str:
        """The id, and the try if there are several, as in q7#2. No other row of the run has it."""
        return self.id if self.attempt is None else f"{self.id}#{self.attempt}"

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
