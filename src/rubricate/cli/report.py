"""rubricate report"""

import sys
from pathlib import Path

import click

from rubricate.analysis.gates import exit_status, parse_gate
from rubricate.analysis.scales import scale_of
from rubricate.core.errors import InputError, UsageError
from rubricate.core.score import Scale
from rubricate.core.text import one_line
from rubricate.data.results_file import read_results
from rubricate.report.html import Report, Source
from rubricate.report.outcome import describe_problems
from rubricate.run.output import check_destination, is_partial
from rubricate.run.review import Review, RunSummary

FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("report")
@click.argument("results", type=FILE)
@click.option("--html", type=FILE, required=True, help="The file to write.")
@click.option("--baseline", type=FILE, help="Saved results to compare with.")
@click.option("--gate", "gates", multiple=True, help="Such as 'grounding>=0.9' or 'grounding>=baseline-0.02'.")
@click.option("--slice", "slices", multiple=True, metavar="COLUMN", help="Also compare for each value of a column.")
@click.option("--allow-media", multiple=True, metavar="FOLDER", help="Let the results name media in this folder too.")
def command(
    results: Path,
    html: Path,
    baseline: Path | None,
    gates: tuple[str, ...],
    slices: tuple[str, ...],
    allow_media: tuple[str, ...],
) -> None:
    """Turn saved RESULTS into one self-contained HTML file. Only --gate changes the exit status."""
    for text in gates:
        parse_gate(text)
    inputs = [results, baseline] if baseline else [results]
    for path in inputs:
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is read more than once, so it must be a file and not a pipe.")
    check_destination(html, inputs)
    run = Source.saved(results, allow_media)
    before = Source.saved(baseline, allow_media) if baseline else None

    findings = _review(results, gates, baseline, slices)
    Report(findings, run, before, partial=is_partial(results)).save(html)

    decided = [f"{gate.outcome.upper()}  {gate.gate} for {gate.candidate}. {gate.reason}" for gate in findings.gates]
    for line in (*decided, *describe_problems(findings), *findings.notes, f"Wrote {html}"):
        click.echo(one_line(line), err=True)
    sys.exit(exit_status(findings.gates, incomplete=is_partial(results)) if gates else 0)


def _review(results: Path, gates: tuple[str, ...], baseline: Path | None, slices: tuple[str, ...]) -> RunSummary:
    scales: dict[str, Scale] = {}
    candidates: dict[str, None] = {}
    columns: set[str] = set()
    for score in read_results(results, details=False):
        scales.setdefault(score.metric, scale_of(score))
        candidates[score.candidate] = None
        columns.update(score.case.columns if score.case else ())

    review = Review(scales, list(candidates), columns, gates=gates, baseline=baseline, slices=slices)
    for score in read_results(results):
        try:
            review.add([score])
        except InputError as error:
            raise InputError(f"{results}: {error}") from None
    return review.findings()
