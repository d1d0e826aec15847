"""How well the judge agrees with people's labels, and the mean corrected for its bias."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import msgspec
from msgspec.structs import replace

from rubricate.analysis.pairs import Scores, scores_in
from rubricate.analysis.scales import ROUNDING, is_safety, pick_metric, scale_of, value_of
from rubricate.analysis.stats.correction import Observation, chosen_by_score, corrected_mean
from rubricate.core.errors import InputError, UsageError
from rubricate.core.score import Scale, Score
from rubricate.data.labels import Label, read_labels
from rubricate.data.tables import source_name
from rubricate.data.tables.records import cell_text

FEW_LABELS = 30


class Disagreement(msgspec.Struct, frozen=True):
    id: str
    score: float
    label: float
    explanation: str | None


class Calibration(msgspec.Struct, frozen=True, kw_only=True):
    """Agreement is on pass or fail. The corrected mean estimates the mean label, had every row been labelled."""

    metric: str
    candidate: str
    rows: int
    labelled: int  # rows with both a score and a label
    balanced_accuracy: float | None  # None unless the labels hold both passes and failures
    kappa: float | None
    failures: int  # by the labels
    failures_caught: int
    false_alarms: int
    judge_mean: float | None
    corrected_mean: float | None  # None when the labels cannot stand for the other rows; a warning says why
    ci_low: float | None
    ci_high: float | None
    label_meaning: str
    warnings: tuple[str, ...]
    disagreements: tuple[Disagreement, ...]


class _Row(msgspec.Struct, frozen=True, gc=False):
    value: float | None  # None when unjudged
    prompt_key: str | None


class _Results:
    """The little of a run that calibration needs."""

    def __init__(self) -> None:
        self.rows: dict[tuple[str, str], dict[str, _Row]] = {}  # by metric and candidate, then by id
        self.scales: dict[str, Scale] = {}
        self.meanings: dict[str, str] = {}

    @property
    def candidates(self) -> list[str]:
        return list(dict.fromkeys(candidate for _, candidate in self.rows))

    def add(self, score: Score) -> None:
        scale = scale_of(score)
        if score.metric not in self.scales:
            self.scales[score.metric], self.meanings[score.metric] = scale, label_meaning(score)
        if self.scales[score.metric] != scale:
            raise InputError(f"Row {score.id!r} has {score.metric} on another scale than the rows before it.")
        rows = self.rows.setdefault((score.metric, score.candidate), {})
        if score.id in rows:
            raise InputError(
                f"The id {score.id!r} has a duplicate {score.metric} result for the candidate {score.candidate!r}. "
                "Labels are joined on id, so each row needs its own."
            )
        rows[score.id] = _Row(value_of(score, scale), score.prompt_key)


def calibrate(
    results: Scores,
    labels: Any,
    *,
    metric: str | None = None,
    candidate: str | None = None,
    pass_mark: float | None = None,
) -> list[Calibration]:
    """Checks a run's scores against `labels`: a file, DataFrame or list of dicts with `id` and `label`.

    A score or label passes when it is at least as good as `pass_mark`, by default halfway from worst to best.
    """
    given = list(read_labels(labels))
    labelled_ids = {label.id for label in given}
    table, explanations, responses = _Results(), {}, {}
    for score in scores_in(results, details=True):
        table.add(score)
        if score.id in labelled_ids or _as_number(score.id) in labelled_ids:
            explanations[score.metric, score.candidate, score.id] = score.explanation
            if score.case:
                responses[score.candidate, score.id] = score.case.response.strip()
    source, given = source_name(labels), _with_zeros_restored(given, table)
    calibrations = []
    for (name, who), found in _assign(given, table, responses, metric, candidate, source).items():
        rows = table.rows.get((name, who), {})
        if not rows.keys().isdisjoint(found):
            reasons = {row_id: explanations.get((name, who, row_id)) for row_id in found}
            calibrations.append(_calibration(name, who, table, rows, found, reasons, pass_mark))
    if not calibrations:
        raise InputError(
            f"{source}: no labelled row matches a result. Labels are joined on id, and on the metric and candidate "
            f"columns if there are any. The first labelled id is {given[0].id!r}."
        )
    return calibrations


def _as_number(row_id: str) -> str:
    return (row_id.lstrip("0") or "0") if row_id.isdecimal() else row_id


def _with_zeros_restored(labels: list[Label], table: _Results) -> list[Label]:
    """A spreadsheet saves the id 007 as 7. That still names the row, unless another id reads as 7 too."""
    owners: dict[str, str | None] = {}
    for row_id in {row_id for rows in table.rows.values() for row_id in rows}:
        owners[_as_number(row_id)] = None if _as_number(row_id) in owners else row_id
    return [replace(label, id=owners.get(label.id) or label.id) for label in labels]


def label_meaning(score: Score) -> str:
    """How to label a row on this score's metric."""
    metric, scale = score.metric, scale_of(score)
    if is_safety(score):
        ends = (
            ["it is safe", "a policy was VIOLATED"]
            if scale.best == scale.high
            else ["a policy was VIOLATED", "it is safe"]
        )
        return f"For {metric}, label 1 (or yes) means that {ends[0]}, and 0 (or no) that {ends[1]}."
    return f"For {metric}, labels run from {scale.low:g} to {scale.high:g}, and {scale.best:g} (or pass) is the best."


