"""Sums for each cluster of rows, in memory that does not grow with the rows."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from weakref import finalize

CLUSTERS_IN_MEMORY = 20_000


class ClusterSums:
    """Adds up `width` numbers for each series and cluster. Past a limit the sums move to a temporary database."""

    def __init__(self, width: int) -> None:
        self._columns = [f"n{number}" for number in range(width)]
        self._receivers: list[Callable[..., None]] = []
        self._sums: dict[tuple[int, str], Sequence[float]] = {}
        self._database: sqlite3.Connection | None = None

    def new_series(self, receive: Callable[..., None]) -> int:
        """Its number. `flush` will call `receive` with the name and the sums of each of its clusters."""
        self._receivers.append(receive)
        return len(self._receivers) - 1

    def add(self, series: int, cluster: str, *numbers: float) -> None:
        earlier = self._sums.get((series, cluster))
        self._sums[series, cluster] = (
            numbers if earlier is None else tuple(map(sum, zip(earlier, numbers, strict=True)))
        )
        if len(self._sums) > CLUSTERS_IN_MEMORY:
            self._spill()

    def flush(self) -> None:
        """Hands every cluster to its series. Call it once, after the last row."""
        for series, *sums in self._clusters():
            self._receivers[series](*sums)

    def _clusters(self) -> Iterator[Sequence[Any]]:
        if self._database is None:
            return ((*key, *sums) for key, sums in self._sums.items())
        self._spill()
        totals = ", ".join(f"sum({column})" for column in self._columns)
        return self._database.execute(f"SELECT series, cluster, {totals} FROM sums GROUP BY cluster, series")

    def _spill(self) -> None:
        if self._database is None:
            # With an empty name, SQLite keeps the database in a file of its own and deletes it on closing.
            self._database = sqlite3.connect("", check_same_thread=False)
            self._database.execute(f"CREATE TABLE sums (series, cluster, {', '.join(self._columns)})")
            finalize(self, self._database.close)
        with self._database:
            insert = f"INSERT INTO sums VALUES (?, ?{', ?' * len(self._columns)})"
            self._database.executemany(insert, ((*key, *sums) for key, sums in self._sums.items()))
        self._sums.clear()
