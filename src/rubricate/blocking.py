"""Running the async core from ordinary code."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def blocking(call: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """The twin of an async call for ordinary code, with the same arguments."""

    @wraps(call)
    def twin(*arguments: P.args, **options: P.kwargs) -> T:
        return wait_for(call(*arguments, **options))

    return twin


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Uses a loop of its own on another thread, so that it works in a notebook and leaves the caller's loop alone."""
    import asyncio  # here, since importing the API starts no loop, and `compare` needs none
    from concurrent.futures import ThreadPoolExecutor

    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    async def watch() -> T:
        return await task

    def run() -> T:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(watch())

    with ThreadPoolExecutor(1, thread_name_prefix="rubricate") as thread:
        outcome = thread.submit(run)
        try:
            return outcome.result()
        except BaseException:
            if not outcome.done():  # Ctrl-C in the caller's thread
                loop.call_soon_threadsafe(task.cancel)
            raise
