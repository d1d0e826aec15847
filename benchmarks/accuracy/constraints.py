"""Instruction following on IFEval, constraint by constraint: `python -m benchmarks.accuracy.constraints FOLDER`.

The judge writes the criteria. A labelled constraint is paired with those whose check is of its kind and has its text.
"""

from collections import defaultdict
from pathlib import Path

import click

import rubricate
from benchmarks.accuracy.checks import CHECKS
from benchmarks.accuracy.measures import Point, balanced_accuracy, interval
from benchmarks.accuracy.sets import SETS, cluster_of, read_rows, take, visible


def texts(check):
    text = check.get("text", [])
    return {one.casefold() for one in ([text] if isinstance(text, str) else text)}


def is_about(written, wanted):
    if written["kind"] != wanted["kind"]:
        return False
    return not texts(written) or not texts(wanted) or bool(texts(written) & texts(wanted))


def paired(constraints, score):
    """The label and the verdict for each constraint that a written check is about.

    The set labels "at least 20" and "under 31" apart, where the judge writes one range. Constraints that share their
    written checks therefore count once, and are kept only if all of them are.
    """
    labels = defaultdict(list)
    for constraint in constraints:
        to_checks = CHECKS.get(constraint["constraint"].rpartition(":")[2])
        wanted = to_checks(constraint["args"]) if to_checks else []
        places = tuple(
            place
            for place, one in enumerate(score.rubric_verdicts)
            if (written := one.evaluated_rubric.check) and any(is_about(written, check) for check in wanted)
        )
        labels[places].append(constraint["label"])
    for places, own in labels.items():
        verdicts = [score.rubric_verdicts[place].verdict for place in places]
        if verdicts and None not in verdicts:
            yield own, all(verdicts)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--rows", "count", type=click.IntRange(min=1), help="Default: all.")
@click.option("--skip", type=click.IntRange(min=0), default=0, help="Rows of the fixed order to pass over first.")
@click.option("--judge", help="As for `rubricate run`.")
@click.option("--cache", type=click.Path(file_okay=False, path_type=Path))
@click.option("--batch", type=click.Path(file_okay=False, path_type=Path))
def main(folder, count, skip, judge, cache, batch):
    spec = SETS["ifeval"]
    rows = take(read_rows(folder / "ifeval.jsonl", spec), skip, count)
    shown = [visible(row, spec) | {"id": str(position)} for position, row in enumerate(rows)]
    result = rubricate.evaluate(shown, metrics=[spec.metric], judge=judge, cache=cache or True, batch=batch)
    points, covered = [], 0
    for score in result.scores:
        row = rows[int(score.id)]
        for labels, verdict in paired(row["constraint_labels"], score):
            points.append(Point(cluster_of(row, spec), int(all(labels)), int(verdict)))
            covered += len(labels)
    total = sum(len(row["constraint_labels"]) for row in rows)
    click.echo(f"{covered} of {total} constraints paired, as {len(points)} verdicts")
    if (agreement := balanced_accuracy(points)) is not None:
        low, high = interval(balanced_accuracy, points)
        click.echo(f"balanced accuracy {agreement:.3f} (95%: {low:.3f} to {high:.3f})")


if __name__ == "__main__":
    main()
