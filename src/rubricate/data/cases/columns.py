"""Which of a row's columns is which."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from rubricate.core.errors import UsageError
from rubricate.core.paths import follow, parse_path
from rubricate.core.text import closest, column_key, list_first, option, options_are_flags, shorten
from rubricate.core.value import Value
from rubricate.data.cases.exports import EXPORTS, Export
from rubricate.data.cases.other_names import keys_for, tool_of
from rubricate.data.traces import TRACE_KEYS

# Each name, then the others that it goes by, in order of preference.
FIELDS = {
    "id": ("eval_case_id",),
    "prompt": (),
    "response": (),
    "reference": (),
    "context": (),
    "history": ("conversation_history",),
    "system": ("system_instruction", "system_prompt", "instruction"),
    "tools": (),
    "image": ("images",),
    "rubrics": (),
    "rubric_groups": (),
    "inference_error": (),
}
_ALIASES = {alias: name for name, others in FIELDS.items() for alias in others} | {"source": "prompt"}
_CALL_COLUMNS = ("tools_called", "tool_calls")
_TRACE_NAMES = {column_key(key): key for key in sorted(TRACE_KEYS)}


class Layout(Value, frozen=True):
    """Pairs of the name to use and the row's own name."""

    fields: tuple[tuple[str, str], ...]
    others: tuple[tuple[str, str], ...]
    may_be_trace: bool
    borrowed: dict[str, tuple[str, ...]]  # inputs under other tools' names, whose columns are among `others` too
    unclear: dict[str, list[str]]  # inputs that several columns may hold
    exports: tuple[Export, ...]  # those that a row with these names may be
    calls: str | None  # the column that lists the calls that led to the answer


class Columns:
    """Works out a Layout once for each set of names that a file's rows have."""

    def __init__(self, renames: dict[str, str]) -> None:
        self._renames = {_ALIASES.get(column_key(ours), column_key(ours)): theirs for ours, theirs in renames.items()}
        self.paths = {theirs: path for theirs in renames.values() if (path := parse_path(theirs))}
        self._layouts: dict[tuple[str, ...], Layout] = {}
        self.unseen = dict(self._renames)  # renames whose column no row has had yet
        for name in self._renames.keys() - FIELDS.keys() - _TRACE_NAMES.keys():
            if meant := closest(name, FIELDS, cutoff=0.82):
                given = column_option(name, self._renames[name])
                raise UsageError(f"{given}: there is no input named {name!r}. Did you mean {meant!r}?")

    def with_paths(self, row: dict[str, Any]) -> dict[str, Any]:
        """The row, with a column for each path that the user named and that leads somewhere in it."""
        found = {}
        for name, path in self.paths.items():
            with suppress(LookupError):
                found[name] = follow(row, path)
        return found | row

    def lacks_main_input(self) -> bool:
        """Whether a column named as the prompt or response has not been seen. A path may miss in a failed row."""
        return any(ours in ("prompt", "response") and theirs not in self.paths for ours, theirs in self.unseen.items())

    def layout(self, row: dict[str, Any]) -> Layout:
        names = tuple(row)
        if (layout := self._layouts.get(names)) is None:
            if len(self._layouts) > 1000:
                self._layouts.clear()
            layout = self._layouts[names] = self._work_out(names)
        return layout

    def _work_out(self, names: tuple[str, ...]) -> Layout:
        by_key: dict[str, list[str]] = {}
        for name in names:
            by_key.setdefault(column_key(name), []).append(name)

        chosen = {}
        for ours, theirs in self._renames.items():
            if found := [theirs] if theirs in names else by_key.get(column_key(theirs)):
                chosen[ours] = _only(found)
                self.unseen.pop(ours, None)
        renamed = set(chosen.values())
        for ours, aliases in FIELDS.items():
            for key in () if ours in self._renames else (ours, *aliases):
                if found := [name for name in by_key.get(key, ()) if name not in renamed]:
                    chosen[ours] = _only(found)
                    break

        free = {key: found for key, found in by_key.items() if renamed.isdisjoint(found)}
        borrowed, unclear = self._borrow(chosen, _without_system(free, chosen), by_key.keys() | self._renames.keys())
        if chosen.get("system") in borrowed.get("prompt", ()):
            del chosen["system"]

        used = renamed | {name for name in chosen.values() if column_key(name) != "instruction"}
        others = [(ours, name) for ours, name in chosen.items() if ours not in FIELDS]
        others += [(name, name) for name in names if name not in used and name not in dict(others)]
        if "context" in chosen and "context" in borrowed:
            others.append(("original_context", chosen["context"]))
        fields = tuple((ours, name) for ours, name in chosen.items() if ours in FIELDS)
        exports = tuple(
            export
            for export in EXPORTS
            if any(mark in names and mark not in renamed for mark in export.marks)
            and (free.keys() | self._renames.keys()).isdisjoint(export.unless)
        )
        calls = next((free[key][0] for key in _CALL_COLUMNS if key in free), None)
        may_be_trace = any(trace_name(name) for name, _ in others)
        return Layout(fields, tuple(others), may_be_trace, borrowed, unclear, exports, calls)

    def _borrow(
        self, chosen: dict[str, str], free: dict[str, list[str]], present: set[str]
    ) -> tuple[dict[str, tuple[str, ...]], dict[str, list[str]]]:
        borrowed: dict[str, tuple[str, ...]] = {}
        unclear = {}
        for field in FIELDS:
            found = [name for key in keys_for(field, free, present) for name in free[key]]
            # DeepEval's `context` is what should have been retrieved.
            gives_way = field == "context" and {"actual_output", "retrieval_context"} <= free.keys()
            if not found or field in self._renames or (field in chosen and not gives_way):
                continue
            if field == "prompt" and column_key(found[0]) == "input" and len(found) == 1 and "instruction" in free:
                borrowed[field] = (free["instruction"][0], found[0])  # Alpaca's two halves
            elif len(found) == 1:
                borrowed[field] = (found[0],)
            else:
                unclear[field] = found
        if "answer" in free and "response" not in {*chosen, *borrowed, *unclear, *self._renames}:
            unclear["response"] = free["answer"]
        return borrowed, unclear


