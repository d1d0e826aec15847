"""A run's scores, joined to people's labels from a project's labels file or from a plain table."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from rubricate.analysis.scales import ROUNDING, is_safety, pick_metric, scale_of, value_of
from rubricate.core.errors import InputError, UsageError
from rubricate.core.score import Scale, Score
from rubricate.core.text import one_line, option
from rubricate.data.ids import RowIds, as_number
from rubricate.data.label_tables import TableLabel, read_label_table
from rubricate.data.labelled_response import is_for
from rubricate.data.labels import Label, Labels, is_labels_file, read_labels
from rubricate.data.results_file import Results, scores_in
from rubricate.data.standard_file import PartLabel
from rubricate.data.tables import source_name


class Row(msgspec.Struct, frozen=True, gc=False):
    value: float | None  # None when unjudged
    prompt_key: str | None
    learned_from: bool  # the standard that graded it was written from its label


class LabelledRow(msgspec.Struct):
    """A score, and all that people said of its response."""

    score: Score
    value: float | None = None  # the label of the whole row, on the metric's scale
    note: str | None = None
    parts: list[PartLabel] = []
    random: bool = True  # false if someone chose the row, so that its label cannot stand for other rows

    def verdicts(self, score: Score, pass_mark: float) -> list[tuple[bool, bool | None]]:
        """For each label, whether it is a pass, and whether `score` makes it one; None where that says nothing."""
        found = [(part.label == "pass", part_passed(score, part)) for part in self.parts]
        if self.value is None:
            return found
        scale = scale_of(self.score)
        mark, value = scale.merit(pass_mark) - ROUNDING, value_of(score, scale)
        return [(scale.merit(self.value) >= mark, None if value is None else scale.merit(value) >= mark), *found]


class LabelledRows:
    """One metric and candidate's labels."""

    def __init__(self) -> None:
        self.rows: dict[str, LabelledRow] = {}  # by id
        self.changed: set[str] = set()  # ids whose label was for another response
        self.sampled: set[str] = set()  # ids in the random sample, whatever their response was then
        self.strays: list[str] = []  # ids that no result has
        self.stray_parts = 0  # labels on a criterion or sentence that the row does not have


class LabelledRun:
    """It holds little of the rows that have no label. Raises InputError for labels that do not fit the results."""

    def __init__(self, results: Results, labels: Any, metric: str | None = None, candidate: str | None = None) -> None:
        self.rows: dict[tuple[str, str], dict[str, Row]] = {}  # by metric and candidate, then by id
        self.scales: dict[str, Scale] = {}
        self.meanings: dict[str, str] = {}
        self.checklists: set[str] = set()  # metrics that score the share of items passed
        self.judged: set[str] = set()  # metrics that asked a judge
        self.file = Labels()  # empty if the labels are a plain table
        self.labelled: defaultdict[tuple[str, str], LabelledRows] = defaultdict(LabelledRows)
        self.notes: list[str] = []
        self.settings: dict[str, Any] = {}  # from the run's record
        self.source = source_name(labels)
        self.mismatch = "A label belongs to the response that was labelled, and these results have none of those."
        if isinstance(labels, Labels):
            self._join_file(results, labels)
        elif is_labels_file(labels) and Path(labels).exists():
            self._join_file(results, read_labels(Path(labels)))
        else:
            self._join_table(results, list(read_label_table(labels)), metric, candidate)
        metrics, candidates = self._chosen(metric, candidate)
        for name, who in list(self.labelled):
            if name not in metrics or who not in candidates or (name, who) not in self.rows:
                del self.labelled[name, who]

    def default_pass_mark(self, metric: str, labels: Sequence[float]) -> float:
        """For labels of pass and fail on a checklist, every item must pass. Otherwise it is halfway."""
        scale = self.scales[metric]
        # A table's best scores alone may be scores. A project's passes were given against every item passing.
        is_told = scale.worst in labels or (len(self.file) > 0 and scale.best in labels)
        is_verdicts = is_told and set(labels) <= {scale.worst, scale.best}
        return scale.best if is_verdicts and metric in self.checklists else (scale.worst + scale.best) / 2

    def check_pass_mark(self, metric: str, pass_mark: float) -> None:
        scale = self.scales[metric]
        if not scale.low <= pass_mark <= scale.high:
            raise UsageError(f"The pass mark is off the scale: {metric} runs from {scale.low:g} to {scale.high:g}.")

    @property
    def _candidates(self) -> list[str]:
        return list(dict.fromkeys(candidate for _, candidate in self.rows))

    def _chosen(self, metric: str | None, candidate: str | None) -> tuple[list[str], list[str]]:
        return (
            list(self.scales) if metric is None else [pick_metric(metric, self.scales)],
            self._candidates if candidate is None else [pick_candidate(candidate, self._candidates)],
        )

    def _read(self, results: Results) -> Iterator[Score]:
        for score in scores_in(results, details=True):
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
            learned_from = bool(score.fingerprint and score.fingerprint.learned_from)
            rows[score.row_name] = Row(value_of(score, scale), score.prompt_key, learned_from)
            if score.rubric_verdicts or score.sentences:
                self.checklists.add(score.metric)
            if score.fingerprint and score.fingerprint.judge:
                self.judged.add(score.metric)
            if score.run:
                self.settings = score.run.settings
            yield score

    def _join_file(self, results: Results, labels: Labels) -> None:
        self.file, self.notes = labels, labels.notes
        seen = {(label.metric, label.candidate, label.id) for label in labels}
        by_id = defaultdict(list)
        for label in labels:
            by_id[label.metric, label.id].append(label)
        for score in self._read(results):
            if any(labels.is_drawn(one, score.candidate) for one in by_id.get((score.metric, score.row_name), ())):
                self.labelled[score.metric, score.candidate].sampled.add(score.row_name)
            if own := labels.of(score):
                found = self.labelled[score.metric, score.candidate]
                for label in own:
                    _add_from_file(found, score, label, labels.is_drawn(label, score.candidate))
            elif (score.metric, score.candidate, score.row_name) in seen:
                self.labelled[score.metric, score.candidate].changed.add(score.row_name)

    def _join_table(self, results: Results, labels: list[TableLabel], metric: str | None, who: str | None) -> None:
        """A label that names no metric is for all of them."""
        self.mismatch = (
            "Labels are joined on id, and on the metric and candidate columns if there are any. "
            f"The first labelled id is {labels[0].id!r}."
        )
        wanted = {as_number(label.id) for label in labels}
        scores = {
            (score.metric, score.candidate, score.row_name): replace(score, exchanges=())
            for score in self._read(results)
            if as_number(score.row_name) in wanted
        }
        cases = {key[1:]: score.case for key, score in scores.items() if score.case}
        row_ids = RowIds(row_id for _, _, row_id in scores)
        metrics, candidates = self._chosen(metric, who)
        # A data file with labels is the candidate that was named after it.
        owners = [name for name in candidates if name == Path(self.source).stem] or candidates
        for label in labels:
            row_id = row_ids.named_by(label.id) or label.id
            names, owner = self._subjects(label, metrics, owners)
            case = cases.get((owner, row_id))
            changed = case is not None and not is_for(label, case)
            if label.by_position and (case is None or changed):
                raise InputError(
                    f"{label.where}: the row has no id, and its response is not that of {row_id} in the results. "
                    "Label an exported sample, or give the data an id column."
                )
            for name in names if owner in candidates else ():
                if name not in metrics:
                    continue
                found, value = self.labelled[name, owner], label.on(self.scales[name])
                if changed:
                    found.changed.add(row_id)
                    found.sampled.add(row_id)
                elif score := scores.get((name, owner, row_id)):
                    _add_from_table(found, score, label, value)
                elif row_id not in found.strays[-1:]:
                    found.strays.append(row_id)

    def _subjects(self, label: TableLabel, metrics: list[str], owners: list[str]) -> tuple[list[str], str]:
        try:
            names = metrics if label.metric is None else [pick_metric(label.metric, self.scales)]
            whose = owners if label.candidate is None else [pick_candidate(label.candidate, self._candidates)]
        except UsageError as error:
            raise InputError(f"{label.where}: {error}") from None
        if len(whose) > 1:
            raise UsageError(f"Whose answers were labelled? Choose {' or '.join(whose)} with {option('candidate')}.")
        if len({self.scales[name] for name in names}) > 1:
            raise UsageError(f"The scales of {', '.join(names)} differ. Choose one with {option('metric')}.")
        return names, whose[0]


