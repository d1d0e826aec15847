"""How numbers, decisions and problems read, the same in every report."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from rubricate.analysis.causes import Cause
from rubricate.analysis.compare import Comparison, Slice
from rubricate.analysis.decision import Decision, describe_difference
from rubricate.analysis.latency import in_seconds
from rubricate.analysis.means import SliceMean, Summary
from rubricate.analysis.summary import RunSummary
from rubricate.core.score import Scale, Usage
from rubricate.core.text import list_first, one_line, option, plural, shorten
from rubricate.judges.cost.estimate import Estimate
from rubricate.judges.spec import EXAMPLE_JUDGE

SLICES_SHOWN = 20
REGRESSIONS_SHOWN = 5
FLAKY_SHOWN = 3
CAUSES_SHOWN = 6  # for each metric
_MANY_UNJUDGED = 0.1  # the share of rows from which a mean's range is spelled out

_VERDICTS = {"ship": "Ship", "dont_ship": "Don't ship", "cannot_tell": "Can't tell"}
_PROBLEMS = {
    "abstained": "The judge abstained on {}",
    "pending": "Waiting for the batch: {}",
    "app_error": "Not judged, as the app gave no answer: {}",
    "user_error": "Not judged, as the simulated user failed: {}",
}


def number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def interval(low: float | None, high: float | None) -> str:
    return "n/a" if low is None or high is None else f"{low:.3f} to {high:.3f}"


def direction(scale: Scale) -> str:
    if not scale.declared:
        return "no scale"
    if scale.best == scale.high:
        return "higher is better"
    return "lower is better" if scale.best == scale.low else f"{scale.best:g} is best"


class _Counted(Protocol):
    @property
    def num_cases_valid(self) -> int: ...
    @property
    def num_cases_total(self) -> int: ...
    @property
    def num_cases_not_applicable(self) -> int: ...


def judged_briefly(rows: _Counted) -> str:
    return f"{rows.num_cases_valid} of {rows.num_cases_total - rows.num_cases_not_applicable}"


def judged(summary: Summary | SliceMean) -> str:
    skipped, text = summary.num_cases_not_applicable, judged_briefly(summary)
    return f"{text} ({skipped} not applicable)" if skipped else text


def decision(result: Comparison | Slice) -> str:
    return result.decision.replace("_", " ")


def headline(decision: Decision) -> str:
    return f"{_VERDICTS[decision.decision]}: {decision.candidate}".rstrip(": ")


def confidence(one: Comparison) -> str:
    return f"{100 * one.confidence:.3g}%"


def metric_label(summary: Summary) -> str:
    scale = summary.scale
    return summary.metric_name if scale.best == scale.high else f"{summary.metric_name} ({scale.best:g} is best)"


def rivals(one: Comparison) -> str:
    if one.candidate == one.baseline:
        return f"{one.candidate or 'the candidate'} against the baseline"
    return f"{one.candidate} against {one.baseline}"


def comparison_lines(one: Comparison) -> list[str]:
    """The facts under a comparison's headline."""
    lower = "; lower is better" if one.scale.best == one.scale.low else ""
    lines = [
        f"Mean {number(one.baseline_mean)} → {number(one.candidate_mean)}, difference {describe_difference(one)} "
        f"at {confidence(one)} confidence{lower}.",
        f"{one.rows - one.unjudged} of {one.rows} rows judged: {one.wins} won, {one.losses} lost, {one.ties} tied.",
        one.reason,
        *one.notes,
    ]
    if one.regressions:
        shown = one.regressions[:REGRESSIONS_SHOWN]
        rows = [f"{row.id} ({row.baseline_score:.3g} → {row.candidate_score:.3g})" for row in shown]
        lines.append(f"Regressed: {list_first(rows, one.regressed)}.")
    return lines


SLICE_HEADER = ("Slice", "Rows", "Difference", "Decision")


def slice_rows(slices: Sequence[Slice]) -> list[Sequence[str]]:
    """Those with a decision come first, then the largest."""
    ranked = sorted(slices, key=lambda one: (one.decision == "cannot_tell", -one.rows))
    rows: list[Sequence[str]] = [
        (f"{one.column} = {one.value}", str(one.rows), describe_difference(one), decision(one))
        for one in ranked[:SLICES_SHOWN]
    ]
    return rows + _rest(len(ranked) - len(rows), len(SLICE_HEADER))


SLICE_MEAN_HEADER = ("Metric", "Slice", "Mean", "95% interval", "Rows judged")


def slice_mean_rows(summaries: Iterable[Summary]) -> list[Sequence[str]]:
    """For each summary, its worst slices first."""
    rows: list[Sequence[str]] = []
    for summary in summaries:
        merit = summary.scale.merit
        ranked = sorted(summary.slices, key=lambda one: 2 if one.mean_score is None else merit(one.mean_score))
        for one in ranked[:SLICES_SHOWN]:
            figures = number(one.mean_score), interval(one.ci_low, one.ci_high), judged(one)
            rows.append((summary.metric_name, f"{one.column} = {one.value}", *figures))
        rows += _rest(max(0, len(ranked) - SLICES_SHOWN), len(SLICE_MEAN_HEADER))
    return rows


