"""CSV and TSV, with any of the usual separators."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice

from rubricate.core.errors import InputError
from rubricate.core.patterns import lazy_pattern
from rubricate.core.text import column_key, plural
from rubricate.data.notes import OnNote
from rubricate.data.tables.grids import HEAD, GridRow, count_known, filled, find_header, grid_records, note_titles
from rubricate.data.tables.records import MAX_ROW, Record

_SEPARATORS = ",;\t|"
_DECLARATION = lazy_pattern(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_FORMULA = lazy_pattern(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_NEGATIVE_NUMBER = lazy_pattern(r"-[0-9]+(\.[0-9]+)?")


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and guard(text[1:]) == text else text


def read_delimited(
    name: str, lines: Iterator[str], known: frozenset[str], essential: Mapping[str, str], note: OnNote
) -> Iterator[Record]:
    """A row may leave out its last cells, unless one of them is in an `essential` column."""
    csv.field_size_limit(max(MAX_ROW, csv.field_size_limit()))
    start = _first_lines(lines)
    declared = _DECLARATION.fullmatch(start[0]) if start and start[0][4:5] not in '"\r\n' else None
    if declared:
        del start[0]
    usual = _SEPARATORS if not name.lower().endswith(".tsv") else f"\t{_SEPARATORS}"
    trials = [(separator, _head(start, separator)) for separator in (declared[1] if declared else usual)]
    separator, head = max(trials, key=lambda trial: _fit(trial[1], known))
    if not head:
        return
    position = find_header(head, known)
    number, titles = head[position]
    note_titles(head[:position], note)
    spaced = len(titles) > 1 and titles[0] == titles[0].lstrip() and all(title[:1] == " " for title in titles[1:])
    rows = _rows(name, chain(start, lines), separator, spaced, number)
    header = next(rows)
    yield from grid_records(name, header, _aligned(name, rows, header[1], separator, essential), known)


def _first_lines(lines: Iterator[str]) -> list[str]:
    start, size = [], 0
    for line in lines:
        start.append(line)
        if (size := size + len(line)) > 100_000:
            break
    return start


def _head(lines: list[str], separator: str) -> list[GridRow]:
    rows = enumerate(csv.reader(lines, delimiter=separator), 1)
    return list(islice((row for row in rows if filled(row[1])), HEAD))


def _fit(head: list[GridRow], known: frozenset[str]) -> tuple[float, ...]:
    """How much the first rows look like a table when they are split one way."""
    if not head:
        return ()
    table = [cells for _, cells in head[find_header(head, known) :]]
    regular = sum(len(cells) == len(table[0]) for cells in table) / len(table)
    return count_known(table[0], known), len(table[0]) > 1, regular * len(table) / len(head)


def _rows(name: str, lines: Iterable[str], separator: str, spaced: bool, header_number: int) -> Iterator[GridRow]:
    """The rows that are not empty, from the header on."""
    taken: list[str] = []  # the lines of the row being read

    def source() -> Iterator[str]:
        size = 0
        for line in lines:
            size = size + len(line) if taken else len(line)
            if size > MAX_ROW:
                raise InputError(
                    f"{name}, row {number}: it is past the limit of {MAX_ROW:,} characters a row. Is a quote left open?"
                )
            taken.append(line)
            yield line

    reader = csv.reader(source(), delimiter=separator, skipinitialspace=spaced, strict=True)
    number = width = 0
    while True:
        number += 1
        taken.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if len(taken) != 1 or (separator != "\t" and number >= header_number) or "end of data" in str(error):
                raise InputError(
                    f"{name}, row {number}: a cell starts with a quote that is not closed at the cell's end. "
                    'Put the whole cell in quotes, and write each quote inside it twice: "She said ""hi""".'
                ) from None
            cells = taken[0].rstrip("\r\n").split(separator)  # many programs write TSV with no quoting at all
        if len(taken) > 1 and separator == "\t" and _are_rows(taken, width):
            raise InputError(
                f"{name}, row {number}: a quote joins {len(taken)} lines that each look like a whole row. If they are "
                'rows, put the cell in quotes and write its own quote twice: """To be". If not, use CSV or JSON Lines.'
            )
        if number == header_number:
            width = len(cells)
        # In a table of one column, "" is an empty cell, where a blank line is nothing.
        if number >= header_number and cells and (cells[0].strip() or filled(cells) or (width == 1 and cells == [""])):
            yield number, cells


def _are_rows(lines: list[str], width: int) -> bool:
    """Whether TSV lines that a quote joins could as well be rows of a file that has no quoting."""
    return width > 1 and all(line.count("\t") == width - 1 for line in lines if line.strip("\r\n"))


def _aligned(
    name: str, rows: Iterable[GridRow], titles: list[str], separator: str, essential: Mapping[str, str]
) -> Iterator[GridRow]:
    """A row of another length usually means an unquoted separator or line break, which moves text between columns."""
    width = len(titles)
    keys = [column_key(title) for title in titles]
    needed = [key for key in keys if key in essential and (essential[key] == key or essential[key] not in keys)]
    least = keys.index(needed[-1]) + 1 if needed else 0
    for number, cells in rows:
        if len(cells) != width and (len(cells) < least or filled(cells[width:])):
            raise InputError(
                f"{name}, row {number}: it has {plural(len(cells), 'cell')}, and the header has {width}. "
                f"Put quotes around any cell that holds {separator!r} or a line break, and keep the separators of "
                "empty cells."
            )
        yield number, cells
