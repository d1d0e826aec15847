"""What the commands that end on a decision share: their options, and how they print and exit."""

from pathlib import Path

import click

from rubricate.analysis.summary import RunSummary
from rubricate.core.text import one_line
from rubricate.core.value import to_json
from rubricate.report import wording
from rubricate.report.files import remove_old_reports, report_paths

FILE = click.Path(path_type=Path)

gate_option = click.option(
    "--gate",
    "gates",
    multiple=True,
    help="A condition for shipping, such as 'not worse' or 'grounding>=0.9'. Repeatable.",
)
slice_option = click.option(
    "--slice",
    "slices",
    multiple=True,
    metavar="COLUMN",
    help="Also give the means for each value of this column. Repeatable.",
)
cluster_option = click.option(
    "--cluster", metavar="COLUMN", help="Treat rows that share a value in this column as tries of one case."
)
junit_option = click.option("--junit", type=FILE, help="Write the decision and gates as JUnit XML.")
markdown_option = click.option(
    "--markdown", type=FILE, help="Write a summary in Markdown. $GITHUB_STEP_SUMMARY is added to."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")

_JSON_KEYS = (
    "decisions",
    "summary_metrics",
    "baseline_metrics",
    "comparisons",
    "gates",
    "causes",
    "latency",
    "problems",
    "notes",
    "usage",
    "complete",
    "estimate",
)


class DecidingCommand(click.Command):
    """Removes an earlier run's reports first of all, so that none outlives even a mistyped option."""

    def default_reports(self) -> dict[str, Path]:
        """Those that it writes with no option."""
        return {}

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        lenient = click.Context(
            self, resilient_parsing=True, ignore_unknown_options=True, help_option_names=ctx.help_option_names
        )
        given = self.make_parser(lenient).parse_args(list(args))[0]
        if not (ctx.resilient_parsing or given.get("dry_run") is True or given.get("help") is True):
            remove_old_reports(self.default_reports() | report_paths(given))
        return super().parse_args(ctx, args)


def print_result(summary: RunSummary, *, as_json: bool) -> None:
    if not as_json:
        from rubricate.report.terminal import print_summary

        print_summary(summary)
        return
    click.echo(to_json({name: getattr(summary, name) for name in _JSON_KEYS} | {"run": summary.record}))
    for line in (*summary.gaps, *wording.describe_problems(summary), *summary.refusals, *summary.notes):
        click.echo(one_line(line), err=True)
