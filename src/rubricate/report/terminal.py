"""A run's findings in the terminal. Users' text is never read as markup."""

from collections.abc import Sequence
from itertools import groupby

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rubricate.analysis.causes import failures
from rubricate.analysis.summary import Summary
from rubricate.core.score import Score, unversioned
from rubricate.core.text import one_line
from rubricate.report.console import SummaryConsole
from rubricate.report.decision import print_causes, print_comparisons, print_gates
from rubricate.report.outcome import describe_estimate, describe_problems, describe_usage
from rubricate.report.wording import interval, judged, number
from rubricate.run.review import WORST_KEPT, RunSummary

_WORST_SHOWN = 3
_FAILURES_SHOWN = 4
_CHARACTERS_SHOWN = 240


def print_findings(findings: RunSummary) -> None:
    console = SummaryConsole()
    if findings.estimate:
        _print_lines(console, [*describe_estimate(findings.estimate), *findings.notes])
        return
    _print_worst(console, findings.worst)
    # With only a few failing rows, the list above has said it all.
    if len(findings.worst) >= WORST_KEPT:
        print_causes(console, findings.causes)
    console.print(_summary_table(findings.summary_metrics))
    if any(one.num_cases_valid for one in findings.summary_metrics):
        print_comparisons(console, findings.comparisons)
    print_gates(console, findings.gates)
    _print_lines(console, describe_problems(findings), "yellow")
    _print_lines(console, [*(f"Note: {note}" for note in findings.notes), describe_usage(findings.usage)], "dim")


def _print_lines(console: Console, lines: Sequence[str], style: str = "") -> None:
    for line in lines:
        console.print(Text(one_line(line), style), soft_wrap=True)


def _summary_table(summaries: Sequence[Summary]) -> Table:
    columns = {
        "Metric": [_metric_label(one) for one in summaries],
        "Candidate": [one.candidate for one in summaries],
        "Mean": [number(one.mean_score) for one in summaries],
        "95% interval": [interval(one.ci_low, one.ci_high) for one in summaries],
        "Rows judged": [judged(one) for one in summaries],
    }
    if len(set(columns["Candidate"])) == 1:
        del columns["Candidate"]
    if any(one.weighted_mean_score is not None for one in summaries):
        columns["Weighted"] = [number(one.weighted_mean_score) for one in summaries]
    table = Table(box=box.SIMPLE_HEAD)
    for name in columns:
        table.add_column(name, overflow="fold")
    for row in zip(*columns.values(), strict=True):
        table.add_row(*(Text(one_line(cell)) for cell in row))
    return table


def _metric_label(summary: Summary) -> str:
    scale = summary.scale
    return summary.metric_name if scale.best == scale.high else f"{summary.metric_name} ({scale.best:g} is best)"


def _print_worst(console: Console, worst: Sequence[Score]) -> None:
    for (metric, candidate), group in groupby(worst, lambda score: (score.metric, score.candidate)):
        scores = list(group)
        console.print(Text(one_line(f"Worst rows on {metric}, for {candidate}"), "bold"), soft_wrap=True)
        for score in scores[:_WORST_SHOWN] if len(scores) == WORST_KEPT else scores:
            prompt = _brief(score.case.prompt or "", 80) if score.case else ""
            row = Text.assemble("  ", (_brief(score.id), "bold"), f"  {score.score:.2f}  ", (prompt, "dim"))
            console.print(row, soft_wrap=True)
            found = list(failures(score))
            for failure in found[:_FAILURES_SHOWN]:
                kind = "Not met" if failure.is_criterion else failure.kind
                # A policy's rubric says that it is kept, which would read as the opposite here.
                text = "" if unversioned(metric) == "safety" and not score.no_response else f": {_brief(failure.text)}"
                console.print(Text.assemble("    ", (one_line(kind), "red"), text), soft_wrap=True)
                console.print(Text(f"      {_brief(failure.evidence)}", "dim"), soft_wrap=True)
            if len(found) > _FAILURES_SHOWN:
                console.print(f"    and {len(found) - _FAILURES_SHOWN} more")
        console.print()


def _brief(text: str, length: int = _CHARACTERS_SHOWN) -> str:
    line = one_line(text)
    return line if len(line) <= length else f"{line[:length]}…"
