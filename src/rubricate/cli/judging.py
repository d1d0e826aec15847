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
    click.option("--base-url", metavar="URL", help="The judge's address, for any compatible server."),
    click.option("--api-key-env", metavar="NAME", help="The variable that holds the key for --base-url."),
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
        help="A header whose value is in a variable.",
    ),
    click.option(
        "--request-field",
        "request_fields",
        multiple=True,
        callback=_fields,
        metavar="NAME=VALUE",
        help="An extra field in the judge's requests, such as reasoning_effort=low. Dots nest, and VALUE may be JSON.",
    ),
    click.option(
        "--judge-name", metavar="NAME", help="Count runs under this name as having one judge, wherever it is served."
    ),
    click.option("--rubric-judge", metavar="SPEC", help="The judge that writes rubrics."),
    click.option("--second-judge", metavar="SPEC", help="Decides close calls and abstentions."),
    click.option("--votes", type=click.IntRange(min=1), help="Take the majority of up to this many answers."),
    click.option("--cache", metavar="DIR", help="Where replies are kept. Default: $RUBRICATE_CACHE, else your own."),
    click.option("--no-cache", is_flag=True, help="Neither read nor keep replies."),
    click.option("--timeout", type=click.FloatRange(min=0, min_open=True), metavar="SECONDS", help="For one call."),
    click.option(
        "--outage-wait",
        type=click.FloatRange(min=0),
        metavar="SECONDS",
        help="How long to wait for a judge that has stopped answering. Default: 600, and 0 for serve.",
    ),
    click.option(
        "--concurrency", type=click.IntRange(min=1), help="Most calls at once. Default: what the judge can take."
    ),
    click.option("--max-cost", type=click.FloatRange(min=0), metavar="USD", help="A hard cap on spending."),
    click.option("--max-calls", type=click.IntRange(min=0), metavar="N", help="A hard cap on calls, retries included."),
]
_DEFERRED_OPTIONS = [
    click.option("--dry-run", is_flag=True, help="Show calls, tokens and price. Call nothing."),
    click.option("--batch", metavar="DIR", help="Write calls to DIR/requests.jsonl; take in DIR/responses.jsonl."),
    click.option("--batch-submit", is_flag=True, help="With --batch: use the provider's half-price batch API."),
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
