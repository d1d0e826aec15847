"""How well a judge agrees with labelled data. Run it as `python -m benchmarks.accuracy.agreement FOLDER`."""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

import click

import rubricate
from benchmarks.accuracy.measures import Point, auc, balanced_accuracy, false_alarms, interval, pair_accuracy, spearman
from benchmarks.accuracy.sets import SETS, cluster_of, path_of, read_rows, take, visible
from rubricate.cli import BAD_INPUT, INCOMPLETE
from rubricate.core.errors import RubricateError
from rubricate.core.value import to_json

CHARACTERS_A_TOKEN = 4


def prediction(score, spec, measure):
    """A score as the measure takes it: a place in an order, or a pass where nothing was found wrong."""
    if spec.per_rubric:
        return [verdict.verdict for verdict in score.rubric_verdicts]
    merit = round(score.scale.merit(score.score), 9)
    return (merit, score.grade or 0.0) if measure in (pair_accuracy, spearman, auc) else int(merit == 1)


def points(spec, rows, values):
    if spec.per_rubric:
        return [
            Point(cluster_of(row, spec), rubric["label"], value)
            for row, verdicts in zip(rows, values, strict=True)
            for rubric, value in zip(row["constraint_labels"], verdicts, strict=True)
            if value is not None
        ]
    if spec.measure is pair_accuracy:
        return [Point(cluster_of(rows[a], spec), 1, (values[a], values[b])) for a, b in whole_pairs(rows)]
    return [Point(cluster_of(row, spec), row["label"], value) for row, value in zip(rows, values, strict=True)]


def whole_pairs(rows):
    """The positions of the preferred row and the other, for each pair that has both."""
    sides = defaultdict(dict)
    for position, row in enumerate(rows):
        sides[row["pair_id"]][row["label"]] = position
    return [(pair[1], pair[0]) for pair in sides.values() if len(pair) == 2]


def published(spec, rows):
    """Each published judge's agreement. One that lacks some of the rows is named with the number it has."""
    figures = {}
    for name in sorted({name for row in rows for name in row.get("published", {})}):
        have = [row for row in rows if row.get("published", {}).get(name) is not None]
        found = points(spec, have, [row["published"][name] for row in have])
        if spec.measure is pair_accuracy:  # the preferred row holds the share of the judge's votes that it won
            figure = sum(point.value[0] for point in found) / len(found) if found else None
        else:
            figure = spec.measure(found)
        figures[name if len(have) == len(rows) else f"{name} ({len(have)} rows)"] = figure
    return figures


def spending(result, replayed):
    """What a first run spends. A call that several rows share, such as writing their rubrics, counts once."""
    calls = Counter()
    for score in result.scores:
        material, own = "", Counter()
        for exchange in score.exchanges:
            material = material if exchange.material is None else exchange.material
            own[material, exchange.task, exchange.reply] += 1
        for call, count in own.items():
            calls[call] = max(calls[call], count)
    usage = result.usage
    if not replayed and usage.calls >= calls.total():  # nothing came from an earlier run
        return {"calls": usage.calls, "tokens": usage.input_tokens + usage.output_tokens, "estimated": False}
    characters = sum(sum(map(len, call)) * count for call, count in calls.items())
    return {"calls": calls.total(), "tokens": characters / CHARACTERS_A_TOKEN, "estimated": True}


def disagreements(name, spec, rows, scores):
    values = [prediction(score, spec, spec.measure) for score in scores]
    if spec.measure is pair_accuracy:
        groups = [(a, b) for a, b in whole_pairs(rows) if values[a] <= values[b]]
    elif spec.per_rubric:
        labels = ([rubric["label"] for rubric in row["constraint_labels"]] for row in rows)
        groups = [(index,) for index, wanted in enumerate(labels) if wanted != values[index]]
    elif spec.measure is spearman:
        groups = [(index,) for index, row in enumerate(rows) if abs(values[index][0] - row["label"]) >= 0.5]
    else:
        groups = [(index,) for index, row in enumerate(rows) if values[index] != row["label"]]
    for index in (index for group in groups for index in group):
        score = scores[index]
        verdicts = [
            {"rubric": v.evaluated_rubric.description, "met": v.verdict, "evidence": v.measured or v.reasoning}
            for v in score.rubric_verdicts
        ]
        # The explanation of a checklist or of labelled sentences only repeats them.
        why = {"verdicts": verdicts} if verdicts else {"sentences": score.sentences} if score.sentences else {}
        judged = {"score": score.score, "grade": score.grade} | (why or {"explanation": score.explanation})
        yield {"set": name, "judge": judged} | rows[index]


