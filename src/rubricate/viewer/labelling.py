"""What a page shows of the labels file, and the changes that it asks for."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import msgspec
from msgspec.structs import replace

from rubricate.analysis.calibrate import Calibration, calibrate
from rubricate.analysis.scales import ROUNDING, scale_of, value_of
from rubricate.analysis.worth_labelling import RowToLabel, worth_labelling
from rubricate.core.errors import UsageError
from rubricate.core.score import Scale, Score
from rubricate.core.value import digest
from rubricate.data.labelled_response import prompt_key
from rubricate.data.labels import Label, Labels, Verdict, append_labels, read_labels
from rubricate.metrics.procedures.grounding import sentence_passed
from rubricate.report import wording
from rubricate.viewer.page import Page

QUEUE_LENGTH = 20


class Change(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A label that a page gives, or with None takes back."""

    id: str
    metric: str
    candidate: str
    criterion: str | None = None
    sentence: str | None = None
    label: Verdict | float | None
    note: str | None = None
    blind: bool = False
    replaces: datetime | None = None  # the time of the label that the page had on show


class _Subject(NamedTuple):
    """A thing that can be labelled: the whole row if it is neither a criterion nor a sentence."""

    criterion: str | None
    sentence: str | None
    passed: bool | None  # by the judge
    label: Label | None

    @property
    def agrees(self) -> bool | None:
        if self.passed is None or self.label is None or not isinstance(self.label.label, str):
            return None
        return self.passed == (self.label.label == "pass")


class _Tally(NamedTuple):
    """What one score adds to the agreement. It is kept, since a page asks for the agreement after every label."""

    row_name: str
    metric: str
    candidate: str
    prompt_key: str
    version: int  # of the labels that it was counted from
    counts: dict[str, int]


class Labelling:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._saving = threading.Lock()
        self._read: tuple[object, Labels] = (None, Labels())
        self._tallies: WeakKeyDictionary[Page, list[_Tally]] = WeakKeyDictionary()

    def row(self, page: Page, name: str) -> list[dict[str, Any]]:
        """Each thing in the row that can be labelled, with what the judge said of it and its label."""
        labels = self._labels()
        return [
            {"metric": score.metric, "candidate": score.candidate, **subject._asdict(), "agrees": subject.agrees}
            for score in page.row(name)
            for subject in _subjects(_as_in_its_run(page, score), labels)
        ]

    def save(self, page: Page, change: Change) -> None:
        """Returns once the label is on the disk."""
        score = _score_of(page, change.id, change.metric, change.candidate)
        run = page.baseline if page.baseline and score.candidate in page.sides.saved else page.run
        label = Label.of(
            _as_in_its_run(page, score),
            change.label,
            criterion=change.criterion,
            sentence=change.sentence,
            note=change.note,
            blind=change.blind,
            run=run.id,
        )
        part = label.criterion, label.sentence
        with self._saving:
            standing = next((one for one in self._labels().of(score) if (one.criterion, one.sentence) == part), None)
            if (standing and standing.time) != change.replaces:
                raise UsageError("Its label was changed elsewhere in the meantime. Look at it, and label it again.")
            try:
                append_labels([label], self._path)
            except OSError as error:
                raise UsageError(f"Cannot write {self._path}: {error.strerror}.") from None

    def queue(self, page: Page) -> list[RowToLabel]:
        scores = filter(_can_be_labelled, page.own_scores())
        return worth_labelling(scores, self._labels().of, QUEUE_LENGTH)

    def draw(self, page: Page, metric: str, candidate: str) -> list[str]:
        """The rows with no blind label yet, in a random order that is the same in every run.

        A row that was labelled by choice is drawn like any other, or the sample would lack the hard rows.
        """
        labels = self._labels()
        names = [
            score.row_name
            for score in page.own_scores()
            if (score.metric, score.candidate) == (metric, candidate) and _can_be_drawn(score, labels)
        ]
        return sorted(names, key=lambda name: digest(0, name))

    def agreement(self, page: Page) -> list[dict[str, Any]]:
        """For each metric and candidate, how often the labels agree with the judge."""
        labels = self._labels()
        if page not in self._tallies:
            self._tallies[page] = [_tally(score, labels) for score in page.own_scores() if _can_be_labelled(score)]
        tallies = self._tallies[page] = [_recounted(one, page, labels) for one in self._tallies[page]]
        counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for one in tallies:
            count = counts[one.metric, one.candidate]
            for kind, number in one.counts.items():
                count[kind] += number
        return [{"metric": key[0], "candidate": key[1], **count} for key, count in counts.items()]

    def progress(self, page: Page) -> dict[str, Any]:
        """The agreement, with the mean that any blind labels correct."""
        series, corrected = self.agreement(page), {}
        if any("blind" in one for one in series):
            corrected = {(one.metric, one.candidate): one for one in calibrate(page.own_scores(), self._path)}
        for one in series:
            if "blind" in one:
                one |= _correction(corrected[one["metric"], one["candidate"]], page.own_scores())
        return {"series": series, "file": str(self._path), "notes": self._labels().notes}

    def _labels(self) -> Labels:
        """Read again whenever the file has changed, as another viewer or git may change it."""
        stat = self._path.stat() if self._path.exists() else None
        version, read = stat and (stat.st_mtime_ns, stat.st_size), self._read
        if read[0] != version:
            read = self._read = version, read_labels(self._path)
        return read[1]


