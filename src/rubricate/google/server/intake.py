"""Taking requests in, within stated limits."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError

from rubricate.core.json import decode_json
from rubricate.core.text import option
from rubricate.data.traces.shapes import JsonObject
from rubricate.google.server.errors import ApiError, invalid

MEGABYTE = 1_000_000
BODIES_HELD = 16  # all bodies together may be as large as this many of the largest
UPLOAD_SECONDS = 120.0


class Intake:
    """Requests that are let in wait in the judge's own queue."""

    def __init__(self, max_body: int, max_queue: int) -> None:
        self._max_body, self._max_queue = max_body, max_queue
        self.in_progress = self._bytes_held = 0
        self.closed = False
        self.idle = asyncio.Event()
        self.idle.set()

    def check_open(self) -> None:
        if self.closed:
            raise ApiError("UNAVAILABLE", "The server is shutting down.")

    @asynccontextmanager
    async def admit(self, request: web.BaseRequest) -> AsyncIterator[JsonObject]:
        """Gives the decoded body, and holds the request's place until it is left."""
        self.check_open()
        # A browser will send other types to any address without asking first.
        if request.content_type != "application/json":
            raise invalid("Send the header `Content-Type: application/json`.", http=415)
        if request.headers.get("Content-Encoding", "identity").lower() != "identity":
            raise invalid("Send the body without compression.", http=415)
        self._check_size(request.content_length or 0)
        if self.in_progress >= self._max_queue:
            raise _full(f"{self._max_queue:,} requests are waiting")
        self.in_progress += 1
        self.idle.clear()
        received = bytearray()
        try:
            await self._receive(request, received)
            yield _decode(received)
        finally:
            self._bytes_held -= len(received)
            self.in_progress -= 1
            if not self.in_progress:
                self.idle.set()

    async def _receive(self, request: web.BaseRequest, received: bytearray) -> None:
        if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        try:
            async with asyncio.timeout(UPLOAD_SECONDS):
                while chunk := await request.content.readany():
                    received += chunk
                    self._bytes_held += len(chunk)
                    self._check_size(len(received))
                    if self._bytes_held > BODIES_HELD * self._max_body:
                        raise _full(f"Requests of {BODIES_HELD * self._max_body / MEGABYTE:g} MB in all are waiting")
        except TimeoutError:
            raise ApiError("DEADLINE_EXCEEDED", f"The body took over {UPLOAD_SECONDS:g} s to come.", http=408) from None
        except (HttpProcessingError, web.RequestPayloadError, ConnectionError):
            raise invalid("The body was cut short, or is not valid HTTP.") from None

    def _check_size(self, size: int) -> None:
        if size > self._max_body:
            limit = f"{self._max_body / MEGABYTE:g} MB"
            raise invalid(
                f"The body is past this server's limit of {limit}, which {option('max_body')} sets.", http=413
            )


def _full(reason: str) -> ApiError:
    message = f"{reason}, which is this server's limit. Try again shortly."
    return ApiError("RESOURCE_EXHAUSTED", message, headers={"Retry-After": "1"})


def _decode(received: bytearray) -> JsonObject:
    try:
        body = decode_json(received.decode("utf-8-sig"))
    except ValueError as error:
        raise invalid(f"The body cannot be read as JSON in UTF-8: {str(error).rstrip('.')}.") from None
    if not isinstance(body, dict):
        raise invalid("The body should be a JSON object.")
    return body
