"""The project file: a run's options in rubricate.toml, under those of the environment and the caller."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

from rubricate.core.errors import UsageError
from rubricate.core.text import did_you_mean, option, options_are_flags
from rubricate.core.value import Value
from rubricate.judges.settings import JudgeSettings
from rubricate.judges.spec import settings_for
from rubricate.report.files import report_paths
from rubricate.run.config import RunOptions, checked_options, option_types
from rubricate.run.history import PROJECT_FILE

PROJECT_FORMAT = 1

_VARIABLES = {"judge": "RUBRICATE_JUDGE", "cache": "RUBRICATE_CACHE"}
_JUDGES = ("judge", "rubric_judge", "second_judge")
# These belong to the judges that the file names.
_TARGETS = ("target", "targets")  # two names of one option
_ADDRESS = ("base_url", "api_key_env", "headers", "header_env", "request_fields")


class _OwnKeys(TypedDict, total=False):
    """What the file has beside a run's options, and the options that it can give in fewer ways than Python can."""

    format: int | None
    data: str | Sequence[str] | Mapping[str, str]
    metrics: str | Sequence[str]
    baseline: str | None
    rubrics: str | Sequence[object]
    tools: str | Sequence[object]


class Project(Value, frozen=True):
    """What the project file holds: `data`, `metrics` and a run's options."""

    options: dict[str, Any]

    def overridden_by(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The file's options, then the environment's, then those given. A value of None was not given."""
        chosen = {name: value for name, variable in _VARIABLES.items() if (value := os.environ.get(variable))}
        chosen |= {name: value for name, value in given.items() if value is not None}
        own = dict(self.options)
        if not chosen.keys().isdisjoint(_TARGETS):
            own = {name: value for name, value in own.items() if name not in _TARGETS}
        if any(chosen.get(name, own.get(name)) != own.get(name) for name in (*_JUDGES, "base_url")):
            own.pop("judge_name", None)  # it vouches for the file's judge alone
            if not self._address_holds(chosen):
                own = {name: value for name, value in own.items() if name not in _ADDRESS}
        return dict(given) | own | chosen

    def _address_holds(self, chosen: Mapping[str, Any]) -> bool:
        """Whether the file's address would reach the judges that it was written for, and no other."""
        keys = [name for name in _ADDRESS if name in self.options]
        if not keys or chosen.get("base_url", self.options.get("base_url")) != self.options.get("base_url"):
            return False
        final = self.options | dict(chosen)
        kept = [judge for judge in _addressed(self.options) if judge in map(final.get, _JUDGES)]
        if kept and set(kept) != set(_addressed(final)):
            if not chosen.keys().isdisjoint(keys):
                return False
            raise UsageError(
                f"{PROJECT_FILE} has {keys[0]} for {kept[0]}, and a run has one for all its judges of a kind. "
                f"Name the other judge in the file too, or give {option(keys[0])} yourself."
            )
        return bool(kept)


def read_project() -> Project | None:
    """The project of the working directory, if it is one. Raises UsageError, naming the file and the key."""
    if not PROJECT_FILE.exists():
        return None
    spelling = options_are_flags.set(False)  # a key is spelt as in Python
    try:
        return Project(_checked(_read_document()))
    except UsageError as error:
        raise UsageError(f"{PROJECT_FILE}: {error}".replace("True or False", "true or false")) from None
    finally:
        options_are_flags.reset(spelling)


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
    keys = option_types(RunOptions) | option_types(_OwnKeys)
    for name, value in document.items():
        if name not in keys:
            raise UsageError(f"unknown key {name!r}.{did_you_mean(name, keys)}")
        checked_options({name: value}, _OwnKeys if name in option_types(_OwnKeys) else RunOptions)
    # In TOML a key below [targets] is part of it, and each of these would pass for a target.
    for name in (*_JUDGES, "base_url", "user"):
        if isinstance(targets := document.get("targets"), dict) and name in targets:
            raise UsageError(f"{name} stands below [targets], and so names a target. Move it above that line.")
    if (address := next((name for name in _ADDRESS if name in document), None)) and not _addressed(document):
        raise UsageError(f'{address} needs its judge in the same file, such as judge = "openai:MODEL".')
    if "system" in document:  # a file, as on the command line
        document["system"] = Path(document["system"])
    return {name: value for name, value in document.items() if name != "format"}


def _addressed(options: Mapping[str, Any]) -> list[Any]:
    """The judges among these options that an address would go to."""
    judges: dict[str, Any] = {name: options.get(name) for name in _JUDGES} | {
        "judge": options.get("judge") or "builtin"
    }
    settings = JudgeSettings(base_url="any", **judges)
    return [judge for judge in judges.values() if judge and settings_for(judge, settings).base_url]
