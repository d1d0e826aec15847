"""Progress, on stderr."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress_bar(total: int, *, shown: bool = True) -> Iterator[Callable[[], None]]:
    """Gives a function to call for each finished row. A terminal gets a bar, and a log gets a line now and then."""
    if not shown:
        yield lambda: None
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
            task = bar.add_task("Judging", total=total)
            yield lambda: bar.advance(task)
    else:
        done, last_line = 0, time.monotonic()

        def advance() -> None:
            nonlocal done, last_line
            done += 1
            if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                print(f"{done:,} of {total:,} rows", file=sys.stderr)

        yield advance
