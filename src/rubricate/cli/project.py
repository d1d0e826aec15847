"""The project file, under a command's flags."""

from collections.abc import Collection, Mapping
from typing import Any

import click
from click.core import ParameterSource

from rubricate.run.history import PROJECT_FILE
from rubricate.run.project import Project, read_project


def typed(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those that the user typed. Click gives a flag that was left out as False, or as an empty tuple."""
    source = click.get_current_context().get_parameter_source
    # `cache` also stands for --no-cache, and is None if neither was typed.
    return {name: one for name, one in arguments.items() if name == "cache" or source(name) != ParameterSource.DEFAULT}


def with_project(arguments: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """The arguments, with the project's values for those of `names` that were not typed."""
    context = click.get_current_context()
    # A run takes the whole file, and says so itself.
    if context.command.name == "run" or (project := read_project()) is None:
        return dict(arguments)
    own = {name: one for name, one in project.options.items() if name in names}
    merged = {name: one for name, one in Project(own).overridden_by(typed(arguments)).items() if name in names}
    if own and not context.meta.get(__name__):
        context.meta[__name__] = True
        click.echo(f"Using options from {PROJECT_FILE}.", err=True)
    return dict(arguments) | merged
