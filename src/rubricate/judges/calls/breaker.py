"""Timeouts for one call, the test of whether a judge is down, and the circuit breaker that ends all calls."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from typing import TypeVar

from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.text import option

T = TypeVar("T")

COOL_DOWN = 10.0  # seconds until calls are tried again, which lets a long-lived server recover
LEAST_TIMEOUT, FIRST_TIMEOUT, MOST_TIMEOUT = 30.0, 120.0, 600.0
FIRST_GRACE, GRACE = 3.0, 6.0  # seconds of failures until a judge is down, before and after its first reply
LONGEST_WAIT = 120.0  # that a Retry-After may ask for
_LOOK_EVERY = 5.0  # seconds, at most, between looks at the calls in flight
_LONGEST_REFUSAL = 70.0  # seconds of nothing but 429s: longer than a limit by the minute lasts


def now() -> float:
    return asyncio.get_running_loop().time()


def fresh(error: JudgeError | UsageError) -> JudgeError | UsageError:
    """A copy to raise. Raising one object again and again would grow its traceback without end."""
    if isinstance(error, JudgeError):
        return JudgeError(error.kind, str(error), reply=error.reply)
    return type(error)(str(error))


class CircuitBreaker:
    """Holds back every call of a router's judges for a time, once `set` has given it the error that is the reason."""

    def __init__(self) -> None:
        self.error: JudgeError | UsageError | None = None
        self.on_set: Callable[[JudgeError | UsageError, float], None] = lambda error, seconds: None
        self._until = -math.inf
        self._waits: set[asyncio.Timeout] = set()

    def set(self, error: JudgeError | UsageError, seconds: float = COOL_DOWN) -> None:
        if now() < self._until:
            return
        self.error, self._until = fresh(error), now() + seconds
        self.on_set(self.error, seconds)
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(-math.inf)

    @property
    def state(self) -> tuple[JudgeError | UsageError, float] | None:
        """While it is set: the arguments that would set another breaker alike."""
        return (self.error, self._until - now()) if self.error and now() < self._until else None

    def answered(self) -> None:
        if self.error and now() >= self._until:
            self.error = None

    def check(self) -> None:
        if self.error and now() < self._until:
            raise fresh(self.error)

    async def unless_tripped(self, waiting: Awaitable[T]) -> T:
        """Awaits it, but ends the wait as soon as the breaker is set."""
        try:
            async with asyncio.timeout(None) as wait:
                self._waits.add(wait)
                try:
                    return await waiting
                finally:
                    self._waits.discard(wait)
        except TimeoutError:
            if self.error is None:
                raise
            raise fresh(self.error) from None


class Health:
    """What one judge's recent calls say: how long to wait for it, and whether it is there at all."""

    def __init__(self, timeout: float | None) -> None:
        self._timeout = timeout
        self._slowest: float | None = None
        # When each was sent, and its question's earlier timeouts. The oldest comes first.
        self._in_flight: dict[asyncio.Timeout, tuple[float, int]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._failing_since = self._first_failure = self._last_failure = math.inf
        self._failing: set[int] = set()  # a few of the questions that failed since the last reply

    def patience(self, earlier_timeouts: int = 0) -> float:
        if self._timeout is not None:
            return self._timeout
        usual = FIRST_TIMEOUT if self._slowest is None else max(LEAST_TIMEOUT, 8 * self._slowest)
        # The question may just be a slow one, and each call that is abandoned may be billed.
        return min(usual * (1 << 3 * earlier_timeouts), MOST_TIMEOUT)

    @property
    def near_timeout(self) -> bool:
        """Good calls take nearly as long as is allowed, so a timeout is no sign of a lost call."""
        return self._slowest is not None and self._slowest > self.patience() / 2

    async def timed(self, call: Awaitable[T], earlier_timeouts: int) -> T:
        loop = asyncio.get_running_loop()
        sent = loop.time()
        try:
            async with asyncio.timeout(None) as limit:
                self._in_flight[limit] = sent, earlier_timeouts
                self._timer = self._timer or loop.call_later(min(self.patience(), _LOOK_EVERY), self._end_overdue)
                try:
                    result = await call
                finally:
                    self._in_flight.pop(limit, None)
                    if self._timer and not self._in_flight:
                        self._timer.cancel()
                        self._timer = None
        except TimeoutError:
            waited = loop.time() - sent
            message = f"No reply within {waited:.3g} s. {option('timeout')} sets this limit."
            raise JudgeError("timeout", message) from None
        self._slowest = max(loop.time() - sent, 0.999 * (self._slowest or 0))
        if self._failing:
            self.reset()
        return result

    def _end_overdue(self) -> None:
        """One timer serves all calls. Their limit moves while they are out, as other calls finish."""
        soonest, time = _LOOK_EVERY, now()
        for limit, (sent, earlier_timeouts) in list(self._in_flight.items()):
            if (left := sent + self.patience(earlier_timeouts) - time) <= 0.001:
                del self._in_flight[limit]
                limit.reschedule(-math.inf)
            else:
                soonest = min(soonest, left)
                if not earlier_timeouts:
                    break  # those sent later have as long or longer
        self._timer = asyncio.get_running_loop().call_later(soonest, self._end_overdue) if self._in_flight else None

    def reset(self) -> None:
        self._failing_since = self._first_failure = math.inf
        self._failing.clear()

    def is_down(self, error: JudgeError, question_id: int, sent: float) -> bool:
        """Notes a call that got no reply. True once several questions have had none for a while."""
        if sent - self._last_failure > LONGEST_WAIT:
            self.reset()  # those failures came before an idle spell
        self._last_failure = now()
        self._failing_since = min(self._failing_since, sent)
        self._first_failure = min(self._first_failure, now())
        if len(self._failing) < 3:
            self._failing.add(question_id)
        if error.kind == "rate_limited" or error.retry_after:
            return now() - self._first_failure > _LONGEST_REFUSAL
        oldest, _ = next(iter(self._in_flight.values()), (math.inf, 0))
        if len(self._failing) < 3 or oldest < self._first_failure:
            return False  # a few bad rows, or an earlier call may yet be answered
        if self._slowest is None:
            return now() - self._failing_since > FIRST_GRACE
        # A swamped server needs time to work off the calls that were given up on.
        return now() - self._first_failure > max(GRACE, (10 if error.kind == "timeout" else 4) * self._slowest)
