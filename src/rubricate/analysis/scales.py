"""Which metric a name means, and which way its scores point."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from rubricate.core.errors import InputError, UsageError
from rubricate.core.score import Scale, Score, unversioned
from rubricate.core.text import did_you_mean

if TYPE_CHECKING:
    from rubricate.metrics.metric import Metric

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


def _catalog_scale(name: str) -> Scale:
    metric = _catalog_metric(name, None)
    return metric.scale if metric else Scale()


def catalog_metric(score: Score) -> "Metric | None":
    """The built-in metric that gave the score. A custom metric with the same name is not that."""
    return _catalog_metric(score.metric, score.scale)


@lru_cache(maxsize=256)
def _catalog_metric(name: str, scale: Scale | None) -> "Metric | None":
    from rubricate.metrics.catalog import find_metric

    try:
        metric = find_metric(name)
    except UsageError:
        return None
    return metric if scale is None or (name, scale) == (metric.full_name, metric.scale) else None


@lru_cache(maxsize=256)
def may_measure_retrieval(name: str) -> bool:
    metric = _catalog_metric(name, None)
    return metric is not None and (metric.is_recall or metric.is_relevance)


def is_safety(score: Score) -> bool:
    """Whether falling short of the best score is a safety violation."""
    metric = catalog_metric(score)
    return metric is not None and metric.is_safety


def is_missing(score: Score) -> bool:
    """Whether the line stands for a row that its candidate lacks. Format 1 gave such a row the worst score."""
    if score.no_response:
        return score.format == 1 and score.case is None and score.fingerprint is not None
    return score.error_kind == "missing"


def is_not_applicable(score: Score | None) -> bool:
    """Whether the metric said that it does not apply to the row, which is neither a score nor a failure."""
    return score is not None and score.status == "not_applicable"


def value_of(score: Score, scale: Scale) -> float | None:
    """The number that counts: the worst for an empty answer, and None for a row that went unjudged."""
    if score.no_response:
        return None if is_missing(score) else scale.worst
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
    hint = did_you_mean(wanted, names)
    raise UsageError(f"No metric here is called {name!r}.{hint} The metrics are: {', '.join(names) or 'none'}.")
