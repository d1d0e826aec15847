"""A yes/no criterion, and a verdict on it. The first fields of each follow Google's shapes."""

from typing import Any, Self

from rubricate.core.value import Value


class RubricContentProperty(Value, frozen=True):
    description: str


class RubricContent(Value, frozen=True):
    property: RubricContentProperty


class Rubric(Value, frozen=True):
    """One criterion, with its weight and any check that decides it."""

    content: RubricContent
    rubric_id: str | None = None
    type: str | None = None
    importance: str | None = None
    source: str | None = None  # the words of the prompt, instruction or guidelines that asked for it
    weight: float = 1.0  # below zero for a penalty
    must_pass: bool = False
    check: Any = None  # decides it in code: {"kind": ..., **arguments}, or a Python function
    choices: tuple[str, ...] = ()  # for a question about an image or video
    expected: str | None = None  # the right one of `choices`; never shown to the judge
    quoted: bool | None = None  # of one that a judge wrote: whether its source is really in the request

    @classmethod
    def of(cls, description: str, **fields: Any) -> Self:
        return cls(RubricContent(RubricContentProperty(description)), **fields)

    @property
    def description(self) -> str:
        return self.content.property.description

    @property
    def is_penalty(self) -> bool:
        """Whether it describes what a response should not do."""
        return self.weight < 0


class RubricVerdict(Value, frozen=True):
    """Whether a response meets one criterion, and why."""

    evaluated_rubric: Rubric
    verdict: bool | None  # None when the judge abstained
    reasoning: str = ""
    close: bool = False
    steps: tuple[int, ...] = ()  # the steps of a trace that it rests on
    measured: str | None = None  # what a check found
    doubtful: bool = False  # a close call, on which the judge leaned the other way from `verdict`

    @property
    def passed(self) -> bool | None:
        """Whether the verdict is the good one: yes for a criterion, and no for a penalty."""
        return None if self.verdict is None else self.verdict != (self.evaluated_rubric.weight < 0)