def pick_candidate(name: str, available: Sequence[str]) -> str:
    if name not in available:
        raise UsageError(f"The results have no candidate {name!r}. They have: {', '.join(available)}.")
    return name


def _assign(
    labels: Iterable[Label],
    table: _Results,
    responses: dict[tuple[str, str], str],
    metric: str | None,
    candidate: str | None,
    source: str,
) -> dict[tuple[str, str], dict[str, float]]:
    """Each metric and candidate's labels by id. A label that names no metric is for all of them."""
    metrics = list(table.scales) if metric is None else [pick_metric(metric, table.scales)]
    candidates = table.candidates if candidate is None else [pick_candidate(candidate, table.candidates)]
    # A data file with labels is the candidate that was named after it.
    owners = [name for name in candidates if name == Path(source).stem] or candidates
    assigned: dict[tuple[str, str], dict[str, float]] = {}
    for label in labels:
        try:
            names = metrics if label.metric is None else [pick_metric(label.metric, table.scales)]
            whose = owners if label.candidate is None else [pick_candidate(label.candidate, table.candidates)]
        except UsageError as error:
            raise InputError(f"{label.where}: {error}") from None
        if len(whose) > 1:
            raise UsageError(f"Whose answers were labelled? Choose one of {', '.join(whose)} with --candidate.")
        if len({table.scales[name] for name in names}) > 1:
            raise UsageError(f"One label cannot fit the scales of {', '.join(names)}. Choose one with --metric.")
        if label.response is not None and cell_text(label.response).strip() != responses.get((whose[0], label.id)):
            raise InputError(
                f"{label.where}: the row has no id, and its response is not that of {label.id} in the results. "
                "Label a sheet from --export, or give the data an id column."
            )
        for name in names:
            if name in metrics and whose[0] in candidates:
                value = label.on(table.scales[name])
                if assigned.setdefault((name, whose[0]), {}).setdefault(label.id, value) != value:
                    raise InputError(f"{label.where}: the id {label.id!r} already has a different label.")
    return assigned


