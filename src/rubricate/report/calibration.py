"""Calibrations in the terminal."""

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from rubricate.analysis.calibrate import Calibration, JudgeComparison
from rubricate.core.text import one_line
from rubricate.report.printing import print_lines, print_table
from rubricate.report.wording import interval, number

DISAGREEMENTS_SHOWN = 10

_MARK_SOURCES = {"given": "as given", "fitted": "fitted to the labels", "default": "the default"}


def print_calibrations(console: Console, calibrations: Iterable[Calibration]) -> None:
    for one in calibrations:
        console.print(Text(one_line(f"{one.metric} for {one.candidate}"), "bold"))
        corrected = f"{number(one.corrected_mean)} (95% interval {interval(one.ci_low, one.ci_high)})"
        spread = f" (95% interval {interval(one.accuracy_ci_low, one.accuracy_ci_high)})" * (
            one.balanced_accuracy is not None
        )
        print_lines(
            console,
            [
                one.label_meaning,
                f"{one.labelled - one.labelled_parts} of {one.rows} rows are both judged and labelled.",
                *[f"So are {one.labelled_parts} criteria and sentences, which count as rows below."]
                * (one.labelled_parts > 0),
                f"Pass mark {one.pass_mark:g} ({_MARK_SOURCES[one.pass_mark_source]}).",
                f"The judge caught {one.failures_caught} of {one.failures} failures, "
                f"and failed {one.false_alarms} of {one.labelled - one.failures} good rows.",
                f"Balanced accuracy {number(one.balanced_accuracy)}{spread}, kappa {number(one.kappa)}.",
                *map(_describe_comparison, filter(None, [one.against])),
                f"Judge's mean {number(one.judge_mean)}, corrected mean "
                f"{'withheld' if one.corrected_mean is None else corrected}.",
                *(f"Warning: {warning}" for warning in one.warnings),
            ],
        )
        if one.disagreements:
            shown = one.disagreements[:DISAGREEMENTS_SHOWN]
            print_table(
                console,
                (f"Disagreements ({len(shown)} of {len(one.disagreements)})", "Judge", "Label", "Judge's reason"),
                [(row.id, f"{row.score:.3g}", f"{row.label:.3g}", row.part or row.explanation or "") for row in shown],
            )


def _describe_comparison(one: JudgeComparison) -> str:
    finding = "is better" if one.ci_low > 0 else "is worse" if one.ci_high < 0 else "is not shown to differ"
    return (
        f"On {one.labelled} shared labels this judge {finding}: {number(one.balanced_accuracy)} against "
        f"{number(one.other_accuracy)} (95% interval of the difference {interval(one.ci_low, one.ci_high)})."
    )
