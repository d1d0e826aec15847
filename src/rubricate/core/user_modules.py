"""Which modules are the user's own, and the source of those that an import would run. Nothing is imported."""

import ast
import inspect
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source, find_spec, resolve_name
from pathlib import Path, PurePath

_INSTALLED = frozenset({"site-packages", "dist-packages"})
_LIBRARIES = (PurePath(inspect.__file__).parent, PurePath(__file__).parents[1])  # Python's own, and rubricate


@cache
def is_installed(place: str) -> bool:
    path = PurePath(place)
    return not _INSTALLED.isdisjoint(path.parts) or any(map(path.is_relative_to, _LIBRARIES))


def imported_names(module: str, level: int, members: Iterable[str], package: str | None) -> list[str]:
    """The full names of what `from module import members` may load, written in `package` with `level` dots."""
    try:
        name = resolve_name("." * level + module, package)
    except ImportError:
        return []
    return [name, *(f"{name}.{member}" for member in members)]


def own_sources(names: Iterable[str]) -> dict[str, str]:
    """The text of each of the user's modules among these, and of all that they import, by name."""
    sources: dict[str, str] = {}
    waiting = deque(names)
    while waiting:
        for name, spec in _specs(waiting.popleft()):
            if name in sources or not spec.origin or not spec.origin.endswith(".py"):
                continue
            package = name if spec.submodule_search_locations else name.rpartition(".")[0]
            with suppress(OSError, SyntaxError, ValueError):  # the import itself will say so
                sources[name] = decode_source(Path(spec.origin).read_bytes())
                waiting += _imports(sources[name], package)
    return sources


def _specs(name: str) -> Iterator[tuple[str, ModuleSpec]]:
    """The packages around a module, and then the module, for as long as they exist and are the user's."""
    found, *parts = name.split(".")
    try:
        spec = find_spec(found)
    except (ImportError, ValueError):
        return
    while spec and not (spec.origin and is_installed(spec.origin)):
        yield found, spec
        if not parts:
            return
        part = parts.pop(0)
        found, spec = f"{found}.{part}", PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))


def _imports(source: str, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from imported_names(node.module or "", node.level, (alias.name for alias in node.names), package)
