"""The options of every command that reads a dataset."""

import functools
from collections.abc import Callable
from typing import Any

import click

from rubricate.cli.paths import EXISTING_FILE
from rubricate.cli.project import with_project
from rubricate.data.traces import FORMATS
from rubricate.run.config import ReadingOptions, option_types


def _renames(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    renames: dict[str, str] = {}
    for pair in pairs:
        ours, _, theirs = (part.strip() for part in pair.partition("="))
        if not ours or not theirs:
            raise click.BadParameter(f"{pair!r} is not NAME=COLUMN, such as response=Answer.")
        if renames.setdefault(ours, theirs) != theirs:
            raise click.BadParameter(f"{ours} is given twice.")
    return renames


_OPTIONS = (
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="NAME=COLUMN",
        callback=_renames,
        help="Read an input from another column or a nested path, as in response=Answer or "
        "context=documents[*].text. Repeatable.",
    ),
    click.option("--select", metavar="NAME", help="The candidate to read, from another tool's results with several."),
    click.option("--trace-format", type=click.Choice(list(FORMATS)), help="The format of traces. Default: detected."),
    click.option(
        "--system", type=EXISTING_FILE, help="A text file with the system instruction, for rows that have none."
    ),
    click.option("--tools", type=EXISTING_FILE, help="A JSON file of tool declarations, for rows that have none."),
    click.option(
        "--adk-evalset",
        type=click.Choice(["run", "reference"]),
        help="Whether an ADK eval set records the run to grade or the expected answers.",
    ),
    click.option("--allow-media", multiple=True, metavar="FOLDER", help="Let the data name media in this folder too."),
    click.option("--encoding", metavar="NAME", help="The data's text encoding, such as cp1252. Default: UTF-8."),
)


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options, under the names of ReadingOptions."""

    @functools.wraps(command)
    def in_project(**arguments: Any) -> Any:
        return command(**with_project(arguments, option_types(ReadingOptions)))

    decorated: Callable[..., Any] = in_project
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
