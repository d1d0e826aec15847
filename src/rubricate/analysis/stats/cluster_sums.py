"""Sums for each cluster of rows, in memory that does not grow with the rows."""

import sqlite3
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import groupby, islice
from operator import add, itemgetter
from typing import Any
from weakref import finalize

CLUSTERS_IN_MEMORY = 20_000

Sums = dict[str, tuple[Any, ...]]  # by cluster


class _Terms(list[float]):
    """A sum that is put off. Adding it to a number adds each term in turn, so it rounds as one running sum does."""

    def __iadd__(self, term: Any) -> "_Terms":  # type: ignore[override, misc]
        self.append(term)
        return self

    def __radd__(self, total: float) -> float:
        return reduce(add, self, total)


class ClusterSums:
    """Adds up `width` numbers for each series and cluster. Past a limit the sums move to a temporary database.

    One that is `for_merging` leaves the adding to the one that it is merged into, since the order affects rounding.
    """

    def __init__(self, width: int, *, for_merging: bool = False) -> None:
        self._for_merging = for_merging
        self._put_off: dict[int, list[tuple[str, tuple[float, ...]]]] = {}  # by series
        self._columns = [f"n{number}" for number in range(width)]
        self._receivers: list[Callable[[Sums], None]] = []
        self._sums: list[Sums] = []  # by series
        self._held = 0
        self._database: sqlite3.Connection | None = None

    def new_series(self, receive: Callable[[Sums], None]) -> int:
        """Its number. `flush` will call `receive` with its clusters, a block at a time."""
        self._receivers.append(receive)
        self._sums.append({})
        return len(self._sums) - 1

    def zero(self) -> Any:
        """The start of a running total that is kept beside these sums."""
        return _Terms() if self._for_merging else 0.0

    def add(self, series: int, cluster: str, numbers: tuple[float, ...]) -> None:
        sums = self._sums[series]
        if cluster in sums:
            if self._for_merging:
                self._put_off.setdefault(series, []).append((cluster, numbers))
            else:
                sums[cluster] = tuple(map(add, sums[cluster], numbers))
            return
        sums[cluster] = numbers
        self._held += 1
        if self._held > CLUSTERS_IN_MEMORY:
            self._spill()

    def merge(self, series: int, other: "ClusterSums", theirs: int) -> None:
        """Adds the series `theirs` of `other` to `series`."""
        other._unspill()
        sums, more = self._sums[series], other._sums[theirs]
        shared = {cluster: tuple(map(add, sums[cluster], more[cluster])) for cluster in sums.keys() & more.keys()}
        sums |= more
        sums |= shared
        self._held += len(more) - len(shared)
        for cluster, numbers in other._put_off.get(theirs, ()):
            self.add(series, cluster, numbers)
        if self._held > CLUSTERS_IN_MEMORY:
            self._spill()

    def flush(self) -> None:
        """Hands every cluster to its series. Call it once, after the last row."""
        for series, block in self._blocks():
            self._receivers[series](block)

    def __getstate__(self) -> dict[str, Any]:
        self._unspill()
        return vars(self)

    def _blocks(self) -> Iterator[tuple[int, Sums]]:
        if self._database is None:
            yield from enumerate(self._sums)
            return
        self._spill()
        totals = ", ".join(f"sum({column})" for column in self._columns)
        found = self._database.execute(f"SELECT series, cluster, {totals} FROM sums GROUP BY series, cluster")
        for series, rows in groupby(found, itemgetter(0)):
            while block := {row[1]: row[2:] for row in islice(rows, CLUSTERS_IN_MEMORY)}:
                yield series, block

    def _spill(self) -> None:
        if self._database is None:
            # With an empty name, SQLite keeps the database in a file of its own and deletes it on closing.
            self._database = sqlite3.connect("", check_same_thread=False)
            self._database.execute(f"CREATE TABLE sums (series, cluster, {', '.join(self._columns)})")
            finalize(self, self._database.close)
        rows = ((series, name, *numbers) for series, sums in enumerate(self._sums) for name, numbers in sums.items())
        with self._database:
            self._database.executemany(f"INSERT INTO sums VALUES (?, ?{', ?' * len(self._columns)})", rows)
        self._sums, self._held = [{} for _ in self._sums], 0

    def _unspill(self) -> None:
        if self._database is not None:
            for series, block in self._blocks():
                self._sums[series] |= block
                self._held += len(block)
            self._database.close()
            self._database = None
