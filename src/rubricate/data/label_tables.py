"""Reads people's labels: an exported sheet, or any table with id and label columns."""

import unicodedata
from collections.abc import Iterator
from typing import Any

from rubricate.core.case import row_number
from rubricate.core.errors import InputError
from rubricate.core.score import Scale
from rubricate.core.text import column_key
from rubricate.core.value import Value
from rubricate.data.tables import read_records, source_name
from rubricate.data.tables.records import cell_text, is_blank, parse_number

_ID_NAMES = ("id", "eval_case_id", "custom_id")

# Yes and no name the ends of the scale, as 1 and 0 do. Pass and fail follow the metric's direction.
_WORDS = {
    word: end
    for end, words in {
        "high": "yes y true oui vrai ja wahr waar sí si sì verdadero vero sim verdadeiro tak да истина はい 是 예",
        "low": "no n false non faux nein falsch nee onwaar falso não nao nie нет ложь いいえ 否 아니요",
        "best": "pass passed good ok correct safe",
        "worst": "fail failed bad wrong incorrect unsafe",
    }.items()
    for word in words.split()
}


class NoLabelsError(InputError):
    """A table that nobody has filled in yet."""


class TableLabel(Value, frozen=True):
    id: str
    value: float | str  # a number, or the end of the scale that a word names
    where: str
    metric: str | None = None
    candidate: str | None = None
    response: Any = None  # as the row shows it; None if it has no such column
    response_key: str | None = None  # from an exported sheet
    by_position: bool = False  # the row has no id, so only its response can confirm the match
    note: str | None = None
    criterion: str | None = None
    sentence: str | None = None

    def on(self, scale: Scale) -> float:
        if isinstance(self.value, str):
            return float(getattr(scale, self.value))
        if not scale.low <= self.value <= scale.high:
            raise InputError(
                f"{self.where}: the label {self.value:g} is outside the scale of {scale.low:g} to {scale.high:g}."
            )
        return self.value


def read_label_table(source: Any) -> Iterator[TableLabel]:
    """The rows that have a label. Without an id column, rows are numbered as a run numbers them."""
    columns: dict[str, None] = {}
    found = False
    for number, record in enumerate(read_records(source), 1):
        if not isinstance(record.value, dict):
            raise InputError(f"{record.where}: a row of labels is an object with an id and a label.")
        columns.update(dict.fromkeys(record.value))
        cells = {column_key(name): cell for name, cell in record.value.items() if not is_blank(cell)}
        if "label" not in cells:
            continue
        given = next((cell_text(cells[name]).strip() for name in _ID_NAMES if name in cells), None)
        where, found = f"{record.where}, column 'label'", True
        metric, candidate, key, note, criterion, sentence = (
            cell_text(cells[name]).strip() if name in cells else None
            for name in ("metric", "candidate", "response_key", "note", "criterion", "sentence")
        )
        response = cells.get("response", "") if not given or "response" in map(column_key, record.value) else None
        value = _value(cells["label"], where)
        row_id = given or row_number(number)
        yield TableLabel(row_id, value, where, metric, candidate, response, key, not given, note, criterion, sentence)
    if not found:
        if any(column_key(name) == "label" for name in columns):
            raise NoLabelsError(f"{source_name(source)}: every cell of the label column is blank.")
        if not columns:
            raise NoLabelsError(f"{source_name(source)}: it has no rows.")
        raise InputError(f"{source_name(source)}: there is no label column. Its columns: {', '.join(columns)}.")


def _value(cell: Any, where: str) -> float | str:
    if end := _WORDS.get(unicodedata.normalize("NFKC", str(cell)).strip().casefold()):
        return end
    try:
        return parse_number(cell)
    except ValueError as error:
        raise InputError(
            f"{where}: {error}. A label is a number on the metric's scale, yes or no, pass or fail, or blank."
        ) from None
