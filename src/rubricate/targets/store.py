"""Apps' answers, kept as they arrive so that a run can be resumed. The store lies beside the judges' cache."""

import sqlite3
import time
from pathlib import Path
from typing import Any

from rubricate.core.errors import RubricateError
from rubricate.core.text import option
from rubricate.judges.calls.cache import open_database, scratch_database

KEPT_SECONDS = 30 * 24 * 3600

_FORMATS = (
    [
        "CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, used REAL NOT NULL)",
        "CREATE TABLE answers (run INTEGER, question TEXT, answer BLOB NOT NULL, PRIMARY KEY (run, question))",
        "CREATE TABLE latencies (key BLOB PRIMARY KEY, seconds REAL NOT NULL)",  # of models' cached replies
    ],
)


class AnswerStore:
    """Holds only the last run of each target on each set of questions.

    With no folder it keeps nothing, or with `scratch` nothing once it is closed.
    """

    def __init__(self, folder: Path | None, *, scratch: bool = False) -> None:
        self._scratch = scratch
        self._path = folder / "answers.sqlite" if folder else None
        self._database: sqlite3.Connection | None = None

    def find(self, key: str) -> int | None:
        """The last run with this key."""
        run: int | None = self._one("SELECT id FROM runs WHERE key = ?", key)
        return run

    def begin(self, key: str, *, resume: bool) -> int | None:
        """Without `resume` the earlier run is forgotten now, so that no later one can mix its answers with these."""
        now = time.time()
        if not resume:
            self.forget(key)
        self._one("INSERT INTO runs (key, used) VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET used = ?2", key, now)
        self._one("DELETE FROM runs WHERE used < ?", now - KEPT_SECONDS)
        self._one("DELETE FROM answers WHERE run NOT IN (SELECT id FROM runs)")
        return self.find(key)

    def forget(self, key: str) -> None:
        self._one("DELETE FROM runs WHERE key = ?", key)

    def get(self, run: int | None, question: str) -> bytes | None:
        answer: bytes | None = self._one("SELECT answer FROM answers WHERE (run, question) = (?, ?)", run, question)
        return answer

    def put(self, run: int | None, question: str, answer: bytes) -> None:
        self._one("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", run, question, answer)

    def drop(self, run: int | None, question: str) -> None:
        self._one("DELETE FROM answers WHERE (run, question) = (?, ?)", run, question)

    def latency(self, key: bytes, measured: float | None) -> float | None:
        """Keeps a measured latency, or gives the one that was measured when a cached reply was new."""
        if measured is None:
            stored: float | None = self._one("SELECT seconds FROM latencies WHERE key = ?", key)
            return stored
        self._one("INSERT OR REPLACE INTO latencies VALUES (?, ?)", key, measured)
        return measured

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def _one(self, statement: str, *values: object) -> Any:
        if self._path is None and not self._scratch:
            return None
        try:
            if self._database is None:
                self._database = open_database(self._path, _FORMATS) if self._path else scratch_database(_FORMATS)
            row = self._database.execute(statement, values).fetchone()
        except (sqlite3.Error, OSError) as error:
            raise RubricateError(
                f"Cannot keep the app's answers in {self._path or 'the temporary folder'} ({error}). Check that the "
                f"disk has space and that the folder is writable, or name another with {option('cache', 'DIR')}."
            ) from None
        return row and row[0]
