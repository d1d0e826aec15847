"""rubricate runs"""

import click

from rubricate.analysis.decision import Decision
from rubricate.core.errors import UsageError
from rubricate.core.text import one_line, plural, shorten
from rubricate.core.value import to_json
from rubricate.report.wording import headline
from rubricate.run.history import PROJECT_FILE, ListedRun, prune_runs, runs

_HEADER = ("Id", "Time (UTC)", "Commit", "Tag", "Outcome")


@click.command("runs")
@click.option(
    "--prune",
    type=click.IntRange(min=0),
    metavar="KEEP",
    help="First delete all but the newest KEEP runs and the newest of each tag.",
)
@click.option("--tagged", is_flag=True, help="With --prune, delete tagged runs too.")
@click.option("--json", "as_json", is_flag=True, help="Print the list as JSON.")
def command(prune: int | None, tagged: bool, as_json: bool) -> None:
    """List the runs that this project has kept, the newest first."""
    if prune is not None:
        click.echo(f"Deleted {plural(len(prune_runs(prune, tagged=tagged)), 'run')}.", err=True)
    elif tagged:
        raise UsageError("--tagged goes with --prune KEEP.")
    listed = runs()
    if as_json:
        click.echo(to_json(listed))
    elif listed:
        rows = [_HEADER, *map(_cells, listed)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    if not listed:
        why = "" if PROJECT_FILE.exists() else f" Only a folder with {PROJECT_FILE} keeps them; see `rubricate init`."
        click.echo(f"No runs are kept here.{why}", err=True)


def _cells(run: ListedRun) -> tuple[str, ...]:
    outcome = [] if run["complete"] else [run.get("problem", "Incomplete")]
    outcome += [headline(Decision(one["candidate"], one["decision"], [])) for one in run["decisions"]]
    time, tag = run["time"][:16].replace("T", " "), shorten(run["tag"] or "", 40)
    return tuple(map(one_line, (run["id"], time, (run["commit"] or "")[:10], tag, "; ".join(outcome) or "Complete")))
