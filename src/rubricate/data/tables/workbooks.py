"""Excel and OpenDocument workbooks. Every cell is read as text, as it would be from a CSV file."""

import datetime
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from rubricate.core.errors import InputError
from rubricate.core.text import column_key, plural, shorten
from rubricate.data.notes import OnNote, ignore
from rubricate.data.tables.grids import HEAD, GridRow, count_known, find_header, grid_records, note_titles
from rubricate.data.tables.number_formats import show
from rubricate.data.tables.records import Record, cell_text
from rubricate.data.tables.xlsx import SheetDetails, check_size, sheet_details


class _ErrorText(str):
    """A cell such as #NAME?, which stands where the author's text or number should be."""


class _Formula(str):
    """A formula that was never calculated."""


def read_workbook(path: Path, known: frozenset[str], note: OnNote, as_shown: bool) -> Iterator[Record]:
    with _opening(path):
        sheet = _table_sheet(path, known, note)
        if sheet is None:
            return
        details = sheet_details(path, sheet.name)
    rows = _SheetReader(path, sheet, details, note if as_shown else ignore, as_shown).rows()
    head = list(islice(rows, HEAD))
    position = find_header(head, known)
    note_titles(head[:position], note)
    for record in grid_records(str(path), head[position], chain(head[position + 1 :], rows), known):
        for column, cell in record.value.items():
            if type(cell) is not str:
                if column_key(column) in known:
                    raise InputError(f"{record.where}: the {column!r} cell holds {_describe(cell)}")
                record.value[column] = str(cell)
        yield record


def _describe(cell: str) -> str:
    if isinstance(cell, _ErrorText):
        return f"the spreadsheet error {cell}."
    return (
        f"a formula that was never calculated, {shorten(cell)!r}. If it is text that starts with '=', write the file "
        "as CSV or JSON Lines; else open it, recalculate it and save it again."
    )


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    try:
        yield
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ParseError, KeyError) as error:
        raise InputError(
            f"{path}: it cannot be opened as a workbook ({error}). It may be damaged, locked with a password, or a "
            "text file with the wrong extension."
        ) from None


def _has_merges(path: Path) -> bool:
    return path.suffix.lower() != ".ods"  # calamine cannot list them there


def _table_sheet(path: Path, known: frozenset[str], note: OnNote) -> CalamineSheet | None:
    """The one visible sheet that holds a table. Sheets of notes are passed over, but a second table is refused."""
    if zipfile.is_zipfile(path):
        check_size(path)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        listed = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
        hidden = [about.name for about in listed if about.visible != SheetVisibleEnum.Visible]
        visible = [about.name for about in listed if about.name not in hidden]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=_has_merges(path)) for name in visible]

    fits = {}
    for sheet in sheets:
        if head := list(islice(_SheetReader(path, sheet, None, ignore, False).rows(), HEAD)):
            header, *below = head[find_header(head, known) :]
            if below or len(sheets) == 1:  # a lone sheet's rows may hold only formulas
                fits[sheet.name] = count_known(header[1], known)
    enough = min(2, max(fits.values(), default=0))
    tables = [sheet for sheet in sheets if fits.get(sheet.name, -1) >= enough]
    if len(tables) > 1:
        names = ", ".join(repr(sheet.name) for sheet in tables)
        raise InputError(f"{path}: several sheets hold a table ({names}). Hide all but one, or save each as a file.")
    if not tables:
        return None
    others = [repr(sheet.name) for sheet in sheets if sheet.height and sheet is not tables[0]]
    if others := others + [f"{name!r} (hidden)" for name in hidden]:
        note(f"read the sheet {tables[0].name!r}, and passed over {', '.join(others)}.")
    return tables[0]


class _SheetReader:
    def __init__(
        self, path: Path, sheet: CalamineSheet, details: SheetDetails | None, note: OnNote, as_shown: bool
    ) -> None:
        self._path, self._sheet, self._note = path, sheet, note
        self._knows_formats = details is not None
        self._details = details or SheetDetails()
        self._formats = self._details.formats if as_shown else {}
        self._left = sheet.start[1] if sheet.start else 0

    def rows(self) -> Iterator[GridRow]:
        if not self._sheet.height:
            return
        # A cell merged down over several rows, such as one prompt beside its answers, belongs to each of them.
        ranges = self._sheet.merged_cell_ranges if _has_merges(self._path) else None
        merged = {(top, left): bottom for (top, left), (bottom, _) in ranges or () if bottom > top}
        carried: dict[int, tuple[str, int]] = {}
        hidden = 0
        for index, cells in self._cells():
            if not "".join(cells).strip():
                continue
            for column in range(len(cells) if merged else 0):
                if bottom := merged.get((index, self._left + column)):
                    carried[column] = cells[column], bottom
                elif column in carried and index <= carried[column][1]:
                    cells[column] = carried[column][0]
            hidden += index in self._details.hidden_rows
            yield index + 1, cells
        if hidden:  # a filter left on must not take the bad answers out of a run
            self._note(f"read {plural(hidden, 'hidden row')} too. To leave a row out, delete it.")

    def _cells(self) -> Iterator[tuple[int, list[str]]]:
        formulas: dict[int, dict[int, str]] = {}
        for (row, column), formula in self._details.uncalculated.items():
            formulas.setdefault(row, {})[column - self._left] = _Formula(formula)
        rows: Iterator[list[Any]] = self._sheet.iter_rows(preserve_errors=True)
        # To calamine a formula with no value is no cell, so its rows may end before the last formula.
        blanks = ([""] * self._sheet.width for _ in range(max(formulas, default=0) - (self._sheet.end or (0,))[0]))
        for row, values in enumerate(chain(rows, blanks)):
            cells = [one if type(one) is str else self._text(one, row, at) for at, one in enumerate(values, self._left)]
            for column, formula in formulas.get(row, {}).items():
                if 0 <= column < len(cells):
                    cells[column] = formula
            yield row, cells

    def _text(self, value: Any, row: int, column: int) -> str:
        if isinstance(value, CellError):
            return _ErrorText(value.value)
        if isinstance(value, bool):
            return str(value).upper()
        if code := self._formats.get((row, column)):
            try:
                return show(value, code)
            except (ValueError, ArithmeticError):
                self._note(f"cells with the format {shorten(code)!r} were read as plain values, not as they are shown.")
        elif not self._knows_formats and not isinstance(value, int) and not cell_text(value).isdigit():
            self._note("its numbers and dates were read without their formats. To read them as shown, save it as xlsx.")
        if isinstance(value, datetime.datetime):
            return value.isoformat(" ").removesuffix(" 00:00:00")
        # A spreadsheet shows 15 digits, so that 0.1 + 0.2 is 0.3.
        return cell_text(float(f"{value:.15g}") if isinstance(value, float) and not value.is_integer() else value)
