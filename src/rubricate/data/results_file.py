"""Reads a results file, written by any version of rubricate or by another program."""

import os
import re
from codecs import BOM_UTF8
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import msgspec

from rubricate.core.case import Case
from rubricate.core.conversation import Conversation
from rubricate.core.errors import InputError
from rubricate.core.question import Exchange
from rubricate.core.rubric import Rubric, RubricVerdict
from rubricate.core.score import Fingerprint, RunRecord, Scale, Score, Sentence, Status
from rubricate.core.value import to_json, to_text
from rubricate.storage.places import one_file

# In Parquet these columns hold JSON text.
NESTED_KEYS = frozenset(
    {"rubric_verdicts", "sentences", "notes", "scale", "fingerprint", "case", "exchanges", "rubrics", "run"}
)

_decode_record = msgspec.json.Decoder(RunRecord | None).decode
_PLAIN_ID = re.compile(rb'{"id":"[^"\\]*",')  # how our own lines begin; such an id has one spelling
_BUFFER = 2**18  # many lines; the default holds about one
_CASES_REMEMBERED = 256  # the lines of one row are written together


class _Line(msgspec.Struct, kw_only=True, rename={"attempt": "try"}):
    """A Score as loosely as a file may give it."""

    id: str | int | float
    metric: str
    score: float | None
    candidate: str | int | None = None
    error: Any = None
    status: str | None = None
    grade: float | None = None
    weighted_score: float | None = None
    error_kind: str | None = None
    no_response: bool = False
    scale: Scale | None = None
    prompt_key: str | None = None
    attempt: int | None = None
    cluster: str | int | None = None
    latency: Any = None
    fingerprint: Fingerprint | None = None
    run: msgspec.Raw = msgspec.Raw()  # read only in our own files, as another program may mean anything by it
    format: int = 1


class _Columns(msgspec.Struct):
    columns: dict[str, Any] = {}


class _BriefLine(_Line, kw_only=True):
    case: _Columns | None = None


class _FullLine(_Line, kw_only=True):
    case: Case | None = None
    explanation: Any = None
    rubric_verdicts: tuple[RubricVerdict, ...] | None = None
    sentences: tuple[Sentence, ...] | None = None
    notes: tuple[str, ...] | None = None
    exchanges: tuple[Exchange, ...] | None = None
    rubrics: msgspec.Raw = msgspec.Raw()  # likewise


@runtime_checkable
class HasScores(Protocol):
    """The result of an evaluation."""

    @property
    def scores(self) -> Iterable[Score]: ...


Results = str | os.PathLike[str] | HasScores | Iterable[Score]


def scores_in(results: Results, *, details: bool = True) -> Iterable[Score]:
    """The scores of a results file, of an evaluation's result, or as given."""
    if isinstance(results, str | os.PathLike):
        return read_results(results, details=details)
    return results.scores if isinstance(results, HasScores) else results


def read_results(path: str | os.PathLike[str], *, details: bool = True, row_id: str | None = None) -> Iterator[Score]:
    """Reads a results file's scores, in order. With `row_id`, only that row's, which is much quicker.

    Without `details` they have no explanation, verdicts, sentences, notes or exchanges, and a case has only columns.
    """
    decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(_FullLine if details else _BriefLine)
    cases: OrderedDict[tuple[str, str], Case] = OrderedDict()
    empty = True
    start = None if row_id is None else b'{"id":%b,' % to_json(row_id)
    for number, text in _lines(path):
        empty = False
        if start and not text.startswith(start) and _PLAIN_ID.match(text):
            continue
        try:
            score = _score(decoder.decode(text))
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{path}, line {number}: {_cause(error, text)}") from None
        if score.case is None:
            score.case = cases.get((score.row_name, score.candidate))
        else:
            cases[score.row_name, score.candidate] = score.case
            if len(cases) > _CASES_REMEMBERED:
                cases.popitem(last=False)
        if row_id is None or score.id == row_id:
            yield score
    if empty:
        raise InputError(f"{path} holds no results.")


def has_partial_name(path: str) -> bool:
    return os.path.splitext(path)[0].endswith(".partial")


def _lines(path: str | os.PathLike[str]) -> Iterator[tuple[int, bytes]]:
    try:
        with one_file(path).local() as local, open(local, "rb", _BUFFER) as file:
            lines = _parquet_lines(local) if local.suffix.lower() == ".parquet" else file
            for number, text in enumerate(lines, 1):
                if not (text := text.removeprefix(BOM_UTF8)).isspace():
                    yield number, text
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _parquet_lines(path: Path) -> Iterator[bytes]:
    from rubricate.data.tables import parquet_rows

    for row in parquet_rows(path):
        yield to_json(row | {key: msgspec.Raw(row[key]) for key in NESTED_KEYS if isinstance(row.get(key), str)})


def _score(line: _BriefLine | _FullLine) -> Score:
    scale = line.scale
    if scale and not (scale.low < scale.high and scale.low <= scale.best <= scale.high):
        raise ValueError("the scale needs low < high, with best between them")
    error = to_text(line.error) if line.error else None
    status: Status = "abstained" if line.status == "abstained" else "failed"
    if line.score is not None and (line.status == "scored" or (line.status is None and error is None)):
        status = "scored"
    elif line.status == "not_applicable":
        status = "not_applicable"
    score = Score(
        id=str(line.id).removesuffix(".0") if isinstance(line.id, float) else str(line.id),
        candidate="" if line.candidate is None else str(line.candidate),
        metric=line.metric,
        score=line.score if status == "scored" else None,
        error=error if error or status in ("scored", "not_applicable") else "The file gives no score for this row.",
        status=status,
        grade=line.grade,
        weighted_score=line.weighted_score,
        error_kind=line.error_kind,
        no_response=line.no_response,
        scale=scale,
        prompt_key=line.prompt_key,
        attempt=line.attempt,
        cluster=None if line.cluster is None else str(line.cluster),
        latency=line.latency if isinstance(line.latency, int | float) else None,
        fingerprint=line.fingerprint,
        run=_decode_record(line.run) if line.run and line.format > 1 else None,
        format=line.format,
    )
    if isinstance(line, _FullLine):
        score.case = line.case
        score.explanation = None if line.explanation is None else to_text(line.explanation)
        score.rubric_verdicts = line.rubric_verdicts or ()
        score.sentences = line.sentences or ()
        score.notes = line.notes or ()
        score.exchanges = line.exchanges or ()
        if line.rubrics and line.format > 1 and status == "failed":
            score.rubrics = msgspec.json.decode(line.rubrics, type=tuple[Rubric, ...])
    elif line.case:
        score.case = Case(Conversation(), score.id, columns=line.case.columns)
    return score


def _cause(error: Exception, text: bytes) -> str:
    if isinstance(error, msgspec.ValidationError):
        return f"{error}. A results file has one object a line, with id, candidate, metric, score and error."
    if isinstance(error, UnicodeError) or b"\0" in text:
        return "this is not UTF-8 text. Results are JSON Lines, as a run writes them."
    if not isinstance(error, msgspec.DecodeError):
        return f"{error}."
    if "truncated" in str(error) or (text.startswith(b"{") and not text.rstrip().endswith(b"}")):
        return "the line is cut short. If the run was stopped, run it again: the cache keeps what was judged."
    if b"NaN" in text or b"Infinity" in text:
        return "NaN and Infinity are not JSON. Write null for a row that has no score."
    return f"{error}. Results are JSON Lines, as a run writes them."
