"""Progress, on stderr."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rubricate.core.text import one_line
from rubricate.judges.calls.outage import outage_listener

_SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress_bar(total: int, *, shown: bool = True) -> Iterator[Callable[[], None]]:
    """Gives a function to call for each finished row. A terminal gets a bar, and a log gets a line now and then.

    Either says so while a judge's outage is being waited out.
    """
    if not shown:
        yield lambda: None
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
            task = bar.add_task("Judging", total=total)
            with _on_outage(lambda status: bar.update(task, description=escape(one_line(status or "Judging")))):
                yield lambda: bar.advance(task)
    else:
        log = _Log(total)
        with _on_outage(log.outage):
            yield log.advance


@contextmanager
def _on_outage(listener: Callable[[str | None], None]) -> Iterator[None]:
    token = outage_listener.set(listener)
    try:
        yield
    finally:
        outage_listener.reset(token)


class _Log:
    def __init__(self, total: int) -> None:
        self._total, self._done = total, 0
        self._last_line, self._last_outage_line = time.monotonic(), -math.inf

    def advance(self) -> None:
        self._done += 1
        if time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._write()

    def outage(self, status: str | None) -> None:
        if status is None:
            self._last_outage_line = -math.inf
            self._write(". The wait has ended.")
        elif time.monotonic() - self._last_outage_line > _SECONDS_BETWEEN_LINES:
            self._last_outage_line = time.monotonic()
            self._write(f". {one_line(status)}")

    def _write(self, ending: str = "") -> None:
        self._last_line = time.monotonic()
        print(f"{self._done:,} of {self._total:,} rows{ending}", file=sys.stderr)
