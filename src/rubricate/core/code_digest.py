"""A fingerprint of what a function does, read from its bytecode, since its source may be absent or out of date."""

import dis
import inspect
import re
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import date, timedelta
from enum import Enum
from functools import partial
from itertools import pairwise
from numbers import Number
from pathlib import PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from rubricate.core.value import digest

_MUTATING_METHODS = frozenset(
    {"add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "popitem", "popleft", "remove"}
    | {"setdefault", "update"}
)
_READS_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")
_WRITES_PART = ("STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE", "STORE_ATTR", "DELETE_ATTR")
_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
_PLACE = frozenset({"__file__", "__name__"})
_INSTALLED = frozenset({"site-packages", "dist-packages"})
_LIBRARIES = (PurePath(inspect.__file__).parent, PurePath(__file__).parents[1])  # Python's own, and rubricate


def code_digest(function: Callable[..., Any], *, one_module: bool = False) -> str:
    """Covers the body, defaults and partial arguments, and the values and helpers that the function reads.

    It leaves out the function's name, place, comments and docstring, and state that it changes itself, such as a call
    counter. What comes from installed packages counts by name alone, and with `one_module` so does what comes from the
    user's other modules. Each minor version of Python gives another digest.
    """
    reader = _Reader(one_module)
    # Reading finds attributes that are used, and state that is changed, which bear on what was read before.
    while True:
        known = reader.facts()
        result = reader.read(function)
        if reader.facts() == known:
            return result


class _Reader:
    """Digests values. `home` is the module whose code is followed, beside the user's own; None follows any."""

    def __init__(self, one_module: bool) -> None:
        self._one_module = one_module
        self._attributes = {"__call__", "__init__", "__post_init__"}  # those that some code reads
        self._changed: set[object] = set()  # attributes' names, (module, name) of globals, ids of cells and containers
        self._digests: dict[tuple[int, str | None], tuple[object, str]] = {}  # holds each value, to keep its id taken

    def facts(self) -> int:
        return len(self._attributes) + len(self._changed)

    def read(self, function: object) -> str:
        self._digests.clear()
        return self._digest(function, None)

    def _follows(self, namespace: Mapping[str, Any]) -> bool:
        """Whether a module is the user's own, and not installed or part of rubricate."""
        file = namespace.get("__file__")
        if self._one_module or not isinstance(file, str):
            return False
        path = PurePath(file)
        return _INSTALLED.isdisjoint(path.parts) and not any(map(path.is_relative_to, _LIBRARIES))

    def _digest(self, value: object, home: str | None) -> str:
        if value is None or isinstance(
            value, str | bytes | Number | Enum | range | slice | date | timedelta | PurePath
        ):
            return ascii(value)
        key = id(value), home
        if key not in self._digests:
            self._digests[key] = value, "recursion"
            self._digests[key] = value, digest(self._parts(value, home))
        return self._digests[key][1]

    def _parts(self, value: Any, home: str | None) -> object:
        def each(*values: object) -> list[str]:
            return [self._digest(one, home) for one in values]

        match value:
            case list() | set() | dict() if id(value) in self._changed:
                return "state"
            case list() | tuple():
                return each(*value)
            case set() | frozenset():
                return "set", sorted(each(*value))
            case dict():
                return "dict", each(*value.items())
            case re.Pattern():
                return each(value.pattern, int(value.flags))
            case ModuleType() if self._follows(names := vars(value)):
                read = self._attributes.intersection(names) - self._changed - _PLACE
                kept = sorted(name for name in read if (value.__name__, name) not in self._changed)
                return {name: self._digest(names[name], value.__name__) for name in kept}
            case ModuleType():
                return value.__name__
            case CodeType():
                return self._code(value)
            case FunctionType():
                return self._function(value, home)
            case partial():
                return self._partial(value, home)
            case MethodType():
                return each(value.__func__, value.__self__)
            case BuiltinFunctionType():
                return value.__qualname__, each(value.__self__)
            case property():
                return each(value.fget)
            case staticmethod() | classmethod():
                return each(value.__func__)
        return self._object(value, home)

    def _function(self, function: FunctionType, home: str | None) -> object:
        code, module = function.__code__, function.__globals__.get("__name__", "")
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        enclosed = {}
        for name, cell in cells.items():
            with suppress(ValueError):  # not yet assigned
                enclosed[name] = cell.cell_contents
        if home not in (None, module) and not self._follows(function.__globals__):
            # It may be a decorator's wrapper, which encloses one of the user's own.
            return module, code.co_qualname, self._digest(tuple(enclosed.values()), home)

        steps = list(_all_instructions(code))
        self._attributes.update(step.argval for step in steps if step.opname in _READS_ATTRIBUTE)
        names = [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
        shared = {name: function.__globals__[name] for name in names if name in function.__globals__}
        positional = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(positional, reversed(function.__defaults__ or ()), strict=False))
        defaults |= function.__kwdefaults__ or {}

        for step in steps:
            if step.opname == "STORE_GLOBAL":
                self._changed.add((module, step.argval))
            elif step.opname == "STORE_DEREF" and step.argval in cells:
                self._changed.add(id(cells[step.argval]))
        self._note_mutations(code, shared | enclosed | defaults)

        shared = {
            name: value for name, value in shared.items() if (module, name) not in self._changed and name not in _PLACE
        }
        enclosed = {name: value for name, value in enclosed.items() if id(cells[name]) not in self._changed}
        return (
            self._code(code),
            [self._digest(value, module) for value in shared.values()],
            # A function that was handed in is followed wherever it was written.
            {name: self._digest(value, None if callable(value) else module) for name, value in enclosed.items()},
            {name: self._digest(value, module) for name, value in defaults.items()},
        )

    def _partial(self, bound: "partial[Any]", home: str | None) -> object:
        if isinstance(bound.func, FunctionType):
            code = bound.func.__code__
            self._note_mutations(code, dict(zip(code.co_varnames, bound.args, strict=False)) | bound.keywords)
        return [self._digest(part, home) for part in (bound.func, bound.args, sorted(bound.keywords.items()))]

    def _object(self, value: Any, home: str | None) -> object:
        """A class or an instance, by the attributes that some code reads and none changes."""
        kind = value if isinstance(value, type) else type(value)
        if (wrapped := inspect.getattr_static(value, "__wrapped__", None)) is not None:
            return self._digest(wrapped, home)
        if kind.__module__ == "operator":  # itemgetter and the like show their arguments only here
            return repr(value)
        is_own = self._follows(getattr(sys.modules.get(kind.__module__), "__dict__", {}))
        if home not in (None, kind.__module__) and kind.__module__ != "types" and not is_own:
            return kind.__module__, kind.__qualname__
        found = {"": getattr(value, "__qualname__", "") if kind.__module__ == "builtins" else ""}
        for name in sorted(self._attributes - self._changed):
            members = [vars(base)[name] for base in kind.__mro__[:-1] if name in vars(base)]
            if members and inspect.ismemberdescriptor(members[0]):  # a slot
                members = [getattr(value, name, None)]
            if value is not kind and name in getattr(value, "__dict__", ()):
                members = [vars(value)[name]]
            if members:
                found[name] = self._digest(members, None if callable(members[0]) else kind.__module__)
        return found

    def _note_mutations(self, code: CodeType, values: dict[str, object]) -> None:
        """Finds `a[k] = v`, `a.b += 1` and `a.b.append(v)`: in the source, each begins where its `a` does."""
        for inner in _codes(code):
            steps = _instructions(inner)
            starts = {
                _start(step)
                for step in steps
                if step.opname in _WRITES_PART or (step.opname in _READS_ATTRIBUTE and step.argval in _MUTATING_METHODS)
            }
            for step in steps:
                if _start(step) not in starts or not isinstance(step.argval, str):
                    continue
                if step.opname in _READS_ATTRIBUTE or step.opname == "STORE_ATTR":
                    if inner.co_name not in ("__init__", "__post_init__"):
                        self._changed.add(step.argval)
                elif step.argval in values:
                    self._changed.add(id(values[step.argval]))

    def _code(self, code: CodeType) -> object:
        steps = _instructions(code)
        offsets = [step.offset for step in steps]

        def argument(step: dis.Instruction) -> object:
            if step.opcode in _JUMPS:
                return bisect_left(offsets, step.argval)
            return self._digest(code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval, None)

        handlers = [
            [bisect_left(offsets, offset) for offset in (entry.start, entry.end, entry.target)]
            for entry in dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
        ]
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        return parameters, [(step.opname, argument(step)) for step in steps], handlers


def _instructions(code: CodeType) -> list[dis.Instruction]:
    """Those that do not depend on how the source is laid out, or where it stands."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in ("NOP", "EXTENDED_ARG")]
    places = {("STORE_NAME", "__firstlineno__"), ("STORE_NAME", "__qualname__")}  # of a class inside the function
    placed = {step.offset for step, after in pairwise(steps) if (after.opname, after.argrepr) in places}
    return [step for step in steps if step.offset not in placed]


def _codes(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the lambdas, comprehensions and functions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _all_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    return (step for inner in _codes(code) for step in _instructions(inner))


def _start(step: dis.Instruction) -> object:
    return step.positions and (step.positions.lineno, step.positions.col_offset)
