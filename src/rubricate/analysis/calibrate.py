"""How well the judge agrees with people's labels, and the mean corrected for its bias."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import ceil, floor
from statistics import fmean
from typing import Any, Literal

import msgspec

from rubricate.analysis.labelled_run import LabelledRow, LabelledRows, LabelledRun, Row
from rubricate.analysis.scales import ROUNDING
from rubricate.analysis.stats.agreement import Outcome, accuracy_interval, balanced_accuracy, best_gain
from rubricate.analysis.stats.correction import Observation, chosen_by_score, corrected_mean
from rubricate.analysis.stats.pass_mark import fit_pass_mark
from rubricate.core.case import has_no_prompt
from rubricate.core.errors import InputError
from rubricate.core.score import Scale
from rubricate.core.text import plural
from rubricate.data.labelled_response import response_key
from rubricate.data.results_file import Results

FEW_LABELS = 30

PassMarkSource = Literal["given", "fitted", "default"]


class Disagreement(msgspec.Struct, frozen=True):
    id: str
    score: float
    label: float
    explanation: str | None
    part: str | None = None  # the criterion or sentence, for which 1 is a pass and 0 a failure


class JudgeComparison(msgspec.Struct, frozen=True):
    """Two judges' balanced accuracy on the same labels, and a 95% interval for this one's less the other's."""

    labelled: int
    balanced_accuracy: float
    other_accuracy: float
    ci_low: float
    ci_high: float


class Calibration(msgspec.Struct, frozen=True, kw_only=True):
    """What `calibrate` found for one metric and candidate. Agreement is on pass or fail."""

    metric: str
    candidate: str
    rows: int
    labelled: int  # labels that have a verdict to be held against
    labelled_parts: int  # those of them that are on a criterion or a sentence
    learned_from: int  # labelled rows left out, as the judge's standard was written from them
    changed_responses: int  # labels left out, as they were given for another response
    pass_mark: float  # the worst score that counts as a pass
    pass_mark_source: PassMarkSource
    balanced_accuracy: float | None  # None unless the labels hold both passes and failures
    accuracy_ci_low: float | None
    accuracy_ci_high: float | None
    kappa: float | None
    failures: int  # how many of the labels are failures
    failures_caught: int
    false_alarms: int
    judge_mean: float | None
    corrected_mean: float | None  # the mean had every row been labelled; None if the sample is skewed
    ci_low: float | None
    ci_high: float | None
    against: JudgeComparison | None
    label_meaning: str
    warnings: tuple[str, ...]
    disagreements: tuple[Disagreement, ...]


def calibrate(
    results: Results,
    labels: Any,
    *,
    metric: str | None = None,
    candidate: str | None = None,
    pass_mark: float | None = None,
    against: Results | None = None,
) -> list[Calibration]:
    """One for each metric and candidate that has labels."""
    run = LabelledRun(results, labels, metric, candidate)
    other = None if against is None else LabelledRun(against, labels, metric, candidate)
    calibrations = [
        _calibration(run, name, who, pass_mark, other)
        for (name, who), found in run.labelled.items()
        if found.rows or found.changed
    ]
    if not calibrations:
        raise InputError(f"{run.source}: no labelled row matches a result. {run.mismatch}")
    if other and not any(one.against for one in calibrations):
        raise InputError("The two runs share no labelled answers, with both passes and failures, to be compared on.")
    return calibrations


def _unseen(run: LabelledRun, metric: str, candidate: str) -> dict[str, LabelledRow]:
    """The labelled rows, but for those whose labels the judge's standard was written from."""
    rows = run.rows[metric, candidate]
    return {name: row for name, row in run.labelled[metric, candidate].rows.items() if not rows[name].learned_from}


