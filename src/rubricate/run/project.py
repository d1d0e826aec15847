"""The project file: a run's options in rubricate.toml, under those of the environment and the caller."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

from rubricate.core.errors import UsageError
from rubricate.core.text import did_you_mean, option, options_as_keys
from rubricate.core.value import Value
from rubricate.judges.settings import ADDRESS_SETTINGS, EXTRA_SETTINGS, JudgeSettings
from rubricate.judges.spec import settings_for
from rubricate.report.files import report_paths
from rubricate.run.config import RunOptions, checked_options, option_types
from rubricate.run.history import PROJECT_FILE

PROJECT_FORMAT = 1

_VARIABLES = {"judge": "RUBRICATE_JUDGE", "cache": "RUBRICATE_CACHE"}
_JUDGES = ("judge", "rubric_judge", "second_judge")
_ROLES = (*_JUDGES, "user")
_ADDRESS = ADDRESS_SETTINGS + EXTRA_SETTINGS  # these belong to the judges that the file names


class _OwnKeys(TypedDict, total=False):
    """What the file has beside a run's options, and the options that it can give in fewer ways than Python can."""

    format: int | None  # the version of the file's format, which is 1
    data: str | Sequence[str] | Mapping[str, str]  # a file, a list of files, or a table of them by candidate
    metrics: str | Sequence[str]
    targets: str | Sequence[str] | Mapping[str, object]
    baseline: str | None
    rubrics: str | Sequence[object]
    tools: str | Sequence[object]


class Project(Value, frozen=True):
    """What the project file holds: `data`, `metrics` and a run's options."""

    options: dict[str, Any]

    def overridden_by(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The file's options, then the environment's, then those given. A value of None was not given."""
        chosen: dict[str, Any] = {
            name: value for name, variable in _VARIABLES.items() if (value := os.environ.get(variable))
        }
        chosen |= {name: value for name, value in given.items() if value is not None}
        if "target" in chosen and "targets" not in chosen:  # two names of one option
            chosen |= {"targets": chosen["target"], "target": None}
        own = dict(self.options)
        changed = {name for name in (*_ROLES, "base_url") if chosen.get(name, own.get(name)) != own.get(name)}
        if changed - {"user"}:
            own.pop("judge_name", None)  # it vouches for the file's judge alone
        if changed and not self._address_holds(chosen):
            own = {name: value for name, value in own.items() if name not in _ADDRESS}
        if "targets" in chosen:
            chosen["targets"] = self._named_targets(chosen["targets"])
        return dict(given) | own | chosen

    def _named_targets(self, given: Any) -> Any:
        """The file's targets of these names, in their order. Anything else stays as it was given."""
        known, names = self.options.get("targets"), given if isinstance(given, list | tuple) else [given]
        if isinstance(known, Mapping) and all(isinstance(name, str) and name in known for name in names):
            return {name: known[name] for name in names}
        return given

    def _address_holds(self, chosen: Mapping[str, Any]) -> bool:
        """Whether the file's address would reach the judges that it was written for, and no other."""
        keys = [name for name in _ADDRESS if name in self.options]
        if not keys or chosen.get("base_url", self.options.get("base_url")) != self.options.get("base_url"):
            return False
        final = self.options | dict(chosen)
        kept = [model for model in _addressed(self.options) if model in _models(final)]
        if kept and set(kept) != set(_addressed(final)):
            if not chosen.keys().isdisjoint(keys):
                return False
            raise UsageError(
                f"{PROJECT_FILE} has {keys[0]} for {kept[0]}, and a run has one for all its models of a kind. "
                f"Name the other one in the file, or give {option(keys[0])} yourself."
            )
        return bool(kept)


def read_project() -> Project | None:
    """The project of the working directory, if it is one. Raises UsageError, naming the file and the key."""
    if not PROJECT_FILE.exists():
        return None
    try:
        with options_as_keys():
            return Project(_checked(_read_document()))
    except UsageError as error:
        raise UsageError(f"{PROJECT_FILE}: {error}".replace("True or False", "true or false")) from None


def project_reports() -> dict[str, Path]:
    """The reports that the project file asks for, even if it has a mistake elsewhere."""
    with suppress(UsageError):
        return report_paths(_read_document()) if PROJECT_FILE.exists() else {}
    return {}


def _read_document() -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(PROJECT_FILE.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"it cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise UsageError("it is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"it is not valid TOML: {error}.") from None


def _checked(document: dict[str, Any]) -> dict[str, Any]:
    if (version := document.get("format", PROJECT_FORMAT)) != PROJECT_FORMAT:
        raise UsageError(f"its format is {version!r}, and this release of rubricate reads format {PROJECT_FORMAT}.")
    keys = (option_types(RunOptions) | option_types(_OwnKeys)).keys() - {"target"}
    for name, value in document.items():
        if name not in keys:
            raise UsageError(f"unknown key {name!r}.{did_you_mean(name, keys)}")
        checked_options({name: value}, _OwnKeys if name in option_types(_OwnKeys) else RunOptions)
    # In TOML a key below [targets] is part of it, and each of these would pass for a target.
    for name in (*_ROLES, "base_url"):
        if isinstance(targets := document.get("targets"), dict) and name in targets:
            raise UsageError(f"{name} stands below [targets], and so names a target. Move it above that line.")
    if (address := next((name for name in _ADDRESS if name in document), None)) and not _addressed(document):
        raise UsageError(f'{address} needs its judge in the same file, such as judge = "openai:MODEL".')
    if "system" in document:  # a file, as on the command line
        document["system"] = Path(document["system"])
    return {name: value for name, value in document.items() if name != "format"}


def _models(options: Mapping[str, Any]) -> list[Any]:
    """The judges, the simulated user, and the targets that may be models without an address of their own."""
    targets = options.get("targets")
    listed = targets.values() if isinstance(targets, Mapping) else targets if isinstance(targets, list) else [targets]
    specs = [one.get("model") if isinstance(one, Mapping) and "base_url" not in one else one for one in listed]
    return [one for one in (*map(options.get, _ROLES), *specs) if isinstance(one, str)]


def _addressed(options: Mapping[str, Any]) -> list[Any]:
    """The models among these options that an address would go to."""
    judges: dict[str, Any] = {name: options.get(name) for name in _JUDGES}
    judges["judge"] = judges["judge"] or "builtin"  # not the environment's
    settings = JudgeSettings(base_url="any", **judges)
    return [model for model in _models(options) if settings_for(model, settings).base_url]
