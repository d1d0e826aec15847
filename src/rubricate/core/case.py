"""One row of one candidate: everything that a metric may look at."""

import re
from operator import attrgetter
from pathlib import PurePath
from typing import Any

from msgspec.structs import replace

from rubricate.core.conversation import Conversation, Media, Step, Turn
from rubricate.core.errors import FailureKind
from rubricate.core.references import right_answers
from rubricate.core.rubric import Rubric
from rubricate.core.text import column_key
from rubricate.core.value import Value, digest

_NO_STEP = Step()
_CLOSING_TOOL = re.compile(r"transfer_to_human\w*|end_(call|chat|conversation|session)|hang_?up")
_BLANK_KEYS = {digest([]), digest([(None, [])]), digest([("", [])])}
# How the names of columns that hold the right answer begin.
_EXPECTED = ("reference", "expected", "gold", "ground_truth", "ideal", "correct_answer", "answer_key", "tool_name")


class Case(Value, frozen=True):
    """One row, as it was read: a conversation and what it is graded against."""

    conversation: Conversation
    id: str | None = None  # None until the run numbers a row that has no id of its own
    where: str = ""  # for messages: "data.csv, row 3"
    context: tuple[str, ...] | None = None  # passages; None when the row has no such column
    reference: str | None = None
    rubric_groups: dict[str, tuple[Rubric, ...]] = {}
    columns: dict[
        str, Any
    ] = {}  # the row's other columns, as JSON values; a managed metric never shows them to a judge
    awaits_response: bool = False  # the row has a prompt and no response column at all
    app_error: str | None = None  # why the app under test gave no answer; such a row is never scored
    numbered: bool = False  # the row has no id of its own, so the run gave it one
    attempt: int | None = None  # which try it is, from 1, where several rows have its id
    cluster: str | None = None  # what it shares with the other recorded tries of its case
    latency: float | None = None  # seconds that the app took, where this run asked it; in a scenario, for a mean turn
    google_cells: dict[str, Any] = {}  # cells that were read into the above, which a custom function gets as written
    # These are set only where a target ran, or a scenario was played.
    question_key: str | None = None  # the `prompt_key` as it was asked, which nothing retrieved or simulated changes
    plan: str | None = None  # what the simulated user of a scenario wants
    opening_turn: int = 0  # the index of that scenario's first turn, after any history
    stop_reason: str | None = None  # why that conversation ended: user_done, user_gave_up, max_turns, or a failure
    error_kind: FailureKind | None = None  # of `app_error`, which may be the simulated user's or a cap's

    @property
    def answer_turn(self) -> int:
        """The index of the turn under test: the last in which the agent answered or set to work, else the last one."""
        turns = self.conversation.turns
        if len(turns) > 1 and not self.awaits_response:
            for index in reversed(range(len(turns))):
                if _takes_up(turns[index].steps):
                    return index
        return len(turns) - 1

    @property
    def turn(self) -> Turn:
        turns = self.conversation.turns
        if len(turns) > 1:
            return turns[self.answer_turn]
        return turns[0] if turns else Turn()

    @property
    def history(self) -> tuple[Turn, ...]:
        return self.conversation.turns[: self.answer_turn]

    @property
    def prompt(self) -> str | None:
        return self.turn.user

    @property
    def answer(self) -> Step:
        """The step that holds the response; an empty step if there is none."""
        steps = self.turn.steps
        if steps and steps[-1].text is not None:  # as in most rows
            return steps[-1]
        return next(filter(_answers, reversed(steps)), _NO_STEP)

    @property
    def answer_step(self) -> int:
        """The number of that step; 0 if there is none."""
        return max((number for number, step in self.conversation.numbered_steps() if _answers(step)), default=0)

    @property
    def response(self) -> str:
        return self.answer.text or ""

    def with_answer(self, answer: Step) -> "Case":
        """The case with another step in place of the one that holds the response."""
        turns, old = list(self.conversation.turns), self.answer
        steps = tuple(answer if step is old else step for step in self.turn.steps)
        turns[self.answer_turn] = replace(self.turn, steps=steps)
        return replace(self, conversation=replace(self.conversation, turns=tuple(turns)))

    @property
    def references(self) -> tuple[str, ...]:
        """The right answers: the reference, or each of those that it lists."""
        return () if self.reference is None else right_answers(self.reference, self.response)

    @property
    def expected_columns(self) -> dict[str, Any]:
        """The columns that, like the reference, say what the right answer is."""
        return {name: cell for name, cell in self.columns.items() if is_expected(name)}

    @property
    def reference_key(self) -> str:
        return digest(self.reference, sorted(self.expected_columns.items()) if self.columns else [])

    def shares_reference(self, other: "Case") -> bool:
        if (self.columns or other.columns) and (self.expected_columns or other.expected_columns):
            return self.reference_key == other.reference_key
        return self.reference == other.reference

    @property
    def request_key(self) -> str:
        """Stands for everything the user said. Candidates that share it are judged on the same rubrics."""
        if self.question_key:
            return request_of(self.question_key)
        return digest([(turn.user, [*map(media_key, turn.media)]) for turn in self.conversation.turns])

    @property
    def prompt_key(self) -> str:
        """The request and its context: "Summarise this" is a new prompt with each document."""
        if self.question_key:
            return self.question_key
        return f"{self.request_key}.{digest(self.context)}" if self.context else self.request_key


def is_expected(column: str) -> bool:
    """Whether a column of this name says what the right answer is."""
    return column_key(column).startswith(_EXPECTED)


def has_no_prompt(prompt_key: str) -> bool:
    """Whether it is the key of a row with neither prompt nor context, which says nothing of what was asked."""
    return prompt_key in _BLANK_KEYS


def request_of(prompt_key: str) -> str:
    """The key without its context, which a candidate with another retriever may rightly change."""
    return prompt_key.partition(".")[0]


def row_number(number: int) -> str:
    """The id of a row that has none."""
    return f"row-{number}"


def is_row_number(row_id: str) -> bool:
    """Also true of NAME:row-N, the id of a row that the first candidate lacks."""
    if "row-" not in row_id:  # as in most ids
        return False
    number = row_id.rpartition(":")[2]
    return number.startswith("row-") and number[4:].isdecimal()


def media_key(media: Media) -> bytes | str | None:
    """Stands for an attachment. A file counts by name, so that a data folder can move."""
    return PurePath(media.path).name if media.path else media.data or media.uri


_answers = attrgetter("answers")


def _takes_up(steps: tuple[Step, ...]) -> bool:
    """Whether a turn answers or starts on an answer. One that ends by closing the conversation does neither."""
    if any(map(_answers, steps)):
        return True
    calls = [call for step in steps for call in step.calls]
    return not _CLOSING_TOOL.fullmatch(calls[-1].name) if calls else any(step.reasoning for step in steps)
