"""Good replies, kept in SQLite. The cache is also a run's checkpoint."""

import asyncio
import hashlib
import os
import sqlite3
import time
from pathlib import Path

from rubricate.core.conversation import Media
from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import Question
from rubricate.core.text import option
from rubricate.core.value import to_json

CACHE_FORMAT = 1
SCRATCH_REPLIES = 200_000  # how many replies a scratch cache keeps, so that a server's does not grow for ever

_TABLE = "CREATE TABLE IF NOT EXISTS replies (key BLOB NOT NULL UNIQUE, reply TEXT NOT NULL)"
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
    media = [await asyncio.to_thread(_media_digest, one) for one in question.media]
    parts = question.parts
    request = (identity, vote, question.kind, question.system, question.material, question.task, question.schema)
    try:
        return hashlib.sha256(to_json((request, parts, media))).digest()[:20]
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


def open_database(path: Path, version: int, *tables: str) -> sqlite3.Connection:
    """A private database in which each statement survives kill -9, and which several processes may share."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():  # closing any handle on an open database would drop this process's locks on it
        path.touch(mode=0o600)
    database = sqlite3.connect(path, timeout=_LOCK_WAIT, isolation_level=None, check_same_thread=False)
    try:
        if (found := database.execute("PRAGMA user_version").fetchone()[0]) > version:
            raise UsageError(f"{path} was written by a later release of rubricate. Upgrade, or use another folder.")
        _use_log(database)
        if not found:
            for table in tables:
                database.execute(table)
            database.execute(f"PRAGMA user_version = {version}")
    except BaseException:
        database.close()
        raise
    return database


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


class Cache:
    """Replies by their keys, in a database that is opened on first use.

    With no folder it is a scratch file that SQLite deletes, which keeps memory flat.
    A cache that cannot be opened is a UsageError. One that fails later is a JudgeError, so finished rows are kept.
    """

    def __init__(self, folder: Path | None) -> None:
        self._path = folder / "replies.sqlite" if folder else None
        self._database: sqlite3.Connection | None = None

    def get(self, key: bytes) -> str | None:
        try:
            row = self._open().execute("SELECT reply FROM replies WHERE key = ?", (key,)).fetchone()
        except sqlite3.Error as error:
            raise JudgeError("interrupted", self._explain(error)) from None
        return str(row[0]) if row else None

    def put(self, key: bytes, reply: str, *, replace: bool = False) -> str:
        """Returns the reply that stands, which is another process's if that was stored first."""
        database = self._open()
        try:
            added = database.execute(
                f"INSERT OR {'REPLACE' if replace else 'IGNORE'} INTO replies VALUES (?, ?)", (key, reply)
            )
            if self._path is None and (number := added.lastrowid or 0) > SCRATCH_REPLIES:
                database.execute("DELETE FROM replies WHERE rowid <= ?", (number - SCRATCH_REPLIES,))
        except sqlite3.Error as error:
            raise JudgeError("interrupted", self._explain(error)) from None
        return reply if added.rowcount else self.get(key) or reply

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def _open(self) -> sqlite3.Connection:
        if self._database is None:
            try:
                if self._path:
                    self._database = open_database(self._path, CACHE_FORMAT, _TABLE)
                else:
                    self._database = sqlite3.connect("", isolation_level=None, check_same_thread=False)
                    self._database.execute(_TABLE)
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
