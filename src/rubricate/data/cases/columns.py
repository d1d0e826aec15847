"""Which of a row's columns is which."""

from collections.abc import Iterable
from typing import Any

from rubricate.core.errors import UsageError
from rubricate.core.text import closest, column_key, option, options_are_flags, shorten
from rubricate.core.value import Value
from rubricate.data.traces import TRACE_KEYS

# Each name, then the others that it goes by, in order of preference.
FIELDS = {
    "id": ("eval_case_id",),
    "prompt": ("source",),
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
_ALSO_ORDINARY = {"source", "instruction"}  # Google's aliases, which other files use for other things
_TRACE_NAMES = {column_key(key): key for key in sorted(TRACE_KEYS)}
HEADER_NAMES = frozenset(FIELDS) | {"conversation_history", "agent_data", "intermediate_events", "request"}


class Layout(Value, frozen=True):
    """Pairs of the name to use and the row's own name."""

    fields: tuple[tuple[str, str], ...]
    others: tuple[tuple[str, str], ...]
    may_be_trace: bool


class Columns:
    """Works out a Layout once for each set of names that a file's rows have."""

    def __init__(self, renames: dict[str, str]) -> None:
        aliases = {alias: name for name, others in FIELDS.items() for alias in others}
        self._renames = {aliases.get(column_key(ours), column_key(ours)): theirs for ours, theirs in renames.items()}
        self._layouts: dict[tuple[str, ...], Layout] = {}
        self.unseen = dict(self._renames)  # renames whose column no row has had yet
        for name in self._renames.keys() - FIELDS.keys() - _TRACE_NAMES.keys():
            if meant := closest(name, FIELDS, cutoff=0.82):
                given = column_option(name, self._renames[name])
                raise UsageError(f"{given}: there is no input named {name!r}. Did you mean {meant!r}?")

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

        used = renamed | {name for name in chosen.values() if column_key(name) not in _ALSO_ORDINARY}
        others = [(ours, name) for ours, name in chosen.items() if ours not in FIELDS]
        others += [(name, name) for name in names if name not in used and name not in dict(others)]
        fields = tuple((ours, name) for ours, name in chosen.items() if ours in FIELDS)
        return Layout(fields, tuple(others), any(trace_name(name) for name, _ in others))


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


def list_names(names: Iterable[str]) -> str:
    listed = list(dict.fromkeys(names))
    shown = ", ".join(shorten(name) if name.isprintable() else repr(shorten(name)) for name in listed[:40])
    return f"{shown} and {len(listed) - 40} more" if len(listed) > 40 else shown or "none"


def column_option(ours: str, theirs: str) -> str:
    """The option that names a column, which has another form on the command line than in Python."""
    return option("column", f"{ours}={theirs}") if options_are_flags.get() else f"columns={{{ours!r}: {theirs!r}}}"
