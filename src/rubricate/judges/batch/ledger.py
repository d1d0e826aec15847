"""What a batch folder remembers between runs: the replies taken in, and the batches still at a provider."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from rubricate.core.errors import JudgeError
from rubricate.core.value import to_json
from rubricate.judges.calls.cache import open_database
from rubricate.judges.providers.base import Reply

_FORMAT_1 = (
    "CREATE TABLE IF NOT EXISTS replies (id TEXT, reply BLOB, seen INTEGER DEFAULT 0, UNIQUE (id, reply))",
    "CREATE TABLE IF NOT EXISTS submitted (id TEXT PRIMARY KEY, batch TEXT, judge TEXT)",
)
_decode = msgspec.json.Decoder(Reply).decode


class Ledger:
    """A batch folder's database. Replies are kept unchecked, since only a question can say if its reply is good."""

    def __init__(self, path: Path) -> None:
        self._database = open_database(path, [_FORMAT_1])
        self._database.execute("CREATE TEMP TABLE wanted (id TEXT PRIMARY KEY)")
        self._before = self._database.execute("SELECT coalesce(max(rowid), 0) FROM replies").fetchone()[0]

    def take_in(self, replies: Iterable[tuple[str, Reply | JudgeError]]) -> None:
        """Adds those that are new. One that was taken in before models were recorded is not new."""
        insert = (
            "INSERT OR IGNORE INTO replies (id, reply) SELECT :id, :reply "
            "WHERE NOT EXISTS (SELECT 1 FROM replies WHERE id = :id AND reply = :bare)"
        )
        with self._transaction():
            for custom_id, one in replies:
                reply = Reply(str(one), failure=one.kind) if isinstance(one, JudgeError) else one
                bare = to_json(replace(reply, model=None))
                self._database.execute(insert, {"id": custom_id, "reply": to_json(reply), "bare": bare})

    def replies(self, custom_id: str) -> list[tuple[Reply, bool]]:
        """Every reply to a request, oldest first, each with whether it is being read for the first time."""
        query = "SELECT reply, seen FROM replies WHERE id = ? ORDER BY rowid"
        found = [(_decode(reply), not seen) for reply, seen in self._database.execute(query, (custom_id,))]
        if any(new for _, new in found):
            self._database.execute("UPDATE replies SET seen = 1 WHERE id = ?", (custom_id,))
        return found

    def unclaimed(self) -> int:
        """How many of the replies that arrived in this run no question has asked for."""
        query = "SELECT count(*) FROM replies WHERE rowid > ? AND NOT seen"
        return int(self._database.execute(query, (self._before,)).fetchone()[0])

    def want(self, custom_id: str) -> None:
        """Notes that this run has put the request aside."""
        self._database.execute("INSERT OR IGNORE INTO wanted VALUES (?)", (custom_id,))

    def is_wanted(self, custom_id: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM wanted WHERE id = ?", (custom_id,)).fetchone())

    def submitted(self, judge: str, batch_id: str, custom_ids: list[str]) -> None:
        with self._transaction():
            rows = ((custom_id, batch_id, judge) for custom_id in custom_ids)
            self._database.executemany("INSERT OR REPLACE INTO submitted VALUES (?, ?, ?)", rows)

    def batch_of(self, custom_id: str) -> str | None:
        row = self._database.execute("SELECT batch FROM submitted WHERE id = ?", (custom_id,)).fetchone()
        return str(row[0]) if row else None

    def open_batches(self, judge: str) -> list[str]:
        query = "SELECT DISTINCT batch FROM submitted WHERE judge = ?"
        return [batch_id for (batch_id,) in self._database.execute(query, (judge,))]

    def end_batch(self, batch_id: str) -> None:
        self._database.execute("DELETE FROM submitted WHERE batch = ?", (batch_id,))

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._database.execute("BEGIN IMMEDIATE")
        with self._database:
            yield
