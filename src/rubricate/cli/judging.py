"""The options that choose and limit a judge, shared by the commands that use one."""

import functools
from collections.abc import Callable
from typing import Any

import click

from rubricate.cli.project import with_project
from rubricate.core.errors import UsageError
from rubricate.core.json import decode_json
from rubricate.judges.extras import with_field
from rubricate.run.config import JudgeOptions, option_types

Command = Callable[..., Any]


def _pairs(_: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str] | None:
    parts = [text.partition("=") for text in given]
    if not all(name.strip() and sign for name, sign, _ in parts):
        raise click.BadParameter(f"Write it as {parameter.metavar}.")  # not repeated, since it may hold a secret
    return {name.strip(): value for name, _, value in parts} or None


def _fields(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, Any] | None:
    fields: dict[str, Any] = {}
    for name, text in (_pairs(context, parameter, given) or {}).items():
        try:
            value = decode_json(text)
        except ValueError:
            if text.lstrip().startswith(("{", "[")):
                raise click.BadParameter(f"The value of {name} begins like JSON, but is not valid JSON.") from None
            value = text
        fields = with_field(fields, tuple(name.split(".")), value)
    return fields or None


_JUDGE_OPTIONS = [
    click.option(
        "--judge",
        metavar="SPEC",
        help="builtin, openai:MODEL, anthropic:MODEL, gemini[:MODEL], vertex[:MODEL], azure:DEPLOYMENT, ollama:MODEL "
        "or hf:ORG/NAME. Default: $RUBRICATE_JUDGE, else builtin.",
    ),
    click.option("--base-url", metavar="URL", help="The judge's address, in place of its provider's."),
    click.option(
        "--api-key-env",
        metavar="NAME",
        help="The environment variable that holds the key. Without it, --base-url gets no key.",
    ),
    click.option(
        "--header",
        "headers",
        multiple=True,
        callback=_pairs,
        metavar="NAME=VALUE",
        help="An extra header for the judge. Repeatable.",
    ),
    click.option(
        "--header-env",
        multiple=True,
        callback=_pairs,
        metavar="NAME=VARIABLE",
        help="A header whose value is in an environment variable. Use it for secrets.",
    ),
    click.option(
        "--request-field",
        "request_fields",
        multiple=True,
        callback=_fields,
        metavar="NAME=VALUE",
        help="An extra request field, such as reasoning_effort=low. Dots nest, VALUE may be JSON, and null removes "
        "a field.",
    ),
    click.option(
        "--judge-name",
        metavar="NAME",
        help="Treat all runs under this name as having the same judge, even if its address or model changes.",
    ),
    click.option("--rubric-judge", metavar="SPEC", help="Another judge to write the rubrics."),
    click.option(
        "--second-judge",
        metavar="SPEC",
        help="Decides the first judge's close calls and abstentions, and whatever it cannot serve.",
    ),
    click.option(
        "--votes",
        type=click.IntRange(min=1),
        metavar="N",
        help="Take the majority of up to N answers, or the median rating. A tie is an abstention. Default: 1.",
    ),
    click.option(
        "--cache", metavar="DIR", help="Where replies are kept. Default: $RUBRICATE_CACHE, else your user cache folder."
    ),
    click.option("--no-cache", is_flag=True, help="Neither read nor keep replies."),
    click.option(
        "--timeout",
        type=click.FloatRange(min=0, min_open=True),
        metavar="SECONDS",
        help="The limit for one call. Default: 30 to 600, following the judge's speed.",
    ),
    click.option(
        "--outage-wait",
        type=click.FloatRange(min=0),
        metavar="SECONDS",
        help="How long to wait for a judge that has stopped answering. Default: 600, and 0 for serve.",
    ),
    click.option(
        "--concurrency",
        type=click.IntRange(min=1),
        metavar="N",
        help="The most calls at once. Default: as many as the judge can take.",
    ),
    click.option(
        "--max-cost",
        type=click.FloatRange(min=0),
        metavar="USD",
        help="A hard cap on spending, across all judges. It needs a known price.",
    ),
    click.option("--max-calls", type=click.IntRange(min=0), metavar="N", help="A hard cap on calls, retries included."),
]
_DEFERRED_OPTIONS = [
    click.option(
        "--dry-run", is_flag=True, help="Estimate calls, tokens and price. It calls nothing and needs no key."
    ),
    click.option(
        "--batch",
        metavar="DIR",
        help="Write the calls to DIR/requests.jsonl, and read replies from DIR/responses.jsonl.",
    ),
    click.option(
        "--batch-submit", is_flag=True, help="With --batch, use OpenAI's or Anthropic's half-price batch API."
    ),
]


def judging_options(*, deferred: bool = True) -> Callable[[Command], Command]:
    """Adds the options, under the names of JudgeOptions. `deferred` adds dry runs and batches."""
    names = option_types(JudgeOptions).keys() - (() if deferred else ("dry_run", "batch", "batch_submit"))

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_cache(*, no_cache: bool, cache: str | None, **arguments: Any) -> Any:
            if no_cache and cache:
                raise UsageError("Give --cache or --no-cache, not both.")
            return command(**with_project(arguments | {"cache": False if no_cache else cache}, names))

        decorated: Command = with_cache
        for option in reversed(_JUDGE_OPTIONS + (_DEFERRED_OPTIONS if deferred else [])):
            decorated = option(decorated)
        return decorated

    return decorate
