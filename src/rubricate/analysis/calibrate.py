"""How well the judge agrees with people's labels, and the mean corrected for its bias."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from math import ceil, floor
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from rubricate.analysis.scales import ROUNDING, is_safety, pick_metric, scale_of, value_of
from rubricate.analysis.stats.correction import Observation, chosen_by_score, corrected_mean
from rubricate.analysis.stats.pass_mark import fit_pass_mark
from rubricate.core.case import Case
from rubricate.core.errors import InputError, UsageError
from rubricate.core.score import Scale, Score
from rubricate.core.text import option, plural
from rubricate.data.ids import RowIds, as_number
from rubricate.data.label_tables import TableLabel, read_label_table
from rubricate.data.labelled_response import is_for
from rubricate.data.results_file import Results, scores_in
from rubricate.data.tables import source_name

FEW_LABELS = 30

PassMarkSource = Literal["given", "fitted", "default"]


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
    changed_responses: int  # labels left out, as they were given for another response
    pass_mark: float  # the worst score that counts as a pass
    pass_mark_source: PassMarkSource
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
        self.checklists: set[str] = set()  # metrics that score the share of items passed
        # For labelled rows only.
        self.explanations: dict[tuple[str, str, str], str | None] = {}  # by metric, candidate and id
        self.cases: dict[tuple[str, str], Case] = {}  # by candidate and id

    @property
    def candidates(self) -> list[str]:
        return list(dict.fromkeys(candidate for _, candidate in self.rows))

    def add(self, score: Score, labelled: bool) -> None:
        scale = scale_of(score)
        if score.metric not in self.scales:
            self.scales[score.metric], self.meanings[score.metric] = scale, label_meaning(score)
        if self.scales[score.metric] != scale:
            raise InputError(f"Row {score.row_name!r} has {score.metric} on another scale than the rows before it.")
        rows = self.rows.setdefault((score.metric, score.candidate), {})
        if score.row_name in rows:
            raise InputError(
                f"The id {score.row_name!r} has a duplicate {score.metric} result for {score.candidate!r}. "
                "Labels are joined on id, so each row needs its own."
            )
        rows[score.row_name] = _Row(value_of(score, scale), score.prompt_key)
        if score.rubric_verdicts or score.sentences:
            self.checklists.add(score.metric)
        if labelled:
            self.explanations[score.metric, score.candidate, score.row_name] = score.explanation
            if score.case:
                self.cases[score.candidate, score.row_name] = score.case


class _Labels:
    """One metric and candidate's labels."""

    def __init__(self) -> None:
        self.values: dict[str, float] = {}  # by id
        self.changed: set[str] = set()  # ids whose label was for another response


def calibrate(
    results: Results,
    labels: Any,
    *,
    metric: str | None = None,
    candidate: str | None = None,
    pass_mark: float | None = None,
) -> list[Calibration]:
    """Checks a run's scores against `labels`: a file, DataFrame or list of dicts with `id` and `label`.

    A score or label passes when it is at least as good as `pass_mark`. By default that is fitted to labels of pass
    and fail, and is halfway from worst to best for other labels.
    """
    given, source = list(read_label_table(labels)), source_name(labels)
    labelled_ids = {as_number(label.id) for label in given}
    table = _Results()
    for score in scores_in(results, details=True):
        table.add(score, labelled=as_number(score.row_name) in labelled_ids)
    row_ids = RowIds(row_id for _, _, row_id in table.explanations)
    given = [replace(label, id=row_ids.named_by(label.id) or label.id) for label in given]
    calibrations = [
        _calibration(name, who, table, found, pass_mark)
        for (name, who), found in _assign(given, table, metric, candidate, source).items()
        if not table.rows.get((name, who), {}).keys().isdisjoint((*found.values, *found.changed))
    ]
    if not calibrations:
        raise InputError(
            f"{source}: no labelled row matches a result. Labels are joined on id, and on the metric and candidate "
            f"columns if there are any. The first labelled id is {given[0].id!r}."
        )
    return calibrations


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
    labels: Iterable[TableLabel],
    table: _Results,
    metric: str | None,
    candidate: str | None,
    source: str,
) -> dict[tuple[str, str], _Labels]:
    """Each metric and candidate's labels by id. A label that names no metric is for all of them."""
    metrics = list(table.scales) if metric is None else [pick_metric(metric, table.scales)]
    candidates = table.candidates if candidate is None else [pick_candidate(candidate, table.candidates)]
    # A data file with labels is the candidate that was named after it.
    owners = [name for name in candidates if name == Path(source).stem] or candidates
    assigned: dict[tuple[str, str], _Labels] = {}
    for label in labels:
        try:
            names = metrics if label.metric is None else [pick_metric(label.metric, table.scales)]
            whose = owners if label.candidate is None else [pick_candidate(label.candidate, table.candidates)]
        except UsageError as error:
            raise InputError(f"{label.where}: {error}") from None
        if len(whose) > 1:
            raise UsageError(f"Whose answers were labelled? Choose {' or '.join(whose)} with {option('candidate')}.")
        if len({table.scales[name] for name in names}) > 1:
            raise UsageError(f"The scales of {', '.join(names)} differ. Choose one with {option('metric')}.")
        case = table.cases.get((whose[0], label.id))
        changed = case is not None and not is_for(label, case)
        if label.by_position and (case is None or changed):
            raise InputError(
                f"{label.where}: the row has no id, and its response is not that of {label.id} in the results. "
                "Label an exported sample, or give the data an id column."
            )
        for name in names:
            if name in metrics and whose[0] in candidates:
                found, value = assigned.setdefault((name, whose[0]), _Labels()), label.on(table.scales[name])
                if changed:
                    found.changed.add(label.id)
                elif found.values.setdefault(label.id, value) != value:
                    raise InputError(f"{label.where}: the id {label.id!r} already has a different label.")
    return assigned


