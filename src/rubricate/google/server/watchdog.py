"""Stops a request that keeps the event loop to itself.

Some work grows as the product of two sizes that the caller chooses, such as the phrases of a check and the length of a
response. Each is within the limit on a request's body, and together they can take hours. A signal interrupts any of it.
"""

import asyncio
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

from rubricate.google.server.errors import invalid

LONGEST_STRETCH = 3.0  # seconds of CPU
_TICK = 0.25

in_request = ContextVar("in_request", default=False)  # the tasks that a request starts inherit it


class _Watch:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._task: object = None  # seen at the last tick, unless the loop has turned since
        self._since = 0.0

    def tick(self, _: int, frame: FrameType | None) -> None:
        if not in_request.get() or (task := asyncio.current_task(self._loop)) is None:
            return
        if task is not self._task or _is_importing(frame):
            self._task, self._since = task, time.thread_time()
            self._loop.call_soon_threadsafe(self._turned)
        elif time.thread_time() - self._since > LONGEST_STRETCH:
            self._task = None
            raise invalid(
                f"This took over {LONGEST_STRETCH:g} s of the server's CPU at a stretch, and was stopped. "
                "Use fewer checks, or shorter texts."
            )

    def _turned(self) -> None:
        self._task = None


def _is_importing(frame: FrameType | None) -> bool:
    return any("importlib._bootstrap" in one.f_code.co_filename for one, _ in traceback.walk_stack(frame))


@contextmanager
def watching() -> Iterator[None]:
    """For a loop on the main thread. The timer counts CPU, so an idle server is never woken. Windows has none."""
    if sys.platform == "win32":
        yield
        return
    before = signal.signal(signal.SIGVTALRM, _Watch().tick)
    signal.siginterrupt(signal.SIGVTALRM, False)
    signal.setitimer(signal.ITIMER_VIRTUAL, _TICK, _TICK)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
