"""rubricate run"""

import asyncio
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

import click

from rubricate.cli import deciding
from rubricate.cli.judging import judging_options
from rubricate.cli.project import typed
from rubricate.cli.reading import reading_options
from rubricate.configuring import configure_project, configure_run
from rubricate.run.config import DEFAULT_METRIC, name_candidates
from rubricate.run.project import Project, project_reports, read_project
from rubricate.run.runner import run
from rubricate.storage.places import Place, as_place
from rubricate.targets.settings import DEFAULT_CONCURRENCY, DEFAULT_MAX_TURNS, DEFAULT_TIMEOUT


class _RunCommand(deciding.DecidingCommand):
    def default_reports(self) -> dict[str, Path]:
        return project_reports()


@click.command("run", cls=_RunCommand)
@click.argument("data", nargs=-1, type=as_place)
@click.option(
    "-m",
    "--metric",
    "metrics",
    multiple=True,
    metavar="METRIC",
    help=f"A name, a metric file or FILE.py:NAME. Repeatable. Default: {DEFAULT_METRIC}.",
)
@click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="[NAME=]SPEC",
    help="The app that answers DATA: FILE.py:NAME, MODULE:NAME, an http(s):// address or a model. "
    "Repeatable; the first is the baseline.",
)
@click.option("--tries", type=int, metavar="N", help="Ask the app each question N times. Default: 1.")
@click.option("--resume", is_flag=True, help="Reuse the answers that the app gave in the last run of these questions.")
@click.option("--user", metavar="SPEC", help="The model that plays the user in scenarios. Default: the judge.")
@click.option("--max-turns", type=int, metavar="N", help=f"The most turns of a scenario. Default: {DEFAULT_MAX_TURNS}.")
@click.option(
    "--target-concurrency",
    type=int,
    metavar="N",
    help=f"The most calls to an app at once. Default: {DEFAULT_CONCURRENCY}, or --concurrency if lower.",
)
@click.option(
    "--target-timeout",
    type=float,
    metavar="SECONDS",
    help=f"The limit for one answer. Default: --timeout, else {DEFAULT_TIMEOUT:g}.",
)
@click.option(
    "--rubrics", type=deciding.FILE, help="Your own criteria: text with one a line, a rubric file, or saved results."
)
@click.option("--standard", type=deciding.FILE, help="Guides and precedents for the judge, as `learn` writes them.")
@click.option("--rubric-group", metavar="NAME", help="Which of a row's rubric groups to use.")
@click.option("--guidelines", metavar="TEXT", help="Steers the rubrics that the judge writes.")
@click.option(
    "--intermediate-responses",
    "evaluate_intermediate_nl_responses",
    is_flag=True,
    help="Make hallucination judge every text of the agent, not just the last.",
)
@click.option(
    "--criteria-per-call",
    type=click.IntRange(min=1),
    metavar="N",
    help="Ask about N criteria at a time, which may help a weak judge. Default: all, up to 60.",
)
@judging_options()
@reading_options
@deciding.gate_option
@click.option("--baseline", type=as_place, metavar="PATH|ID|TAG", help="Saved results, or a kept run, to compare with.")
@deciding.slice_option
@deciding.cluster_option
@click.option("--sample", type=int, metavar="N", help="Grade N random cases, the same for every candidate.")
@click.option("--seed", type=int, metavar="N", help="Draw another sample. Default: 0.")
@click.option("--tag", metavar="TEXT", help="A name for this run, kept with its results.")
@click.option("--ray", metavar="ADDRESS|local", help="Grade on a Ray cluster.")
@click.option("--out", type=as_place, metavar="PATH", help="Write the results file, as JSON Lines or .parquet.")
@click.option("--html", type=deciding.FILE, help="Write the HTML report.")
@deciding.junit_option
@deciding.markdown_option
@deciding.json_option
def command(data: tuple[Place, ...], metrics: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Grade the answers in DATA, or those that --target gives. Of several files or targets, the first is the baseline.

    In a folder with rubricate.toml, that file gives DATA and every option that is not given here.

    Exit status: 0 done, 2 bad usage or input, 3 incomplete. With any gate: 0 ship, 1 don't ship, 4 can't tell.
    """
    only_json = as_json and "/dev/stdout" not in map(str, options.values())
    # What the user's own code prints is no part of the result.
    with redirect_stdout(sys.stderr), _descriptor_diverted() if only_json else nullcontext():
        if project := read_project():
            project = Project({"progress": True} | project.options)
            config, notes = configure_project(project, typed(options | {"data": data, "metrics": metrics}))
        elif data:
            config, notes = configure_run(name_candidates(data), metrics or None, options | {"progress": True})
        else:
            raise click.UsageError("Missing argument 'DATA...'. Name a file, or start a project with `rubricate init`.")
        summary = asyncio.run(run(config))
    summary.notes += notes
    deciding.print_result(summary, as_json=as_json)
    sys.exit(summary.exit_status)


@contextmanager
def _descriptor_diverted() -> Iterator[None]:
    """Sends to stderr what child processes and native libraries write to stdout."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)
