"""The outcome of a dry run."""

from rubricate.core.value import Value


class Estimate(Value, frozen=True, kw_only=True):
    """What a run would send and cost. Ranges are (low, high). Retries are not foreseen."""

    calls: int
    most_calls: int  # if every vote were split, and every call close
    cached: int
    input_tokens: tuple[int, int]
    output_tokens: tuple[int, int]
    cost: tuple[float, float] | None  # US dollars; None when a price is unknown
