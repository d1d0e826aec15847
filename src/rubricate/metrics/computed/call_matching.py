"""Tool calls compared with the calls that were expected."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from rubricate.core.json import json_key, json_or_text
from rubricate.core.text import column_key


class NamedCall(NamedTuple):
    name: str
    arguments: Any  # a dict, unless the call is broken


NamedCalls = Sequence[NamedCall]


# The arguments of a call that is given by its name alone. In a reference, it stands for any arguments.
_UNSTATED: dict[str, Any] = {}

_WRAPPER_KEYS = ("function", "function_call", "tool_use", "tool_call")
_NAME_KEYS = ("name", "tool_name", "function_name", "tool", "function", "action")
_ARGUMENT_KEYS = (
    *("arguments", "args", "tool_input", "input", "inputs", "input_parameters", "parameters", "params", "kwargs"),
    *("tool_args", "tool_arguments", "action_input"),
)
_OTHER_KEYS = (
    *("id", "call_id", "tool_call_id", "tool_use_id", "type", "index", "timestamp", "status", "error", "is_error"),
    *("output", "tool_output", "result", "response", "observation", "description", "reasoning", "thought", "log"),
)
_KNOWN_KEYS = {*_WRAPPER_KEYS, *_NAME_KEYS, *_ARGUMENT_KEYS, *_OTHER_KEYS}
_EMPTY: tuple[Any, ...] = (None, "", [], {})


def read_calls(value: Any, *, by_model: bool = False) -> list[NamedCall]:
    """From a list of calls or {"tool_calls": [...]}, or either as JSON. Raises ValueError for anything else.

    A key that may hold a call's arguments is refused too, unless the model wrote it: then it counts as an argument.
    """
    value = json_or_text(value)
    if isinstance(value, Mapping) and ("tool_calls" in value or "content" in value):
        parts = value["content"] if isinstance(value.get("content"), list) else ()
        value = value.get("tool_calls") or [p for p in parts if isinstance(p, Mapping) and p.get("type") == "tool_use"]
    if not isinstance(value, list) or not all(isinstance(item, Mapping | str) for item in value):
        raise ValueError('is not JSON such as {"tool_calls": [{"name": "search", "arguments": {"q": "tea"}}]}')
    return [NamedCall(item, _UNSTATED) if isinstance(item, str) else _read_call(item, by_model) for item in value]


def _read_call(item: Mapping[str, Any], by_model: bool) -> NamedCall:
    for key, inner in item.items():
        if column_key(key) in _WRAPPER_KEYS and isinstance(inner, Mapping):
            return _read_call({other: item[other] for other in item if other != key} | dict(inner), by_model)
    fields = {column_key(key): one for key, one in item.items()}
    name = next((fields[key] for key in _NAME_KEYS if isinstance(fields.get(key), str)), "")
    given = {key: json_or_text(fields[key]) for key in _ARGUMENT_KEYS if fields.get(key) not in (None, "")}
    filled = {key: one for key, one in given.items() if one not in _EMPTY}
    if len({json_key(one) for one in filled.values()}) > 1:  # such as args and kwargs
        return NamedCall(name, filled)
    unread = {key: one for key, one in item.items() if column_key(key) not in _KNOWN_KEYS and one not in _EMPTY}
    if given:  # beside the arguments, a number or a text is a note on the call
        unread = {key: one for key, one in unread.items() if not filled and isinstance(one, Mapping)}
    if unread and name and not by_model:
        raise ValueError(
            f"has a call to {name} with the key {next(iter(unread))!r}, which is not understood. "
            "Put the call's arguments under 'arguments', as {} if it has none"
        )
    return NamedCall(name, unread or next(iter((filled or given).values()), {}))


def named_call(name: str, arguments: Any) -> NamedCall:
    return NamedCall(name, {} if arguments is None or arguments == "" else json_or_text(arguments))


def in_expected_order(parallel: NamedCalls, expected: NamedCalls) -> list[NamedCall]:
    """Calls made at once have no order of their own, so they get the one that suits the reference."""
    places = {_wanted(one): place for place, one in reversed(list(enumerate(expected)))}
    return sorted(parallel, key=lambda one: places.get(json_key(one), places.get(one.name, len(expected))))


def _wanted(expected: NamedCall) -> Hashable:
    """What a call must have to match: a name, or a name and arguments."""
    return expected.name if expected.arguments is _UNSTATED else json_key(expected)


def _matches(made: NamedCall, expected: NamedCall) -> bool:
    return _wanted(expected) in (made.name, json_key(made))


def valid(made: NamedCalls, expected: NamedCalls) -> float:
    return float(bool(made or not expected) and all(one.name and isinstance(one.arguments, dict) for one in made))


def names_match(made: NamedCalls, expected: NamedCalls) -> float:
    return float(Counter(one.name for one in made) == Counter(one.name for one in expected))


def keys_match(made: NamedCalls, expected: NamedCalls) -> float:
    return _parameter_overlap(made, expected, lambda value: None)


def values_match(made: NamedCalls, expected: NamedCalls) -> float:
    return _parameter_overlap(made, expected, json_key)


def _parameter_overlap(made: NamedCalls, expected: NamedCalls, compared: Callable[[Any], Any]) -> float:
    """Matching parameters over all that either side names. A call is paired with its closest of the same tool."""

    stated = {one.name for one in expected if one.arguments is not _UNSTATED}
    named_only = {one.name for one in expected} - stated

    def parameters(one: NamedCall) -> dict[str, Any]:
        if one.name in named_only:
            return {"": None}
        if not isinstance(one.arguments, dict):
            return {"": object()}  # matches nothing
        return {name: compared(value) for name, value in one.arguments.items()} or {"": None}

    ours, theirs = [parameters(one) for one in made], [parameters(one) for one in expected]
    pairs = [
        (sum(name in theirs[j] and theirs[j][name] == value for name, value in ours[i].items()), i, j)
        for i in range(len(made))
        for j in range(len(expected))
        if made[i].name == expected[j].name
    ]
    matched, total = 0, sum(map(len, ours)) + sum(map(len, theirs))
    free_ours, free_theirs = set(range(len(ours))), set(range(len(theirs)))
    for count, i, j in sorted(pairs, key=lambda pair: (-pair[0], len(ours[pair[1]]) + len(theirs[pair[2]]))):
        if i in free_ours and j in free_theirs:
            free_ours.remove(i)
            free_theirs.remove(j)
            matched += count
            total -= len(ours[i].keys() & theirs[j].keys())
    return matched / total if total else 1.0


def exact_match(made: NamedCalls, expected: NamedCalls) -> float:
    return float(len(made) == len(expected) and all(map(_matches, made, expected)))


def in_order_match(made: NamedCalls, expected: NamedCalls) -> float:
    remaining = iter(made)
    return float(all(any(_matches(call, one) for call in remaining) for one in expected))


def any_order_match(made: NamedCalls, expected: NamedCalls) -> float:
    return float(_shared(made, expected) == len(expected))


def precision(made: NamedCalls, expected: NamedCalls) -> float:
    return _shared(made, expected) / len(made) if made else float(not expected)


def recall(made: NamedCalls, expected: NamedCalls) -> float:
    return _shared(made, expected) / len(expected) if expected else 1.0


def _shared(made: NamedCalls, expected: NamedCalls) -> int:
    wanted = Counter(map(_wanted, expected))
    for call in made:
        # A call goes to an entry with its arguments if there is one, as any call will do for a bare name.
        if key := next((key for key in (json_key(call), call.name) if wanted[key]), None):
            wanted[key] -= 1
    return len(expected) - wanted.total()
