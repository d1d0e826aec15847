"""The one join of rows. It matches cases before they are graded, and saved scores afterwards."""

import pickle
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple
from weakref import finalize

import msgspec

from rubricate.core.case import Case, has_no_prompt, is_row_number, request_of
from rubricate.core.errors import InputError
from rubricate.core.score import Score
from rubricate.core.value import digest, to_json

_decode_score = msgspec.json.Decoder(Score).decode

_ROWS = "SELECT min(rowid) AS at, side, id, request, detail FROM items GROUP BY side, id"
_KEYS_BY_ID = f"SELECT at, side, id, id AS key FROM ({_ROWS})"
# A prompt that repeats is told apart by its context and reference, and then by its order.
_KEYS_BY_PROMPT = f"""
    WITH rows AS ({_ROWS}),
    repeated AS (SELECT request FROM rows GROUP BY side, request HAVING count(*) > 1),
    keyed AS (SELECT at, side, id, request || iif(request IN repeated, detail, '') AS key FROM rows)
    SELECT at, side, id, key || '/' || row_number() OVER (PARTITION BY side, key ORDER BY at) AS key FROM keyed
"""


class RowKey(NamedTuple):
    """What a row can be matched by."""

    id: str
    numbered: bool  # the id is only its position
    request: str | None  # stands for what the user said; None in a file that does not tell
    detail: str

    @classmethod
    def of_id(cls, case: Case) -> "RowKey":
        """Enough for a case that no other side will be matched with."""
        return cls(case.id or "", case.numbered, None, "")

    @classmethod
    def of_case(cls, case: Case) -> "RowKey":
        return cls(case.id or "", case.numbered, case.request_key, digest(case.context, case.reference))

    @classmethod
    def of_score(cls, score: Score) -> "RowKey":
        request = score.prompt_key and request_of(score.prompt_key)
        detail = digest(score.case.context, score.case.reference) if score.case else score.prompt_key
        numbered = score.case.numbered if score.case and score.format > 1 else is_row_number(score.id)
        return cls(score.id, numbered, request, detail or "")


class DuplicateItemError(Exception):
    def __init__(self, first: Any) -> None:
        self.first = first


class Join:
    """Items of several sides, set aside on disk and read back row by row. A side is a candidate or a baseline.

    Rows keep the order and the ids of the side that was added first.
    """

    def __init__(self) -> None:
        self.notes: list[str] = []
        self._database = sqlite3.connect("", check_same_thread=False)  # a private file that SQLite deletes
        # Items are large, and nothing is ever rolled back.
        self._database.executescript("PRAGMA page_size = 16384; PRAGMA journal_mode = OFF")
        self._database.execute("CREATE TABLE items (side, id, part, request, detail, body, UNIQUE (side, id, part))")
        self.close = finalize(self, self._database.close)
        self._sides: dict[str, None] = {}
        self._held: list[Any] = []
        self._all_have_ids = self._all_have_prompts = self._all_have_keys = True
        self._has_parts = self._by_prompt = self._matched = False

    def add(self, side: str, key: RowKey, item: Any, *, part: str = "", hold: bool = False) -> None:
        """A row may have several items, each a named `part`. One to `hold` stays in memory, and is not copied."""
        self._sides[side] = None
        self._has_parts |= bool(part)
        self._all_have_ids &= not key.numbered
        self._all_have_keys &= key.request is not None
        self._all_have_prompts &= key.request is not None and not has_no_prompt(key.request)
        body = len(self._held) if hold else _pack(item)
        try:
            self._database.execute(
                "INSERT INTO items VALUES (?, ?, ?, ?, ?, ?)", (side, key.id, part, key.request, key.detail, body)
            )
        except sqlite3.IntegrityError:
            query = "SELECT body FROM items WHERE side = ? AND id = ? AND part = ?"
            (first,) = self._database.execute(query, (side, key.id, part)).fetchone()
            raise DuplicateItemError(self._load(first)) from None
        if hold:
            self._held.append(item)

    def match(self, sides: Collection[str], baselines: Mapping[str, str], *, by_id: bool = False) -> None:
        """Joins the rows of `sides`. Raises InputError if a side and its baseline share under half of each one's rows.

        Rows are joined on id if all have one, and else, or if too few ids agree, on what the user said.
        """
        for unused in self._sides.keys() - set(sides):
            self._database.execute("DELETE FROM items WHERE side = ?", (unused,))
        if len(self._sides) == 1 and not self._has_parts:
            return
        self._matched = True
        self._by_prompt = not (by_id or self._all_have_ids) and self._all_have_keys
        problem = self._match(baselines)
        if problem and not self._by_prompt and not by_id and self._all_have_prompts:
            self._by_prompt = True
            if not self._match(baselines):
                self.notes.append("The runs have too few ids in common, so rows were joined on what the user said.")
                return
        if problem:
            raise InputError(problem)

    def count(self, *sides: str) -> int:
        """How many rows any of `sides` has, or by default how many there are in all."""
        if not self._matched:
            return int(self._database.execute("SELECT count(*) FROM items").fetchone()[0])
        chosen = sides or tuple(self._sides)
        query = f"SELECT count(DISTINCT first) FROM joined WHERE side IN ({', '.join('?' * len(chosen))})"
        return int(self._database.execute(query, chosen).fetchone()[0])

    def __iter__(self) -> Iterator[tuple[str, dict[str, list[Any]]]]:
        """Each row's id, and its items by side."""
        query = "SELECT rowid, side, id, body FROM items ORDER BY rowid"
        if self._matched:
            query = "SELECT first, side, id, body FROM joined CROSS JOIN items USING (side, id) ORDER BY first, at"
        lead = next(iter(self._sides), None)
        for _, group in groupby(self._database.execute(query), lambda found: found[0]):
            row_id, items = None, defaultdict(list)
            for _, side, own_id, body in group:
                if row_id is None:
                    # Joined on the prompt, a row that the first side lacks could share its id with another row.
                    row_id = f"{side}:{own_id}" if self._by_prompt and side != lead else own_id
                items[side].append(self._load(body))
            yield row_id or "", items

    def _match(self, baselines: Mapping[str, str]) -> str | None:
        """What is wrong with the outcome, if anything."""
        keys = _KEYS_BY_PROMPT if self._by_prompt else _KEYS_BY_ID
        self._database.execute("DROP TABLE IF EXISTS joined")
        self._database.execute(
            f"CREATE TABLE joined AS SELECT at, side, id, min(at) OVER (PARTITION BY key) AS first FROM ({keys})"
        )
        self._database.execute("CREATE INDEX in_order ON joined (first, at)")
        for side, baseline in baselines.items():
            own, theirs = self.count(side), self.count(baseline)
            shared = own + theirs - self.count(side, baseline)
            if 2 * shared < min(own, theirs):
                key = "prompt" if self._by_prompt else "id"
                overlap = f"only {shared:,} of their {own:,} and {theirs:,} rows" if shared else f"no {key}"
                return (
                    f"{side or 'The candidate'} and {baseline} have {overlap} in common, so they are not compared. "
                    f"Rows are joined on their {key}. Give both the same questions, with the same ids."
                )
        return None

    def _load(self, body: int | bytes) -> Any:
        return self._held[body] if isinstance(body, int) else _unpack(body)


def _pack(item: Any) -> bytes:
    """A score from a file goes back to JSON, which takes a quarter of the time of a pickle."""
    return to_json(item) if isinstance(item, Score) else pickle.dumps(item)


def _unpack(body: bytes) -> Any:
    return pickle.loads(body) if body.startswith(pickle.PROTO) else _decode_score(body)
