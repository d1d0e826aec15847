"""Tool calls compared with the calls that were expected."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec


class Call(NamedTuple):
    name: str
    arguments: Any  # a dict, unless the call is broken


Calls = Sequence[Call]


def read_calls(value: Any) -> list[Call]:
    """From a list of calls or {"tool_calls": [...]}, or either as JSON. Raises ValueError for anything else."""
    value = _decoded(value)
    if isinstance(value, Mapping) and ("tool_calls" in value or "content" in value):
        value = value.get("tool_calls") or []
    if not isinstance(value, list) or not all(isinstance(item, Mapping | str) for item in value):
        raise ValueError('is not JSON such as {"tool_calls": [{"name": "search", "arguments": {"q": "tea"}}]}')
    return [Call(item, {}) if isinstance(item, str) else _read_call(item) for item in value]


def _read_call(item: Mapping[str, Any]) -> Call:
    if isinstance(item.get("function"), Mapping):
        item = item["function"]
    name = item.get("name", item.get("tool_name"))
    given = (item.get(key) for key in ("arguments", "args", "tool_input"))
    return call(name if isinstance(name, str) else "", next((one for one in given if one is not None), None))


def call(name: str, arguments: Any) -> Call:
    return Call(name, {} if arguments is None or arguments == "" else _decoded(arguments))


def _decoded(value: Any) -> Any:
    try:
        return msgspec.json.decode(value) if isinstance(value, str) else value
    except (msgspec.DecodeError, RecursionError):
        return value


def _key(value: Any) -> Any:
    """Equal for equal JSON: the order of keys means nothing, 1 is 1.0, and true is not 1."""
    if isinstance(value, Mapping):
        return frozenset((name, _key(item)) for name, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_key, value))
    return (bool, value) if isinstance(value, bool) else value


def in_expected_order(parallel: Calls, expected: Calls) -> list[Call]:
    """Calls made at once have no order of their own, so they get the one that suits the reference."""
    places = {_key(one): place for place, one in reversed(list(enumerate(expected)))}
    return sorted(parallel, key=lambda one: places.get(_key(one), len(expected)))


def valid(made: Calls, expected: Calls) -> float:
    return float(bool(made or not expected) and all(one.name and isinstance(one.arguments, dict) for one in made))


def names_match(made: Calls, expected: Calls) -> float:
    return float(Counter(one.name for one in made) == Counter(one.name for one in expected))


def keys_match(made: Calls, expected: Calls) -> float:
    return _parameter_overlap(made, expected, lambda value: None)


def values_match(made: Calls, expected: Calls) -> float:
    return _parameter_overlap(made, expected, _key)


def _parameter_overlap(made: Calls, expected: Calls, compared: Callable[[Any], Any]) -> float:
    """Matching parameters over all that either side names. A call is paired with its closest of the same tool."""

    def parameters(one: Call) -> dict[str, Any]:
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


def exact_match(made: Calls, expected: Calls) -> float:
    return float(_key(made) == _key(expected))


def in_order_match(made: Calls, expected: Calls) -> float:
    remaining = map(_key, made)
    return float(all(_key(one) in remaining for one in expected))


def any_order_match(made: Calls, expected: Calls) -> float:
    return float(_shared(made, expected) == len(expected))


def precision(made: Calls, expected: Calls) -> float:
    return _shared(made, expected) / len(made) if made else float(not expected)


def recall(made: Calls, expected: Calls) -> float:
    return _shared(made, expected) / len(expected) if expected else 1.0


def _shared(made: Calls, expected: Calls) -> int:
    return (Counter(map(_key, made)) & Counter(map(_key, expected))).total()