def _choose_pass_mark(scale: Scale, pairs: list[tuple[float, float]], checklist: bool) -> tuple[float, PassMarkSource]:
    """A mark for these scores and labels. Labels between the ends of the scale are scores too, and need no fitting."""
    halfway = (scale.worst + scale.best) / 2
    ends = (scale.worst, scale.best)
    if any(label not in ends for _, label in pairs) or all(score in ends for score, _ in pairs):
        return halfway, "default"
    passed = [scale.merit(score) for score, label in pairs if label == scale.best]
    failed = [scale.merit(score) for score, label in pairs if label == scale.worst]
    # A checklist's usual meaning of a pass is that every item passed.
    default = scale.best if checklist and failed else halfway
    # Marks have three decimals, rounded towards the worst, so that the printed one is the one used.
    to_worst = floor if scale.worst < scale.best else ceil
    scores = {scale.worst + merit * (scale.best - scale.worst) for merit in passed}
    others = sorted({to_worst(round(score * 1000, 6)) / 1000 for score in scores}, key=lambda mark: abs(mark - default))
    marks = {scale.merit(mark) - ROUNDING: mark for mark in (default, *others)}
    fitted = fit_pass_mark(passed, failed, marks)
    return (default, "default") if fitted is None else (marks[fitted], "fitted")


def _calibration(metric: str, candidate: str, table: _Results, found: _Labels, pass_mark: float | None) -> Calibration:
    scale, rows, labels = table.scales[metric], table.rows[metric, candidate], found.values
    scores = {row_id: row.value for row_id, row in rows.items() if row.value is not None}
    pairs = {row_id: (scores[row_id], label) for row_id, label in labels.items() if row_id in scores}
    source: PassMarkSource = "given"
    if pass_mark is None:
        pass_mark, source = _choose_pass_mark(scale, list(pairs.values()), metric in table.checklists)
    elif not scale.low <= pass_mark <= scale.high:
        raise UsageError(f"The pass mark is off the scale: {metric} runs from {scale.low:g} to {scale.high:g}.")
    mark = scale.merit(pass_mark) - ROUNDING
    passes = {row_id: scale.merit(score) >= mark for row_id, score in scores.items()}
    both = {row_id: (passes[row_id], scale.merit(label) >= mark) for row_id, (_, label) in pairs.items()}
    cells = Counter(both.values())  # by whether the judge passed the row, then whether the label did
    count, failures = len(both), cells[False, False] + cells[True, False]
    chance = (cells[False, False] + cells[False, True]) * (2 * failures - count) + count * (count - failures)
    agreed = cells[True, True] + cells[False, False]
    balanced = None
    if 0 < failures < count:
        balanced = (cells[False, False] / failures + cells[True, True] / (count - failures)) / 2

    warnings = list(_sample_warnings(rows, labels))
    estimate: Sequence[float | None] = (None, None, None)
    changed = len(found.changed - labels.keys())
    if changed:
        warnings.append(
            f"Left out {plural(changed, 'label')} for responses that have since changed. "
            "The rest may not stand for those rows, so label a new sample."
        )
    if 10 <= count < len(scores) and agreed < 0.1 * count:
        warnings.append(
            f"The labels disagree with the judge on {count - agreed} of {count} rows. They look like disputed rows "
            "only, or like labels that point the other way, so they cannot correct the mean."
        )
    elif not rows.keys().isdisjoint(labels):
        estimate = _correct(rows, scores, passes, labels, scale, warnings)
    return Calibration(
        metric=metric,
        candidate=candidate,
        rows=len(rows),
        labelled=count,
        changed_responses=changed,
        pass_mark=pass_mark,
        pass_mark_source=source,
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
            Disagreement(row_id, scores[row_id], labels[row_id], table.explanations[metric, candidate, row_id])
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
            warnings.append(f"{skew} They cannot correct the mean. Label an exported sample.")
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
