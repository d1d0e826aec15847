"""Loading a user's own object from its name: FILE.py:NAME or MODULE:NAME."""

import importlib
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType

from rubricate.core.errors import UsageError
from rubricate.core.text import did_you_mean, shorten
from rubricate.core.value import digest

_loaded: dict[Path, ModuleType] = {}
_specs: dict[int, tuple[object, str]] = {}  # by id; each object is kept, so that no other gets its id


def names_object(spec: str) -> bool:
    """Whether the text has the form FILE.py:NAME or MODULE:NAME. Nothing is imported."""
    home, _, name = spec.rpartition(":")
    return _is_dotted(name) and (home.endswith(".py") or _is_dotted(home))


def source_file(spec: str) -> Path | None:
    """The file of FILE.py:NAME."""
    home = spec.rpartition(":")[0]
    return Path(home).expanduser() if home.endswith(".py") else None


def load_object(spec: str) -> object:
    """Raises UsageError if it cannot be loaded. A file is run once, and can import the modules beside it."""
    if not names_object(spec):
        raise UsageError(f"{spec!r} is not FILE.py:NAME or MODULE:NAME, such as app.py:answer.")
    home, _, name = spec.rpartition(":")
    path = source_file(spec)
    if path and not path.is_file():
        raise UsageError(f"Cannot load {spec}: there is no file {home}.")
    try:
        found: object = _import_file(path.resolve()) if path else _import_module(home)
    except (Exception, SystemExit) as error:
        raise UsageError(f"Cannot load {spec}: importing {home} raised {_describe(error)}.") from error
    for part in name.split("."):
        if not hasattr(found, part):
            public = [one for one in dir(found) if not one.startswith("_")]
            raise UsageError(f"Cannot load {spec}: {home} has no {name!r}.{did_you_mean(part, public)}")
        found = getattr(found, part)
    _specs[id(found)] = found, f"{path.resolve()}:{name}" if path else spec
    return found


def spec_of(value: object) -> str | None:
    """How another process can load an object that `load_object` gave."""
    return _specs[id(value)][1] if id(value) in _specs else None


def _is_dotted(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))


def _import_module(name: str) -> ModuleType:
    if str(Path.cwd()) not in sys.path:  # an installed command does not look there, as `python` does
        sys.path.insert(0, str(Path.cwd()))
    importlib.invalidate_caches()
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    if path not in _loaded:
        root, parts = path.parent, [path.stem]
        while (root / "__init__.py").is_file() and root.name.isidentifier():  # so that relative imports work
            root, parts = root.parent, [root.name, *parts]
        for folder in dict.fromkeys((path.parent, root)):
            _search_first(folder)
        name = ".".join(part for part in parts if part != "__init__")
        _loaded[path] = importlib.import_module(name) if _is_found(name, path) else _run_file(path)
    return _loaded[path]


def _search_first(folder: Path) -> None:
    """Two versions of an app often have modules of one name, and each must get its own."""
    others = {path.parent for path in _loaded} - {folder}
    for name, module in list(sys.modules.items()):
        top, file = name.partition(".")[0], getattr(module, "__dict__", {}).get("__file__")
        if others and file and ((folder / f"{top}.py").is_file() or (folder / top).is_dir()):
            home = Path(file).parents[name.count(".") + (Path(file).stem == "__init__")]
            if home != folder and any(other.is_relative_to(home) for other in others):
                del sys.modules[name]
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    importlib.invalidate_caches()


def _is_found(name: str, path: Path) -> bool:
    """Whether `import name` gives this file. It does not for json.py or my-app.py."""
    try:
        spec = importlib.util.find_spec(name) if _is_dotted(name) else None
    except (ModuleNotFoundError, ValueError):
        return False
    return bool(spec and spec.origin and Path(spec.origin).resolve() == path)


def _run_file(path: Path) -> ModuleType:
    name = f"_rubricate_{digest(str(path))}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _describe(error: BaseException) -> str:
    frames = [one for one in traceback.extract_tb(error.__traceback__) if one.name == "<module>"]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {shorten(str(error), 500)}{place}"
