"""Waiting out an outage: every question is held while one call probes, and none spends its tries."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextvars import ContextVar

from rubricate.core.errors import JudgeError
from rubricate.core.text import option, shorten
from rubricate.judges.calls.breaker import LONGEST_WAIT, CircuitBreaker, now
from rubricate.judges.calls.pacing import Pacing
from rubricate.judges.providers.base import LoadingError, SetupError

OUTAGE_WAIT = 600.0  # seconds, by default
LEAST_GAP, MOST_GAP = 1.0, 10.0  # seconds between probes

# The failures that an outage causes, and how many of one question's, with no reply to any other, call for a probe.
TRANSIENT = {"unavailable": 3, "timeout": 2, "rate_limited": 10}
_SILENCE = 10.0  # seconds without any reply, after which one timeout is enough
_MOST_OUTAGES = 3  # that one question is forgiven, since it may be what brings the server down

Probe = Callable[[], Awaitable[None]]

# Is told after each failed probe what is being waited for, and None when the wait is over.
outage_listener: ContextVar[Callable[[str | None], None]] = ContextVar("outage_listener", default=lambda status: None)


def asks_for_long_wait(error: JudgeError) -> bool:
    return (error.retry_after or 0) > LONGEST_WAIT


class Outages:
    """One judge's outages. A judge that has never answered is waited for only while it says that it is loading."""

    def __init__(self, spec: str, longest: float | None, breaker: CircuitBreaker, pacing: Pacing) -> None:
        self._spec, self._breaker, self._pacing = spec, breaker, pacing
        self._longest = OUTAGE_WAIT if longest is None else longest
        self._probing = asyncio.Lock()
        self._given_up = False
        self._waited = 0.0
        self.up_at = -math.inf  # when the latest call that got a reply was sent
        self.replied_at = -math.inf
        self.count = 0
        self.under_way = self.suspected = False

    def answered(self, sent: float) -> None:
        self.up_at, self.replied_at = max(self.up_at, sent), now()
        self._given_up = self.suspected = False

    def would_wait(self, error: JudgeError) -> bool:
        is_there = self.up_at > -math.inf or self._pacing.has_answered or isinstance(error, LoadingError)
        return is_there and not self._given_up and (error.retry_after or 0) < self._longest

    async def wait(self) -> None:
        async with self._probing:
            self._breaker.check()

    async def check(self, error: JudgeError, probe: Probe) -> None:
        """Returns once the judge is known to be up. Raises the breaker's error if it stays down for too long."""
        began = now()
        async with self._probing:
            self._breaker.check()
            if self.up_at >= began or not self.would_wait(error):
                return  # another question has seen to it
            if failure := await self._failure_of(probe):
                await self._wait_out(failure, probe, began)

    def give_up(self, error: JudgeError) -> None:
        message = f"{self._spec} is not answering. Run again to resume. {error}"
        if self.under_way:
            message += f"\nIt was given {self._longest:g} s, which {option('outage_wait')} sets."
        elif self.up_at == -math.inf:
            message = str(SetupError(message))
        self._given_up = True
        self._breaker.set(JudgeError(error.kind, message))

    def notes(self) -> list[str]:
        note = f"{self._spec} did not answer for {self._waited:,.0f} s in all, and the run waited for it."
        return [note] if self.count else []

    async def _wait_out(self, failure: JudgeError, probe: Probe, began: float) -> None:
        tell = outage_listener.get()
        self.count += 1
        self.under_way = True
        try:
            while (waited := now() - began) < self._longest:
                tell(f"Waiting for {self._spec}, {waited:.0f} of {self._longest:g} s. {shorten(str(failure), 100)}")
                gap = max(min(max(waited / 8, LEAST_GAP), MOST_GAP), failure.retry_after or 0)
                await self._breaker.unless_tripped(asyncio.sleep(min(gap, self._longest - waited)))
                self._pacing.forget_rate()
                if not (again := await self._failure_of(probe)):
                    return
                failure = again
            self.give_up(failure)
            self._breaker.check()
        finally:
            self.under_way = False
            self._waited += now() - began
            tell(None)

    async def _failure_of(self, probe: Probe) -> JudgeError | None:
        try:
            await probe()
        except JudgeError as error:
            self._breaker.check()
            if error.kind in TRANSIENT:
                return error
        self.answered(now())  # any other error is a sign of life too
        return None


class Tries:
    """One question's failures, by kind. Those that an outage caused are not counted."""

    def __init__(self, outages: Outages) -> None:
        self.failures: defaultdict[str, int] = defaultdict(int)
        self._outages = outages
        self._outages_seen, self._forgiven = outages.count, 0
        self._failed_at, self._unanswered = -math.inf, 0

    async def failed(self, error: JudgeError, probe: Probe) -> None:
        """Counts a failure. If it may be an outage's, this returns only when the judge is up."""
        outages = self._outages
        self.failures[error.kind] += 1
        if error.kind not in TRANSIENT or not outages.would_wait(error):
            return
        self._unanswered = 1 if outages.up_at > self._failed_at else self._unanswered + 1
        self._failed_at = now()
        says_so = isinstance(error, LoadingError) or asks_for_long_wait(error)
        silent = error.kind == "timeout" and now() - outages.replied_at > _SILENCE
        if says_so or silent or outages.suspected or outages.under_way or self._unanswered == TRANSIENT[error.kind]:
            await outages.check(error, probe)
        if outages.count > self._outages_seen and self._forgiven < _MOST_OUTAGES:
            self._outages_seen, self._forgiven = outages.count, self._forgiven + 1
            for kind in TRANSIENT:
                self.failures[kind] = 0