def cause_tables(causes: Iterable[Cause]) -> list[tuple[Sequence[str], list[Sequence[str]]]]:
    """A header and rows for each metric."""
    by_metric: dict[str, list[Cause]] = {}
    for cause in causes:
        by_metric.setdefault(cause.metric, []).append(cause)
    tables: list[tuple[Sequence[str], list[Sequence[str]]]] = []
    for metric, found in by_metric.items():
        header = (
            f"Why {metric} fails",
            *(f"{name} ({rows} judged)" for name, rows in found[0].rows.items()),
            "Example",
        )
        rows = [_cause_row(cause) for cause in found[:CAUSES_SHOWN]]
        tables.append((header, rows + _rest(len(found) - len(rows), len(header))))
    return tables


def _cause_row(cause: Cause) -> Sequence[str]:
    counts = (
        f"{count} ({cause.changes[name]:+})" if name in cause.changes else str(count)
        for name, count in cause.counts.items()
    )
    return (cause.name, *counts, example(cause))


def example(cause: Cause) -> str:
    first = cause.examples[0]
    text = "" if first.text in cause.name else first.text
    return f"Row {first.id}: {text} {first.evidence}".rstrip(": ")


def _rest(count: int, columns: int) -> list[Sequence[str]]:
    return [(f"and {count} more", *[""] * (columns - 1))] if count else []


def describe_tries(summary: RunSummary) -> list[str]:
    """A line for each metric and candidate whose cases have several tries."""
    lines = []
    for one in summary.summary_metrics:
        if one.num_cases_flaky is None:
            continue
        named = [f"{shorten(case.id, 20)} ({case.passes} of {case.tries})" for case in one.flaky[:FLAKY_SHOWN]]
        lines.append(
            f"{one.metric_name}, {one.candidate}: pass on any try {number(one.pass_any_try)}, on every try "
            f"{number(one.pass_every_try)}, over {plural(one.num_cases_with_every_try or 0, 'case')}. "
            f"Flaky: {list_first(named, one.num_cases_flaky) or 'none'}."
        )
    return lines


def describe_latency(summary: RunSummary) -> list[str]:
    return [
        f"Latency of {one.candidate}: mean {in_seconds(one.mean)}, p95 {in_seconds(one.p95)}, "
        f"over {one.timed} of {one.rows} rows."
        for one in summary.latency
    ]


def all_notes(summary: RunSummary) -> list[str]:
    """The run's notes and its comparisons', each once."""
    return list(dict.fromkeys([*summary.notes, *(note for one in summary.comparisons for note in one.notes)]))


def describe_problems(summary: RunSummary) -> list[str]:
    total = sum(one.num_cases_total for one in summary.all_means)
    lines = []
    for problem in summary.problems:
        what = _PROBLEMS.get(problem.kind, f"Not judged ({problem.kind.replace('_', ' ')}): {{}}")
        share = f"{problem.count:,} of {total:,} results"
        whose = f" of {problem.candidate}" if len(summary.sides.all) > 1 else ""
        lines.append(one_line(f"{what.format(share)}. Row {problem.id}{whose}: {problem.message}"))
    return lines


def describe_unjudged(summary: RunSummary) -> list[str]:
    """The range of each mean that many rows are missing from, and how to have abstentions decided."""
    ranges: dict[str, list[str]] = {}
    for one in summary.all_means:
        unjudged = one.unjudged
        if one.mean_range and one.num_cases_valid and unjudged / (unjudged + one.num_cases_valid) >= _MANY_UNJUDGED:
            whose = f" for {one.candidate}" if len(summary.sides.all) > 1 else ""
            ranges.setdefault(one.metric_name, []).append(interval(*one.mean_range) + whose)
    lines = [
        f"The judged rows are no fair sample: over all rows, the mean of {metric} could be {', and '.join(found)}."
        for metric, found in ranges.items()
    ]
    if any(problem.kind == "abstained" for problem in summary.problems):
        lines.append(f"To have abstentions decided, add a judge for them: {option('second_judge', EXAMPLE_JUDGE)}")
    return lines


def describe_usage(usage: Usage) -> str:
    cost = "unknown" if usage.cost is None else dollars(usage.cost)
    return (
        f"Judge calls: {usage.calls:,}, and {usage.cached:,} from the cache. "
        f"Tokens: {usage.input_tokens:,} in, {usage.output_tokens:,} out. Cost: {cost}."
    )


def describe_estimate(estimate: Estimate) -> list[str]:
    most = f" (up to {estimate.most_calls:,})" if estimate.most_calls > estimate.calls else ""
    cost = " to ".join(map(dollars, estimate.cost)) if estimate.cost else f"unknown; {option('max_calls')} can cap it"
    return [
        "Dry run: nothing was sent.",
        f"Calls: {estimate.calls:,}{most}, and {estimate.cached:,} from the cache",
        "Input tokens: {:,} to {:,}".format(*estimate.input_tokens),
        "Output tokens: {:,} to {:,}".format(*estimate.output_tokens),
        f"Cost: {cost}",
    ]


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.6f}".rstrip("0")
