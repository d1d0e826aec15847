"""Which metric a name means, and which way its scores point."""

from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache

from rubricate.core.errors import InputError, UsageError
from rubricate.core.score import Scale, Score, unversioned

ROUNDING = 1e-9  # floats closer than this are the same score


def scale_of(score: Score) -> Scale:
    """The score's own scale, else the catalog's, else 0 to 1. Raises InputError for a score that is off it."""
    scale = score.scale or _catalog_scale(score.metric)
    if score.score is not None and not scale.low - ROUNDING <= score.score <= scale.high + ROUNDING:
        raise InputError(
            f"Row {score.id!r} has the {score.metric} score {score.score:g}, outside the metric's scale of "
            f"{scale.low:g} to {scale.high:g}. For another range, give each result a scale, such as "
            '"scale": {"low": 1, "high": 5, "best": 5}.'
        )
    return scale


@lru_cache(maxsize=256)
def _catalog_scale(metric: str) -> Scale:
    from rubricate.metrics.catalog import known_scale

    return known_scale(metric) or Scale()


def is_safety(score: Score) -> bool:
    """Whether the score is of one of the catalog's safety metrics, and not of a custom metric with the same name."""
    return _is_safety(score.metric, score.scale)


@lru_cache(maxsize=256)
def _is_safety(name: str, scale: Scale | None) -> bool:
    from rubricate.metrics.catalog import find_metric

    try:
        metric = find_metric(name)
    except UsageError:
        return False
    return metric.is_safety and (scale is None or (name, scale) == (metric.full_name, metric.scale))


def value_of(score: Score, scale: Scale) -> float | None:
    """The number that counts: the worst for a candidate that gave no answer, and None when the judge gave none."""
    if score.no_response:
        return scale.worst
    return score.score if score.status == "scored" else None


def pick_metric(name: str, available: Iterable[str]) -> str:
    """The one of `available` that `name` means: `grounding` picks `grounding_v2`."""
    names = list(dict.fromkeys(available))
    if name in names:
        return name
    wanted = name.strip().lower()
    matches = [one for one in names if one.lower() == wanted] or [
        one for one in names if unversioned(one).lower() == wanted
    ]
    if not matches:
        from rubricate.metrics.catalog import find_metric

        with suppress(UsageError):  # another name for one of them, such as safety_v4
            matches = [one for one in names if one == find_metric(wanted).full_name]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UsageError(f"{name!r} could be {' or '.join(matches)}. Name the version.")
    close = get_close_matches(wanted, names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise UsageError(f"No metric here is called {name!r}.{hint} The metrics are: {', '.join(names) or 'none'}.")
