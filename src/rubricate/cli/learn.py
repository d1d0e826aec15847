"""rubricate learn"""

import asyncio
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from rubricate.cli import INCOMPLETE
from rubricate.cli.judging import judging_options
from rubricate.cli.paths import FILE
from rubricate.configuring import configure_learning
from rubricate.core.text import one_line
from rubricate.core.value import to_json
from rubricate.learning.learn import DEFAULT_STANDARD, Learning, learn
from rubricate.report.wording import describe_estimate, describe_usage


@click.command("learn")
@click.argument("results", type=FILE, required=False)
@click.option("--labels", type=FILE, help="A labelled sheet, or any table with id and label. Default: the project's.")
@click.option(
    "--out", type=FILE, help=f"The standard to write or update. Default: the project's, or {DEFAULT_STANDARD}."
)
@click.option(
    "-m", "--metric", multiple=True, help="Only this metric: a name, a metric file or FILE.py:NAME. Repeatable."
)
@click.option("--candidate", help="Only this candidate's answers.")
@click.option("--pass-mark", type=float, help="The worst score that counts as a pass. It is never fitted.")
@click.option("--allow-media", multiple=True, metavar="FOLDER", help="Another folder where the results' media may lie.")
@judging_options()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(results: Path | None, labels: Path | None, as_json: bool, **options: Any) -> None:
    """Turn people's labels on RESULTS into a standard for the judge, and measure it on labels that it has not seen.

    In a project, RESULTS is the newest kept run unless you name one. Exit status: 0 done, whether or not anything
    was kept; 2 bad usage or input; 3 not finished, as when a batch is waited for.
    """
    with redirect_stdout(sys.stderr):  # what the user's own code prints is no part of the result
        learning = asyncio.run(learn(configure_learning(results, labels, options)))
    click.echo(to_json(learning) if as_json else "\n".join(_describe(learning)))
    for line in (*learning.notes, *([] if learning.estimate else [describe_usage(learning.usage)])):
        click.echo(one_line(line), err=True)
    sys.exit(0 if learning.complete else INCOMPLETE)


def _describe(learning: Learning) -> list[str]:
    if learning.estimate:
        return describe_estimate(learning.estimate)
    lines = []
    for one in learning.standards:
        lines += [one_line(one.metric), *(f"  {one_line(line)}" for line in (one.verdict, *one.notes))]
        if one.label_next:
            several = len({row.candidate for row in one.label_next}) > 1
            rows = (f"{row.id} ({row.candidate})" if several else row.id for row in one.label_next)
            lines.append(f"  Label these next: {one_line(', '.join(rows))}.")
    if learning.out is None:
        return [*lines, "Nothing was written yet. The same command goes on from here."]
    return [*lines, f"The standard is in {learning.out}. Apply it with --standard, or as `standard` in rubricate.toml."]
