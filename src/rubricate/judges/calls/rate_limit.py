"""How fast to send, found from a judge's 429s."""

import math
from bisect import insort
from collections import deque

_HORIZON = 30.0  # seconds of sends that an estimate rests on
_CATCH_UP = 0.05  # seconds; timers fire late
_STRAY_SHARE = 0.15  # of calls; a busy service may refuse up to about this many, however slowly they come
_FIRST_EVIDENCE = 5.0  # refusals beyond that share, which show a limit


class SendRate:
    """The time of the next send.

    Refusals that come close together show a limit. They bring a pause, then the rate that was being accepted, which
    creeps up. Scattered ones change nothing.
    """

    def __init__(self) -> None:
        self.next_send = -math.inf
        self._base: float | None = None  # calls a second
        self._sends: deque[float] = deque(maxlen=4096)
        self._refusals: deque[float] = deque(maxlen=4096)  # when each was sent
        self._refused_numbers: list[int] = []  # the latest, in the order of sending
        self._paused_at: float | None = None
        self._resumed_at = -math.inf
        self._pause = 0.0
        self._fruitless_pauses = 0

    def sent(self, now: float) -> None:
        if self._paused_at is not None:
            self._resume(now, self._paused_at)
        self._sends.append(now)
        if self._base is not None:
            # Slowly near the known limit, then fast, so that a limit that has gone is soon forgotten.
            age = (now - self._resumed_at) / max(self._pause, 1)
            rate = self._base * (1 + 0.02 * age + (age / 10) ** 4)
            self.next_send = max(self.next_send, now - _CATCH_UP) + 1 / rate

    def refused(self, number: int, sent_at: float, now: float, retry_after: float | None) -> None:
        """`number` is the call's place among all that were sent."""
        if sent_at < self._resumed_at:
            return  # already accounted for
        self._refusals.append(sent_at)
        if self._paused_at is None:
            insort(self._refused_numbers, number)
            del self._refused_numbers[:-64]
            if not self._shows_limit():
                return
            self._paused_at, self._pause = now, 0
        backoff = min(2.0 ** (self._fruitless_pauses - 2), 30)
        wait = max(backoff, 1) if retry_after is None else max(retry_after, backoff if self._fruitless_pauses else 0.05)
        self._pause = max(self._pause, wait)
        self.next_send = max(self.next_send, now + wait)

    def _shows_limit(self) -> bool:
        """Whether some stretch of the latest calls holds far more refusals than strays would make."""
        # A slow rate has fewer stretches in which chance could do that, and fewer calls to spare.
        enough = _FIRST_EVIDENCE if self._base is None else 1.2 + 0.6 * math.log(max(self._base, 1))
        last = self._refused_numbers[-1]
        stretches = enumerate(reversed(self._refused_numbers), 1)
        return any(refused - _STRAY_SHARE * (last - first) > enough for refused, first in stretches)

    def _resume(self, now: float, paused_at: float) -> None:
        recent = [moment for moment in self._sends if moment > paused_at - _HORIZON] or [paused_at]
        accepted = len(recent) - sum(moment >= recent[0] for moment in self._refusals)
        self._fruitless_pauses = 0 if accepted > 0 else min(self._fruitless_pauses + 1, 10)
        # The pause counts, since the allowance that it builds up can be spent afterwards.
        seconds = paused_at - recent[0] + min(self._pause, 1)
        if accepted > 0:
            self._base = max(accepted / seconds, (self._base or 0) / 4)
        else:  # nothing was learnt of the limit
            self._base = max(0.7 * (self._base or len(recent) / seconds), 1 / _HORIZON)
        self._sends.clear()
        self._refusals.clear()
        self._refused_numbers.clear()
        self._paused_at, self._resumed_at = None, now
        self.next_send = now