def _choose_pass_mark(
    run: LabelledRun, metric: str, candidate: str, given: float | None
) -> tuple[float, PassMarkSource]:
    """A mark for these scores and labels. Labels between the ends of the scale are scores too, and need no fitting."""
    if given is not None:
        run.check_pass_mark(metric, given)
        return given, "given"
    scale, rows = run.scales[metric], run.rows[metric, candidate]
    pairs = [
        (score, row.value)
        for name, row in _unseen(run, metric, candidate).items()
        if (score := rows[name].value) is not None and row.value is not None
    ]
    ends = (scale.worst, scale.best)
    if any(label not in ends for _, label in pairs) or all(score in ends for score, _ in pairs):
        return sum(ends) / 2, "default"
    passed = [scale.merit(score) for score, label in pairs if label == scale.best]
    failed = [scale.merit(score) for score, label in pairs if label == scale.worst]
    default = run.default_pass_mark(metric, [label for _, label in pairs])
    # Marks have three decimals, rounded towards the worst, so that the printed one is the one used.
    to_worst = floor if scale.worst < scale.best else ceil
    scores = {scale.worst + merit * (scale.best - scale.worst) for merit in passed}
    others = sorted({to_worst(round(score * 1000, 6)) / 1000 for score in scores}, key=lambda mark: abs(mark - default))
    marks = {scale.merit(mark) - ROUNDING: mark for mark in (default, *others)}
    fitted = fit_pass_mark(passed, failed, marks)
    return (default, "default") if fitted is None else (marks[fitted], "fitted")


def _calibration(
    run: LabelledRun, metric: str, candidate: str, given_mark: float | None, other: LabelledRun | None
) -> Calibration:
    rows, found, unseen = run.rows[metric, candidate], run.labelled[metric, candidate], _unseen(run, metric, candidate)
    pass_mark, source = _choose_pass_mark(run, metric, candidate, given_mark)
    outcomes, disagreements = [], []
    for name, row in unseen.items():
        parts = [*[None] * (row.value is not None), *row.parts]
        for part, (person, judge) in zip(parts, row.verdicts(row.score, pass_mark), strict=True):
            if judge is not None:
                outcomes.append(Outcome(_cluster(row), person, (person == judge,)))
            if judge is None or judge == person:
                continue
            if part:
                disagreements.append(
                    Disagreement(name, float(judge), float(person), None, part.sentence or part.criterion)
                )
            else:
                disagreements.append(
                    Disagreement(name, rows[name].value or 0.0, row.value or 0.0, row.score.explanation)
                )
    cells = Counter(
        (one.passed == one.agreed[0], one.passed) for one in outcomes
    )  # by the judge's pass, then the label's
    count, failures = len(outcomes), cells[False, False] + cells[True, False]
    chance = (cells[False, False] + cells[False, True]) * (2 * failures - count) + count * (count - failures)
    agreed = cells[True, True] + cells[False, False]
    scores = [row.value for row in rows.values() if row.value is not None]
    judged = sum(row.value is not None and rows[name].value is not None for name, row in unseen.items())

    warnings = [*run.notes, *_sample_warnings(rows, found, unseen)]
    estimate: Sequence[float | None] = (None, None, None)
    drawn = {name for name, row in found.rows.items() if row.random}
    if lost := sum(name in rows and rows[name].value is not None for name in found.sampled - drawn):
        warnings.append(
            f"The response has changed in {plural(lost, 'drawn row')}, and the rest cannot stand for those. "
            "Label them again to correct the mean."
        )
    elif 10 <= count < len(scores) and agreed < 0.1 * count:
        warnings.append(
            f"The labels disagree with the judge on {count - agreed} of {count} rows. They look like disputed rows "
            "only, or like labels that point the other way, so they cannot correct the mean."
        )
    else:
        estimate = _correct_unseen(rows, found, run.scales[metric], pass_mark, warnings)
    accuracy_low, accuracy_high = accuracy_interval(outcomes)
    return Calibration(
        metric=metric,
        candidate=candidate,
        rows=len(rows),
        labelled=count,
        labelled_parts=count - judged,
        changed_responses=len(found.changed - found.rows.keys()),
        learned_from=len(found.rows) - len(unseen),
        pass_mark=pass_mark,
        pass_mark_source=source,
        balanced_accuracy=balanced_accuracy(outcomes),
        accuracy_ci_low=accuracy_low,
        accuracy_ci_high=accuracy_high,
        kappa=(agreed * count - chance) / (count**2 - chance) if chance < count**2 else None,
        failures=failures,
        failures_caught=cells[False, False],
        false_alarms=cells[False, True],
        judge_mean=fmean(scores) if scores else None,
        corrected_mean=estimate[0],
        ci_low=estimate[1],
        ci_high=estimate[2],
        against=_compare_judges(unseen, pass_mark, other, metric, candidate, given_mark) if other else None,
        label_meaning=run.meanings[metric],
        warnings=tuple(warnings),
        disagreements=tuple(disagreements),
    )


