"""Better, worse or cannot tell: candidates against a baseline, row by row."""

from collections import defaultdict
from collections.abc import Sequence
from heapq import nsmallest
from statistics import fmean
from typing import TypedDict

import msgspec

from rubricate.analysis.pairs import (
    NO_VALUE,
    Pair,
    Row,
    Scores,
    Table,
    align,
    check_metric,
    check_slices,
    count_reworded,
    join,
    scores_in,
)
from rubricate.analysis.scales import ROUNDING
from rubricate.analysis.stats.intervals import ALPHA
from rubricate.analysis.stats.paired import Decision, Gain, count_winners, in_units, measure
from rubricate.core.errors import InputError
from rubricate.core.score import Scale

REGRESSIONS_LISTED = 100


class Regression(msgspec.Struct, frozen=True):
    id: str
    baseline_score: float
    candidate_score: float
    no_response: bool


class Slice(msgspec.Struct, frozen=True):
    """The rows with one value in one column. Its interval is widened for the number of slices."""

    column: str
    value: str
    rows: int
    difference: float | None
    ci_low: float
    ci_high: float
    decision: Decision


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    """`difference` is candidate minus baseline, over the rows judged on both sides.

    The interval and the decision hold however the unjudged rows would have gone.
    """

    metric: str
    baseline: str
    candidate: str
    difference: float | None
    ci_low: float
    ci_high: float
    decision: Decision
    reason: str
    baseline_mean: float | None
    candidate_mean: float | None
    rows: int  # the baseline's; wins, losses, ties and unjudged add up to it
    wins: int
    losses: int
    ties: int
    unjudged: int
    no_response: int  # rows that the candidate did not answer or does not have
    win_rate: float
    tie_rate: float
    rows_needed: int | None  # about how many more would settle a cannot_tell
    confidence: float  # above 0.95 when corrected for several candidates
    regressed: int
    regressions: tuple[Regression, ...]  # the largest, worst first
    slices: tuple[Slice, ...]
    notes: tuple[str, ...]
    scale: Scale


class WinRates(TypedDict):
    win_rates: list[float]
    tie_rate: float


def compare(baseline: Scores, candidate: Scores, *, slices: Sequence[str] = ()) -> list[Comparison]:
    """Compares two runs, each a results file, an evaluation's result or its scores.

    Raises InputError if their judges, prompts, rubrics or metric versions differ.
    """
    return compare_tables(Table(scores_in(baseline), slices), Table(scores_in(candidate), slices))


def compare_candidates(scores: Scores, slices: Sequence[str] = ()) -> list[Comparison]:
    """Compares each later candidate of one run with the first."""
    table = Table(scores_in(scores), slices)
    return compare_tables(table, table)


def compare_tables(old: Table, new: Table) -> list[Comparison]:
    """Given one table twice, its first candidate is the baseline."""
    if old is new:
        baselines = dict.fromkeys(new.candidates[1:], old.candidates[0])
    elif old.candidates and new.candidates:
        baselines = {name: old.baseline_for(name) for name in new.candidates}
    else:
        raise InputError(f"The {'candidate' if old.candidates else 'baseline'} holds no results.")
    check_slices(new.slices, old.columns | new.columns)
    slices = {column: new.slices[column] | old.slices[column] for column in new.slices}
    shared = [name for name, scale in new.scales.items() if check_metric(name, scale, old)]
    if baselines and not shared:
        raise InputError(
            f"The runs have no metric in common: the baseline has {', '.join(old.scales)}, "
            f"and the candidate {', '.join(new.scales)}."
        )
    unshared = sorted(old.scales.keys() ^ new.scales.keys())
    notes = [f"Not compared, being in one run only: {', '.join(unshared)}."] if unshared else []
    comparisons = []
    for metric in shared:
        for candidate, baseline in baselines.items():
            before, after = old.rows[metric].get(baseline, {}), new.rows[metric].get(candidate, {})
            if old is not new:
                after = align(before, after)
            names = (metric, baseline, candidate)
            alpha = ALPHA / len(baselines)
            comparisons.append(_comparison(names, new.scales[metric], before, after, slices, alpha, notes))
    return comparisons


