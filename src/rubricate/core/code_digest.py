"""A fingerprint of what a function does, read from its bytecode, since its source may be absent or out of date."""

import dis
import inspect
import os
import re
import sys
from bisect import bisect_left
from collections import ChainMap, UserDict, UserList, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import date, timedelta
from enum import Enum
from functools import cached_property, partial
from itertools import pairwise
from numbers import Number
from pathlib import Path, PurePath
from string import Template
from types import BuiltinFunctionType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from rubricate.core.patterns import lazy_pattern
from rubricate.core.user_modules import imported_names, is_installed, own_sources
from rubricate.core.value import digest

_MUTATING_METHODS = frozenset(
    {"add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "popitem", "popleft", "remove"}
    | {"setdefault", "update"}
)
_READS_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")
_WRITES_PART = ("STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE", "STORE_ATTR", "DELETE_ATTR")
_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
_PLACE = frozenset({"__file__", "__name__"})
_PROJECT_MARKS = (".git", "pyproject.toml", "rubricate.toml")
_SECRET_NAME = lazy_pattern(r"(API_?KEY|ACCESS_KEY|TOKEN|SECRET|SECRET_KEY|PASSWORD)$")
_SHORTEST_SECRET = 16
_ADDRESS = lazy_pattern(r" at 0x[0-9a-fA-F]+")
_PLAIN = (str, bytes, Number, Enum, range, slice, date, timedelta, PurePath)
_CONTAINERS = (list, set, dict, deque, ChainMap, UserDict, UserList)
_NAMESPACES = ("types", "argparse")  # the modules of SimpleNamespace and Namespace
_CALLS_NO_METHOD = ("builtins", "abc", "typing")  # the modules of base classes that call no method by its name
_DEEPEST = 40  # values within values, well inside Python's limit on recursion


def code_digest(function: Callable[..., Any], *, one_module: bool = False) -> str:
    """Covers the body, defaults and partial arguments, and the values and helpers that the function reads.

    It leaves out the function's name, place, comments and docstring, keys from the environment, and state that it
    changes itself, such as a call counter. What comes from installed packages counts by name alone, and with
    `one_module` so does what comes from the user's other modules. Each minor version of Python gives another digest.
    """
    reader = _Reader(one_module)
    # Reading finds attributes that are used, and state that is changed, which bear on what was read before.
    while True:
        known = reader.facts()
        result = reader.read(function)
        if reader.facts() == known:
            sources = {} if one_module else own_sources(reader.imports)
            return digest(result, sorted(sources.items())) if sources else result


class _Reader:
    """Digests values. `home` is the module whose code is followed, beside the user's own; None follows any."""

    def __init__(self, one_module: bool) -> None:
        self._one_module = one_module
        self._attributes = {"__call__", "__init__", "__post_init__"}  # those that some code reads
        self._changed: set[object] = set()  # attributes' names, (module, name) of globals, ids of cells and containers
        self._mutated: set[str] = set()  # attributes that are not assigned, but whose value may be changed in place
        self.imports: set[str] = set()  # what functions import as they run, which counts by its whole text
        self._hooks: set[str] = set()  # the names of methods that may run though no code names them
        self._projects: dict[str, str] = {}  # the project's folder, for each of the user's files that was read
        self._secrets = {
            value for name, value in os.environ.items() if len(value) >= _SHORTEST_SECRET and _SECRET_NAME.search(name)
        }
        self._depth = 0
        self._waiting: deque[tuple[object, str | None]] = deque()  # values that lay too deep to read where they were
        self._digests: dict[tuple[int, str | None], tuple[object, str]] = {}  # holds each value, to keep its id taken
        self._disassembled: dict[int, tuple[CodeType, list[dis.Instruction]]] = {}  # likewise

    def facts(self) -> int:
        return len(self._attributes) + len(self._changed) + len(self._mutated) + len(self._projects)

    def read(self, function: object) -> str:
        self._digests.clear()
        result = self._digest(function, None)
        while self._waiting:
            result = digest(result, self._digest(*self._waiting.popleft()))
        return result

    def _steps(self, code: CodeType) -> list[dis.Instruction]:
        if id(code) not in self._disassembled:
            self._disassembled[id(code)] = code, _instructions(code)
        return self._disassembled[id(code)][1]

    def _follows(self, namespace: Mapping[str, Any]) -> bool:
        """Whether a module is the user's own, and not installed or part of rubricate."""
        place = _place_of(namespace)
        return not self._one_module and place is not None and not is_installed(place)

    def _digest(self, value: object, home: str | None) -> str:
        if value is None or (isinstance(value, _PLAIN) and not isinstance(value, Enum)):
            return self._plain(value)
        key = id(value), home
        if key not in self._digests:
            if self._depth == _DEEPEST:
                self._waiting.append((value, home))
                return "later"
            self._digests[key] = value, "recursion"
            self._depth += 1
            parts = self._parts(value, home)
            if isinstance(value, (*_CONTAINERS, tuple, Enum)) and not _is_library_class(type(value)):
                parts = parts, self._object(value, home)  # a subclass may have methods
            self._depth -= 1
            self._digests[key] = value, digest(parts)
        return self._digests[key][1]

    def _plain(self, value: object) -> str:
        """The same wherever the project is checked out, and whoever's key is set."""
        if isinstance(value, str | PurePath):
            if (text := str(value)) in self._secrets:
                return "secret"
            folders = self._projects.values() if os.path.isabs(text) else ()
            if inside := [folder for folder in folders if (text + os.sep).startswith(folder + os.sep)]:
                return "project" + ascii(text.removeprefix(min(inside, key=len)))
        return hex(value) if isinstance(value, int) and value.bit_length() > 64 else ascii(value)

    def _is_state(self, name: str, value: object) -> bool:
        """Whether the attribute is one that some code changes. A method never is, whatever else has its name."""
        if isinstance(value, FunctionType | property | cached_property | staticmethod | classmethod):
            return False
        return name in self._changed or (name in self._mutated and _is_container(value))

    def _parts(self, value: Any, home: str | None) -> object:
        def each(*values: object) -> list[str]:
            return [self._digest(one, home) for one in values]

        match value:
            case _ if id(value) in self._changed and _is_container(value):
                return "state"
            case Enum():
                return value.name, each(value.value)
            case list() | tuple() | deque() | UserList():
                return each(*value)
            case set() | frozenset():
                return "set", sorted(each(*value))
            case dict() | MappingProxyType() | ChainMap() | UserDict():
                return "dict", each(*value.items())
            case re.Pattern():
                return each(value.pattern, int(value.flags))
            case Template():
                return each(value.template)
            case _ if _is_array(value):
                return str(value.dtype), value.shape, each(value.tolist() if value.dtype.hasobject else value.tobytes())
            case ModuleType() if self._follows(names := vars(value)):
                return {
                    name: self._digest(names[name], value.__name__)
                    for name in sorted(self._attributes.intersection(names) - _PLACE)
                    if (value.__name__, name) not in self._changed and not self._is_state(name, names[name])
                }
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
            case cached_property():
                return each(value.func)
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

        if (file := _place_of(function.__globals__)) and file not in self._projects and not is_installed(file):
            self._projects[file] = _project_of(file)
        steps = [step for inner in _codes(code) for step in self._steps(inner)]
        self._attributes.update(step.argval for step in steps if step.opname in _READS_ATTRIBUTE)
        names = [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
        if not (file and is_installed(file)):
            for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
                if step.opname == "IMPORT_NAME":
                    package = function.__globals__.get("__package__")
                    self.imports.update(imported_names(step.argval, level.argval, members.argval or (), package))
        if "getattr" in names:
            self._attributes.update(step.argval for step in steps if _is_text_constant(step))
        shared = {name: function.__globals__[name] for name in names if name in function.__globals__}
        positional = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(positional, reversed(function.__defaults__ or ()), strict=False))
        defaults |= function.__kwdefaults__ or {}

        for step in steps:
            if step.opname == "STORE_GLOBAL":
                self._changed.add((module, step.argval))
            elif step.opname == "STORE_DEREF" and step.argval in cells:
                self._changed.add(id(cells[step.argval]))
        if code.co_name in self._attributes or code.co_name not in self._hooks:  # a setter may never be called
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
        wrapped = inspect.getattr_static(value, "__wrapped__", None)
        if wrapped is not None and _is_library_class(kind):
            return self._digest(wrapped, home)
        if kind.__module__ == "operator":  # itemgetter and the like show their arguments only here
            return repr(value)
        is_own = self._follows(getattr(sys.modules.get(kind.__module__), "__dict__", {}))
        if home not in (None, kind.__module__) and kind.__module__ not in _NAMESPACES and not is_own:
            return kind.__module__, kind.__qualname__
        found = {"": getattr(value, "__qualname__", "") if kind.__module__ == "builtins" else ""}
        if wrapped is not None:
            found["__wrapped__"] = self._digest(wrapped, home)
        for name, field in vars(kind).get("__pydantic_fields__", {}).items():
            found[f"field {name}"] = _ADDRESS.sub("", repr(field)) + self._digest(field.annotation, kind.__module__)
        hooks = set(_called_unnamed(kind))
        self._hooks |= hooks
        present = {name for holder in (value, *kind.__mro__[:-1]) for name in getattr(holder, "__dict__", ())}
        for name in sorted(present & self._attributes | hooks):
            members = [vars(base)[name] for base in kind.__mro__[:-1] if name in vars(base)]
            if members and inspect.ismemberdescriptor(members[0]):  # a slot
                members = [getattr(value, name, None)]
            is_computed = members and isinstance(members[0], cached_property)
            if value is not kind and name in getattr(value, "__dict__", ()) and not is_computed:
                if name in self._changed:  # so it may have been a function only since the first call
                    continue
                members = [vars(value)[name]]
            if members and not self._is_state(name, members[0]):
                found[name] = self._digest(members, None if callable(members[0]) else kind.__module__)
        return found

    def _note_mutations(self, code: CodeType, values: dict[str, object]) -> None:
        """Finds `a[k] = v`, `a.b += 1` and `a.b.append(v)`: in the source, each begins where its `a` does."""
        for inner in _codes(code):
            steps = self._steps(inner)
            starts = {
                _start(step)
                for step in steps
                if step.opname in _WRITES_PART or (step.opname in _READS_ATTRIBUTE and step.argval in _MUTATING_METHODS)
            }
            # An object that the function holds only in a variable of its own is taken to be one that it made.
            own = inner.co_varnames[inner.co_argcount + inner.co_kwonlyargcount :]
            starts -= {_start(step) for step in steps if step.opname.startswith("LOAD_FAST") and step.argval in own}
            for step in steps:
                if _start(step) not in starts or not isinstance(step.argval, str):
                    continue
                if step.opname in _READS_ATTRIBUTE or step.opname == "STORE_ATTR":
                    if inner.co_name not in ("__init__", "__post_init__"):
                        if step.opname == "STORE_ATTR":
                            self._changed.add(step.argval)
                        else:
                            self._mutated.add(step.argval)
                elif step.argval in values:
                    self._changed.add(id(values[step.argval]))

    def _code(self, code: CodeType) -> object:
        steps = self._steps(code)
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


def _place_of(namespace: Mapping[str, Any]) -> str | None:
    """A module's file, or the folder of a package that has none."""
    try:
        place = namespace.get("__file__") or next(iter(namespace.get("__path__", ())), None)
    except KeyError:  # the package around it was unloaded
        return None
    return place if isinstance(place, str) else None


def _project_of(file: str) -> str:
    path = Path(file).absolute()
    marked = (folder for folder in path.parents if any(os.path.exists(folder / mark) for mark in _PROJECT_MARKS))
    return str(next(marked, path.parent))


def _is_library_class(kind: type) -> bool:
    if kind.__module__.partition(".")[0] in sys.builtin_module_names:
        return True
    place = _place_of(getattr(sys.modules.get(kind.__module__), "__dict__", {}))
    return place is not None and is_installed(place)


def _called_unnamed(kind: type) -> Iterator[str]:
    """The user's methods that run though none of their code names them: `__getitem__`, or a library's hooks."""
    libraries = [base for base in kind.__mro__ if _is_library_class(base)]
    has_hooks = any(base.__module__ not in _CALLS_NO_METHOD for base in libraries)
    for base in (base for base in kind.__mro__ if base not in libraries):
        for name, member in vars(base).items():
            method = member.__func__ if isinstance(member, staticmethod | classmethod) else member
            if not isinstance(method, FunctionType) or name == "__repr__":
                continue
            is_generated = "__create_fn__" in method.__code__.co_qualname  # by dataclasses
            is_written = method.__module__ == base.__module__ and not is_generated
            if is_written and (has_hooks or name.startswith("__")):
                yield name


def _is_array(value: object) -> bool:
    return (type(value).__module__, type(value).__name__) == ("numpy", "ndarray")


def _is_container(value: object) -> bool:
    return isinstance(value, _CONTAINERS) or _is_array(value)


def _is_text_constant(step: dis.Instruction) -> bool:
    return step.opcode in dis.hasconst and isinstance(step.argval, str)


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


def _start(step: dis.Instruction) -> object:
    return step.positions and (step.positions.lineno, step.positions.col_offset)
