"""What CSV files and worksheets share: finding the header, and turning the rows below it into records."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import median_low

from rubricate.core.errors import InputError
from rubricate.core.text import column_key, one_line, plural, shorten
from rubricate.data.notes import OnNote
from rubricate.data.tables.records import Record

HEAD = 30  # rows among which the header is sought

GridRow = tuple[int, list[str]]  # its number as a spreadsheet shows it, and its cells


def filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def count_known(cells: Sequence[str], known: frozenset[str]) -> int:
    return len(known.intersection(column_key(cell) for cell in cells if len(cell) < 200))


def find_header(head: Sequence[GridRow], known: frozenset[str]) -> int:
    """The index of the header among a table's first rows, none of them empty. What stands above it is a title."""
    widths = [_width(cells) for _, cells in head]
    hits = [count_known(cells, known) for _, cells in head]
    for index in range(1, len(head)):
        is_under_a_row = head[index - 1][0] + 1 == head[index][0] and max(widths[:index]) >= max(widths[index], 2)
        if hits[index] == 1 and is_under_a_row:  # one known word inside a table is data
            hits[index] = 0
    wide = [width >= median_low(widths[index + 1 :] or [0]) for index, width in enumerate(widths)]
    for index, count in enumerate(hits):
        if count > 1 or (count and wide[index]):
            return index
    return hits.index(1) if any(hits) else wide.index(True)


def _width(cells: Sequence[str]) -> int:
    """Its filled cells, and the blank one that pandas leaves above an index."""
    count = filled(cells)
    return count + 1 if count > 1 and not cells[0].strip() else count


def note_titles(titles: Sequence[GridRow], note: OnNote) -> None:
    if titles:
        text = shorten(one_line(" ".join(cell for _, cells in titles for cell in cells)), 200)
        note(f"passed over {plural(len(titles), 'row')} above the header: {text!r}.")


def grid_records(name: str, header: GridRow, rows: Iterable[GridRow], known: frozenset[str]) -> Iterator[Record]:
    titles = header[1]
    names = _column_names(f"{name}, row {header[0]}", titles, known)
    unnamed = [names[index] for index, title in enumerate(titles) if not title.strip()]
    for number, cells in rows:
        if cells == titles:  # files joined end to end repeat their header
            continue
        if len(cells) < len(names):
            cells = cells + [""] * (len(names) - len(cells))
        value = dict(zip(names, cells, strict=False))
        for column in unnamed:
            if not value[column]:
                del value[column]
        yield Record(f"{name}, row {number}", value)


def _column_names(where: str, titles: Sequence[str], known: frozenset[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for position, title in enumerate(titles, 1):
        name = title.strip() or f"column {position}"
        key = column_key(name)
        if seen[key] and key in known:
            raise InputError(f"{where}: two columns are named {name!r}. Rename or remove one.")
        seen[key] += 1
        names.append(name if seen[key] == 1 else f"{name} ({seen[key]})")
    return names