def _cluster(row: LabelledRow) -> str:
    score = row.score
    return score.cluster or (score.prompt_key if score.prompt_key and not has_no_prompt(score.prompt_key) else score.id)


def _compare_judges(
    own: dict[str, LabelledRow], own_mark: float, other: LabelledRun, metric: str, candidate: str, given: float | None
) -> JudgeComparison | None:
    """On the labels that both decided, and that neither learned from. A lone candidate may have another name there."""
    named = [who for name, who in other.labelled if name == metric]
    if candidate not in named and len(named) != 1:
        return None
    who = candidate if candidate in named else named[0]
    theirs, (their_mark, _) = _unseen(other, metric, who), _choose_pass_mark(other, metric, who, given)
    outcomes = []
    for name, row in own.items():
        if name not in theirs:
            continue
        score = theirs[name].score
        if score.case and row.score.case and response_key(score.case) != response_key(row.score.case):
            continue
        for (person, judge), (_, rival) in zip(
            row.verdicts(row.score, own_mark), row.verdicts(score, their_mark), strict=True
        ):
            if judge is not None and rival is not None:
                outcomes.append(Outcome(_cluster(row), person, (rival == person, judge == person)))
    gain = best_gain(outcomes)
    return gain and JudgeComparison(len(outcomes), gain.after, gain.before, gain.ci_low, gain.ci_high)


def _correct_unseen(
    rows: dict[str, Row], found: LabelledRows, scale: Scale, pass_mark: float, warnings: list[str]
) -> Sequence[float | None]:
    """The corrected mean. Rows that the standard learned from keep their labels, and say nothing of the others."""
    whole = {name: row.value for name, row in found.rows.items() if row.value is not None}
    labels = {name: value for name, value in whole.items() if found.rows[name].random and not rows[name].learned_from}
    if chosen := sum(not found.rows[name].random for name in whole):
        warnings.append(f"{plural(chosen, 'label')} not given blind on random rows count for agreement only.")
    if not labels:
        return None, None, None
    rest = {name: row for name, row in rows.items() if not row.learned_from}
    scores = {name: row.value for name, row in rest.items() if row.value is not None}
    passes = {name: scale.merit(score) >= scale.merit(pass_mark) - ROUNDING for name, score in scores.items()}
    mean, low, high = _correct(rest, scores, passes, labels, scale, warnings)
    known = [
        value for name, row in rows.items() if row.learned_from and (value := whole.get(name, row.value)) is not None
    ]
    if not known or mean is None or low is None or high is None:
        return mean, low, high
    shift = (fmean(known) - mean) * len(known) / (len(known) + len(rest))
    return mean + shift, max(scale.low, low + shift), min(scale.high, high + shift)


def _correct(
    rows: dict[str, Row],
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


def _sample_warnings(rows: dict[str, Row], found: LabelledRows, unseen: dict[str, LabelledRow]) -> Iterator[str]:
    positions = [position for position, row_id in enumerate(rows) if row_id in unseen]
    if strays := found.strays:
        yield f"{len(strays)} labelled rows match no result and are left out, such as {strays[0]!r}."
    if found.stray_parts:
        yield f"Left out {plural(found.stray_parts, 'label')} on a criterion or sentence that has no verdict."
    if seen := len(found.rows) - len(unseen):
        yield (
            f"Left out {plural(seen, 'labelled row')} that the standard learned from, where the judge would look "
            "better than it is. Label other rows to measure it."
        )
    if len(positions) < min(FEW_LABELS, len(rows)):
        yield f"With only {len(positions)} labels these figures are rough. Label at least {FEW_LABELS}."
    if 10 <= len(positions) < 0.8 * len(rows) and positions[-1] - positions[0] < 1.1 * len(positions):
        yield "The labelled rows lie together in the results. They are a random sample only if the data was shuffled."
    if changed := len(found.changed - found.rows.keys()):
        yield f"Left out {plural(changed, 'label')} for responses that have since changed."
