"""The connection between a worker and the driver: plain TCP, since a call through Ray costs more than a row may."""

import asyncio
import pickle
from collections.abc import Callable
from functools import cache, partial
from io import BytesIO
from typing import Any

from msgspec.structs import asdict
from ray import cloudpickle

from rubricate.core.errors import UsageError
from rubricate.core.loading import load_object, spec_of
from rubricate.core.value import Value

CLOSED = (asyncio.IncompleteReadError, OSError)
_GAP = 0.004  # seconds between sends, at least; a send costs the driver as much as dozens of its messages


class Link:
    """Messages travel in batches, each with the sender's `status()`."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, status: Callable[[], Any]) -> None:
        self._reader, self.writer, self._status = reader, writer, status
        self._outbox: list[tuple[Any, ...]] = []
        self._loop, self._next_send = asyncio.get_running_loop(), 0.0

    def send(self, *message: Any) -> None:
        if not self._outbox:
            self._loop.call_at(self._next_send, self._flush)
        self._outbox.append(message)

    async def receive(self) -> Any:
        """A status and some messages, or None once the connection is closed."""
        try:
            body = await self._reader.readexactly(int.from_bytes(await self._reader.readexactly(8)))
        except CLOSED:
            return None
        return pickle.loads(body)

    def _flush(self) -> None:
        body, self._outbox = pickle.dumps((self._status(), self._outbox)), []
        self._next_send = self._loop.time() + _GAP
        if not self.writer.is_closing():
            self.writer.write(len(body).to_bytes(8) + body)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if spec := spec_of(value):
            return load_object, (spec,)
        if not isinstance(value, Value):
            return super().reducer_override(value)
        if not (defaults := _copied_defaults(type(value))):
            return NotImplemented
        # JSON leaves out a field only if it is the default object itself, which an unpickled 1.0 no longer is.
        given = {name: one for name, one in asdict(value).items() if name not in defaults or one is not defaults[name]}
        return partial(type(value), **given), ()


@cache
def _copied_defaults(kind: type[Value]) -> dict[str, Any]:
    fields = zip(reversed(kind.__struct_fields__), reversed(kind.__struct_defaults__), strict=False)
    return {name: one for name, one in fields if isinstance(one, float | str | Value) and one != ""}


def pack(value: Any, what: str) -> bytes:
    """For values that may hold the user's own functions, or will be written as JSON."""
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
        return pickle.loads(body)
    except Exception as error:
        raise UsageError(f"{what} cannot be loaded on a Ray worker: {error}. Every node needs the same code.") from None
