"""rubricate compare"""

import sys
from pathlib import Path
from typing import Any

import click

from rubricate.cli import INCOMPLETE, deciding
from rubricate.report.files import report_paths
from rubricate.run.saved import summarise_saved


@click.command("compare", cls=deciding.DecidingCommand)
@click.argument("baseline", type=deciding.FILE)
@click.argument("candidate", type=deciding.FILE, required=False)
@deciding.gate_option
@deciding.slice_option
@deciding.cluster_option
@deciding.junit_option
@deciding.markdown_option
@deciding.json_option
def command(
    baseline: Path,
    candidate: Path | None,
    gates: tuple[str, ...],
    slices: tuple[str, ...],
    cluster: str | None,
    as_json: bool,
    **files: Any,
) -> None:
    """Decide whether the results in CANDIDATE ship, given those in BASELINE.

    In a project, each may be the id or tag of a kept run.
    Given one file with several candidates, compares each with the first. With no --gate, the gates that the
    candidate was run with apply. With any gate, the exit status follows the decision.
    """
    runs = (candidate, baseline) if candidate else (baseline, None)
    summary = summarise_saved(
        *runs, gates=gates, slices=slices, cluster=cluster, reports=report_paths(files), must_compare=True
    )
    deciding.print_result(summary, as_json=as_json)
    sys.exit(summary.exit_status if summary.gates else INCOMPLETE if summary.sides.unfinished else 0)
