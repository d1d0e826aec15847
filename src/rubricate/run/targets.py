"""From what a user wrote to named targets."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rubricate.core.errors import UsageError
from rubricate.core.loading import load_object, names_object, source_file
from rubricate.core.patterns import lazy_pattern
from rubricate.core.text import option, options_as_keys
from rubricate.judges.spec import EXAMPLE_JUDGE, judge_kind
from rubricate.run.config import checked_options, option_types
from rubricate.targets.adk import AdkTarget, is_adk_agent
from rubricate.targets.base import Target
from rubricate.targets.function import FunctionTarget
from rubricate.targets.http import HttpSettings, HttpTarget
from rubricate.targets.model import ModelSettings, ModelTarget

_NAMED = lazy_pattern(r"([^=:/\\]+)=(.+)", re.DOTALL)
_ADDRESS = lazy_pattern(r"\s*https?://", re.IGNORECASE)
_FORMS = f"FILE.py:NAME, MODULE:NAME, an http(s):// address, or a model such as {EXAMPLE_JUDGE}"


def to_targets(given: Any) -> dict[str, Target]:
    """One target, a list, or a dict by name. Python files are imported. Raises UsageError."""
    if isinstance(given, Mapping) and not _is_settings(given):
        pairs: list[tuple[str | None, Any]] = [(str(name).strip(), one) for name, one in given.items()]
    else:
        pairs = [_split_name(one) for one in (given if isinstance(given, list | tuple) else [given])]
    chosen = Counter(name for name, _ in pairs if name is not None)
    if "" in chosen or max(chosen.values(), default=1) > 1:
        raise UsageError(f"Each target needs a name of its own, as in {option('target', 'new=app.py:answer')}.")
    made = [(name, one, to_target(one, name)) for name, one in pairs]
    defaults = Counter(target.name for name, _, target in made if name is None)
    targets: dict[str, Target] = {}
    for number, (name, one, target) in enumerate(made, 1):
        if name is None:
            is_code = isinstance(one, str) and isinstance(target, FunctionTarget | AdkTarget)
            name = one if is_code and defaults[target.name] > 1 else target.name
            while name in targets or name in chosen:
                name = f"{name}_{number}"
        targets[name] = target
    return targets


def to_target(given: Any, name: str | None = None) -> Target:
    if isinstance(given, Target):
        return given
    if isinstance(given, str):
        return _from_spec(given.strip())
    if isinstance(given, Mapping):
        kind = HttpSettings if "url" in given else ModelSettings
        try:
            with options_as_keys():
                settings = checked_options(given, kind)
            if kind is ModelSettings and not _names_model(settings.get("model", "")):
                raise UsageError(f"It needs a `url`, or a `model` such as {EXAMPLE_JUDGE}.")
        except UsageError as error:
            raise UsageError(f"In the settings of {f'the target {name}' if name else 'a target'}: {error}") from None
        return HttpTarget(settings) if kind is HttpSettings else ModelTarget(settings)
    return _from_object(given, "A target")


def _from_spec(spec: str) -> Target:
    if _ADDRESS.match(spec):
        return HttpTarget({"url": spec})
    if _names_model(spec):
        return ModelTarget({"model": spec})
    if not names_object(spec):
        # It is not repeated: a mistyped address may hold a key.
        raise UsageError(f"A target is {_FORMS}.")
    path, attribute = source_file(spec), spec.rpartition(":")[2]
    identity = f"{path.resolve()}:{attribute}" if path else f"{Path.cwd()} {spec}"
    target = _from_object(load_object(spec), spec, identity)
    if isinstance(target, FunctionTarget):
        target.name = attribute
    return target


def _from_object(value: Any, called: str, identity: str | None = None) -> Target:
    if is_adk_agent(value):
        return AdkTarget(value, identity)
    if not callable(value) or isinstance(value, type):
        raise UsageError(
            f"{called} must be a function or an ADK agent, not {type(value).__name__}. "
            "For another framework's agent, name a function that runs it and returns its result."
        )
    return FunctionTarget(value, identity)


def _names_model(spec: str) -> bool:
    if _ADDRESS.match(spec) or source_file(spec):
        return False
    from rubricate.judges.providers.hosted import KINDS

    return judge_kind(spec) in (*KINDS, "hf")


def _split_name(given: Any) -> tuple[str | None, Any]:
    named = _NAMED.fullmatch(given) if isinstance(given, str) else None
    return (named[1].strip(), named[2]) if named else (None, given)


def _is_settings(given: Mapping[Any, Any]) -> bool:
    """Whether a dict is one target's settings. It is not where a target beside others is called "model" or "url"."""
    known = option_types(HttpSettings) | option_types(ModelSettings)
    others = (one for name, one in given.items() if name not in known)
    has_targets = any(callable(one) or is_adk_agent(one) or _is_spec(one) for one in others)
    return not has_targets and (isinstance(given.get("url"), str) or _names_model(str(given.get("model"))))


def _is_spec(given: Any) -> bool:
    if isinstance(given, Mapping):
        return "url" in given or "model" in given
    return isinstance(given, str) and (names_object(given) or _names_model(given) or bool(_ADDRESS.match(given)))
