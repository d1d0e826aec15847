"""Slices that nobody asked for: the columns that sort rows into a few groups. No decision rests on them."""

from collections import defaultdict
from collections.abc import Sequence

from rubricate.analysis.means import MEAN_WIDTH, Mean, SliceKey, Summary
from rubricate.analysis.scales import scale_of, value_of
from rubricate.analysis.stats.cluster_sums import ClusterSums
from rubricate.analysis.summary import case_of, cluster_key
from rubricate.core.case import is_expected
from rubricate.core.score import Score
from rubricate.core.value import to_text

MAX_COLUMNS = 8
MAX_VALUES = 20
MAX_VALUE_LENGTH = 40
CASES_PER_VALUE = 3  # the fewest, on average


class FoundSlices:
    """Follows each column until it turns out to hold too many values, or ones that are not names of groups."""

    def __init__(self) -> None:
        self._columns: dict[str, defaultdict[str, list[int]]] = {}  # the rows that have each value
        self._unsuitable: set[str] = set()
        self._sums = ClusterSums(MEAN_WIDTH)
        self._means: defaultdict[SliceKey, dict[tuple[str, str], Mean]] = defaultdict(dict)  # by metric and side

    def add(self, number: int, row: Sequence[Score]) -> None:
        cells = {name: cell for score in reversed(row) if score.case for name, cell in score.case.columns.items()}
        results, case = None, case_of(row)
        for name, cell in cells.items():
            if cell in (None, "") or name in self._unsuitable or (value := self._follow(name, cell)) is None:
                continue
            self._columns[name][value].append(number)
            means = self._means[name, value]
            results = results or [(one, value_of(one, scale_of(one)), case or cluster_key(one)) for one in row]
            for score, worth, cluster in results:
                if (key := (score.metric, score.candidate)) not in means:
                    means[key] = Mean(scale_of(score), self._sums)
                means[key].add(score, worth, cluster, [])

    def rows(self, cases: Sequence[object]) -> dict[SliceKey, list[int]]:
        """The rows of each slice. `cases` has each row's case, since tries repeat the values of any column."""
        found: dict[SliceKey, list[int]] = {}
        for name, values in self._columns.items():
            filled = {cases[number] for numbers in values.values() for number in numbers}
            if 1 < len(values) <= len(filled) / CASES_PER_VALUE:
                found |= {(name, value): numbers for value, numbers in sorted(values.items())}
        return found

    def means(self, keys: Sequence[SliceKey]) -> dict[SliceKey, list[Summary]]:
        """Call it once, after the last row."""
        self._sums.flush()
        return {key: [mean.summary(*names) for names, mean in self._means[key].items()] for key in keys}

    def _follow(self, name: str, cell: object) -> str | None:
        """The cell as a slice's value, or None once the column is given up."""
        value = to_text(cell).strip() if isinstance(cell, str | int) else None
        has_room = name in self._columns or (len(self._columns) < MAX_COLUMNS and not is_expected(name))
        if has_room and value is not None and len(value) <= MAX_VALUE_LENGTH:
            values = self._columns.setdefault(name, defaultdict(list))
            if value in values or len(values) < MAX_VALUES:
                return value
        self._unsuitable.add(name)
        self._columns.pop(name, None)
        return None
