"""The command line. Each command lives in the module of its name, which is imported only when it is used."""

import gc
import importlib
import io
import os
import signal
import sys
import threading
from functools import cache, partial
from types import FrameType
from typing import Any

import click

from rubricate.core.errors import RubricateError, UsageError
from rubricate.core.text import options_are_flags

BAD_INPUT, INCOMPLETE = 2, 3
PIPE_CLOSED = 141  # as a shell reports SIGPIPE

COMMANDS = {
    "init": "Write a small working project to start from.",
    "run": "Grade your app or its answers, and decide whether it ships.",
    "runs": "List the runs that this project has kept.",
    "rubrics": "Write rubrics to a file, to edit and reuse.",
    "scenarios": "Draft scenarios for a simulated user, to edit.",
    "inspect": "Show the cases as they are read. Needs no judge.",
    "compare": "Decide whether a saved run is better than a baseline.",
    "check-judge": "Try a judge on clear cases, and on every kind of question.",
    "calibrate": "Check the judge against people's labels.",
    "learn": "Turn people's labels into a standard for the judge.",
    "report": "Turn saved results into an HTML report.",
    "view": "Read and label runs in a browser, with their history.",
    "serve": "Answer Google's evaluation API on a local port.",
    "metrics": "List the metrics.",
}


@cache
def _load(name: str) -> click.Command:
    command: click.Command = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").command
    # Collecting the modules at exit takes a tenth of a short run. The user's own code is loaded later, and so is still
    # collected, which flushes any file that it left open.
    gc.freeze()
    return command


class Commands(click.Group):
    def __call__(self, *args: Any, **options: Any) -> Any:
        gc.freeze()  # as `_load` does, for --help and --version
        return super().__call__(*args, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name != "serve":
            # Imports and rows leave few cycles, and at Python's own threshold looking takes a sixth of a run's time.
            # This one is above the number of objects that a full load of rows in flight holds.
            gc.set_threshold(200_000)
        return _load(cmd_name) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        # Left to click or Python, each of these would exit with 1, which means that a gate failed.
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush would complain
            sys.exit(PIPE_CLOSED)
        except KeyboardInterrupt as error:
            # asyncio raises a new error in place of the run's cancelling, which has the notes.
            _complain("Interrupted.", error if hasattr(error, "__notes__") else error.__context__ or error)
            sys.exit(INCOMPLETE)
        except (RubricateError, OSError) as error:
            _complain(f"Error: {_describe(error)}", error)
            sys.exit(BAD_INPUT if isinstance(error, UsageError) else INCOMPLETE)
        except Exception:
            sys.excepthook(*sys.exc_info())
            sys.exit(INCOMPLETE)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """SIGTERM, which CI sends at its time limit, ends a command as Ctrl-C does."""
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(number, frame)


def _complain(message: str, error: BaseException) -> None:
    click.echo("\n".join([message, *getattr(error, "__notes__", ())]), err=True)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rubricate")
def main() -> None:
    """Grade the output of models and agents against rubrics, with any judge."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # on Windows a pipe has the local code page
    context = click.get_current_context()
    context.call_on_close(partial(options_are_flags.reset, options_are_flags.set(True)))
    if context.invoked_subcommand != "serve" and threading.current_thread() is threading.main_thread():
        before = signal.signal(signal.SIGTERM, _interrupt)
        context.call_on_close(lambda: signal.signal(signal.SIGTERM, before))
