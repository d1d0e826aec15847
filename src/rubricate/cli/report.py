"""rubricate report"""

import sys
from pathlib import Path

import click

from rubricate.cli import deciding
from rubricate.cli.project import with_project
from rubricate.core.text import one_line
from rubricate.report.console import SummaryConsole
from rubricate.report.terminal import print_decisions
from rubricate.report.wording import describe_problems
from rubricate.run.config import as_tuple
from rubricate.run.saved import summarise_saved


@click.command("report", cls=deciding.DecidingCommand)
@click.argument("results", type=deciding.FILE)
@click.option("--html", type=deciding.FILE, required=True, help="The file to write.")
@click.option("--baseline", type=deciding.FILE, help="Saved results, or the id or tag of a kept run, to compare with.")
@deciding.gate_option
@deciding.slice_option
@deciding.cluster_option
@click.option("--allow-media", multiple=True, metavar="FOLDER", help="Let the results name media in this folder too.")
def command(
    results: Path,
    html: Path,
    baseline: Path | None,
    gates: tuple[str, ...],
    slices: tuple[str, ...],
    cluster: str | None,
    allow_media: tuple[str, ...],
) -> None:
    """Turn saved RESULTS, or a kept run's id or tag, into one HTML file. Only --gate changes the exit status."""
    reports = {"html": html}
    allow_media = as_tuple(with_project({"allow_media": allow_media}, ["allow_media"])["allow_media"])
    summary = summarise_saved(
        results, baseline, gates=gates, slices=slices, cluster=cluster, reports=reports, allow_media=allow_media
    )
    for line in (f"Wrote {html}", *describe_problems(summary), *summary.notes):
        click.echo(one_line(line), err=True)
    print_decisions(SummaryConsole(stderr=True), summary)
    sys.exit(summary.exit_status if gates else 0)
