"""From settings to providers. A provider's module is imported only when the user names it."""

import math
import os
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from rubricate.core.errors import UsageError
from rubricate.core.loopback import is_loopback
from rubricate.core.text import option, shorten
from rubricate.core.value import digest
from rubricate.judges.extras import Extras, extra_option
from rubricate.judges.providers.base import Provider
from rubricate.judges.providers.function import FunctionProvider
from rubricate.judges.settings import ADDRESS_SETTINGS, EXTRA_SETTINGS, JudgeSettings, JudgeSpec

EXAMPLE_JUDGE = "openai:gpt-6-luna"

_IN_PROCESS = ("builtin", "hf")


class Roles(NamedTuple):
    """The provider in each role. One may fill several roles."""

    main: Provider
    rubric: Provider | None
    second: Provider | None


def check_settings(settings: JudgeSettings) -> None:
    for field, count, least in (
        ("votes", settings.votes, 1),
        ("concurrency", settings.concurrency, 1),
        ("max_calls", settings.max_calls, 0),
    ):
        if count is not None and (not isinstance(count, int) or count < least):
            raise UsageError(f"{option(field)} must be a whole number, {least} or more, not {count!r}.")
    if settings.timeout is not None and not 0 < settings.timeout < math.inf:
        raise UsageError(f"{option('timeout')} must be a number of seconds above 0, not {settings.timeout!r}.")
    if settings.outage_wait is not None and not 0 <= settings.outage_wait < math.inf:
        raise UsageError(
            f"{option('outage_wait')} must be a number of seconds, 0 or more, not {settings.outage_wait!r}."
        )
    if settings.max_cost is not None and not 0 <= settings.max_cost < math.inf:
        raise UsageError(f"{option('max_cost')} must be a number of US dollars, 0 or more, not {settings.max_cost!r}.")
    name = settings.judge_name
    if name is not None and not (isinstance(name, str) and name.strip() and name.isprintable()):
        raise UsageError(f"{option('judge_name')} must be a name on one line, not {shorten(repr(name))}.")
    if settings.batch_submit and settings.batch is None:
        raise UsageError(
            f"{option('batch_submit')} needs {option('batch', 'DIR')}, where it keeps track of what was sent."
        )


def main_judge(judge: JudgeSpec | None) -> JudgeSpec:
    """The judge that was named, else that of RUBRICATE_JUDGE, else the built-in one."""
    return judge or os.environ.get("RUBRICATE_JUDGE") or "builtin"


def settings_for(spec: JudgeSpec, settings: JudgeSettings) -> JudgeSettings:
    """The settings with `spec` as their only judge. Use it for any judge or model that is asked beside their own.

    The address, key, headers and request fields stay only if `spec` is of the kind that they were given for, so that
    they go to no other service: the main judge's kind, or else that of the one hosted judge. `judge_name` stays with
    the main judge.
    """
    own = settings if spec == main_judge(settings.judge) else replace(settings, judge_name=None)
    if callable(spec) or _addressed_kinds(settings) != {judge_kind(spec)}:
        own = replace(own, **dict.fromkeys(ADDRESS_SETTINGS + EXTRA_SETTINGS))
    return replace(own, judge=spec, rubric_judge=None, second_judge=None)


def providers(settings: JudgeSettings) -> Roles:
    main = main_judge(settings.judge)
    specs = {"judge": main, "rubric judge": settings.rubric_judge, "second judge": settings.second_judge}
    _check_address(settings)
    made: list[tuple[JudgeSpec, Provider]] = []

    def provider(spec: JudgeSpec, role: str) -> Provider:
        for earlier, one in made:
            if earlier == spec:
                return one
        if callable(spec):
            name = settings.judge_name
            if name and any(callable(earlier) for earlier, _ in made):
                name = f"{name} ({role})"
            made.append((spec, FunctionProvider(spec, name)))
        else:
            made.append((spec, _named_provider(spec, settings_for(spec, settings))))
        return made[-1][1]

    first = provider(main, "judge")
    rubric, second = (provider(spec, role) if (spec := specs[role]) else None for role in list(specs)[1:])
    if second is first:
        raise UsageError(
            f"The second judge is {first.spec} again. Name another, or use {option('votes')} to ask one twice."
        )
    return Roles(first, rubric, second)


def judge_kind(spec: JudgeSpec) -> str:
    """What stands before the colon in a judge's name, such as "openai"."""
    if not isinstance(spec, str):
        raise UsageError(f"A judge is a name such as {EXAMPLE_JUDGE!r} or a function, not {type(spec).__name__}.")
    return spec.partition(":")[0].strip().lower()


def _addressed_kinds(settings: JudgeSettings) -> set[str]:
    """The kinds of judge that `base_url` and `api_key_env` could be meant for."""
    specs = main_judge(settings.judge), settings.rubric_judge, settings.second_judge
    kinds = [judge_kind(spec) if spec and not callable(spec) else None for spec in specs]
    hosted = {kind for kind in kinds if kind and kind not in _IN_PROCESS}
    return {kinds[0]} if kinds[0] in hosted else hosted


def _check_address(settings: JudgeSettings) -> None:
    hosted = _addressed_kinds(settings)
    names = [name for name in ADDRESS_SETTINGS + EXTRA_SETTINGS if getattr(settings, name)]
    if len(hosted) == 1 or not names:
        return
    given = extra_option(names[0])
    if hosted:
        raise UsageError(f"{given} could be meant for {' or '.join(sorted(hosted))}. Set their own variables instead.")
    raise UsageError(
        f"{given} needs a judge that is reached over HTTP. Name one, such as {option('judge', 'openai:MODEL')}."
    )


def _named_provider(spec: str, settings: JudgeSettings) -> Provider:
    kind, model = judge_kind(spec), spec.partition(":")[2].strip()
    if kind == "builtin" and not model:
        from rubricate.judges.providers.local.builtin import BuiltinProvider

        return BuiltinProvider()
    if kind == "hf" and model:
        from rubricate.judges.providers.local.hf import HuggingFaceProvider

        return HuggingFaceProvider(model)
    from rubricate.judges.providers.hosted import KINDS, hosted_provider

    if kind not in KINDS:
        # Only the kind is repeated: a URL given here by mistake may hold a key.
        raise UsageError(
            f"{shorten(kind, 40)!r} does not name a judge. Write builtin, hf:ORG/NAME, or KIND:MODEL where KIND "
            f"is one of {', '.join(KINDS)}, such as {EXAMPLE_JUDGE}."
        )
    place = {"project": settings.project, "location": settings.location} if kind == "vertex" else {}
    extras = Extras(settings.headers, settings.header_env, settings.request_fields)
    return hosted_provider(
        kind, model, base_url=settings.base_url, api_key_env=settings.api_key_env, extras=extras, **place
    )


def describe(roles: Roles, settings: JudgeSettings) -> str:
    """The judges in words, as results store them. A local host is left out; `address` tells such servers apart."""
    words = [roles.main.spec]
    if roles.rubric and roles.rubric is not roles.main:
        words.append(f"rubrics by {roles.rubric.spec}")
    if roles.second:
        words.append(f"second judge {roles.second.spec}")
    if settings.votes > 1 and not roles.main.in_process:
        words.append(f"{settings.votes} votes")
    host = urlsplit(settings.base_url or "").hostname
    if host and not is_loopback(host):
        words.append(f"at {host}")
    return ", ".join(words)


def address(roles: Roles) -> str:
    """A digest of where the judge in each role really is."""
    rubric = None if roles.rubric is roles.main else roles.rubric
    return digest(*(provider and provider.address() for provider in (roles.main, rubric, roles.second)))
