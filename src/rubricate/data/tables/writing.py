"""Tables for people to edit. Text is never a formula, and it reads back as it was written."""

import csv
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rubricate.core.errors import UsageError
from rubricate.core.value import to_text
from rubricate.data.tables.delimited import guard
from rubricate.storage.drafts import replacing

MAX_SHEET_CELL = 32_767  # Excel's limits
MAX_SHEET_ROWS = 1_048_576

_WIDE_COLUMNS = {"prompt", "response", "context", "reference", "history", "description", "source"}


def write_table(
    path: str | os.PathLike[str], columns: Sequence[str], rows: Iterable[Sequence[Any] | Mapping[str, Any]]
) -> None:
    """Write a .csv or .xlsx file. A row is a sequence in the order of `columns`, or a mapping from them."""
    path = Path(path)
    write = table_writer(path)
    listed = ([row.get(name) for name in columns] if isinstance(row, Mapping) else row for row in rows)
    with replacing(path) as draft:
        write(draft, columns, listed)


def table_writer(path: Path) -> Callable[[Path, Sequence[str], Iterable[Sequence[Any]]], None]:
    """The function that writes the format which this name asks for. Raises UsageError if it asks for none."""
    write = {".csv": _write_csv, ".xlsx": _write_xlsx}.get(path.suffix.lower())
    if write is None:
        raise UsageError(f"{path}: a spreadsheet's name must end in .csv or .xlsx.")
    return write


def _text(value: Any) -> str:
    return "" if value is None else to_text(value)


def _write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    # Excel needs the byte-order mark to see UTF-8. Quotes keep a cell whole where the usual separator is ";".
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        csv.writer(file).writerow(map(guard, columns))
        writer.writerows([guard(_text(value)) for value in row] for row in rows)


def _write_xlsx(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    import xlsxwriter

    with path.open("wb") as file, xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        sheet = book.add_worksheet()
        # The text format keeps "007" and "- item" as text when someone edits the cell.
        as_text = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        as_number = book.add_format({"valign": "top"})
        bold = book.add_format({"num_format": "@", "bold": True, "bottom": 1})
        for column, name in enumerate(columns):
            sheet.set_column(column, column, 60 if name in _WIDE_COLUMNS else 16, as_text)
            sheet.write_string(0, column, name, bold)
        sheet.freeze_panes(1, 0)
        for index, row in enumerate(rows, 1):
            if index >= MAX_SHEET_ROWS:
                raise UsageError(f"A worksheet holds at most {MAX_SHEET_ROWS:,} rows. Write a .csv file instead.")
            for column, value in enumerate(row):
                if type(value) in (int, float) and abs(value) < 1e15 and float(f"{value:.15g}") == value:
                    sheet.write_number(index, column, value, as_number)
                    continue
                text = _text(value)
                if len(text) > MAX_SHEET_CELL:
                    raise UsageError(
                        f"Row {index + 1} has {len(text):,} characters of {columns[column]}, and a worksheet's cell "
                        f"holds at most {MAX_SHEET_CELL:,}. Write a .csv file instead."
                    )
                if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own XML
                    sheet.write_rich_string(index, column, text[:1], text[1:2], text[2:], as_text)
                elif text:
                    sheet.write_string(index, column, text, as_text)