def _add_from_file(found: LabelledRows, score: Score, label: Label, is_drawn: bool) -> None:
    row = found.rows.setdefault(score.row_name, LabelledRow(replace(score, exchanges=()), random=False))
    if label.is_whole_row:
        scale = scale_of(score)
        row.value = (
            {"pass": scale.best, "fail": scale.worst}[label.label] if isinstance(label.label, str) else label.label
        )
        row.note, row.random = label.note, is_drawn
    else:
        part = PartLabel.of(label)
        row.parts.append(part)
        found.stray_parts += part_passed(score, part) is None


def _add_from_table(found: LabelledRows, score: Score, label: TableLabel, value: float) -> None:
    row = found.rows.setdefault(score.row_name, LabelledRow(score))
    # A data file may have columns of these names that mean something else.
    criterion = label.criterion if score.rubric_verdicts else None
    is_response = score.case and one_line(label.sentence or "") == one_line(score.case.response)
    sentence = label.sentence if score.sentences and not is_response else None
    if criterion is None and sentence is None:
        if row.value not in (None, value):
            raise InputError(f"{label.where}: the id {score.row_name!r} already has a different label.")
        row.value, row.note = value, row.note or label.note
        return
    if label.value not in ("best", "worst", "high", "low", 0, 1):
        raise InputError(f"{label.where}: the label of a criterion or sentence is pass or fail, or yes or no.")
    passed = label.value in ("best", "high", 1)
    penalties = [one.evaluated_rubric.description for one in score.rubric_verdicts if one.evaluated_rubric.is_penalty]
    if criterion in penalties and label.value not in ("best", "worst"):  # yes says that it was incurred
        passed = not passed
    part = PartLabel(criterion=criterion, sentence=sentence, label="pass" if passed else "fail", note=label.note)
    earlier = next((one for one in row.parts if (one.criterion, one.sentence) == (criterion, sentence)), None)
    if earlier is None:
        row.parts.append(part)
        found.stray_parts += part_passed(score, part) is None
    elif earlier.label != part.label:
        raise InputError(f"{label.where}: this part of {score.row_name!r} already has a different label.")


def part_passed(score: Score, part: PartLabel) -> bool | None:
    """The judge's verdict on a criterion or a sentence. None if it gave none."""
    from rubricate.metrics.procedures.grounding import sentence_passed

    verdicts: Iterable[tuple[str, bool | None]]
    if part.sentence is None:
        verdicts = ((one.evaluated_rubric.description, one.passed) for one in score.rubric_verdicts)
    else:
        verdicts = ((one.sentence, sentence_passed(one)) for one in score.sentences)
    wanted = one_line(part.sentence or part.criterion or "")
    return next((passed for text, passed in verdicts if one_line(text) == wanted), None)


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