def win_rates(scores: Scores) -> dict[str, WinRates]:
    """For each metric, the share of rows that each candidate won, and the share tied. Unjudged rows are neither."""
    table = Table(scores_in(scores))
    if len(table.candidates) < 2:
        return {}
    rates = {}
    for metric, by_candidate in table.rows.items():
        scale = table.scales[metric]
        absent = Row(scale.worst, answered=False)
        columns = [by_candidate.get(candidate, {}) for candidate in table.candidates]
        ids = set[str]().union(*columns)
        won = count_winners(([rows.get(row_id, absent) for rows in columns] for row_id in ids), scale)
        shares = [won[index] / len(ids) for index in range(len(columns))]
        rates[metric] = WinRates(win_rates=shares, tie_rate=won["tie"] / len(ids))
    return rates


def _comparison(
    names: tuple[str, str, str],
    scale: Scale,
    before: dict[str, Row],
    after: dict[str, Row],
    slices: dict[str, dict[str, str]],
    alpha: float,
    run_notes: Sequence[str],
) -> Comparison:
    metric, baseline, candidate = names
    pairs = join(metric, scale, before, after)
    gain = measure(pairs, scale, alpha)
    difference, low, high = in_units(gain, scale)
    judged = [
        (row_id, old.value, new.value, not new.answered)
        for row_id, old, new in pairs
        if old.value is not None and new.value is not None
    ]
    regressed = [
        (change, Regression(*row))
        for row in judged
        if (change := scale.merit(row[2]) - scale.merit(row[1])) < -ROUNDING
    ]
    won = count_winners(((old, new) for _, old, new in pairs), scale)
    no_response = sum(not new.answered for _, _, new in pairs)
    rows_needed = gain.rows_needed(alpha=alpha) if gain.decision == "cannot_tell" else None
    notes = list(run_notes)
    if no_response:
        notes.append(f"The candidate has no answer for {no_response} of {len(pairs)} rows, which get the worst score.")
    if reworded := count_reworded(pairs):
        notes.append(f"On {reworded} of {len(pairs)} rows, the two sides have different prompts under the same id.")
    if extra := len(after.keys() - before.keys()):
        notes.append(f"Left out, as the baseline lacks them: {extra} of the candidate's {len(after)} rows.")
    if scale.low < scale.best < scale.high:
        notes.append(f"The difference is in distance from the best score, {scale.best:g}.")
    return Comparison(
        metric=metric,
        baseline=baseline,
        candidate=candidate,
        difference=difference,
        ci_low=low,
        ci_high=high,
        decision=gain.decision,
        reason=_reason(gain, rows_needed),
        baseline_mean=fmean([row[1] for row in judged]) if judged else None,
        candidate_mean=fmean([row[2] for row in judged]) if judged else None,
        rows=len(pairs),
        wins=won[1],
        losses=won[0],
        ties=won["tie"],
        unjudged=gain.unjudged,
        no_response=no_response,
        win_rate=won[1] / len(pairs),
        tie_rate=won["tie"] / len(pairs),
        rows_needed=rows_needed,
        confidence=1 - alpha,
        regressed=len(regressed),
        regressions=tuple(row for _, row in nsmallest(REGRESSIONS_LISTED, regressed, key=lambda item: item[0])),
        slices=_slices(pairs, scale, slices, alpha),
        notes=tuple(notes),
        scale=scale,
    )


def _reason(gain: Gain, rows_needed: int | None) -> str:
    unjudged = f"{gain.unjudged} of {gain.judged + gain.unjudged} rows went unjudged"
    if gain.decision != "cannot_tell":
        however = f" {unjudged}, and cannot change that." if gain.unjudged else ""
        return f"The whole interval is on the {gain.decision} side of zero.{however}"
    if gain.blocked_by_unjudged():
        return f"{unjudged}, and could change the decision. Judge them to settle it."
    also = f" {unjudged}." if gain.unjudged else ""
    if rows_needed is None:
        return f"The means are the same, so any real difference lies within the interval.{also}"
    return f"The interval includes zero. About {rows_needed:,} more rows would settle a difference of this size.{also}"


def _slices(pairs: list[Pair], scale: Scale, columns: dict[str, dict[str, str]], alpha: float) -> tuple[Slice, ...]:
    groups: defaultdict[tuple[str, str], list[Pair]] = defaultdict(list)
    for column, values in columns.items():
        for pair in pairs:
            groups[column, values.get(pair[0], NO_VALUE)].append(pair)
    slices = []
    for (column, value), members in sorted(groups.items()):
        gain = measure(members, scale, alpha / len(groups))
        slices.append(Slice(column, value, len(members), *in_units(gain, scale), gain.decision))
    return tuple(slices)