def _tally(score: Score, labels: Labels) -> _Tally:
    counts: Counter[str] = Counter()
    is_labelled = bool(labels.of(score))
    if is_labelled and score.fingerprint and score.fingerprint.learned_from:  # agreeing would flatter the judge
        counts["learned"] = 1
    elif is_labelled:
        for subject in _subjects(score, labels):
            if subject.label and subject.agrees is not None:
                kind = "blind" if subject.label.blind else "chosen" if subject.label.is_whole_row else "parts"
                counts.update({kind: 1, f"{kind}_agreed": int(subject.agrees)})
    prompt = prompt_key(score.case) if score.case else ""
    version = labels.version_of(score.metric, prompt)
    return _Tally(score.row_name, score.metric, score.candidate, prompt, version, counts)


def _recounted(tally: _Tally, page: Page, labels: Labels) -> _Tally:
    if tally.version == labels.version_of(tally.metric, tally.prompt_key):
        return tally
    return _tally(_score_of(page, tally.row_name, tally.metric, tally.candidate), labels)


def _score_of(page: Page, row_name: str, metric: str, candidate: str) -> Score:
    for score in page.row(row_name):
        if (score.metric, score.candidate) == (metric, candidate):
            return score
    raise UsageError(f"These results have no {metric} score for row {row_name!r}.")


def _correction(one: Calibration, scores: Iterable[Score]) -> dict[str, Any]:
    """Labels of pass and fail tell a pass rate. That is the mean only where the judge too gives just the two ends."""
    if one.corrected_mean is None or one.ci_low is None or one.ci_high is None:
        return {"corrected": None, "warnings": one.warnings}
    scale, is_graded, passes = Scale(), False, []
    for score in scores:
        if (score.metric, score.candidate) == (one.metric, one.candidate):
            scale = scale_of(score)
            is_graded |= value_of(score, scale) not in (None, scale.worst, scale.best)
            if (passed := _passed(score)) is not None:
                passes.append(passed)
    estimate, judged = [one.corrected_mean, one.ci_low, one.ci_high], one.judge_mean
    if is_graded:
        estimate = [min(1, max(0, (value - scale.worst) / (scale.best - scale.worst))) for value in estimate]
        judged = fmean(passes)
    return {
        "figure": "pass rate" if is_graded else "mean",
        "corrected": wording.number(estimate[0]),
        "interval": wording.interval(*sorted(estimate[1:])),
        "judged": wording.number(judged),
        "warnings": one.warnings,
    }


def _as_in_its_run(page: Page, score: Score) -> Score:
    """A label names a baseline's candidate without the mark that a comparison adds."""
    return replace(score, candidate=page.sides.given_name(score.candidate))


def _can_be_drawn(score: Score, labels: Labels) -> bool:
    return _can_be_labelled(score) and not any(labels.is_drawn(one, score.candidate) for one in labels.of(score))


def _can_be_labelled(score: Score) -> bool:
    return (
        score.case is not None
        and not score.case.app_error
        and score.status != "not_applicable"
        and scale_of(score).declared
    )


def _subjects(score: Score, labels: Labels) -> Iterator[_Subject]:
    if not _can_be_labelled(score):
        return
    parts: defaultdict[tuple[str | None, str | None], set[bool | None]] = defaultdict(set)
    for one in score.sentences:
        parts[None, one.sentence].add(sentence_passed(one))
    for verdict in () if score.sentences else score.rubric_verdicts:
        parts[verdict.evaluated_rubric.description, None].add(verdict.passed)
    given = {
        (label.criterion, label.sentence): replace(label, blind=labels.is_drawn(label, score.candidate))
        for label in labels.of(score)
    }
    yield _Subject(None, None, _passed(score), given.get((None, None)))
    for part, verdicts in parts.items():
        # A label goes by the text. Where that was judged twice, and both ways, "agree" would have two meanings.
        yield _Subject(*part, verdicts.pop() if len(verdicts) == 1 else None, given.get(part))


def _passed(score: Score) -> bool | None:
    """A checklist passes if every item does, and any other score if it is in the better half of its scale."""
    scale = scale_of(score)
    if (value := value_of(score, scale)) is None:
        return None
    return scale.merit(value) >= (1 if score.rubric_verdicts or score.sentences else 0.5) - ROUNDING
