"""What an app returned, as the steps of one turn."""

import re
from typing import Any

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.conversation import Step
from rubricate.core.json import to_jsonable
from rubricate.core.text import shorten
from rubricate.core.value import to_text
from rubricate.data import traces
from rubricate.data.cases.cells import is_content, read_context
from rubricate.data.cases.columns import list_names
from rubricate.data.traces.builder import Builder
from rubricate.data.traces.chats.messages import is_reply, read_reply
from rubricate.data.traces.objects import open_results
from rubricate.targets.base import AppReply, Request

_SHAPES = "text, a dict with `response`, or a trace"
_REPR = re.compile(r"<[^\n]+ at 0x[0-9a-fA-F]+>")  # of an object with no text, such as a stream that was not read


def read_result(result: object, request: Request) -> AppReply:
    """Raises ValueError, with words that follow the target's name, if it holds no answer. Reads no file."""
    try:
        value = to_jsonable(open_results(result))
        # Any object can be turned into text, and its repr is no answer.
        is_text = isinstance(value, str) and isinstance(result, str)
        case = None if isinstance(value, str) and not is_text else _as_case(value)
        context = read_context(value.get("context")) if isinstance(value, dict) else None
    except ValueError as error:
        raise ValueError(f"returned something that cannot be read: {error}") from None
    fields = value if isinstance(value, dict) else {}
    if failure := (case and case.app_error) or (not fields.get("response") and fields.get("error")):
        raise ValueError(f"returned an error: {shorten(to_text(failure), 500)}")
    if case is None and fields.get("response", "") is None:
        raise ValueError("returned no answer: its `response` is null")
    if case is None:
        shown = f"a dict of {list_names(fields)}" if fields else shorten(repr(result), 80)
        raise ValueError(f"returned {shown}, not {_SHAPES}")
    for text in (fields.get("response"), *(context or ())):
        if isinstance(text, str) and _REPR.fullmatch(text):
            raise ValueError(f"returned {shorten(text, 120)} where text belongs")
    steps = _new_steps(case, request)
    if not steps and not case.conversation.gaps:
        raise ValueError("returned messages that hold no reply to the last one")
    if not any(step.answers for step in steps):
        steps += (Step(""),)  # or an earlier turn's answer would be graded in its place
    return AppReply(steps, case.context if context is None else context, replace(case.conversation, turns=()))


def _as_case(value: Any) -> Case | None:
    if isinstance(value, dict | list) and not is_content(value) and not is_reply(value):
        if cases := traces.read_trace(value):
            return cases[-1]
        value = value.get("response") if isinstance(value, dict) else None
    if value is None or callable(value):
        return None
    builder = Builder()
    builder.extend(read_reply(value if isinstance(value, dict) or is_content(value) else to_text(value)))
    return builder.case()


def _new_steps(case: Case, request: Request) -> tuple[Step, ...]:
    """A trace may repeat the whole chat, and may have reworded the prompt or added messages of its own."""
    turns, asked = case.conversation.turns, request.conversation.turns
    prompt, place = (request.turn.user or "").strip(), len(asked) - 1
    repeats = [index for index, turn in enumerate(turns) if (turn.user or "").strip() == prompt]
    reworded = len(turns) - 1 if place else 0
    first = place if place in repeats else max(repeats, default=reworded)
    return tuple(step for turn in turns[first:] for step in turn.steps)
