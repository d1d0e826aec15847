"""Calls from a worker to objects of the driver's. What a call lends is taken back if the worker dies."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from itertools import count
from typing import Any

from rubricate.core.errors import JudgeError
from rubricate.judges.providers.base import Reply
from rubricate.run.ray.link import Link

# The methods that lend, each with the one that takes back the grant and an outcome: None if it went unused.
_LENDING = {"claim": "release", "enqueue": "release", "lend": "release", "reserve": "settle"}
_HOLDING = ("slot", "calling")  # the methods that give a context manager
_numbers = count(1)

Replies = dict[int, asyncio.Future[tuple[Any, bool]]]  # those awaited, by number: a result, and whether it is lent


class Lender:
    """The driver's end of one connection. Any failure but a JudgeError goes to `fail`, and not to the worker."""

    def __init__(self, link: Link, objects: dict[str, Any], fail: Callable[[BaseException], None]) -> None:
        self._link, self._objects, self._fail = link, objects, fail
        self._open: dict[int, tuple[str, asyncio.Future[Any], Callable[..., Awaitable[Any]] | None]] = {}

    async def handle(self, number: int, name: str, method: str, arguments: tuple[Any, ...]) -> None:
        if method == "end":
            await self._end(number, *arguments)
            return
        result, take_back = getattr(self._objects[name], method)(*arguments), None
        if method in _LENDING:
            take_back = getattr(self._objects[name], _LENDING[method])
        elif method in _HOLDING:
            held = result
            result, take_back = held.__aenter__(), lambda *_: held.__aexit__(None, None, None)
        if number:  # else the worker awaits no reply
            self._open[number] = method, (request := asyncio.ensure_future(result)), take_back
            request.add_done_callback(partial(self._reply, number))

    def _reply(self, number: int, request: asyncio.Future[Any]) -> None:
        if number not in self._open or request.cancelled():
            return
        if not (is_lease := bool(self._open[number][2]) and _has_lent(request)):
            del self._open[number]
        if (error := request.exception()) and not isinstance(error, JudgeError):
            self._fail(error)
        else:
            self._link.send(number, (error or request.result(), is_lease))

    def lent(self, method: str) -> dict[int, Any]:
        """What this method has granted and not got back, by the lease's number."""
        return {number: one.result() for number, (by, one, _) in self._open.items() if by == method and _has_lent(one)}

    async def _end(self, number: int, outcome: Any = None, *details: Any) -> None:
        if number in self._open:
            _, request, take_back = self._open.pop(number)
            if not request.cancel() and take_back and _has_lent(request):
                await take_back(request.result(), outcome, *details)

    async def end_all(self, outcomes: dict[int, Any]) -> None:
        """A lease with no outcome went unused."""
        for number in reversed(list(self._open)):
            await self._end(number, outcomes.get(number))


def _has_lent(request: asyncio.Future[Any]) -> bool:
    has_result = request.done() and not request.cancelled() and not request.exception()
    return has_result and not isinstance(request.result(), Reply)  # a claim that the cache answers holds nothing


class Remote:
    """A worker's stand-in for the driver's object of this name. It has that object's async methods."""

    def __init__(self, link: Link, replies: Replies, name: str) -> None:
        self._link, self._replies, self._name = link, replies, name
        self.leases: dict[int, Any] = {}

    def __getattr__(self, method: str) -> Any:
        return partial(self._hold if method in _HOLDING else self._call, method)

    def tell(self, method: str, *arguments: Any) -> None:
        """Calls a method that is not async."""
        self._link.send(0, self._name, method, arguments)

    async def release(self, granted: Any, *outcome: Any) -> None:
        self._end(next(number for number, one in self.leases.items() if one == granted), *outcome)

    settle = release

    async def _call(self, method: str, *arguments: Any, number: int = 0) -> Any:
        number = number or next(_numbers)
        reply = self._replies[number] = asyncio.get_running_loop().create_future()
        self._link.send(number, self._name, method, arguments)
        try:
            result, is_lease = await reply
        except asyncio.CancelledError:
            self._end(number)
            raise
        if isinstance(result, JudgeError):
            raise result
        if is_lease:
            self.leases[number] = result
        return result

    @asynccontextmanager
    async def _hold(self, method: str, *arguments: Any) -> AsyncIterator[None]:
        await self._call(method, *arguments, number=(number := next(_numbers)))
        try:
            yield
        finally:
            self._end(number)

    def _end(self, number: int, *outcome: Any) -> None:
        self._replies.pop(number, None)
        self.leases.pop(number, None)
        self._link.send(number, self._name, "end", outcome)
