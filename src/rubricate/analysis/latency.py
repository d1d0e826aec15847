"""How long the app took to answer, and gates on that."""

from array import array
from math import ceil, fsum

import msgspec

LATENCY = "latency"
STATISTICS = ("mean", "p50", "p95", "max")


class Latency(msgspec.Struct, frozen=True):
    """One candidate's answering times, in seconds."""

    candidate: str
    rows: int
    timed: int  # the rows that the app answered, on which the figures rest
    mean: float
    p50: float
    p95: float
    max: float


class LatencyTally:
    def __init__(self) -> None:
        self._rows = 0
        self._seconds = array("d")

    def add(self, seconds: float | None) -> None:
        """None for a row that the app did not answer."""
        self._rows += 1
        if seconds is not None:
            self._seconds.append(seconds)

    def merge(self, other: "LatencyTally") -> None:
        self._rows += other._rows
        self._seconds += other._seconds

    def summary(self, candidate: str) -> Latency | None:
        if not (times := sorted(self._seconds)):
            return None
        p50, p95 = (times[ceil(share * len(times)) - 1] for share in (0.5, 0.95))
        return Latency(candidate, self._rows, len(times), fsum(times) / len(times), p50, p95, times[-1])


def in_seconds(seconds: float) -> str:
    return "under 0.001 s" if seconds < 0.001 else f"{seconds:.3g} s"
