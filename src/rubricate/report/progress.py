"""Progress, on stderr."""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rubricate.core.text import one_line
from rubricate.judges.calls.activity import JUDGING, activity_listener
from rubricate.judges.calls.outage import outage_listener

_Listener = TypeVar("_Listener")

_SECONDS_BETWEEN_LINES = 30
_SECONDS_BETWEEN_FIRST_LINES = 3  # of a model in this process; the gap widens as the run goes on


@contextmanager
def progress_bar(total: int, *, shown: bool = True) -> Iterator[Callable[[], None]]:
    """Gives a function to call for each finished row. A terminal gets a bar, and a log gets a line now and then.

    Either says so while a judge's outage is being waited out, and what a model in this process is doing.
    """
    if not shown:
        yield lambda: None
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

        columns = (TimeElapsedColumn(), *Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
            task = bar.add_task(JUDGING, total=total)

            def describe(status: str | None) -> None:
                bar.update(task, description=escape(one_line(status or JUDGING)))

            with _listening(outage_listener, describe), _listening(activity_listener, describe):
                yield lambda: bar.advance(task)
    else:
        log = _Log(total)
        try:
            with _listening(outage_listener, log.outage), _listening(activity_listener, log.activity):
                yield log.advance
        finally:
            log.close()


@contextmanager
def _listening(variable: ContextVar[_Listener], listener: _Listener) -> Iterator[None]:
    token = variable.set(listener)
    try:
        yield
    finally:
        variable.reset(token)


class _Log:
    def __init__(self, total: int) -> None:
        self._total, self._done = total, 0
        self._start = self._last_line = time.monotonic()
        self._last_outage_line = -math.inf
        self._activity: str | None = None
        self._closed = threading.Event()

    def advance(self) -> None:
        self._done += 1
        if not self._activity and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._write()

    def activity(self, activity: str) -> None:
        is_first, self._activity = self._activity is None, activity
        if is_first:
            threading.Thread(target=self._write_now_and_then, name="rubricate-progress", daemon=True).start()

    def outage(self, status: str | None) -> None:
        if status is None:
            self._last_outage_line = -math.inf
            self._write(". The wait has ended.")
        elif time.monotonic() - self._last_outage_line > _SECONDS_BETWEEN_LINES:
            self._last_outage_line = time.monotonic()
            self._write(f". {one_line(status)}")

    def close(self) -> None:
        self._closed.set()

    def _write_now_and_then(self) -> None:
        """By the clock, since a model says nothing while it loads or reads a long prompt."""
        gap: float = _SECONDS_BETWEEN_FIRST_LINES
        while not self._closed.wait(gap):
            elapsed = time.monotonic() - self._start
            self._write(f" after {elapsed:,.0f} s. {self._activity}")
            gap = min(max(gap, elapsed / 10), _SECONDS_BETWEEN_LINES)

    def _write(self, ending: str = "") -> None:
        self._last_line = time.monotonic()
        print(f"{self._done:,} of {self._total:,} rows{ending}", file=sys.stderr)
