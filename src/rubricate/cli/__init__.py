"""The command line. Each command lives in the module of its name, which is imported only when it is used."""

import gc
import importlib
import sys
from typing import Any

import click

from rubricate.core.errors import RubricateError, UsageError

GATE_FAILED, BAD_INPUT, INCOMPLETE, GATE_UNDECIDED = 1, 2, 3, 4

COMMANDS = {
    "run": "Grade one or more candidates' files.",
    "rubrics": "Write rubrics to a file, to edit and reuse.",
    "inspect": "Show the cases as they are read. Needs no judge.",
    "compare": "Decide whether a saved run is better than a baseline.",
    "calibrate": "Check the judge against people's labels.",
    "report": "Turn saved results into an HTML report.",
    "serve": "Answer Google's evaluation API on a local port.",
    "metrics": "List the metrics.",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except KeyboardInterrupt as error:
            # Click would exit with 1, which means that a gate failed.
            _complain("Interrupted.", error)
            sys.exit(INCOMPLETE)
        except (RubricateError, OSError) as error:
            _complain(f"Error: {error}", error)
            sys.exit(BAD_INPUT if isinstance(error, UsageError) else INCOMPLETE)


def _complain(message: str, error: BaseException) -> None:
    click.echo("\n".join([message, *getattr(error, "__notes__", ())]), err=True)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rubricate")
def main() -> None:
    """Grade the output of models and agents against rubrics, with any judge."""
    if click.get_current_context().invoked_subcommand != "serve":
        # Rows leave no cycles behind, and at Python's own threshold looking for some takes a sixth of a run's time.
        gc.set_threshold(50_000)
