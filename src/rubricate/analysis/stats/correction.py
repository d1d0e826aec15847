"""A mean corrected for the judge's bias, by prediction-powered inference. Values run from 0 to 1."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import sqrt
from statistics import fmean

import msgspec

from rubricate.analysis.stats.intervals import ALPHA, Clusters, mean_interval, t_quantile, unseen_spread

_CHANCE_LIMIT = 3.3  # standard errors; a random sample strays this far about once in a thousand


class Observation(msgspec.Struct, frozen=True):
    cluster: object
    score: float
    label: float | None
    stratum: object = None  # labels are a random sample within each


def corrected_mean(rows: Sequence[Observation]) -> tuple[float, float, float]:
    """The judge's mean plus the mean gap from score to label, and its 95% interval. Each stratum needs a label."""
    gaps: defaultdict[object, list[float]] = defaultdict(list)
    labelled: defaultdict[object, list[float]] = defaultdict(list)
    for row in rows:
        if row.label is not None:
            gaps[row.stratum].append(row.label - row.score)
            labelled[row.cluster].append(row.label)
    labels = Clusters()
    for values in labelled.values():
        labels.add(sum(values), len(values))
    if labels.rows == len(rows):
        return labels.mean, *mean_interval(labels)

    sizes = Counter(row.stratum for row in rows)
    bias = {stratum: fmean(gaps[stratum]) for stratum in sizes}
    weight = {stratum: size / len(rows) / len(gaps[stratum]) for stratum, size in sizes.items()}
    mean = fmean([row.score + bias[row.stratum] for row in rows])
    # Summing each prompt's pull on the estimate allows for shared prompts, and for labelled rows being judged too.
    pull: defaultdict[object, float] = defaultdict(float)
    for row in rows:
        pull[row.cluster] += (row.score + bias[row.stratum] - mean) / len(rows)
        if row.label is not None:
            pull[row.cluster] += (row.label - row.score - bias[row.stratum]) * weight[row.stratum]
    variance = sum(one * one for one in pull.values())
    variance += sum(
        unseen_spread(Counter(round(gap, 9) for gap in gaps[stratum])) * weight[stratum] ** 2 for stratum in sizes
    )
    size = labels.effective
    half = t_quantile(size - 1, ALPHA) * sqrt(variance * size / (size - 1)) if size > 1 else 1.0
    mean = min(1.0, max(0.0, mean))
    return mean, max(0.0, mean - half), min(1.0, mean + half)


def chosen_by_score(rows: Sequence[Observation]) -> bool:
    """Whether the labelled rows' scores differ from the rest by more than a random sample's would."""
    # Whole prompts may have been drawn, so each counts once, with the mean of its labelled rows if it has any.
    prompts: defaultdict[object, list[Observation]] = defaultdict(list)
    for row in rows:
        prompts[row.cluster].append(row)
    sample, rest = [], []
    for members in prompts.values():
        if scores := [row.score for row in members if row.label is not None]:
            sample.append(fmean(scores))
        else:
            rest.append(fmean([row.score for row in members]))
    if not rest:
        return False
    mean = fmean(sample + rest)
    variance = fmean([(score - mean) ** 2 for score in sample + rest])
    # Half a row of slack, as a count is not continuous.
    stray = abs(fmean(sample) - fmean(rest)) - 0.5 / min(len(sample), len(rest))
    return stray > _CHANCE_LIMIT * sqrt(variance * (1 / len(sample) + 1 / len(rest)))