def measure_set(name, rows, **settings):
    """The figures for one set, and the rows on which the judge and the label differ."""
    spec = SETS[name]
    # A row's own id can give its label away.
    shown = [visible(row, spec) | {"id": str(position)} for position, row in enumerate(rows)]
    result = rubricate.evaluate(shown, metrics=[spec.metric], **settings)
    outcomes = Counter("pending" if score.error_kind == "pending" else score.status for score in result.scores)
    scores = sorted((score for score in result.scores if score.status == "scored"), key=lambda score: int(score.id))
    judged = [rows[int(score.id)] for score in scores]

    def predicted(measure):
        return points(spec, judged, [prediction(score, spec, measure) for score in scores])

    found = predicted(spec.measure)
    low, high = interval(spec.measure, found)
    baseline_measure = spec.baseline.measure or spec.measure
    spent = spending(result, replayed=settings.get("batch") is not None)
    figures = {
        "set": name,
        "metric": spec.metric,
        "measure": spec.measure.__name__,
        "agreement": spec.measure(found),
        "ci_low": low,
        "ci_high": high,
        "false_alarms": false_alarms(found) if spec.measure is balanced_accuracy else None,
        "measured_on": len(found),
        "unit": "rubrics" if spec.per_rubric else "pairs" if spec.measure is pair_accuracy else "rows",
        "clusters": len({point.cluster for point in found}),
        "rows": len(rows),
        "judged": len(scores),
        **{outcome: outcomes[outcome] for outcome in ("abstained", "failed", "pending")},
        "first_error": next(
            (s.error for s in result.scores if s.status == "failed" and s.error_kind != "pending"), None
        ),
        "baseline": {
            "name": spec.baseline.name,
            "measure": baseline_measure.__name__,
            "value": baseline_measure(points(spec, judged, list(map(spec.baseline.predict, judged)))),
            "judge": baseline_measure(predicted(baseline_measure)),
        },
        "published": published(spec, judged),
        "calls_a_row": spent["calls"] / len(rows),
        "tokens_a_row": spent["tokens"] / len(rows),
        "tokens_estimated": spent["estimated"],
    }
    return figures, list(disagreements(name, spec, judged, scores))


def describe(figures):
    def shown(value):
        return "n/a" if value is None else f"{value:.3f}"

    f, baseline = figures, figures["baseline"]
    trivial = f"{baseline['name']} {shown(baseline['value'])}"
    if baseline["measure"] != f["measure"]:
        trivial += f" (AUC; the judge's is {shown(baseline['judge'])})"
    estimate = f" (estimated at {CHARACTERS_A_TOKEN} characters a token)" if f["tokens_estimated"] else ""
    lines = {
        f["measure"].replace("_", " "): f"{shown(f['agreement'])} (95%: {shown(f['ci_low'])} to {shown(f['ci_high'])})"
        f" on {f['measured_on']} {f['unit']} in {f['clusters']} clusters",
        "rows": ", ".join(f"{f[outcome]} {outcome}" for outcome in ("judged", "abstained", "failed", "pending")),
        "good rows failed": f["false_alarms"] is not None and shown(f["false_alarms"]),
        "first error": f["first_error"],
        "trivial": trivial,
        "published": ", ".join(f"{name} {shown(value)}" for name, value in f["published"].items()),
        "a row": f"{f['calls_a_row']:.2f} calls, {f['tokens_a_row']:,.0f} tokens{estimate}",
    }
    return "\n".join([f"{f['set']}: {f['metric']}", *(f"  {key:<18} {text}" for key, text in lines.items() if text)])


def choose_sets(folder, wanted):
    present = [name for name in SETS if path_of(folder, name).is_file()]
    names = [name.strip() for names in wanted for name in names.split(",")] or present
    if absent := [name for name in names if name not in present]:
        raise click.UsageError(f"No set {', '.join(absent)} in {folder}. It has: {', '.join(present) or 'none'}.")
    if not names:
        raise click.UsageError(f"{folder} has no NAME.jsonl for any of: {', '.join(SETS)}.")
    return names


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--sets", multiple=True, help="Names, separated by commas. Default: every set in FOLDER.")
@click.option("--rows", "count", type=click.IntRange(min=1), help="Rows of each set. Default: all.")
@click.option("--skip", type=click.IntRange(min=0), default=0, help="Rows of the fixed order to pass over first.")
@click.option("--judge", help="As for `rubricate run`.")
@click.option("--base-url")
@click.option("--cache", type=click.Path(file_okay=False, path_type=Path))
@click.option("--batch", type=click.Path(file_okay=False, path_type=Path), help="Holds a batch folder for each set.")
@click.option("--criteria-per-call", type=click.IntRange(min=1), help="Also policies a call, for safety.")
@click.option("--standard", type=click.Path(exists=True, path_type=Path), help="Such as one that counts close calls.")
@click.option("--json", "as_json", is_flag=True)
@click.option("--disagreements", "differing", type=click.File("wb"), help="Write the rows the judge got wrong here.")
def main(folder, sets, count, skip, judge, base_url, cache, batch, criteria_per_call, standard, as_json, differing):
    """Measure a judge on the labelled sets in FOLDER. Exits 3 if any row failed or waits in a batch."""
    report, status = [], 0
    for name in choose_sets(folder, sets):
        try:
            rows = take(read_rows(path_of(folder, name), SETS[name]), skip, count)
            if not rows:
                click.echo(f"{name}: no rows after the first {skip}.", err=True)
                continue
            settings = {"judge": judge, "base_url": base_url, "cache": cache or True, "batch": batch and batch / name}
            figures, wrong = measure_set(name, rows, criteria_per_call=criteria_per_call, standard=standard, **settings)
        except RubricateError as error:  # such as a judge that cannot serve this set's metric, but can the next
            click.echo(f"{name}: {error}", err=True)
            status = BAD_INPUT
            continue
        report.append(figures)
        if figures["failed"] or figures["pending"]:
            status = status or INCOMPLETE
        if differing:
            differing.write(b"".join(to_json(row) + b"\n" for row in wrong))
        if not as_json:
            click.echo(describe(figures))
    if as_json:
        click.echo(json.dumps({"sets": report}, indent=2))
    sys.exit(status if report else BAD_INPUT)


if __name__ == "__main__":
    main()
