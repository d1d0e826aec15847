"""How many calls to keep in flight, found from latency alone.

Below a judge's capacity, latency does not depend on load; above it, the two rise together. So a limit that gives
2.5 times the unloaded latency is about 2.5 times the capacity: enough to keep every slot busy, with a short queue.
"""

from bisect import insort

FIRST_CONCURRENCY = 16

_GAIN = 2.5
_GROWTH = 2.0  # in a round, at most
_SLACK = 0.03  # seconds; below this, latency is mostly our own event loop
_PROBE = 0.38  # of the limit: just under the capacity, so that a probe sees no queue and costs little


class AdaptiveConcurrency:
    """A limit on calls in flight, adjusted in rounds.

    Each round samples calls that were sent at full load, and ends once their median latency is known.
    """

    def __init__(self, ceiling: int, longest: float) -> None:
        """The limit does not grow past `ceiling` calls, nor into a queue that would last `longest` seconds."""
        self.size = min(FIRST_CONCURRENCY, ceiling)
        self._ceiling, self._longest = ceiling, longest
        self._floor: float | None = None  # the median latency with no queue
        self._starting, self._probing, self._retreating = True, False, False
        self._steady_rounds = 0
        self._probe_after = 2
        self._round = 0
        self._begin_round(self.size)

    def sent(self, now: float, in_flight: int) -> int | None:
        """The round that samples this call, if any. A limit that is not being filled has nothing to learn."""
        if self._sampled == self._sample_size or (self._floor is not None and in_flight < 0.75 * self.size):
            return None
        self._sampled += 1
        self._last_sent = now
        return self._round

    def finished(self, round_: int | None, now: float, latency: float | None) -> None:
        """`latency` is None for a call that failed."""
        if round_ == self._round:
            if latency is None:
                self._sampled -= 1
            else:
                insort(self._latencies, latency)
        # Any call's end is a chance to look, so that a sampled call that hangs does not hold up the round.
        if self._sampled == self._sample_size and len(self._latencies) >= self._sample_size // 2:
            median = self._latencies[self._sample_size // 2 - 1]
            if now - self._last_sent >= median or len(self._latencies) == self._sample_size:
                self._adjust(max(median, 1e-6))

    def halve(self) -> None:
        self._starting = self._probing = self._retreating = False
        self._begin_round(self.size / 2)

    def _adjust(self, median: float) -> None:
        if self._floor is None:
            self._floor = median
        elif self._probing:
            confirmed = 0.75 * self._floor < median < 1.33 * self._floor
            self._probe_after = min(4 * self._probe_after, 64) if confirmed else 4
            self._floor, self._probing = median, False
        elif self._retreating and median > 1.6 * _GAIN * self._floor:
            self._floor = median  # less load did not help, so it is the questions that have become slower
        elif median < self._floor:
            self._floor = (self._floor + median) / 2

        factor = min(max(_GAIN * self._floor, _SLACK) / median, _GROWTH)
        # Until there is a first sign of a queue, such as replies that come one after another, grow faster still.
        self._starting = self._starting and median < 1.25 * self._floor and median < 1.8 * self._latencies[0]
        safe = max(self._longest / median, 1.25 if median < 1.1 * self._floor else 1)
        factor = min(2 * _GROWTH if self._starting else factor, safe)
        self._retreating = factor < 0.6
        # A limit that rests on the ceiling has a short queue by any floor seen, so a probe would only idle the judge.
        self._steady_rounds += factor < 1.3 and self.size * factor < self._ceiling
        if self._retreating:
            factor = max(factor, _PROBE)
        elif self._steady_rounds > self._probe_after:
            # The floor may be out of date, or its first sample may have been lucky.
            self._probing, self._steady_rounds, factor = True, 0, _PROBE
        elif factor < 1:
            factor **= 0.5  # one slow sample should not idle the judge
        self._begin_round(self.size * factor)

    def _begin_round(self, size: float) -> None:
        self.size = max(1, min(round(size), self._ceiling))
        self._round += 1
        self._sample_size = min(max(16, self.size // 4), 128)
        self._sampled = 0
        self._last_sent = 0.0
        self._latencies: list[float] = []
