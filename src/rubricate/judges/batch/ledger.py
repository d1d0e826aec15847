"""What a batch folder remembers between runs: the replies taken in, and the batches still at a provider."""

import math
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
_FORMAT_2 = (
    "ALTER TABLE replies ADD COLUMN round INTEGER DEFAULT 0",  # of the latest file or batch that held the reply
    "UPDATE replies SET round = -rowid",  # in format 1 the first reply won
    "CREATE TABLE queue_limits (judge TEXT PRIMARY KEY, tokens REAL, requests REAL)",
)
_decode = msgspec.json.Decoder(Reply).decode


class Ledger:
    """A batch folder's database. Replies are kept unchecked, since only a question can say if its reply is good."""

    def __init__(self, path: Path) -> None:
        self._database = open_database(path, [_FORMAT_1, _FORMAT_2])
        self._database.execute("CREATE TEMP TABLE wanted (id TEXT PRIMARY KEY)")
        self._before = self._database.execute("SELECT coalesce(max(rowid), 0) FROM replies").fetchone()[0]

    def take_in(self, replies: Iterable[tuple[str, Reply | JudgeError]]) -> None:
        """Records one file's or batch's replies as the latest. One taken in before models were recorded is not new."""
        known = "UPDATE replies SET round = :round WHERE id = :id AND reply IN (:reply, :bare)"
        with self._transaction():
            round_ = self._database.execute("SELECT coalesce(max(round), 0) + 1 FROM replies").fetchone()[0]
            for custom_id, one in replies:
                reply = Reply(str(one), failure=one.kind) if isinstance(one, JudgeError) else one
                bare = to_json(replace(reply, model=None))
                row = {"id": custom_id, "reply": to_json(reply), "bare": bare, "round": round_}
                if not self._database.execute(known, row).rowcount:
                    self._database.execute("INSERT INTO replies (id, reply, round) VALUES (:id, :reply, :round)", row)

    def replies(self, custom_id: str) -> list[tuple[Reply, int, bool]]:
        """Every reply to a request, oldest first, each with its round and whether it is read for the first time."""
        query = "SELECT reply, round, seen FROM replies WHERE id = ? ORDER BY round, rowid"
        rows = self._database.execute(query, (custom_id,))
        found = [(_decode(reply), round_, not seen) for reply, round_, seen in rows]
        if any(new for _, _, new in found):
            self._database.execute("UPDATE replies SET seen = 1 WHERE id = ?", (custom_id,))
        return found

    def answered_twice(self) -> list[str]:
        """The requests that have several replies, not counting failures."""
        answers = "SELECT id FROM replies WHERE json_extract(CAST(reply AS TEXT), '$.failure') IS NULL"
        return [custom_id for (custom_id,) in self._database.execute(f"{answers} GROUP BY id HAVING count(*) > 1")]

    def queue_limit(self, judge: str) -> tuple[float, float] | None:
        """The most tokens and requests to have waiting at this judge, if a batch has been too large for it."""
        row = self._database.execute("SELECT tokens, requests FROM queue_limits WHERE judge = ?", (judge,)).fetchone()
        return (row[0], row[1]) if row else None

    def lower_queue_limit(self, judge: str, batch_id: str, named: int | None) -> None:
        """To the tokens that the provider named if that is news, and otherwise to half of this batch's requests."""
        tokens, requests = self.queue_limit(judge) or (math.inf, math.inf)
        if named and named < tokens:
            tokens = named
        else:
            size = self._database.execute("SELECT count(*) FROM submitted WHERE batch = ?", (batch_id,)).fetchone()[0]
            requests = max(size // 2, 1)
        self._database.execute("INSERT OR REPLACE INTO queue_limits VALUES (?, ?, ?)", (judge, tokens, requests))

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
