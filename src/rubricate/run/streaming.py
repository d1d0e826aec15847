"""Many rows in flight, results in input order, and memory that does not grow with the input."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Finished rows wait behind a slow one. Only past this many does it hold up new work.
MOST_WAITING = 4096


async def stream(
    items: Iterable[Item],
    work: Callable[[Item], Coroutine[Any, Any, Result]],
    deliver: Callable[[Result], None],
    rows_in_flight: Callable[[], int],
) -> None:
    """Raises the first exception of `work` at once, and leaves nothing running."""
    queue: deque[asyncio.Task[Result]] = deque()
    running = 0
    failures: list[BaseException] = []
    changed = asyncio.Event()

    def finished(task: asyncio.Task[Result]) -> None:
        nonlocal running
        running -= 1
        if not task.cancelled() and (error := task.exception()):
            failures.append(error)
        changed.set()

    async def deliver_finished() -> None:
        await changed.wait()
        changed.clear()
        if failures:
            raise failures[0]
        while queue and queue[0].done():
            deliver(queue.popleft().result())

    try:
        most_running = rows_in_flight()
        for item in items:
            while running >= most_running or len(queue) - running >= MOST_WAITING:
                await deliver_finished()
                most_running = rows_in_flight()
            queue.append(asyncio.create_task(work(item)))
            queue[-1].add_done_callback(finished)
            running += 1
        while queue:
            await deliver_finished()
    finally:
        for task in queue:
            task.cancel()
        await asyncio.gather(*queue, return_exceptions=True)