def _without_system(free: dict[str, list[str]], chosen: dict[str, str]) -> dict[str, list[str]]:
    """Beside a conversation or Google's `source`, an `instruction` is the system's. Elsewhere it may be the prompt."""
    has_trace = any(trace_name(key) for key in free if key not in ("input", "output"))
    is_alpaca = not free.keys().isdisjoint(("input", "output"))
    if has_trace or (not is_alpaca and ("history" in chosen or "source" in free)):
        return {key: names for key, names in free.items() if key != "instruction"}
    return free


def describe_borrowed(borrowed: dict[str, tuple[str, ...]]) -> str:
    taken = ", ".join(f"the {field} from {' and '.join(map(repr, names))}" for field, names in borrowed.items())
    tool = tool_of(name for names in borrowed.values() for name in names)
    field = next(iter(borrowed))
    return (
        f"read {taken}{tool and f', as {tool} names them'}. To choose otherwise, pass {column_option(field, 'NAME')}."
    )


def describe_unclear(field: str, names: list[str]) -> str:
    if len(names) == 1:
        return (
            f"{names[0]!r} may be the response or the reference, so it was read as neither. "
            f"Pass {column_option('response', names[0])} or {column_option('reference', names[0])}."
        )
    return (
        f"{' or '.join(map(repr, names))} may be the {field}, so none was read as it. "
        f"Choose one, as in {column_option(field, names[0])}."
    )


def trace_name(name: str) -> str | None:
    """The spelling under which the trace readers know a column, if they do."""
    if name in TRACE_KEYS:
        return name if name not in FIELDS else None
    key = column_key(name)
    return None if key in FIELDS else _TRACE_NAMES.get(key)


def _only(names: list[str]) -> str:
    if len(names) > 1:
        raise ValueError(f"the columns {names[0]!r} and {names[1]!r} have the same name. Rename or remove one")
    return names[0]


def list_names(names: Iterable[str], width: int = 60) -> str:
    listed = list(dict.fromkeys(names))
    shown = [shorten(name, width) if name.isprintable() else repr(shorten(name, width)) for name in listed[:40]]
    return list_first(shown, len(listed)) or "none"


def column_option(ours: str, theirs: str) -> str:
    """The option that names a column, which has another form on the command line than in Python."""
    return option("column", f"{ours}={theirs}") if options_are_flags.get() else f"columns={{{ours!r}: {theirs!r}}}"
