"""Comparisons, gates, causes and calibrations in the terminal. Users' text is never read as markup."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rubricate.analysis.calibrate import Calibration
from rubricate.analysis.causes import Cause
from rubricate.analysis.compare import Comparison
from rubricate.analysis.gates import GateResult
from rubricate.core.text import one_line
from rubricate.report import wording
from rubricate.report.wording import interval, number

DISAGREEMENTS_SHOWN = 10

_STYLES = {"better": "bold green", "pass": "bold green", "worse": "bold red", "fail": "bold red"}


def print_comparisons(console: Console, comparisons: Iterable[Comparison]) -> None:
    for one in comparisons:
        title = f"{one.metric}: {wording.rivals(one)}"
        _print_verdict(console, wording.decision(one), title, wording.comparison_lines(one))
        if one.slices:
            _print_table(console, wording.SLICE_HEADER, wording.slice_rows(one.slices))


def print_gates(console: Console, results: Iterable[GateResult]) -> None:
    for one in results:
        _print_verdict(console, one.outcome, f"{one.gate} for {one.candidate}", [one.reason])


def print_causes(console: Console, causes: Iterable[Cause]) -> None:
    for header, rows in wording.cause_tables(causes):
        _print_table(console, header, rows)


def print_calibrations(console: Console, calibrations: Iterable[Calibration]) -> None:
    for one in calibrations:
        console.print(Text(one_line(f"{one.metric} for {one.candidate}"), "bold"))
        corrected = f"{number(one.corrected_mean)} (95% interval {interval(one.ci_low, one.ci_high)})"
        _print_lines(
            console,
            [
                one.label_meaning,
                f"{one.labelled} of {one.rows} rows are both judged and labelled.",
                f"The judge caught {one.failures_caught} of {one.failures} failures, "
                f"and failed {one.false_alarms} of {one.labelled - one.failures} good rows.",
                f"Balanced accuracy {number(one.balanced_accuracy)}, kappa {number(one.kappa)}.",
                f"Judge's mean {number(one.judge_mean)}, corrected mean "
                f"{'withheld' if one.corrected_mean is None else corrected}.",
                *(f"Warning: {warning}" for warning in one.warnings),
            ],
        )
        if one.disagreements:
            shown = one.disagreements[:DISAGREEMENTS_SHOWN]
            _print_table(
                console,
                (f"Disagreements ({len(shown)} of {len(one.disagreements)})", "Judge", "Label", "Judge's reason"),
                [(row.id, f"{row.score:.3g}", f"{row.label:.3g}", row.explanation or "") for row in shown],
            )


def _print_verdict(console: Console, verdict: str, title: str, lines: Iterable[str]) -> None:
    headline = Text.assemble((verdict.upper(), _STYLES.get(verdict, "bold yellow")), "  ", (one_line(title), "bold"))
    console.print(headline, soft_wrap=True)
    _print_lines(console, lines)


def _print_lines(console: Console, lines: Iterable[str]) -> None:
    for line in lines:
        console.print(Text(f"  {one_line(line)}"), soft_wrap=True)


def _print_table(console: Console, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for name in header:
        table.add_column(Text(one_line(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(one_line(cell)) for cell in row))
    console.print(table)
