"""How numbers and decisions read, the same in the terminal, Markdown and JUnit."""

from collections.abc import Iterable, Sequence

from rubricate.analysis.causes import Cause
from rubricate.analysis.compare import Comparison, Slice
from rubricate.analysis.summary import Summary

SLICES_SHOWN = 20
REGRESSIONS_SHOWN = 5
CAUSES_SHOWN = 6  # for each metric


def number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def interval(low: float | None, high: float | None) -> str:
    return "n/a" if low is None or high is None else f"{low:.3f} to {high:.3f}"


def judged(summary: Summary) -> str:
    return f"{summary.num_cases_valid} of {summary.num_cases_total}"


def decision(result: Comparison | Slice) -> str:
    return result.decision.replace("_", " ")


def difference(result: Comparison | Slice) -> str:
    if result.difference is None:
        return "n/a"
    return f"{result.difference:+.3f} ({result.ci_low:+.3f} to {result.ci_high:+.3f})"


def rivals(one: Comparison) -> str:
    if one.candidate == one.baseline:
        return f"{one.candidate or 'the candidate'} against the baseline"
    return f"{one.candidate} against {one.baseline}"


def comparison_lines(one: Comparison) -> list[str]:
    """The facts under a comparison's headline."""
    lower = "; lower is better" if one.scale.best == one.scale.low else ""
    lines = [
        f"Mean {number(one.baseline_mean)} → {number(one.candidate_mean)}, difference {difference(one)} "
        f"at {100 * one.confidence:.3g}% confidence{lower}.",
        f"{one.rows - one.unjudged} of {one.rows} rows judged: {one.wins} won, {one.losses} lost, {one.ties} tied.",
        one.reason,
        *one.notes,
    ]
    if one.regressions:
        shown = one.regressions[:REGRESSIONS_SHOWN]
        rows = ", ".join(f"{row.id} ({row.baseline_score:.3g} → {row.candidate_score:.3g})" for row in shown)
        more = f", and {one.regressed - len(shown)} more" if one.regressed > len(shown) else ""
        lines.append(f"Regressed: {rows}{more}.")
    return lines


SLICE_HEADER = ("Slice", "Rows", "Difference", "Decision")


def slice_rows(slices: Sequence[Slice]) -> list[Sequence[str]]:
    """Those with a decision come first, then the largest."""
    ranked = sorted(slices, key=lambda one: (one.decision == "cannot_tell", -one.rows))
    rows: list[Sequence[str]] = [
        (f"{one.column} = {one.value}", str(one.rows), difference(one), decision(one)) for one in ranked[:SLICES_SHOWN]
    ]
    return rows + _rest(len(ranked) - len(rows), len(SLICE_HEADER))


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
    example = cause.examples[0]
    text = "" if example.text in cause.name else example.text
    return (cause.name, *counts, f"Row {example.id}: {text} {example.evidence}")


def _rest(count: int, columns: int) -> list[Sequence[str]]:
    return [(f"and {count} more", *[""] * (columns - 1))] if count else []
