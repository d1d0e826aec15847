"""Excel and OpenDocument workbooks. Every cell is read as text, as it would be from a CSV file."""

import datetime
import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from rubricate.core.errors import InputError
from rubricate.core.text import column_key
from rubricate.data.notes import OnNote
from rubricate.data.tables.grids import HEAD, GridRow, count_known, find_header, grid_records
from rubricate.data.tables.records import MAX_DOCUMENT, Record, cell_text

MAX_CELLS = 50_000_000  # in the rectangle that a sheet's values span, all of which calamine holds in memory

_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)>')
_UNCALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


class _ErrorText(str):
    """A cell such as #NAME?, which stands where the author's text or number should be."""


def read_workbook(path: Path, known: frozenset[str], note: OnNote) -> Iterator[Record]:
    has_merges = path.suffix.lower() != ".ods"  # calamine cannot list them there
    try:
        if zipfile.is_zipfile(path):
            _check_archive(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = [
                book.get_sheet_by_name(about.name, load_merged_cells=has_merges)
                for about in book.sheets_metadata
                if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
            ]
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"{path}: it cannot be opened as a workbook ({error}). It may be damaged, locked with a password, or a "
            "text file with the wrong extension."
        ) from None

    tables = []
    for sheet in sheets:
        rows = _rows(sheet, has_merges)
        if head := list(islice(rows, HEAD)):
            header, *below = head[find_header(head, known) :]
            if below:
                tables.append((count_known(header[1], known), sheet.name, header, chain(below, rows)))
    # A sheet of notes is passed over, but a second table would be lost unseen.
    enough = min(2, max((table[0] for table in tables), default=0))
    tables = [table for table in tables if table[0] >= enough]
    if len(tables) > 1:
        names = ", ".join(repr(table[1]) for table in tables)
        raise InputError(f"{path}: several sheets hold a table ({names}). Hide all but one, or save each as a file.")
    for _, _, header, body in tables:
        for record in grid_records(str(path), header, body, known):
            for column, cell in record.value.items():
                if type(cell) is _ErrorText:
                    if column_key(column) in known:
                        raise InputError(f"{record.where}: the {column!r} cell holds the spreadsheet error {cell}.")
                    record.value[column] = str(cell)
            yield record


def _rows(sheet: CalamineSheet, has_merges: bool) -> Iterator[GridRow]:
    if not sheet.height:
        return
    # A cell merged down over several rows, such as one prompt beside its answers, belongs to each of them.
    ranges = sheet.merged_cell_ranges if has_merges else None
    merged = {(top, left): bottom for (top, left), (bottom, _) in ranges or () if bottom > top}
    first_column = sheet.start[1] if sheet.start else 0
    carried: dict[int, tuple[str, int]] = {}
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for index, values in enumerate(rows):
        cells = [value if type(value) is str else _text(value) for value in values]
        if not "".join(cells).strip():
            continue
        for column in range(len(cells) if merged else 0):
            if bottom := merged.get((index, first_column + column)):
                carried[column] = cells[column], bottom
            elif column in carried and index <= carried[column][1]:
                cells[column] = carried[column][0]
        yield index + 1, cells


def _text(value: Any) -> str:
    if isinstance(value, CellError):
        return _ErrorText(value.value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return cell_text(value)


def _check_archive(path: Path) -> None:
    """Refuse what calamine would run out of memory on, or would read as empty."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_DOCUMENT:
            raise InputError(f"{path}: it unpacks to more than {MAX_DOCUMENT:,} bytes. Save it as CSV or JSON Lines.")
        for member in archive.namelist():
            if member.startswith("xl/worksheets/") and member.endswith(".xml"):
                _check_sheet(path, archive.read(member))


def _check_sheet(path: Path, xml: bytes) -> None:
    width = height = 0
    letters: set[bytes] = set()
    for cell in _FILLED_CELL.finditer(xml):
        letters.add(cell[1])
        height = max(height, int(cell[2]))
    for name in letters:
        width = max(width, sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(name))))
    if width * height > MAX_CELLS:
        raise InputError(
            f"{path}: a sheet spans {height:,} rows and {width:,} columns, past the limit of {MAX_CELLS:,} cells. "
            "Delete any stray cell far from the table."
        )
    for formula in _UNCALCULATED.finditer(xml):
        opening = _FILLED_CELL.match(xml, xml.rfind(b"<c ", 0, formula.start()))
        if opening and b't="str"' not in opening[0]:  # which marks a formula whose result is empty text
            raise InputError(
                f"{path}, cell {(opening[1] + opening[2]).decode()}: it holds a formula that was never calculated. If "
                "it is text that starts with '=', write the file as CSV or JSON Lines; else open it and save it again."
            )
