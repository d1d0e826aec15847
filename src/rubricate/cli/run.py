"""rubricate run"""

import asyncio
import os
import sys
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from rubricate.analysis.gates import exit_status
from rubricate.cli.judging import judging_options
from rubricate.cli.reading import reading_options
from rubricate.core.errors import UsageError
from rubricate.core.score import Score
from rubricate.core.value import to_json
from rubricate.data.cases import ReadOptions
from rubricate.judges.settings import JudgeSettings
from rubricate.options import DEFAULT_METRIC, metric
from rubricate.report.outcome import describe_problems
from rubricate.report.progress import progress_bar
from rubricate.run.evaluation import run_job
from rubricate.run.job import Job, name_candidates
from rubricate.run.output import check_destination, encode_row
from rubricate.run.review import RunSummary
from rubricate.storage.places import Place, as_place, one_file

FILE = click.Path(path_type=Path)


@click.command("run")
@click.argument("data", nargs=-1, required=True, type=as_place)
@click.option(
    "-m", "--metric", "names", multiple=True, metavar="METRIC", help=f"Repeatable. Default: {DEFAULT_METRIC}."
)
@click.option("--rubrics", type=FILE, help="Your own criteria: text with one a line, a rubric file, or saved results.")
@click.option("--rubric-group", metavar="NAME", help="Which of a row's rubric groups to use.")
@click.option("--guidelines", metavar="TEXT", help="Steers the rubrics that the judge writes.")
@click.option(
    "--intermediate-responses",
    "evaluate_intermediate_nl_responses",
    is_flag=True,
    help="Hallucination judges all of the agent's texts, not just the last.",
)
@click.option("--criteria-per-call", type=click.IntRange(min=1), help="Default: all at once, and 2 on a long trace.")
@judging_options()
@reading_options
@click.option("--gate", "gates", multiple=True, help="Such as 'grounding>=0.9' or 'grounding>=baseline-0.02'.")
@click.option("--baseline", type=as_place, metavar="PATH", help="Saved results to compare with.")
@click.option("--slice", "slices", multiple=True, metavar="COLUMN", help="Also compare for each value of a column.")
@click.option("--ray", metavar="ADDRESS|local", help="Grade on a Ray cluster.")
@click.option(
    "--out", type=as_place, metavar="PATH", help="Write a line for each row, candidate and metric: JSONL, or .parquet."
)
@click.option("--html", type=FILE, help="Write the HTML report.")
@click.option("--junit", type=FILE, help="Write the gates as JUnit XML.")
@click.option("--markdown", type=FILE, help="Write a Markdown summary.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
def command(
    data: tuple[Place, ...],
    names: tuple[str, ...],
    rubrics: Path | None,
    settings: JudgeSettings,
    read: ReadOptions,
    gates: tuple[str, ...],
    baseline: Place | None,
    slices: tuple[str, ...],
    ray: str | None,
    out: Place | None,
    html: Path | None,
    junit: Path | None,
    markdown: Path | None,
    as_json: bool,
    **metric_options: Any,
) -> None:
    """Grade DATA. Several files are candidates, joined on id, else on prompt; the first is the baseline.

    Exit status: 0 done, 1 a gate failed, 2 bad usage or input, 3 incomplete, 4 a gate cannot be decided.
    """
    metrics = [metric(name, **metric_options) for name in names or [DEFAULT_METRIC]]
    outputs = list(filter(None, (out, html, junit, markdown)))
    if len({os.path.realpath(path) for path in outputs}) < len(outputs):
        raise UsageError("--out, --html, --junit and --markdown each need a file of their own.")
    for path in outputs:
        check_destination(path, [*data, *filter(None, (rubrics, baseline))])

    # The report reads a copy of its own, since --out may be a pipe, or may keep an earlier run.
    context = click.get_current_context()
    copy = Path(context.with_resource(TemporaryDirectory())) / "results.jsonl" if html else None
    with (
        Job(name_candidates(data), metrics, read, rubrics) as job,
        progress_bar(len(job.rows)) as advance,
        copy.open("wb") if copy else nullcontext() as lines,
    ):

        def on_row(scores: list[Score]) -> None:
            if lines:
                lines.write(encode_row(scores))
            advance()

        findings = asyncio.run(
            run_job(job, settings, gates=gates, baseline=baseline, slices=slices, out=out, ray=ray, on_row=on_row)
        )

    try:
        if as_json:
            _print_json(findings)
        else:
            from rubricate.report.terminal import print_findings

            print_findings(findings)
    finally:  # even if stdout is closed or full
        if not settings.dry_run:
            _write_summaries(findings, junit, markdown)
            if html and copy:
                from rubricate.report.html import Report, Source

                before = None
                if isinstance(baseline, str) or (baseline and baseline.is_file()):
                    before = Source.saved(context.with_resource(one_file(baseline).local()), read.allow_media)
                Report(findings, Source(copy), before).save(html)
    sys.exit(exit_status(findings.gates, not findings.complete))


def _print_json(findings: RunSummary) -> None:
    shown = ("summary_metrics", "usage", "complete", "comparisons", "gates", "problems", "notes", "estimate")
    click.echo(to_json({name: getattr(findings, name) for name in shown}))
    for line in (*describe_problems(findings), *findings.notes):
        click.echo(line, err=True)


def _write_summaries(findings: RunSummary, junit: Path | None, markdown: Path | None) -> None:
    if junit:
        from rubricate.report.junit import write_junit

        write_junit(junit, findings.gates, findings.summary_metrics)
    if markdown:
        from rubricate.report.markdown import markdown_summary

        text = markdown_summary(findings.summary_metrics, findings.comparisons, findings.gates, findings.causes)
        markdown.write_text(text, encoding="utf-8")
