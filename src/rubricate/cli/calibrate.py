from pathlib import Path

import click

from rubricate.analysis.labelled_run import label_meaning
from rubricate.cli.paths import FILE
from rubricate.core.errors import UsageError
from rubricate.core.value import to_json
from rubricate.learning.sources import calibrate, results_or_newest
from rubricate.run.history import PROJECT_FILE


@click.command()
@click.argument("results", type=FILE, required=False)
@click.option("--export", type=FILE, help="Write a random sample to label, as .xlsx or .csv.")
@click.option("--sample", type=click.IntRange(min=1), default=100, show_default=True, help="Rows to export.")
@click.option("--seed", type=int, default=0, show_default=True, help="Draw another sample.")
@click.option("--labels", type=FILE, help="The labelled sheet, or any table with id and label. Default: the project's.")
@click.option("--against", type=FILE, help="The same answers graded by another judge, to compare the two.")
@click.option("-m", "--metric", help="Only this metric.")
@click.option("--candidate", help="Only this candidate.")
@click.option("--pass-mark", type=float, help="The worst score that counts as a pass. Default: fitted to the labels.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    results: Path | None,
    export: Path | None,
    sample: int,
    seed: int,
    labels: Path | None,
    against: Path | None,
    metric: str | None,
    candidate: str | None,
    pass_mark: float | None,
    as_json: bool,
) -> None:
    """Check the judge against people's labels: --export a sample, have it labelled, then pass it to --labels.

    In a project, RESULTS is the newest kept run unless you name one.
    """
    if (export and labels) or not (export or labels or PROJECT_FILE.exists()):
        raise UsageError("Give either --export SHEET.xlsx, to write a sample to label, or --labels DATA, to read one.")
    if export:
        from rubricate.report.label_sheet import export_sample

        scores = export_sample(
            results_or_newest(results), export, sample, seed=seed, metric=metric, candidate=candidate
        )
        click.echo(
            f"Wrote {len(scores)} rows to {export}. Fill in the label column, then pass it to --labels.", err=True
        )
        for meaning in dict.fromkeys(label_meaning(score) for score in scores):
            click.echo(meaning, err=True)
        if not any(score.case for score in scores):
            click.echo("The results hold no prompts or responses, so look each id up in the data.", err=True)
        return
    calibrations = calibrate(results, labels, metric=metric, candidate=candidate, pass_mark=pass_mark, against=against)
    if as_json:
        click.echo(to_json({"calibrations": calibrations}))
        for one in calibrations:
            for warning in one.warnings:
                click.echo(f"Warning: {one.metric}: {warning}", err=True)
    else:
        from rubricate.report.calibration import print_calibrations
        from rubricate.report.console import SummaryConsole

        print_calibrations(SummaryConsole(), calibrations)
