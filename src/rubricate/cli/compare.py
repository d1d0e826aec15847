import sys
from collections.abc import Iterator
from pathlib import Path

import click
from msgspec.structs import replace

from rubricate.analysis.causes import Causes
from rubricate.analysis.compare import compare_tables
from rubricate.analysis.gates import Gates, exit_status, parse_gate
from rubricate.analysis.pairs import Table
from rubricate.analysis.summary import Tally
from rubricate.core.errors import InputError, UsageError
from rubricate.core.score import Score
from rubricate.core.value import to_json
from rubricate.data.results_file import read_results
from rubricate.report.junit import write_junit
from rubricate.report.markdown import markdown_summary
from rubricate.run.output import check_destination, is_partial

FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("baseline", type=FILE)
@click.argument("candidate", type=FILE, required=False)
@click.option("--slice", "slices", multiple=True, metavar="COLUMN", help="Also compare within each value of a column.")
@click.option("--gate", "gate_texts", multiple=True, help="Such as 'grounding>=0.9' or 'grounding>=baseline-0.02'.")
@click.option("--junit", type=FILE, help="Write the gates as JUnit XML.")
@click.option("--markdown", type=FILE, help="Write a summary in Markdown.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    baseline: Path,
    candidate: Path | None,
    slices: tuple[str, ...],
    gate_texts: tuple[str, ...],
    junit: Path | None,
    markdown: Path | None,
    as_json: bool,
) -> None:
    """Decide whether the results in CANDIDATE are better than those in BASELINE.

    Given one file with several candidates, compares each with the first. Only gates change the exit status.
    """
    for text in gate_texts:
        parse_gate(text)
    for destination in filter(None, (junit, markdown)):
        check_destination(destination, [baseline, candidate or baseline])

    tally, grouped, gated = Tally(), Causes(), []
    new = Table(slices=slices)
    old = Table(slices=slices) if candidate else new
    if candidate:
        for score in _read_into(old, baseline):
            score.candidate = f"{score.candidate} (baseline)".lstrip()  # the two runs often share a name
            tally.add(score)
            grouped.add(score)
    for score in _read_into(new, candidate or baseline):
        tally.add(score)
        grouped.add(score)
        gated.append(_for_gates(score))
    if not candidate and len(new.candidates) < 2:
        raise UsageError(f"{baseline} holds one candidate. Name a second results file to compare it with.")

    comparisons = compare_tables(old, new)
    gates = Gates(gate_texts, new.scales, old if candidate else None)
    for score in gated:
        gates.add(score)
    results, summaries, causes = gates.results(), tally.summaries(), grouped.causes()

    if junit:
        write_junit(junit, results, [one for one in summaries if one.candidate in new.candidates])
    if markdown:
        markdown.write_text(markdown_summary(summaries, comparisons, results, causes), encoding="utf-8")
    if as_json:
        click.echo(to_json({"comparisons": comparisons, "gates": results, "causes": causes}))
    else:
        from rubricate.report.console import SummaryConsole
        from rubricate.report.decision import print_causes, print_comparisons, print_gates

        console = SummaryConsole()
        print_comparisons(console, comparisons)
        print_causes(console, causes)
        print_gates(console, results)
    partial = list(filter(is_partial, filter(None, (baseline, candidate))))
    for path in partial:
        click.echo(f"{path} is from a run that did not finish, so rows may be missing.", err=True)
    sys.exit(exit_status(results, incomplete=bool(partial and results)))


def _read_into(table: Table, path: Path) -> Iterator[Score]:
    for score in read_results(path):
        try:
            table.add(score)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        yield score


def _for_gates(score: Score) -> Score:
    """Without the bulk. Gates are made once the file's metrics are known, and a pipe cannot be read twice."""
    verdicts = score.rubric_verdicts
    if score.status == "scored" and not score.no_response:
        verdicts = tuple(verdict for verdict in verdicts if verdict.evaluated_rubric.must_pass)
    return replace(score, rubric_verdicts=verdicts, explanation=None, sentences=(), case=None, exchanges=())