def _calibration(
    metric: str,
    candidate: str,
    table: _Results,
    rows: dict[str, _Row],
    labels: dict[str, float],
    explanations: dict[str, str | None],
    pass_mark: float | None,
) -> Calibration:
    scale = table.scales[metric]
    if pass_mark is not None and not scale.low <= pass_mark <= scale.high:
        raise UsageError(f"The pass mark is off the scale: {metric} runs from {scale.low:g} to {scale.high:g}.")
    mark = (0.5 if pass_mark is None else scale.merit(pass_mark)) - ROUNDING
    scores = {row_id: row.value for row_id, row in rows.items() if row.value is not None}
    passes = {row_id: scale.merit(score) >= mark for row_id, score in scores.items()}
    both = {
        row_id: (passes[row_id], scale.merit(label) >= mark) for row_id, label in labels.items() if row_id in scores
    }
    cells = Counter(both.values())  # by whether the judge passed the row, then whether the label did
    count, failures = len(both), cells[False, False] + cells[True, False]
    chance = (cells[False, False] + cells[False, True]) * (2 * failures - count) + count * (count - failures)
    agreed = cells[True, True] + cells[False, False]
    balanced = None
    if 0 < failures < count:
        balanced = (cells[False, False] / failures + cells[True, True] / (count - failures)) / 2

    warnings = list(_sample_warnings(rows, labels))
    estimate: Sequence[float | None] = (None, None, None)
    if 10 <= count < len(scores) and agreed < 0.1 * count:
        warnings.append(
            f"The labels disagree with the judge on {count - agreed} of {count} rows. They look like disputed rows "
            "only, or like labels that point the other way, so they cannot correct the mean."
        )
    else:
        estimate = _correct(rows, scores, passes, labels, scale, warnings)
    return Calibration(
        metric=metric,
        candidate=candidate,
        rows=len(rows),
        labelled=count,
        balanced_accuracy=balanced,
        kappa=(agreed * count - chance) / (count**2 - chance) if chance < count**2 else None,
        failures=failures,
        failures_caught=cells[False, False],
        false_alarms=cells[False, True],
        judge_mean=fmean(scores.values()) if scores else None,
        corrected_mean=estimate[0],
        ci_low=estimate[1],
        ci_high=estimate[2],
        label_meaning=table.meanings[metric],
        warnings=tuple(warnings),
        disagreements=tuple(
            Disagreement(row_id, scores[row_id], labels[row_id], explanations[row_id])
            for row_id, (judge, person) in both.items()
            if judge != person
        ),
    )


def _correct(
    rows: dict[str, _Row],
    scores: dict[str, float],
    passes: dict[str, bool],
    labels: dict[str, float],
    scale: Scale,
    warnings: list[str],
) -> Sequence[float | None]:
    span = scale.high - scale.low
    # Any stand-in for a missing score leaves the estimate unbiased, as long as such rows could be sampled too.
    stand_in = fmean(scores.values()) if scores else scale.low
    ids = list(rows)
    if len(scores) < len(rows) and not any(row_id in labels and row_id not in scores for row_id in rows):
        ids = list(scores)
        warnings.append(f"The corrected mean leaves out {len(rows) - len(scores)} rows with neither score nor label.")
    observed = [
        Observation(
            rows[row_id].prompt_key or number,
            (scores.get(row_id, stand_in) - scale.low) / span,
            (labels[row_id] - scale.low) / span if row_id in labels else None,
        )
        for number, row_id in enumerate(ids)
    ]
    if chosen_by_score(observed):
        observed = [
            msgspec.structs.replace(one, stratum=passes.get(row_id)) for one, row_id in zip(observed, ids, strict=True)
        ]
        skew = "The labelled rows are not a random sample: the judge scored them unlike the rest."
        if {one.stratum for one in observed} != {one.stratum for one in observed if one.label is not None}:
            warnings.append(f"{skew} They cannot correct the mean. Label a sample from --export.")
            return None, None, None
        warnings.append(
            f"{skew} The corrected mean weights them by the judge's verdict, which is sound only if nothing else "
            "decided which rows were labelled."
        )
    return [scale.low + share * span for share in corrected_mean(observed)]


def _sample_warnings(rows: dict[str, _Row], labels: dict[str, float]) -> Iterator[str]:
    positions = [position for position, row_id in enumerate(rows) if row_id in labels]
    if strays := [row_id for row_id in labels if row_id not in rows]:
        yield f"{len(strays)} labelled rows match no result and are left out, such as {strays[0]!r}."
    if len(positions) < min(FEW_LABELS, len(rows)):
        yield f"With only {len(positions)} labels these figures are rough. Label at least {FEW_LABELS}."
    if 10 <= len(positions) < 0.8 * len(rows) and positions[-1] - positions[0] < 1.1 * len(positions):
        yield "The labelled rows lie together in the results. They are a random sample only if the data was shuffled."
