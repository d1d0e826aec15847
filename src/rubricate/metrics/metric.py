"""A metric is a frozen value; a procedure is the code that grades it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

from rubricate.core.case import Case
from rubricate.core.errors import UsageError
from rubricate.core.question import Judge, QuestionKind
from rubricate.core.rubric import Rubric
from rubricate.core.score import Scale, Score
from rubricate.core.value import Value

Input = Literal["history", "prompt", "response", "context", "reference", "rubrics", "trace", "image", "video"]


def has_empty_response(case: Case) -> bool:
    return not case.awaits_response and not case.response.strip() and not case.answer.media


def has_empty_trace(case: Case) -> bool:
    """Whether the agent was to answer, and neither spoke nor called a tool."""
    steps = (step for _, step in case.conversation.numbered_steps())
    # A row may record just the tool calls, and then having none can be the right choice.
    return not case.awaits_response and not any((s.text or "").strip() or s.calls or s.media for s in steps)


class Procedure(ABC):
    """Knows nothing of HTTP, retries or caching, and lets a JudgeError rise."""

    uses_rubrics = False  # grades against rubrics, which the user may supply
    writes_rubrics = False  # can write them when none are supplied
    waits = True  # on a judge or a user's function, so its scores gain from being worked on side by side

    @abstractmethod
    def kinds(self, rubrics: Sequence[Rubric] | None) -> set[QuestionKind]:
        """The kinds of question it would ask, given the rubrics supplied for a row, if any."""

    def check_input(self, metric: "Metric", case: Case) -> None:  # noqa: B027
        """Raise ValueError, before any call, for a problem that `Metric.needs` cannot express."""

    def check_rubrics(self, rubrics: Sequence[Rubric]) -> None:  # noqa: B027
        """Raise ValueError, before any call, for a supplied rubric that it cannot grade on."""

    async def write_rubrics(self, metric: "Metric", case: Case, judge: Judge) -> tuple[Rubric, ...]:
        """Rubrics for the case's prompt. Never looks at the answer under test."""
        raise NotImplementedError

    @abstractmethod
    async def grade(self, metric: "Metric", case: Case, rubrics: Sequence[Rubric], judge: Judge) -> Score:
        """The outcome for a case whose candidate did answer."""

    def is_silent(self, metric: "Metric", case: Case) -> bool:
        """Whether the answer that it would judge was given and is empty, which earns the worst score.

        A procedure that can tell only by grading says False, and its `grade` returns a Score with `no_response`.
        """
        if {"response", "image", "video"}.intersection(metric.needs):
            return has_empty_response(case)
        return has_empty_trace(case)

    def reads_reference(self, metric: "Metric") -> bool:
        """Whether a score can depend on the row's reference, or on a column of expected answers."""
        return "reference" in metric.needs

    def explain_silence(self, reason: str) -> str:
        """The explanation for a candidate that gave no answer, in this procedure's own format."""
        return reason

    @abstractmethod
    def fingerprint(self) -> str:
        """Changes whenever its prompts do."""


class Metric(Value, frozen=True, kw_only=True, dict=True):
    """A way to score a row: what it needs, how it grades, and its scale."""

    name: str
    version: str | None = None  # None for a custom or computed metric
    summary: str = ""
    needs: tuple[Input, ...]
    procedure: Procedure
    scale: Scale = Scale()
    is_safety: bool = False  # a row short of the best score is a violation
    is_recall: bool = False  # a row short of the best score was not given the context that its answer needs
    is_relevance: bool = False  # nor was a row with the worst score
    # Set by the user.
    judge_model: str | None = None  # used only by a judge that was named without a model
    guidelines: str | None = None
    rubric_group: str | None = None
    evaluate_intermediate_nl_responses: bool = False
    criteria_per_call: int | None = None

    def __post_init__(self) -> None:
        if self.criteria_per_call is not None and self.criteria_per_call < 1:
            raise UsageError("criteria_per_call must be at least 1.")

    @cached_property
    def full_name(self) -> str:
        return f"{self.name}_{self.version}" if self.version else self.name


METRIC_OPTIONS = ("guidelines", "rubric_group", "evaluate_intermediate_nl_responses", "criteria_per_call")
