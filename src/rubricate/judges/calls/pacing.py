"""When the next call may go: a limit on calls in flight, and a send rate once the judge has named a limit."""

import asyncio
import sys
from collections import deque
from itertools import count
from typing import Literal, Protocol

from rubricate.judges.calls.breaker import MOST_TIMEOUT
from rubricate.judges.calls.concurrency import AdaptiveConcurrency
from rubricate.judges.calls.rate_limit import SendRate

MOST_IN_FLIGHT = 1024
IN_PROCESS_CONCURRENCY = 32  # enough to fill a model's batches

# "swamped" is a timeout that a queue at the judge explains.
CallEnding = Literal["answered", "rate_limited", "swamped", "failed"]


class Pacing(Protocol):
    """Gives calls their turns. One may serve several routers, and so pace a whole job."""

    @property
    def concurrency(self) -> int: ...

    @property
    def has_answered(self) -> bool:
        """Whether the judge has answered any call, of any of those routers."""

    async def acquire(self, *, first: bool = False) -> int:
        """Waits for a turn to send, with `first` at the head of the queue. Returns a ticket."""

    def forget_rate(self) -> None:
        """Called after an outage, whose refusals say nothing of the judge's limit."""

    async def release(self, ticket: int, ending: CallEnding, retry_after: float | None = None) -> None: ...


def connection_ceiling(judges: int = 1) -> int:
    """The most calls in flight for each judge that the limit on open files allows."""
    if sys.platform == "win32":
        return MOST_IN_FLIGHT
    import resource

    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return MOST_IN_FLIGHT if files < 0 else max(1, min(MOST_IN_FLIGHT, files * 3 // 4 // judges))


class Pacer:
    """Pacing for one event loop. `fixed` sets the concurrency; otherwise it is found, up to `ceiling`."""

    def __init__(self, fixed: int | None = None, ceiling: int = MOST_IN_FLIGHT, timeout: float | None = None) -> None:
        self._fixed, self.has_answered = fixed, False
        self._adaptive = AdaptiveConcurrency(ceiling, longest=0.4 * timeout if timeout else MOST_TIMEOUT / 4)
        self._rate = SendRate()
        self._tickets = count()
        self._in_flight: dict[int, tuple[float, int | None]] = {}  # when sent, and the round that samples it
        self._waiting: deque[asyncio.Future[int]] = deque()
        self._timer: asyncio.TimerHandle | None = None

    @property
    def concurrency(self) -> int:
        return self._fixed or self._adaptive.size

    def enqueue(self, first: bool) -> asyncio.Future[int]:
        """The ticket, once it is this call's turn."""
        loop = asyncio.get_running_loop()
        turn: asyncio.Future[int] = loop.create_future()
        self._waiting.insert(0 if first else len(self._waiting), turn)
        self._admit(loop)
        return turn

    async def acquire(self, *, first: bool = False) -> int:
        turn = self.enqueue(first)
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                await self.release(turn.result(), None)
            raise

    async def release(self, ticket: int, ending: CallEnding | None, retry_after: float | None = None) -> None:
        """`ending` is None for a turn that went unused."""
        loop = asyncio.get_running_loop()
        now = loop.time()
        sent_at, round_ = self._in_flight.pop(ticket)
        self._adaptive.finished(round_, now, now - sent_at if ending == "answered" else None)
        if ending == "answered":
            self.has_answered = True
        elif ending == "rate_limited":
            self._rate.refused(ticket, sent_at, now, retry_after)
        elif ending == "swamped":
            self._adaptive.halve()
        self._admit(loop)

    def forget_rate(self) -> None:
        self._rate = SendRate()
        if self._timer:
            self._timer.cancel()
        self._wake(asyncio.get_running_loop())

    def _admit(self, loop: asyncio.AbstractEventLoop) -> None:
        now = loop.time()
        while self._waiting and len(self._in_flight) < self.concurrency:
            if self._waiting[0].cancelled():
                self._waiting.popleft()
            elif now < self._rate.next_send:
                self._timer = self._timer or loop.call_at(self._rate.next_send, self._wake, loop)
                return
            else:
                ticket = next(self._tickets)
                self._in_flight[ticket] = now, self._adaptive.sent(now, len(self._in_flight) + 1)
                self._rate.sent(now)
                self._waiting.popleft().set_result(ticket)

    def _wake(self, loop: asyncio.AbstractEventLoop) -> None:
        self._timer = None
        self._admit(loop)


class ModelPacer(Pacer):
    """Pacing for a model that runs in this process, or in each of several."""

    copies = 1

    @property
    def concurrency(self) -> int:
        return IN_PROCESS_CONCURRENCY * self.copies
