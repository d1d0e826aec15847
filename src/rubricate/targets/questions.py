"""A dataset's row as a question for a target, and the part of it that a target may see."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from rubricate.core.case import Case, is_expected
from rubricate.core.conversation import Step, Turn
from rubricate.core.errors import InputError
from rubricate.core.json import decode_cell, to_jsonable
from rubricate.core.patterns import lazy_pattern
from rubricate.core.question import Json
from rubricate.core.text import column_key
from rubricate.core.value import digest, to_text
from rubricate.data.cases import missing_column
from rubricate.data.cases.cells import read_text
from rubricate.targets.base import Target

SESSION_COLUMN = "session_inputs"
STOP_COLUMN = "scenario_stop_reason"  # beside a recorded conversation

_PROMPT, _PLAN, _SCENARIO = "starting_prompt", "conversation_plan", "user_scenario"
_OLD_RUN = ("predicted_trajectory", "responses", STOP_COLUMN)  # metrics would read these in place of the new answer
# Columns that hold an answer, a standard for one, or a judgement of one.
_WITHHELD = lazy_pattern(
    r"(.*_)?(responses?|answers?|outputs?|completions?|predictions?|solutions?|references?|expected|gold|truth"
    r"|rubrics?|criteria|criterion|labels?|verdicts?|trajectory)(_\d+|_[ab]|_text)?"
    r"|(labels?|human|rubrics?|judge|reviewer|predicted)_.*"
    rf"|score|correct|checks|assert(ion)?s?|notes?|explanation|chosen|rejected|response_key|{_PLAN}|{_SCENARIO}"
)


class Questions:
    """What is known of a run's questions as a whole, once each has been added."""

    def __init__(self, targets: Mapping[str, Target]) -> None:
        self.targets = targets
        self.has_scenarios = False
        self.digest = ""  # of all that the targets and the simulated user are given
        self._notes: dict[str, str] = {}  # one for each target

    def add(self, question: Case) -> None:
        """Raises InputError if a target cannot be given it."""
        if question.conversation.gaps:
            return
        self.has_scenarios |= question.plan is not None
        conversation = question.conversation
        self.digest = digest(self.digest, question.id, question.plan, conversation, visible_row(question))
        for name, target in self.targets.items():
            try:
                if note := target.check(question):
                    self._notes.setdefault(name, note)
            except ValueError as error:
                raise InputError(f"{question.where}: {error} [target {name}]") from None

    def stand_in(self, question: Case) -> Case:
        """The question with all that an answer could bring, so that the rest can be checked before any call."""
        if question.conversation.gaps:
            return question
        *history, last = question.conversation.turns
        answered = [replace(last, steps=(Step(""),))] * (2 if question.plan else 1)
        case = replace(
            question, conversation=replace(question.conversation, turns=(*history, *answered)), awaits_response=False
        )
        if not all(target.retrieves for target in self.targets.values()):
            return case
        told = replace(case.conversation, system=case.conversation.system or "?", tools=case.conversation.tools or ())
        return replace(case, conversation=told, context=case.context or ("?",))

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(self._notes.values()))


def as_question(case: Case) -> Case:
    """The case without any answer that it had. Raises InputError if it asks nothing."""
    start, plan = _scenario_of(case)
    turns = case.conversation.turns
    asked = [index for index, turn in enumerate(turns) if turn.user or turn.media]
    if start and (plan or not asked):
        # A recorded conversation is an old answer to the scenario. What awaits a reply is history.
        earlier = tuple(turn for turn in turns if turn.steps) if case.awaits_response else ()
        turns = (*earlier, Turn(start, media=turns[-1].media if turns else ()))
    elif asked:
        turns = (*turns[: asked[-1]], replace(turns[asked[-1]], steps=()))
    elif not case.conversation.gaps:
        raise InputError(missing_column(case, _PROMPT if plan else "prompt"))
    question = replace(
        case,
        conversation=replace(case.conversation, turns=turns),
        columns={name: cell for name, cell in case.columns.items() if column_key(name) not in _OLD_RUN},
        awaits_response=True,
        app_error=None,
        google_cells={},
        plan=plan,
        opening_turn=len(turns) - 1 if plan else 0,
    )
    request, dot, context = question.prompt_key.partition(".")
    return replace(question, question_key=f"{digest(request, plan) if plan else request}{dot}{context}")


def as_played(case: Case) -> Case:
    """A recorded conversation with the scenario that it played, so that it is graded as one played in this run.

    A case that does not hold its scenario's opening message is left as it is, unless it failed.
    """
    start, plan = _scenario_of(case)
    if not (start and plan):
        return case
    turns = case.conversation.turns
    openings = [index for index, turn in enumerate(turns) if (turn.user or "").strip() == start.strip()]
    if not (openings or case.app_error):
        return case
    opening = openings[0] if openings else 0
    asked = (*turns[:opening], replace(turns[opening], steps=())) if openings else ()
    question = as_question(replace(case, conversation=replace(case.conversation, turns=asked), awaits_response=True))
    stop_reason = read_text(case.columns.get(STOP_COLUMN))
    return replace(
        case,
        conversation=case.conversation if openings else question.conversation,
        plan=plan,
        opening_turn=opening,
        question_key=question.question_key,
        stop_reason=stop_reason,
        error_kind="user_error" if case.app_error and stop_reason == "user_error" else None,
    )


def is_scenario(case: Case) -> bool:
    return _scenario_of(case)[1] is not None


def visible_row(question: Case) -> Json:
    """A copy of the other columns, less those that give the answer away."""
    row: Json = {} if question.numbered or question.id is None else {"id": question.id}
    if question.context is not None:
        row["context"] = list(question.context)
    for name, cell in question.columns.items():
        if not is_withheld(name):
            row[name] = to_jsonable(cell) if column_key(name) == SESSION_COLUMN else _visible(cell)
    return row


def is_withheld(name: str) -> bool:
    return is_expected(name) or bool(_WITHHELD.fullmatch(column_key(name)))


def _visible(cell: Any) -> Any:
    """A column such as `metadata` may hold the expected answer among other things, also as JSON text."""
    if isinstance(cell, dict):
        return {name: _visible(item) for name, item in cell.items() if not is_withheld(name)}
    if isinstance(cell, list):
        return [_visible(item) for item in cell]
    if (spelled := decode_cell(cell)) is not cell and (shown := _visible(spelled)) != spelled:
        return to_text(shown)
    return cell


def _scenario_of(case: Case) -> tuple[str | None, str | None]:
    cells = {column_key(name): cell for name, cell in case.columns.items()}
    if isinstance(nested := decode_cell(cells.get(_SCENARIO)), dict):  # as in Google's EvalCase
        cells = {column_key(name): cell for name, cell in nested.items()} | cells
    return read_text(cells.get(_PROMPT)), read_text(cells.get(_PLAN))
