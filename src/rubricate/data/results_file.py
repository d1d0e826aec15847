"""Reads a results file, written by any version of rubricate or by another program."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import msgspec

from rubricate.core.case import Case
from rubricate.core.conversation import Conversation
from rubricate.core.errors import InputError
from rubricate.core.question import Exchange
from rubricate.core.rubric import Rubric, RubricVerdict
from rubricate.core.score import RunRecord, Score, Sentence
from rubricate.core.value import to_json, to_text
from rubricate.storage.places import one_file

# In Parquet these columns hold JSON text.
NESTED_KEYS = frozenset(
    {"rubric_verdicts", "sentences", "notes", "scale", "fingerprint", "case", "exchanges", "rubrics", "run"}
)

_decode_record = msgspec.json.Decoder(RunRecord | None).decode
_decode_rubrics = msgspec.json.Decoder(tuple[Rubric, ...]).decode
_PLAIN_ID = re.compile(rb'{"id":"[^"\\]*",')  # how our own lines begin; such an id has one spelling
_BUFFER = 2**18  # many lines; the default holds about one
_CASES_REMEMBERED = 256  # the lines of one row are written together


def _loosened(name: str, base: type, required: dict[str, Any], optional: dict[str, tuple[Any, Any]]) -> Any:
    """A Score with other types and defaults for some fields. It has the same layout, so it can become one in place."""
    fields: list[Any] = [*required.items(), *((key, *field) for key, field in optional.items())]
    return msgspec.defstruct(name, fields, bases=(base,), kw_only=True)


class _Columns(msgspec.Struct):
    columns: dict[str, Any] = {}


# A Score as loosely as a file may give it.
_Line = _loosened(
    "_Line",
    Score,
    {"id": str | int | float, "metric": str, "score": float | None},
    {
        "candidate": (str | int | None, ""),
        "error": (Any, None),
        "status": (str | None, None),
        "cluster": (str | int | None, None),
        "latency": (Any, None),
        "explanation": (Any, None),
        "rubric_verdicts": (tuple[RubricVerdict, ...] | None, ()),
        "sentences": (tuple[Sentence, ...] | None, ()),
        "notes": (tuple[str, ...] | None, ()),
        "exchanges": (tuple[Exchange, ...] | None, ()),
        # These are read only in our own files, as another program may mean anything by them.
        "run": (msgspec.Raw, None),
        "rubrics": (msgspec.Raw, None),
        "format": (int, 1),
    },
)
_DETAILS = {"explanation": None, "rubric_verdicts": (), "sentences": (), "notes": (), "exchanges": (), "rubrics": None}
_BriefLine = _loosened(
    "_BriefLine", _Line, {}, {"case": (_Columns | None, None), **dict.fromkeys(_DETAILS, (msgspec.Raw, None))}
)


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
    decode = msgspec.json.Decoder(_Line if details else _BriefLine).decode
    cases: dict[tuple[str, int | None, str], Case] = {}  # of the latest rows
    older = cases.copy()  # and of those before them
    empty = True
    start = None if row_id is None else b'{"id":%b,' % to_json(row_id)
    for number, text in _lines(path):
        empty = False
        if start and not text.startswith(start) and _PLAIN_ID.match(text):
            continue
        try:
            score = _score(decode(text) if details else _without_details(decode(text)))
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{path}, line {number}: {_cause(error, text)}") from None
        key = score.id, score.attempt, score.candidate
        if score.case is None:
            score.case = cases.get(key) or older.get(key)
        else:
            cases[key] = score.case
            if len(cases) == _CASES_REMEMBERED:
                older, cases = cases, {}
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


def _score(line: Any) -> Score:
    """The line, made a Score in place, since building another takes as long as decoding did."""
    scale = line.scale
    if scale and not (scale.low < scale.high and scale.low <= scale.best <= scale.high):
        raise ValueError("the scale needs low < high, with best between them")
    if type(line.id) is not str:
        line.id = str(line.id).removesuffix(".0")
    if type(line.candidate) is not str:
        line.candidate = "" if line.candidate is None else str(line.candidate)
    if line.cluster is not None:
        line.cluster = str(line.cluster)
    if line.latency is not None and not isinstance(line.latency, int | float):
        line.latency = None
    if line.explanation is not None:
        line.explanation = to_text(line.explanation)
    line.error = to_text(line.error) if line.error else None
    if line.score is not None and (line.status == "scored" or (line.status is None and line.error is None)):
        line.status = "scored"
    elif line.status == "not_applicable":
        line.score = None
    else:
        line.score, line.status = None, "abstained" if line.status == "abstained" else "failed"
        line.error = line.error or "The file gives no score for this row."
    line.rubric_verdicts, line.sentences = line.rubric_verdicts or (), line.sentences or ()
    line.notes, line.exchanges = line.notes or (), line.exchanges or ()
    is_ours = line.format > 1
    line.run = _decode_record(line.run) if line.run and is_ours else None
    line.rubrics = _decode_rubrics(line.rubrics) if is_ours and line.status == "failed" and line.rubrics else ()
    line.__class__ = Score
    score: Score = line
    return score


def _without_details(line: Any) -> Any:
    for name, nothing in _DETAILS.items():
        setattr(line, name, nothing)
    if line.case:
        line.case = Case(Conversation(), str(line.id), columns=line.case.columns)
    return line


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
