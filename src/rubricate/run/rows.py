"""Candidates' cases, read once, set aside on disk, and joined into rows."""

import pickle
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from rubricate.core.case import Case, row_number
from rubricate.core.errors import InputError
from rubricate.core.value import Value, digest


class Row(Value, frozen=True):
    id: str
    cases: dict[str, Case | None]  # by candidate; None where its file lacks the row


# A prompt that repeats is told apart by its context and reference, and then by its order.
_JOIN_ON_PROMPT = """
    WITH repeated AS (SELECT prompt FROM cases GROUP BY candidate, prompt HAVING count(*) > 1),
    keyed AS (SELECT rowid AS at, candidate, prompt || iif(prompt IN repeated, detail, '') AS key FROM cases)
    SELECT at, key || '/' || row_number() OVER (PARTITION BY candidate, key ORDER BY at) AS key FROM keyed
"""
_JOIN_ON_ID = "SELECT rowid AS at, id AS key FROM cases"


class Rows:
    """Memory stays flat, and every problem with ids is found before the first call."""

    def __init__(self) -> None:
        self.candidates: list[str] = []
        self._database = sqlite3.connect("", check_same_thread=False)  # a private file that SQLite deletes
        self._database.execute(
            "CREATE TABLE cases (candidate INT, id TEXT, prompt TEXT, detail TEXT, body, UNIQUE (candidate, id))"
        )
        self._held: list[Case] = []
        self._all_have_ids = True
        self._count = 0

    def add(self, candidate: str, cases: Iterable[Case], admit: Callable[[Case], None], *, in_memory: bool) -> None:
        """Cases that came from memory stay there, since they may hold Python checks."""
        index = len(self.candidates)
        self.candidates.append(candidate)
        for number, case in enumerate(cases, 1):
            if case.id is None:
                self._all_have_ids = False
                case = replace(case, id=row_number(number))
            admit(case)
            body = len(self._held) if in_memory else pickle.dumps(case)
            values = (index, case.id, case.request_key, digest(case.context, case.reference), body)
            try:
                self._database.execute("INSERT INTO cases VALUES (?, ?, ?, ?, ?)", values)
            except sqlite3.IntegrityError:
                query = "SELECT body FROM cases WHERE candidate = ? AND id = ?"
                first = self._load(self._database.execute(query, values[:2]).fetchone()[0])
                raise InputError(f"{case.where}: duplicate id {case.id!r}, first used in {first.where}.") from None
            if in_memory:
                self._held.append(case)

    def join(self) -> None:
        database = self._database
        if len(self.candidates) == 1:
            self._count = database.execute("SELECT count(*) FROM cases").fetchone()[0]
            return
        keys = _JOIN_ON_ID if self._all_have_ids else _JOIN_ON_PROMPT
        database.execute(f"CREATE TABLE joined AS SELECT at, min(at) OVER (PARTITION BY key) AS first FROM ({keys})")
        database.execute("CREATE INDEX in_order ON joined (first, at)")
        self._count = database.execute("SELECT count(*) FROM joined WHERE at = first").fetchone()[0]
        query = """SELECT DISTINCT candidate FROM joined JOIN cases ON cases.rowid = at
                   WHERE first <= (SELECT count(*) FROM cases WHERE candidate = 0)"""
        overlapping = {index for (index,) in database.execute(query)}
        for index, name in enumerate(self.candidates):
            if index not in overlapping:
                raise InputError(
                    f"{name} and {self.candidates[0]} have no {'id' if self._all_have_ids else 'prompt'} in common, so "
                    "they cannot be graded as candidates. Give matching rows the same id, or run each by itself."
                )

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Row]:
        if len(self.candidates) == 1:
            query = "SELECT rowid, candidate, body FROM cases ORDER BY rowid"
        else:
            query = "SELECT first, candidate, body FROM joined JOIN cases ON cases.rowid = at ORDER BY first, at"
        for _, group in groupby(self._database.execute(query), lambda found: found[0]):
            found = {self.candidates[index]: self._load(body) for _, index, body in group}
            owner, first = next(iter(found.items()))
            row_id = first.id or ""
            if not self._all_have_ids:
                # Joined on the prompt, a row that the first file lacks could share an id with another one.
                row_id = row_id if owner == self.candidates[0] else f"{owner}:{row_id}"
                found = {name: case if case.id == row_id else replace(case, id=row_id) for name, case in found.items()}
            yield Row(row_id, {name: found.get(name) for name in self.candidates})

    def close(self) -> None:
        self._database.close()

    def _load(self, body: Any) -> Case:
        return self._held[body] if isinstance(body, int) else pickle.loads(body)
