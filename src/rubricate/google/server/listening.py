"""Opening the port, and closing it without losing work."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiohttp import web

from rubricate.core.loopback import bind
from rubricate.google.server.access import Access
from rubricate.google.server.app import App, error_response
from rubricate.google.server.errors import ApiError, invalid
from rubricate.google.server.intake import Intake
from rubricate.google.server.judges import Judges
from rubricate.google.server.watchdog import watching

_BACKLOG = 4096
_OPEN_FILES = 16_384
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_SENDING_SECONDS = 10  # for the last answers to reach slow clients

_log = logging.getLogger(__name__)


class _Connection(web.RequestHandler):
    def handle_error(
        self, request: web.BaseRequest, status: int = 500, exc: BaseException | None = None, message: str | None = None
    ) -> web.StreamResponse:
        """aiohttp's own answer is plain text, and it logs the offending line, which may hold the token."""
        broken = invalid("The request is not valid HTTP, or its headers are too long.")
        response = error_response(broken if status < 500 else ApiError("INTERNAL", "The server failed."))
        response.force_close()
        return response


class _Server(web.Server):
    def __call__(self) -> web.RequestHandler:
        no_log: Any = None  # aiohttp documents this, though its type leaves it out
        return _Connection(self, loop=asyncio.get_running_loop(), access_log=no_log, auto_decompress=False)


@asynccontextmanager
async def listening(host: str, port: int, token: str | None, judges: Judges, intake: Intake) -> AsyncIterator[str]:
    """Gives the server's address. Leaving it without an error waits for the requests that were let in."""
    app = App(judges, Access(host, token), intake)
    # Nothing more is spent on a client that has gone.
    runner = web.ServerRunner(_Server(app.handle, handler_cancellation=True), shutdown_timeout=_SENDING_SECONDS)
    with bind(host, port) as bound:
        async with judges:
            await runner.setup()
            try:
                site = web.SockSite(runner, bound, backlog=_BACKLOG)
                await site.start()
                yield site.name
                intake.closed = True
                await site.stop()
                await intake.idle.wait()
            finally:
                await runner.cleanup()


async def serve(
    host: str, port: int, token: str | None, judges: Judges, intake: Intake, announce: Callable[[str], None]
) -> None:
    """Until SIGTERM or Ctrl-C. A second one ends the process at once."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    signals = (signal.SIGINT, signal.SIGTERM)

    def begin_stopping() -> None:
        stop.set()
        for number in signals:
            signal.signal(number, signal.SIG_DFL)
        if intake.in_progress:
            _log.warning("Finishing %d requests. Send the signal again to stop at once.", intake.in_progress)

    with suppress(NotImplementedError):  # Windows
        for number in signals:
            loop.add_signal_handler(number, begin_stopping)
    with watching():
        async with listening(host, port, token, judges, intake) as address:
            # With hundreds of requests in flight, Python's default collects so often that it takes 30% of the CPU.
            gc.freeze()
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
            announce(address)
            await stop.wait()


def allow_many_connections() -> None:
    """Many systems start a process with 256 or 1,024 open files, and each client and each call takes one."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES if hard < 0 else min(hard, _OPEN_FILES), hard))
