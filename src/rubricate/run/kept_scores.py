"""The scores of a run from Python, kept in a temporary file that lives as long as they do."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any, overload

from rubricate.analysis.sides import Sides
from rubricate.core.score import RunRecord, Score
from rubricate.run.row import own_scores
from rubricate.storage.spool import ScoreSpool, SpoolFile

_BYTES_IN_MEMORY = 2**22  # so a small result holds no file open


def row_spool(rows: Iterable[list[Score]] = ()) -> ScoreSpool:
    """Where a run puts each row's scores, a saved baseline's included."""
    spool = ScoreSpool(SpoolFile(_BYTES_IN_MEMORY))
    for row in rows:
        spool.append(row)
    return spool


class KeptScores(Sequence[Score]):
    """A run's own scores, by row, candidate and metric. Each is read anew, so changing it changes nothing here."""

    def __init__(self, rows: ScoreSpool, sides: Sides, record: RunRecord | None) -> None:
        self.rows, self._sides, self._record = rows, sides, record

    def own_rows(self) -> Iterator[list[Score]]:
        """The last score gets the record of the run as it ended, which was not known when it was kept."""
        latest = None
        for row in self.rows:
            if scores := own_scores(row, self._sides):
                if latest:
                    yield latest
                latest = scores
        if latest:
            latest[-1].run = self._record
            yield latest

    def __iter__(self) -> Iterator[Score]:
        return chain.from_iterable(self.own_rows())

    def __len__(self) -> int:
        return self._index[1][-1]

    @overload
    def __getitem__(self, index: int) -> Score: ...

    @overload
    def __getitem__(self, index: slice) -> list[Score]: ...

    def __getitem__(self, index: int | slice) -> Score | list[Score]:
        if isinstance(found := range(len(self))[index], range):
            return [self[number] for number in found]
        places, starts = self._index
        row = bisect_right(starts, found) - 1
        score = own_scores(self.rows.at(places[row]), self._sides)[found - starts[row]]
        if found == len(self) - 1:
            score.run = self._record
        return score

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | KeptScores) and all(a == b for a, b in zip_longest(self, other))

    def __add__(self, other: Iterable[Score]) -> list[Score]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Score]) -> list[Score]:
        return [*other, *self]

    def __repr__(self) -> str:
        return f"<{len(self):,} scores>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (list(self.rows), self._sides, self._record)

    @cached_property
    def _index(self) -> "tuple[array[int], array[int]]":
        """Each row's place; and the number of its first score, then the count of all."""
        places, starts = array("Q"), array("Q", [0])
        for place, row in enumerate(self.rows):
            places.append(place)
            starts.append(starts[-1] + len(own_scores(row, self._sides)))
        return places, starts


def _unpickled(rows: list[list[Score]], sides: Sides, record: RunRecord | None) -> KeptScores:
    return KeptScores(row_spool(rows), sides, record)
