"""Threads for calls that would hold up an event loop."""

import asyncio
import contextvars
import os
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
_Outcome = tuple[asyncio.Future[Any], Any, BaseException | None]  # a call's future, and its result or its error

_IDLE_SECONDS = 1


def in_thread(call: Callable[[], T]) -> asyncio.Future[T]:
    """Runs `call` on a daemon thread. Python joins a pool's threads at exit, so there a hung call would hold it up."""
    future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
    _pools[os.getpid()].submit(partial(contextvars.copy_context().run, call), future)
    return future


class _Pool:
    """Threads that take calls from one queue. No call waits for another to end, yet quick ones need few threads."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]]] = SimpleQueue()
        self._lock = threading.Lock()
        self._spare = 0  # threads that are in no call; at least one while any call waits
        self._ended: dict[asyncio.AbstractEventLoop, list[_Outcome]] = {}  # those that each loop has yet to hear of

    def submit(self, call: Callable[[], Any], future: asyncio.Future[Any]) -> None:
        with self._lock:
            if not self._spare:
                self._start_thread()
            self._calls.put((call, future))

    def _start_thread(self) -> None:
        threading.Thread(target=self._serve, daemon=True).start()
        self._spare += 1

    def _serve(self) -> None:
        while True:
            try:
                self._run(*self._calls.get(timeout=_IDLE_SECONDS))
            except Empty:
                with self._lock:
                    if self._calls.empty():
                        self._spare -= 1
                        return

    def _run(self, call: Callable[[], Any], future: asyncio.Future[Any]) -> None:
        with self._lock, suppress(RuntimeError):  # where no more threads can be started, calls wait their turn
            self._spare -= 1
            if not self._spare and not self._calls.empty():
                self._start_thread()
        result = None
        error: BaseException | None = None
        try:
            result = None if future.cancelled() else call()
        except StopIteration as raised:  # no future can carry this one
            error = RuntimeError(repr(raised))
        except BaseException as raised:
            error = raised
        loop = future.get_loop()
        with self._lock:
            self._spare += 1
            ended = self._ended.setdefault(loop, [])
            ended.append((future, result, error))
            is_first = len(ended) == 1
        if is_first:  # waking a loop costs more than a quick call does
            try:
                loop.call_soon_threadsafe(self._settle, loop)
            except RuntimeError:  # it is closed
                del self._ended[loop]

    def _settle(self, loop: asyncio.AbstractEventLoop) -> None:
        with self._lock:
            ended = self._ended.pop(loop)
        for future, result, error in ended:
            if future.cancelled():
                continue
            if error is None:
                future.set_result(result)
            else:
                future.set_exception(error)


# By process, since a forked one has none of its parent's threads.
_pools: defaultdict[int, _Pool] = defaultdict(_Pool)
