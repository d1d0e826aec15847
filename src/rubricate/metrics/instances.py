"""A case in the shapes of Google's SDK: as a custom function gets it, and as a row that awaits a response."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from rubricate.core.case import Case
from rubricate.core.conversation import Media, Step, Turn
from rubricate.core.question import Json
from rubricate.core.value import to_plain


def as_instance(case: Case) -> Json:
    """A fresh dict, without the keys that the row has no value for."""
    conversation = case.conversation
    events = [event for step in case.turn.steps for event in _step_events(step, speaks=step is not case.answer)]
    fields = {
        "eval_case_id": case.id,
        "prompt": _content("user", case.prompt, case.turn.media),
        "response": None if case.awaits_response else _content("model", case.response, case.answer.media),
        "reference": case.reference and {"response": _content("model", case.reference)},
        "system_instruction": _content("user", conversation.system),
        "conversation_history": [event for turn in case.history for event in _turn_events(turn)] or None,
        "intermediate_events": events or None,
        "agent_data": {
            "turns": [
                {"turn_index": index, "events": list(_turn_events(turn))}
                for index, turn in enumerate(conversation.turns)
            ]
        },
        "context": case.context and (case.context[0] if len(case.context) == 1 else list(case.context)),
        "rubric_groups": {name: {"rubrics": to_plain(one)} for name, one in case.rubric_groups.items()} or None,
    }
    texts = {"id": case.id, "prompt_text": case.prompt, "response_text": case.response}
    instance = (
        texts
        | {"reference_text": case.reference, "reference_texts": list(case.references) or None}
        | deepcopy(case.columns)
    )
    return {name: value for name, value in [*instance.items(), *fields.items()] if value is not None}


class WatchedInstance(dict[str, Any]):
    """An instance that notes which of its keys are read. Taking it whole reads them all."""

    def __init__(self, fields: Json) -> None:
        super().__init__(fields)
        self.keys_read: set[str] = set()

    def __getitem__(self, key: str) -> Any:
        self.keys_read.add(key)
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        self.keys_read.add(key)
        return super().get(key, default)

    def pop(self, key: str, *default: Any) -> Any:
        self.keys_read.add(key)
        return super().pop(key, *default)

    def __iter__(self) -> Iterator[str]:
        """With this defined, `dict(instance)` and `**instance` go through `__getitem__`."""
        return super().__iter__()

    def items(self) -> Any:
        self.keys_read.update(self)
        return super().items()

    def values(self) -> Any:
        self.keys_read.update(self)
        return super().values()

    def __repr__(self) -> str:
        return repr(dict(self))


def as_request_row(case: Case) -> Json:
    """Everything but the answer under test and the steps that led to it."""
    instance, conversation = as_instance(case), case.conversation
    fields = {
        "id": case.id,
        "prompt": instance.get("prompt") if case.turn.media else case.prompt,
        "reference": case.reference,
        "system_instruction": conversation.system,
        "tools": None if conversation.tools is None else to_plain(conversation.tools),
        **{name: instance.get(name) for name in ("conversation_history", "context")},
        "rubric_groups": {name: list(rubrics) for name, rubrics in case.rubric_groups.items()} or None,
    }
    return {name: value for name, value in fields.items() if value is not None} | deepcopy(case.columns)


def _content(role: str, text: str | None, media: tuple[Media, ...] = ()) -> Json | None:
    parts = [*([] if text is None else [{"text": text}]), *map(_media_part, media)]
    return {"role": role, "parts": parts} if parts else None


def _media_part(media: Media) -> Json:
    if media.data is not None:
        return {"inline_data": {"mime_type": media.mime_type, "data": to_plain(media.data)}}
    return {"file_data": {"mime_type": media.mime_type, "file_uri": media.path or media.uri}}


def _turn_events(turn: Turn) -> Iterator[Json]:
    if said := _content("user", turn.user, turn.media):
        yield {"author": "user", "content": said}
    for step in turn.steps:
        yield from _step_events(step, speaks=True)


def _step_events(step: Step, *, speaks: bool) -> Iterator[Json]:
    def event(role: str, parts: list[Any]) -> Json:
        return {"author": step.agent or "model", "content": {"role": role, "parts": to_plain(parts)}}

    said = _content("model", step.text, step.media) if speaks else None
    calls = [{"function_call": {"name": call.name, "args": call.arguments}} for call in step.calls]
    if parts := [*(said["parts"] if said else ()), *calls]:
        yield event("model", parts)
    if results := [{"function_response": {"name": c.name, "response": c.result}} for c in step.calls if c.answered]:
        yield event("user", results)
