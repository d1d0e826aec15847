"""Tool calls compared with the calls that were expected."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from rubricate.core.json import json_key, json_or_text


class NamedCall(NamedTuple):
    name: str
    arguments: Any  # a dict, unless the call is broken


NamedCalls = Sequence[NamedCall]


def read_calls(value: Any) -> list[NamedCall]:
    """From a list of calls or {"tool_calls": [...]}, or either as JSON. Raises ValueError for anything else."""
    value = json_or_text(value)
    if isinstance(value, Mapping) and ("tool_calls" in value or "content" in value):
        value = value.get("tool_calls") or []
    if not isinstance(value, list) or not all(isinstance(item, Mapping | str) for item in value):
        raise ValueError('is not JSON such as {"tool_calls": [{"name": "search", "arguments": {"q": "tea"}}]}')
    return [NamedCall(item, {}) if isinstance(item, str) else _read_call(item) for item in value]


def _read_call(item: Mapping[str, Any]) -> NamedCall:
    if isinstance(item.get("function"), Mapping):
        item = item["function"]
    name = item.get("name", item.get("tool_name"))
    given = (item.get(key) for key in ("arguments", "args", "tool_input"))
    return named_call(name if isinstance(name, str) else "", next((one for one in given if one is not None), None))


def named_call(name: str, arguments: Any) -> NamedCall:
    return NamedCall(name, {} if arguments is None or arguments == "" else json_or_text(arguments))


def in_expected_order(parallel: NamedCalls, expected: NamedCalls) -> list[NamedCall]:
    """Calls made at once have no order of their own, so they get the one that suits the reference."""
    places = {json_key(one): place for place, one in reversed(list(enumerate(expected)))}
    return sorted(parallel, key=lambda one: places.get(json_key(one), len(expected)))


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

    def parameters(one: NamedCall) -> dict[str, Any]:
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
    return float(json_key(made) == json_key(expected))


def in_order_match(made: NamedCalls, expected: NamedCalls) -> float:
    remaining = map(json_key, made)
    return float(all(json_key(one) in remaining for one in expected))


def any_order_match(made: NamedCalls, expected: NamedCalls) -> float:
    return float(_shared(made, expected) == len(expected))


def precision(made: NamedCalls, expected: NamedCalls) -> float:
    return _shared(made, expected) / len(made) if made else float(not expected)


def recall(made: NamedCalls, expected: NamedCalls) -> float:
    return _shared(made, expected) / len(expected) if expected else 1.0


def _shared(made: NamedCalls, expected: NamedCalls) -> int:
    return (Counter(map(json_key, made)) & Counter(map(json_key, expected))).total()
