"""A project's labels file: one JSON line a label, only ever appended to. The latest line for a thing wins."""

import os
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

import msgspec
from msgspec.structs import replace

from rubricate.core.errors import InputError, UsageError
from rubricate.core.score import Scale, Score
from rubricate.core.text import later_format, shorten
from rubricate.core.value import Value, to_json
from rubricate.data.labelled_response import prompt_key, response_key

LABELS_FILE = Path("labels.jsonl")
LABELS_FORMAT = 1

Verdict = Literal["pass", "fail"]

_CONFLICT_MARKS = (b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>")


class Label(Value, frozen=True, kw_only=True):
    """What a person says of one response on one metric: of the whole row, or of one criterion or sentence."""

    format: int
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    metric: str
    id: str  # the row's name; like `candidate` and `run`, it says where the response was seen
    candidate: str = ""
    run: str | None = None
    criterion: str | None = None
    sentence: str | None = None
    label: Verdict | float | None  # a number is a score for the whole row; None undoes the label
    note: str | None = None
    blind: bool = False  # the row was drawn at random, and labelled without seeing what the judge said
    prompt_key: str
    response_key: str

    @classmethod
    def of(
        cls,
        score: Score,
        label: Verdict | float | None,
        *,
        criterion: str | None = None,
        sentence: str | None = None,
        note: str | None = None,
        blind: bool = False,
        run: str | None = None,
    ) -> Self:
        """A label, as of now, for the response that `score` graded. Raises UsageError for one that does not fit it."""
        if score.case is None:
            raise UsageError(f"The results hold no response for row {score.row_name!r}, so it cannot be labelled.")
        _check(score, label, criterion, sentence)
        return cls(
            format=LABELS_FORMAT,
            time=datetime.now(UTC),
            metric=score.metric,
            id=score.row_name,
            candidate=score.candidate,
            run=run,
            criterion=criterion,
            sentence=sentence,
            label=label,
            note=(note or "").strip() or None,
            blind=blind,
            prompt_key=prompt_key(score.case),
            response_key=response_key(score.case),
        )

    @property
    def subject(self) -> tuple[str | None, ...]:
        """The thing that it labels."""
        return self.metric, self.prompt_key, self.response_key, self.criterion, self.sentence

    @property
    def is_whole_row(self) -> bool:
        return self.criterion is None and self.sentence is None


class Labels:
    """The labels that stand: the latest for each thing, unless that is an undo."""

    def __init__(self, lines: Iterable[Label] = (), notes: Iterable[str] = ()) -> None:
        current: dict[object, Label] = {}
        self._drawn: defaultdict[object, set[str]] = defaultdict(set)  # the candidates whose sample a thing is in
        self._undone: set[object] = set()
        self._versions: dict[tuple[str, str], int] = {}
        # By time, since a merge may put a later line first.
        for line in sorted(lines, key=lambda line: line.time):
            self._versions[line.metric, line.prompt_key] = hash((self.version_of(line.metric, line.prompt_key), line))
            current.pop(line.subject, None)
            drawn = self._drawn[line.subject]
            if line.label is None:
                drawn.discard(line.candidate)
                self._undone.add(line.subject)
                continue
            if line.blind:
                drawn.add(line.candidate)
            # A drawn row stays in the sample when its label is corrected, or the sample would lose its hard rows.
            current[line.subject] = replace(line, blind=True) if line.candidate in drawn else line
        self._current = list(current.values())
        self._by_answer: defaultdict[tuple[str, str, str], list[Label]] = defaultdict(list)
        for label in self._current:
            self._by_answer[label.metric, label.prompt_key, label.response_key].append(label)
        self.notes = list(notes)  # on lines that could not be read

    def __iter__(self) -> Iterator[Label]:
        return iter(self._current)

    def __len__(self) -> int:
        return len(self._current)

    def is_drawn(self, label: Label, candidate: str) -> bool:
        """Whether it is in the candidate's random sample. An answer that two candidates gave is drawn for each."""
        return candidate in self._drawn.get(label.subject, ())

    def of_answer(self, metric: str, prompt: str, response: str) -> list[Label]:
        """The labels of one answer, by its keys."""
        return list(self._by_answer.get((metric, prompt, response), ()))

    def version_of(self, metric: str, prompt: str) -> int:
        """Changes with any line, standing or not, on an answer to the prompt. It holds only within this process."""
        return self._versions.get((metric, prompt), 0)

    def was_undone(self, subject: tuple[str | None, ...]) -> bool:
        """Whether any line undid a label of this thing, which may since have had another."""
        return subject in self._undone

    def of(self, score: Score) -> list[Label]:
        """The labels of the response that the score graded, in whatever run or candidate it was labelled."""
        if score.case is None or (score.metric, prompt := prompt_key(score.case)) not in self._versions:
            return []
        key = response_key(score.case)
        found = self.of_answer(score.metric, prompt, key)
        if score.case.answer.media:  # a label that knows a file only by name stands until one knows its content
            named = self.of_answer(score.metric, prompt, response_key(score.case, files_by_name=True))
            found += [label for label in named if replace(label, response_key=key).subject not in self._drawn]
        return found


class _Marks(msgspec.Struct):
    """What tells a line of a labels file, of any format, from a row of a plain table."""

    format: int
    time: str
    response_key: str


def is_labels_file(source: object) -> bool:
    """Whether it is a project's labels file, and no plain table. One that is empty or missing may become one."""
    if not isinstance(source, str | os.PathLike) or Path(source).suffix != ".jsonl" or "://" in str(source):
        return False
    for _, text in _lines(Path(source)):
        try:
            msgspec.json.decode(text, type=_Marks)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            if _is_cut_short(text):
                continue
            return False
        return True
    return True


def read_labels(path: Path = LABELS_FILE) -> Labels:
    """A missing file has no labels. Raises InputError for a line that is no label, unless a crash cut it short."""
    return Labels(*_read(path))


def append_labels(labels: Iterable[Label], path: Path = LABELS_FILE) -> None:
    """Returns once they are on the disk. One write in append mode keeps them whole beside another writer's."""
    latest = {line.subject: line.time for line in sorted(_read(path)[0], key=lambda line: line.time)}
    lines = []
    for label in labels:
        # A colleague's clock may be ahead, and a new line must still win.
        if label.subject in latest and label.time <= latest[label.subject]:
            label = replace(label, time=latest[label.subject] + timedelta(microseconds=1))
        latest[label.subject] = label.time
        lines.append(to_json(label) + b"\n")
    with open(path, "a+b") as file:
        file.seek(max(0, file.tell() - 1))
        ended = file.read(1) in (b"", b"\n")
        file.write(b"".join(lines if ended else [b"\n", *lines]))
        file.flush()
        os.fsync(file.fileno())


def _read(path: Path) -> tuple[list[Label], list[str]]:
    lines, notes = [], []
    for number, text in _lines(path):
        try:
            if (version := msgspec.json.decode(text, type=_Marks).format) > LABELS_FORMAT:
                raise InputError(later_format(f"{path}, line {number}", version))
            lines.append(msgspec.json.decode(text, type=Label))
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            if not _is_cut_short(text):
                raise InputError(f"{path}, line {number}: it is not a label that rubricate wrote: {error}.") from None
            notes.append(f"{path}, line {number} is cut short, and was left out.")
    return lines, notes


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Both sides of a merge conflict count, as they would after a union merge."""
    try:
        with open(path, "rb") as file:
            for number, line in enumerate(file, 1):
                if (text := line.removeprefix(BOM_UTF8).strip()) and not text.startswith(_CONFLICT_MARKS):
                    yield number, text
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _is_cut_short(text: bytes) -> bool:
    start = b'{"format":'
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError) as error:
        return start.startswith(text[: len(start)]) and ("truncated" in str(error) or not text.endswith(b"}"))
    return False


def _check(score: Score, label: object, criterion: str | None, sentence: str | None) -> None:
    if criterion is not None and sentence is not None:
        raise UsageError("A label is on a criterion or on a sentence, not on both.")
    parts = [one.evaluated_rubric.description for one in score.rubric_verdicts]
    if sentence is not None:
        parts = [one.sentence for one in score.sentences]
    part = sentence if criterion is None else criterion
    if part is not None and part not in parts:
        raise UsageError(f"Row {score.row_name!r} has no verdict on {shorten(part)!r}.")
    scale = score.scale or Scale()
    is_score = isinstance(label, int | float) and not isinstance(label, bool) and scale.low <= label <= scale.high
    if label not in ("pass", "fail", None) and not (is_score and part is None):
        raise UsageError(f"A label is pass or fail, or for a whole row a score from {scale.low:g} to {scale.high:g}.")
