"""The way from workers to the driver, which Ray gives no address of its own."""

import asyncio
from functools import cache, partial
from io import BytesIO
from typing import Any

from msgspec.structs import asdict
from ray import cloudpickle

from rubricate.core.errors import UsageError
from rubricate.core.value import Value

MOST_CALLS = 1_000_000  # Ray's limit on an actor's open calls. A call that waits must never keep out its answer.

Letter = tuple[str, bytes]  # a ticket, and a request or its reply


class Relay:
    """It keeps nothing of value: when Ray restarts it, the open requests are sent again."""

    def __init__(self) -> None:
        self._requests: list[Letter] = []
        self._arrived = asyncio.Event()
        self._replies: dict[str, asyncio.Future[bytes]] = {}

    async def request(self, ticket: str, body: bytes) -> bytes:
        if ticket not in self._replies:
            self._replies[ticket] = asyncio.get_running_loop().create_future()
            self._requests.append((ticket, body))
            self._arrived.set()
        return await self._replies[ticket]

    async def take(self) -> list[Letter]:
        await self._arrived.wait()
        self._arrived.clear()
        taken, self._requests = self._requests, []
        return taken

    async def reply(self, letters: list[Letter]) -> None:
        for ticket, body in letters:
            if waiting := self._replies.pop(ticket, None):
                waiting.set_result(body)


class _Pickler(cloudpickle.Pickler):
    """JSON leaves out a field only if it is the default object itself, which an unpickled 1.0 no longer is.

    Such fields are left for the other side to fill in, so that results and cache keys come out byte for byte alike.
    """

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, Value):
            return super().reducer_override(value)
        if not (defaults := _copied_defaults(type(value))):
            return NotImplemented
        given = {name: one for name, one in asdict(value).items() if name not in defaults or one is not defaults[name]}
        return partial(type(value), **given), ()


@cache
def _copied_defaults(kind: type[Value]) -> dict[str, Any]:
    names, defaults = reversed(kind.__struct_fields__), reversed(kind.__struct_defaults__)
    copied = float | str | Value
    return {name: one for name, one in zip(names, defaults, strict=False) if isinstance(one, copied) and one != ""}


def pack(value: Any, what: str) -> bytes:
    """For values that may hold the user's own functions."""
    body = BytesIO()
    try:
        _Pickler(body).dump(value)
    except Exception as error:
        raise UsageError(
            f"{what} cannot be sent to Ray's workers: {error}. "
            "Let a function open its clients, locks and files itself, on its first call."
        ) from None
    return body.getvalue()


def unpack(body: bytes, what: str) -> Any:
    try:
        return cloudpickle.loads(body)
    except Exception as error:
        raise UsageError(f"{what} cannot be loaded on a Ray worker: {error}. Every node needs the same code.") from None
