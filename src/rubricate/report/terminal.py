"""A run's summary in the terminal. It ends on the decision. Users' text is never read as markup."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from rich.console import Console
from rich.table import Table
from rich.text import Text

from rubricate.analysis.causes import Cause, failures
from rubricate.analysis.compare import Comparison
from rubricate.analysis.decision import describe_difference
from rubricate.analysis.means import Summary
from rubricate.analysis.scales import is_safety
from rubricate.analysis.summary import WORST_KEPT, RunSummary
from rubricate.core.score import Score
from rubricate.core.text import one_line, shorten
from rubricate.report import wording
from rubricate.report.console import SummaryConsole
from rubricate.report.wording import interval, judged, number

_WORST_SHOWN = 3
_FAILURES_SHOWN = 4
_CHARACTERS_SHOWN = 240
_REGRESSIONS_NAMED = 2
_STYLES = dict.fromkeys(("better", "pass", "ship"), "green") | dict.fromkeys(("worse", "fail", "dont_ship"), "red")

Cell = str | Text


def print_summary(summary: RunSummary) -> None:
    console = SummaryConsole()
    if summary.estimate:
        _print_lines(console, [*wording.describe_estimate(summary.estimate), *summary.notes])
        return
    if not summary.comparisons:
        _print_worst(console, summary.worst)
    _print_means(console, summary.all_means)
    for candidate in summary.sides.baselines:
        _print_comparisons(console, [one for one in summary.comparisons if one.candidate == candidate])
    if not summary.comparisons and (slices := wording.slice_mean_rows(summary.summary_metrics)):
        _print_table(console, wording.SLICE_MEAN_HEADER, slices)
    # With only a few failing rows, the list of the worst has said it all.
    if summary.comparisons or len(summary.worst) >= WORST_KEPT or any(one.is_stage for one in summary.causes):
        _print_causes(console, summary.causes, summary.sides.candidates)
    _print_lines(console, [*wording.describe_tries(summary), *wording.describe_latency(summary)])
    _print_lines(console, [*wording.describe_problems(summary), *wording.describe_unjudged(summary)], "yellow")
    usage = summary.usage
    _print_lines(console, [f"Note: {note}" for note in wording.all_notes(summary)], "dim")
    _print_lines(console, [wording.describe_usage(usage)] if usage and usage.calls + usage.cached else [], "dim")
    print_decisions(console, summary)


def print_decisions(console: Console, summary: RunSummary) -> None:
    for gate in summary.gates:
        text = one_line(f"{gate.gate} for {gate.candidate}. {gate.reason}")
        console.print(Text.assemble((gate.outcome.upper(), _style(gate.outcome)), "  ", text), soft_wrap=True)
    if not summary.decisions:
        _print_lines(console, summary.gaps, "yellow")
    for decision in summary.decisions:
        console.print()
        _print_lines(console, [wording.headline(decision)], f"bold {_style(decision.decision)}")
        for reason in decision.reasons:
            console.print(Text(f"  {one_line(reason)}"), soft_wrap=True)


def _style(word: str) -> str:
    return _STYLES.get(word, "yellow")


def _print_lines(console: Console, lines: Iterable[str], style: str = "") -> None:
    for line in lines:
        console.print(Text(one_line(line), style), soft_wrap=True)


def _print_table(console: Console, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(Text(one_line(name)), overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(one_line(cell)) for cell in row))
    console.print(table, "")


def _print_means(console: Console, summaries: Sequence[Summary]) -> None:
    metrics = list(dict.fromkeys(one.metric_name for one in summaries))
    summaries = sorted(summaries, key=lambda one: metrics.index(one.metric_name))
    columns = {
        "Metric": [wording.metric_label(one) for one in summaries],
        "Candidate": [one.candidate for one in summaries],
        "Mean": [number(one.mean_score) for one in summaries],
        "95% interval": [interval(one.ci_low, one.ci_high) for one in summaries],
        "Rows judged": [judged(one) for one in summaries],
    }
    if len(set(columns["Candidate"])) == 1:
        del columns["Candidate"]
    if any(one.weighted_mean_score is not None for one in summaries):
        columns["Weighted"] = [number(one.weighted_mean_score) for one in summaries]
    _print_table(console, list(columns), zip(*columns.values(), strict=True))


def _print_comparisons(console: Console, comparisons: Sequence[Comparison]) -> None:
    """Those of one candidate."""
    if not comparisons:
        return
    rows: list[Sequence[Cell]] = []
    for one in comparisons:
        rows.append((one.metric, describe_difference(one), _change(one.decision), _regressed(one)))
        for name, count, difference, change in wording.slice_rows(one.slices):
            label = f"{name} ({count} rows)" if count else name
            rows.append((Text(f"  {one_line(label)}"), difference, _change(change), ""))
    first = comparisons[0]
    header = (wording.rivals(first), f"Difference ({wording.confidence(first)} interval)", "", "Regressed")
    _print_table(console, header, rows)


def _change(change: str) -> Text:
    return Text(change.upper() if change in _STYLES else change.replace("_", " "), _style(change))


def _regressed(one: Comparison) -> str:
    named = [shorten(row.id, 12) for row in one.regressions[:_REGRESSIONS_NAMED]]
    more = ", …" if one.regressed > len(named) else ""
    return f"{one.regressed}: {', '.join(named)}{more}" if named else "0"


def _print_causes(console: Console, causes: Sequence[Cause], candidates: Sequence[str]) -> None:
    """For each metric, a line on the cause that grew most, and where metrics are few, on the next ones."""
    by_metric = [list(group) for _, group in groupby(causes, lambda cause: cause.metric)]
    rows = []
    for found in by_metric:
        failing = [cause for cause in found if any(cause.counts.get(name) for name in candidates)]
        failing.sort(key=lambda cause: -max([0, *cause.changes.values()]))
        shown = max(1, _WORST_SHOWN // len(by_metric))
        for cause in [*failing[:shown], *(one for one in failing[shown:] if one.is_stage)]:
            counts = " → ".join(map(str, cause.counts.values()))
            rows.append(f"  {cause.metric}: {shorten(cause.name, 50)} ({counts}). {wording.example(cause)}")
    if rows:
        console.print(Text("Why rows fail", "bold"))
        for row in rows:
            console.print(Text(f"  {one_line(row)}"), no_wrap=True, overflow="ellipsis")
        console.print()


def _print_worst(console: Console, worst: Sequence[Score]) -> None:
    for (metric, candidate), group in groupby(worst, lambda score: (score.metric, score.candidate)):
        scores = list(group)
        console.print(Text(one_line(f"Worst rows on {metric}, for {candidate}"), "bold"), soft_wrap=True)
        for score in scores[:_WORST_SHOWN] if len(scores) == WORST_KEPT else scores:
            prompt = _brief(score.case.prompt or "", 80) if score.case else ""
            row = Text.assemble("  ", (_brief(score.row_name), "bold"), f"  {score.score or 0:.2f}  ", (prompt, "dim"))
            console.print(row, soft_wrap=True)
            _print_failures(console, score)
        console.print()


def _print_failures(console: Console, score: Score) -> None:
    found = list(failures(score))
    for failure in found[:_FAILURES_SHOWN]:
        kind = failure.label
        # A policy's rubric says that it is kept, which would read as the opposite here.
        text = f": {_brief(failure.text)}" if failure.text and not is_safety(score) else ""
        console.print(Text.assemble("    ", (one_line(kind), "red"), text), soft_wrap=True)
        if failure.evidence:
            console.print(Text(f"      {_brief(failure.evidence)}", "dim"), soft_wrap=True)
    if len(found) > _FAILURES_SHOWN:
        console.print(f"    and {len(found) - _FAILURES_SHOWN} more")


def _brief(text: str, length: int = _CHARACTERS_SHOWN) -> str:
    return shorten(one_line(text), length)
