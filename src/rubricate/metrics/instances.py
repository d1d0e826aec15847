"""A case in the shapes of Google's SDK: as a custom function gets it, and as a row that awaits a response."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from rubricate.core.case import Case
from rubricate.core.conversation import Agent, Conversation, Media, Step, ToolCall, Turn
from rubricate.core.json import decode_cell
from rubricate.core.patterns import lazy_pattern
from rubricate.core.question import Json
from rubricate.core.value import to_plain

_TYPED_COLUMNS = ("intermediate_events", "agent_data", "agent_info", "user_scenario")
# In the SDK's types, the fields that hold the user's own data, and those that are keyed by the user's names.
_DATA_FIELDS = ("args", "response", "state_delta", "default", "parameters_json_schema", "response_json_schema")
_NAMED_FIELDS = ("agents", "properties")
_CAPITAL = lazy_pattern(r"(?<=[a-z])[A-Z]")


def as_instance(case: Case) -> Json:
    """A fresh dict, without the keys that the row has no value for."""
    texts = {
        "id": case.id,
        "prompt_text": case.prompt,
        "response_text": case.response,
        "reference_text": case.reference,
        "reference_texts": list(case.references) or None,
    }
    fields = [*texts.items(), *deepcopy(case.columns).items(), *_rebuilt(case).items(), *_as_written(case)]
    return {name: value for name, value in fields if value is not None}


def _rebuilt(case: Case) -> Json:
    """The fields of Google's EvalCase, for a case of any format."""
    history = [event for turn in case.history for event in _turn_events(turn)]
    return {
        "eval_case_id": f"eval_case_{int(case.id.rpartition('-')[2]) - 1}" if case.numbered and case.id else case.id,
        "prompt": _content("user", case.prompt, case.turn.media),
        "response": None if case.awaits_response else _content("model", case.response, case.answer.media),
        "reference": case.reference and {"response": _content("model", case.reference)},
        "system_instruction": _content("user", case.conversation.system),
        "conversation_history": _numbered(history),
        "intermediate_events": intermediate_events(case) or None,
        "agent_data": agent_data(case.conversation),
        "context": case.context and (case.context[0] if len(case.context) == 1 else list(case.context)),
        "rubric_groups": {name: {"rubrics": to_plain(one)} for name, one in case.rubric_groups.items()} or None,
    }


def _as_written(case: Case) -> Iterator[tuple[str, Any]]:
    """Where the row has one of Google's shapes, all of it, with the ids, times and state that a Case leaves out."""
    scenario = {"user_scenario": case.columns.get("user_scenario")}
    for name, cell in (scenario | case.google_cells).items():
        if name in _TYPED_COLUMNS or name in ("prompt", "response"):
            yield name, _dumped(decode_cell(cell))
        elif name == "reference":
            yield name, {"response": _dumped(cell)}
        elif name == "system":
            yield "system_instruction", _dumped(cell)
        elif name == "history":
            yield "conversation_history", _history(decode_cell(cell))
        else:
            yield name, deepcopy(cell)


def _dumped(value: Any) -> Any:
    """As the SDK dumps its types: with fields in snake_case, and none that is null."""
    if isinstance(value, list):
        return [_dumped(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields: Json = {}
    for key, item in value.items():
        name = _CAPITAL.sub(lambda capital: f"_{capital[0].lower()}", key)
        if name in _NAMED_FIELDS and isinstance(item, dict):
            fields[name] = {own: _dumped(one) for own, one in item.items()}
        elif item is not None:
            fields[name] = deepcopy(item) if name in _DATA_FIELDS else _dumped(item)
    return fields


def _history(messages: Any) -> list[Json] | None:
    """None unless each message has a shape that the SDK reads."""
    events = []
    for message in _dumped(messages) if isinstance(messages, list) else ():
        if not isinstance(message, dict):
            return None
        if message.keys() == {"role", "content"} and isinstance(message["content"], str):
            message = {"role": message["role"], "parts": [{"text": message["content"]}]}
        event = {"content": message} if "parts" in message else message
        if not (isinstance(content := event.get("content"), dict) and "parts" in content):
            return None
        role = content.get("role", "user")
        events.append({"author": "model" if role == "assistant" else role} | event)
    return _numbered(events)


def _numbered(events: list[Json]) -> list[Json] | None:
    return [{"turn_id": str(index)} | event for index, event in enumerate(events)] or None


def intermediate_events(case: Case, author: str = "model") -> list[Json]:
    """What led to the response. `author` stands for an agent that has no name."""
    return [event for step in case.turn.steps for event in _step_events(step, author, speaks=step is not case.answer)]


def agent_data(conversation: Conversation, author: str = "model") -> Json:
    turns = [
        {"turn_index": index, "turn_id": f"turn_{index}", "events": list(_turn_events(turn, author))}
        for index, turn in enumerate(conversation.turns)
    ]
    agents = _agent_configs(conversation, author)
    return {"agents": agents, "turns": turns} if agents else {"turns": turns}


def _agent_configs(conversation: Conversation, author: str) -> Json:
    tools, agents = conversation.tools, conversation.agents
    if not agents and (conversation.system or tools is not None):
        name = next((step.agent for _, step in conversation.numbered_steps() if step.agent), author)
        agents = (Agent(name, conversation.system, tools=tuple(tool.name for tool in tools or ())),)
    configs = {}
    for agent in agents:
        own = [to_plain(tool) for tool in tools or () if tool.name in agent.tools]
        config = {
            "agent_id": agent.name,
            "description": agent.description,
            "instruction": agent.instruction,
            "tools": [{"function_declarations": own}] if own else None if tools is None else [],
            "sub_agents": list(agent.sub_agents),
        }
        configs[agent.name] = {name: value for name, value in config.items() if value is not None}
    return configs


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
    instance, conversation = _rebuilt(case), case.conversation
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


def _turn_events(turn: Turn, author: str = "model") -> Iterator[Json]:
    if said := _content("user", turn.user, turn.media):
        yield {"author": "user", "content": said}
    for step in turn.steps:
        yield from _step_events(step, author, speaks=True)


def _step_events(step: Step, author: str, *, speaks: bool) -> Iterator[Json]:
    def event(role: str, parts: list[Any]) -> Json:
        return {"author": step.agent or author, "content": {"role": role, "parts": to_plain(parts)}}

    said = _content("model", step.text, step.media) if speaks else None
    if parts := [*(said["parts"] if said else ()), *map(_call_part, step.calls)]:
        yield event("model", parts)
    if results := [_result_part(call) for call in step.calls if call.answered]:
        yield event("user", results)


def _call_part(call: ToolCall) -> Json:
    """Google has no field for a call that needs no declaration, so it gets one that the trace readers know."""
    is_marked = call.built_in and call.name != "transfer_to_agent"  # which they know by its name
    fields = {"id": call.id, "name": call.name, "providerExecuted": is_marked}
    return {"function_call": {name: value for name, value in fields.items() if value} | {"args": call.arguments}}


def _result_part(call: ToolCall) -> Json:
    says_error = isinstance(call.result, dict) and call.result.get("error")
    response = {"error": call.result} if call.is_error and not says_error else call.result
    fields = {"id": call.id, "name": call.name, "parts": list(map(_media_part, call.media))}
    return {"function_response": {name: value for name, value in fields.items() if value} | {"response": response}}
