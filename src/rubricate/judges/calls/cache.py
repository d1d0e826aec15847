"""Good replies, kept in SQLite. The cache is also a run's checkpoint."""

import asyncio
import hashlib
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from rubricate.core.conversation import Media
from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import Question
from rubricate.core.text import later_format, option
from rubricate.core.value import digest, to_json
from rubricate.judges.providers.base import Reply

SCRATCH_REPLIES = 200_000  # how many replies a scratch cache keeps, so that a server's does not grow for ever

# The statements that lead to each format, from the one before.
_FORMATS = (
    ["CREATE TABLE IF NOT EXISTS replies (key BLOB NOT NULL UNIQUE, reply TEXT NOT NULL)"],
    [
        "ALTER TABLE replies ADD COLUMN model TEXT",
        "CREATE TABLE models (identity TEXT PRIMARY KEY, names TEXT NOT NULL)",  # a hash, and one name a line
    ],
)
_LOCK_WAIT = 30


def cache_folder(setting: str | Path | bool) -> Path | None:
    if setting is False:
        return None
    if chosen := (os.environ.get("RUBRICATE_CACHE") if setting is True else setting):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("rubricate")


async def cache_key(identity: str, question: Question, vote: int) -> bytes:
    """A hash of the request. Changing what goes in here makes every stored reply a miss."""
    media = [await asyncio.to_thread(_media_digest, one) for one in question.media] if question.media else []
    parts = question.parts
    request = (identity, vote, question.kind, question.system, question.material, question.task, question.schema)
    instructions = [question.instructions] if question.instructions else []
    chat = [question.chat] if question.chat else []
    try:
        return hashlib.sha256(to_json((request, parts, media, *instructions, *chat))).digest()[:20]
    except UnicodeEncodeError:
        raise JudgeError("bad_input", "The text holds half of a surrogate pair, so it is not valid Unicode.") from None


def _media_digest(media: Media) -> tuple[str, str | None]:
    if media.data is not None:
        return media.mime_type, hashlib.sha256(media.data).hexdigest()
    if media.path is None:
        return media.mime_type, media.uri
    try:
        with open(media.path, "rb") as file:
            return media.mime_type, hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise JudgeError("bad_input", f"Cannot read {media.path}: {error.strerror}.") from None


def open_database(path: Path, formats: Sequence[Sequence[str]]) -> sqlite3.Connection:
    """A private database in which each statement survives kill -9, and which several processes may share.

    It is brought up to the last of `formats`, each of which is the statements that lead to it from the one before.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():  # closing any handle on an open database would drop this process's locks on it
        path.touch(mode=0o600)
    database = sqlite3.connect(path, timeout=_LOCK_WAIT, isolation_level=None, check_same_thread=False)
    try:
        found = _format_of(database, path, len(formats))
        _use_log(database)
        if found < len(formats):
            database.execute("BEGIN IMMEDIATE")
            with database:
                # Read again under the lock, since another process may have got there first.
                for statement in chain(*formats[_format_of(database, path, len(formats)) :]):
                    database.execute(statement)
                database.execute(f"PRAGMA user_version = {len(formats)}")
        database.execute("SELECT count(*) FROM sqlite_master")  # reloads the tables' shapes, if another changed them
    except BaseException:
        database.close()
        raise
    return database


def scratch_database(formats: Sequence[Sequence[str]]) -> sqlite3.Connection:
    """One in a temporary file that SQLite deletes."""
    database = sqlite3.connect("", isolation_level=None, check_same_thread=False)
    database.executescript(";".join(chain(*formats)))
    return database


def _format_of(database: sqlite3.Connection, path: Path, latest: int) -> int:
    found: int = database.execute("PRAGMA user_version").fetchone()[0]
    if found > latest:
        raise UsageError(f"{later_format(path, found)} Or use another folder.")
    return found


def _use_log(database: sqlite3.Connection) -> None:
    # SQLite does not wait for this one lock, so two processes that start together must take turns.
    deadline = time.monotonic() + _LOCK_WAIT
    while True:
        try:
            database.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    database.execute("PRAGMA synchronous = NORMAL")
    database.execute("PRAGMA wal_autocheckpoint = 4000")  # pages; at each checkpoint the event loop waits for the disk


class Cache:
    """Replies by their keys, in a database that is opened on first use.

    With no folder it is a scratch file that SQLite deletes, which keeps memory flat.
    A cache that cannot be opened is a UsageError. One that fails later is a JudgeError, so finished rows are kept.
    """

    def __init__(self, folder: Path | None) -> None:
        self._path = folder / "replies.sqlite" if folder else None
        self._database: sqlite3.Connection | None = None

    def get(self, key: bytes) -> Reply | None:
        row, _ = self._execute("SELECT reply, model FROM replies WHERE key = ?", key)
        return Reply(row[0], model=row[1]) if row else None

    def put(self, key: bytes, reply: Reply, *, replace: bool = False) -> Reply | None:
        """Stores the reply's text and model. Without `replace`, one that is already there stays, and is returned."""
        insert = f"INSERT OR {'REPLACE' if replace else 'IGNORE'} INTO replies (key, reply, model) VALUES (?, ?, ?)"
        _, added = self._execute(insert, key, reply.text, reply.model)
        if self._path is None and (number := added.lastrowid or 0) > SCRATCH_REPLIES:
            self._execute("DELETE FROM replies WHERE rowid <= ?", number - SCRATCH_REPLIES)
        return None if added.rowcount else self.get(key)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """One commit for all that is stored inside. Other processes cannot write meanwhile, so nothing is awaited."""
        self._execute("BEGIN IMMEDIATE")
        try:
            yield
            self._execute("COMMIT")
        finally:
            if self._open().in_transaction:
                self._execute("ROLLBACK")

    def remove(self, key: bytes) -> None:
        self._execute("DELETE FROM replies WHERE key = ?", key)

    def models(self, identity: str) -> frozenset[str]:
        """The models that were last known to answer there."""
        row, _ = self._execute("SELECT names FROM models WHERE identity = ?", digest(identity))
        return frozenset(row[0].split("\n") if row else ())

    def set_models(self, identity: str, models: frozenset[str]) -> None:
        self._execute("INSERT OR REPLACE INTO models VALUES (?, ?)", digest(identity), "\n".join(sorted(models)))

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def _execute(self, statement: str, *values: object) -> tuple[Any, sqlite3.Cursor]:
        """The first row, if any, and the cursor."""
        try:
            cursor = (self._database or self._open()).execute(statement, values)
            return cursor.fetchone(), cursor
        except sqlite3.Error as error:
            raise JudgeError("interrupted", self._explain(error)) from None

    def _open(self) -> sqlite3.Connection:
        if self._database is None:
            try:
                self._database = open_database(self._path, _FORMATS) if self._path else scratch_database(_FORMATS)
            except (sqlite3.Error, OSError) as error:
                raise UsageError(self._explain(error)) from None
        return self._database

    def _explain(self, error: Exception) -> str:
        if self._path is None:
            return f"Cannot use the folder for temporary files ({error}). Free some space there and run again."
        elsewhere = option("cache", "DIR")
        if type(error) is sqlite3.DatabaseError:  # its subclasses are about the disk or a lock
            return f"The cache {self._path} is damaged ({error}). Delete it, or name another folder with {elsewhere}."
        return (
            f"Cannot use the cache {self._path} ({error}). Check that the disk has space and that the folder is "
            f"writable, or name another with {elsewhere}. The same command then resumes."
        )
