"""Comparisons, gates and causes in the terminal. Users' text is never read as markup."""

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from rubricate.analysis.causes import Cause
from rubricate.analysis.compare import Comparison
from rubricate.analysis.gates import GateResult
from rubricate.core.text import one_line
from rubricate.report import wording
from rubricate.report.printing import print_lines, print_table

_STYLES = {"better": "bold green", "pass": "bold green", "worse": "bold red", "fail": "bold red"}


def print_comparisons(console: Console, comparisons: Iterable[Comparison]) -> None:
    for one in comparisons:
        title = f"{one.metric}: {wording.rivals(one)}"
        _print_verdict(console, wording.decision(one), title, wording.comparison_lines(one))
        if one.slices:
            print_table(console, wording.SLICE_HEADER, wording.slice_rows(one.slices))


def print_gates(console: Console, results: Iterable[GateResult]) -> None:
    for one in results:
        _print_verdict(console, one.outcome, f"{one.gate} for {one.candidate}", [one.reason])


def print_causes(console: Console, causes: Iterable[Cause]) -> None:
    for header, rows in wording.cause_tables(causes):
        print_table(console, header, rows)


def _print_verdict(console: Console, verdict: str, title: str, lines: Iterable[str]) -> None:
    headline = Text.assemble((verdict.upper(), _STYLES.get(verdict, "bold yellow")), "  ", (one_line(title), "bold"))
    console.print(headline, soft_wrap=True)
    print_lines(console, lines)
