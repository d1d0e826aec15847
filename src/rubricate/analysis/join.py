"""The one join of rows. It matches cases before they are graded, and saved scores afterwards."""

import pickle
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import groupby
from typing import Any, Literal, NamedTuple
from weakref import finalize

import msgspec

from rubricate.core.case import Case, has_no_prompt, is_row_number, request_of
from rubricate.core.errors import InputError
from rubricate.core.score import Score
from rubricate.core.value import digest, to_json

_decode_score = msgspec.json.Decoder(Score).decode

_Method = Literal["id", "prompt", "cluster"]

_ITEMS = (
    "CREATE TABLE items (side, id, attempt, part, request, detail, answer, cluster, body, "
    "UNIQUE (side, id, attempt, part))"
)
_ROWS = "WITH rows AS (SELECT min(rowid) AS at, * FROM items GROUP BY side, id, attempt)"
# Among rows with one key, those whose answer every side has pair up first, and then the rest in their order.
_IN_ORDER = """,
    counted AS (SELECT key, attempt, answer, count(*) AS times FROM keyed GROUP BY key, attempt, answer, side),
    shared AS (SELECT key, attempt, answer, min(times) AS times FROM counted GROUP BY key, attempt, answer
               HAVING count(*) = (SELECT count(DISTINCT side) FROM items)),
    paired AS (SELECT *, iif(row_number() OVER (PARTITION BY side, key, attempt, answer ORDER BY at) <= times, answer,
                             NULL) AS twin FROM keyed LEFT JOIN shared USING (key, attempt, answer))
    SELECT at, side, id, attempt,
           key || '/' || row_number() OVER (PARTITION BY side, key, attempt ORDER BY twin IS NULL, twin, at) AS key
    FROM paired
"""
# The row that a row is read with: itself, or for a try that the first side lacks, that side's last try of the case.
_ANCHOR = "min(first, coalesce(max(iif(side = :lead, first, NULL)) OVER (PARTITION BY key), first))"
# Each row's key. A prompt that repeats is told apart by its context and reference, and then by its answer or order.
_KEYS: dict[_Method, str] = {
    "id": f"{_ROWS} SELECT at, side, id, attempt, id AS key FROM rows",
    "prompt": f"""{_ROWS},
        repeated AS (SELECT request FROM rows GROUP BY side, request, attempt HAVING count(*) > 1),
        keyed AS (SELECT *, request || iif(request IN repeated, detail, '') AS key FROM rows) {_IN_ORDER}""",
    "cluster": f"{_ROWS}, keyed AS (SELECT *, cluster AS key FROM rows) {_IN_ORDER}",
}


class RowKey(NamedTuple):
    """What a row can be matched by."""

    id: str
    numbered: bool  # the id is only its position
    request: str | None  # stands for what the user said; None in a file that does not tell
    detail: str
    answer: int  # a hash of the response
    attempt: int | None = None
    cluster: str | None = None

    @classmethod
    def of_id(cls, case: Case) -> "RowKey":
        """Enough for a case that no other side will be matched with."""
        return cls(case.id or "", case.numbered, None, "", 0, case.attempt)

    @classmethod
    def of_case(cls, case: Case) -> "RowKey":
        return cls(
            case.id or "",
            case.numbered,
            case.request_key,
            _detail(case),
            hash(case.response),
            case.attempt,
            case.cluster,
        )

    @classmethod
    def of_score(cls, score: Score) -> "RowKey":
        request = score.prompt_key and request_of(score.prompt_key)
        detail = _detail(score.case) if score.case else score.prompt_key or ""
        numbered = score.case.numbered if score.case and score.format > 1 else is_row_number(score.id)
        return cls(
            score.id,
            numbered,
            request,
            detail,
            hash(score.case.response) if score.case else 0,
            score.attempt,
            score.cluster,
        )


def _detail(case: Case) -> str:
    """The context goes by the prompt's key, which leaves out what a target retrieved."""
    return digest(case.prompt_key.partition(".")[2] if case.context else "", case.reference)


class DuplicateItemError(Exception):
    def __init__(self, first: Any) -> None:
        self.first = first


class Join:
    """Items of several sides, set aside on disk and read back row by row. A side is a candidate or a baseline.

    Rows keep the order and the ids of the side that was added first. Each try of a case is a row, and tries that the
    first side lacks follow those that it has.
    """

    def __init__(self) -> None:
        self.notes: list[str] = []
        self._database = sqlite3.connect("", check_same_thread=False)  # a private file that SQLite deletes
        # Items are large, and nothing is ever rolled back.
        self._database.executescript("PRAGMA page_size = 16384; PRAGMA journal_mode = OFF")
        self._database.execute(_ITEMS)
        self.close = finalize(self, self._database.close)
        self._sides: dict[str, None] = {}
        self._held: list[Any] = []
        self._all_have_ids = self._all_have_requests = self._all_have_prompts = self._all_have_clusters = True
        self._has_parts = self._has_tries = False
        self._method: _Method | None = None  # None while each item is a row by itself

    def add(self, side: str, key: RowKey, item: Any, *, part: str = "", hold: bool = False) -> None:
        """A row may have several items, each a named `part`. One to `hold` stays in memory, and is not copied."""
        self._sides[side] = None
        self._has_parts |= bool(part)
        self._has_tries |= key.attempt is not None
        self._all_have_ids &= not key.numbered
        self._all_have_requests &= key.request is not None
        self._all_have_prompts &= key.request is not None and not has_no_prompt(key.request)
        body = len(self._held) if hold else _pack(item)
        self._all_have_clusters &= key.cluster is not None
        place = (side, key.id, key.attempt or 1, part)
        try:
            values = (*place, key.request, key.detail, key.answer, key.cluster, body)
            self._database.execute("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
        except sqlite3.IntegrityError:
            query = "SELECT body FROM items WHERE (side, id, attempt, part) = (?, ?, ?, ?)"
            raise DuplicateItemError(self._load(self._database.execute(query, place).fetchone()[0])) from None
        if hold:
            self._held.append(item)

    def match(self, sides: Collection[str], baselines: Mapping[str, str], *, by_id: bool = False) -> None:
        """Joins the rows of `sides`. Raises InputError if a side and its baseline share under half of each one's rows.

        Rows are joined on id if all have one, and else, or if too few ids agree, on what the user said. Tries of a
        conversation differ in that too, so where prompts leave rows unmatched, they are joined on their cluster.
        """
        for unused in self._sides.keys() - set(sides):
            self._database.execute("DELETE FROM items WHERE side = ?", (unused,))
        if len(self._sides) == 1 and not self._has_parts:
            return
        first: _Method = "id" if by_id or self._all_have_ids or not self._all_have_requests else "prompt"
        overlaps = self._join_on(first, baselines)
        problem = next(filter(None, (one.problem(first) for one in overlaps)), None)
        if problem and first == "id" and not by_id and self._all_have_prompts:
            overlaps = self._join_on("prompt", baselines)
        if self._all_have_clusters and not by_id and (problem or self._method == "prompt"):
            overlaps = overlaps if all(one.is_whole for one in overlaps) else self._join_on("cluster", baselines)
        if any(one.is_too_small for one in overlaps):
            raise InputError(problem or next(filter(None, (one.problem("cluster") for one in overlaps))))
        if first == "id" and self._method != "id":
            self.notes.append(f"The runs have too few ids in common, so rows were joined on their {self._method}.")

    def keep_sample(self, size: int, sides: Collection[str], seed: int) -> None:
        """Keeps `size` of the cases that `sides` have, each with all its tries and sides.

        They are drawn by a hash, so the same cases are drawn from the same rows in any order.
        """
        if self._method is None:
            self._join_on("id", {})
        self._database.create_function("draw", 1, lambda key: digest(seed, key), deterministic=True)
        case = "id" if self._all_have_ids else "request || detail"
        self._database.execute(
            f"""CREATE TABLE drawn AS SELECT first, dense_rank() OVER (ORDER BY draw({case}), id) AS place FROM (
                SELECT first, min(at), id, request, detail FROM joined CROSS JOIN items USING (side, id, attempt)
                WHERE side IN ({_marks(sides)}) GROUP BY first)""",
            tuple(sides),
        )
        self._database.execute(
            "DELETE FROM joined WHERE anchor NOT IN (SELECT first FROM drawn WHERE place <= ?)", [size]
        )

    def count(self, *sides: str) -> int:
        """How many rows any of `sides` has, or by default how many there are in all."""
        if self._method is None:
            return int(self._database.execute("SELECT count(*) FROM items").fetchone()[0])
        chosen = sides or tuple(self._sides)
        query = f"SELECT count(DISTINCT first) FROM joined WHERE side IN ({_marks(chosen)})"
        return int(self._database.execute(query, chosen).fetchone()[0])

    def __iter__(self) -> Iterator[tuple[str, dict[str, list[Any]]]]:
        """Each row's id, and its items by side."""
        query = "SELECT rowid, rowid, side, id, body FROM items ORDER BY rowid"
        if self._method:
            query = """SELECT anchor, first, side, id, body FROM joined CROSS JOIN items USING (side, id, attempt)
                       ORDER BY anchor, first, at"""
        lead, row_id = next(iter(self._sides), None), ""
        for (anchor, first), group in groupby(self._database.execute(query), lambda found: found[:2]):
            items: dict[str, list[Any]] = defaultdict(list)
            for _, _, side, own_id, body in group:
                if not items and anchor == first:
                    # Unless joined on id, a row that the first side lacks could share its id with another row.
                    row_id = own_id if side == lead or self._method == "id" else f"{side}:{own_id}"
                items[side].append(self._load(body))
            yield row_id, items

    def _join_on(self, method: _Method, baselines: Mapping[str, str]) -> "list[_Overlap]":
        self._method = method
        self._database.execute("DROP TABLE IF EXISTS joined")
        self._database.execute(
            f"""CREATE TABLE joined AS SELECT at, side, id, attempt, first, {_ANCHOR if self._has_tries else "first"}
                AS anchor FROM (SELECT *, min(at) OVER (PARTITION BY key, attempt) AS first FROM ({_KEYS[method]}))""",
            {"lead": next(iter(self._sides), None)},
        )
        self._database.execute("CREATE INDEX in_order ON joined (anchor, first, at)")
        return [
            _Overlap(side, baseline, self.count(side), self.count(baseline), self.count(side, baseline))
            for side, baseline in baselines.items()
        ]

    def _load(self, body: int | bytes) -> Any:
        return self._held[body] if isinstance(body, int) else _unpack(body)


def _pack(item: Any) -> bytes:
    """A score from a file goes back to JSON, which takes a quarter of the time of a pickle."""
    return to_json(item) if isinstance(item, Score) else pickle.dumps(item)


def _unpack(body: bytes) -> Any:
    return pickle.loads(body) if body.startswith(pickle.PROTO) else _decode_score(body)


class _Overlap(NamedTuple):
    """How many rows a side has, its baseline has, and either has."""

    side: str
    baseline: str
    own: int
    theirs: int
    either: int

    @property
    def shared(self) -> int:
        return self.own + self.theirs - self.either

    @property
    def is_whole(self) -> bool:
        return self.shared == min(self.own, self.theirs)

    @property
    def is_too_small(self) -> bool:
        return 2 * self.shared < min(self.own, self.theirs)

    def problem(self, method: _Method) -> str | None:
        if not self.is_too_small:
            return None
        shared = (
            f"only {self.shared:,} of their {self.own:,} and {self.theirs:,} rows" if self.shared else f"no {method}"
        )
        return (
            f"{self.side or 'The candidate'} and {self.baseline} have {shared} in common, so they are not compared. "
            f"Rows are joined on their {method}. Give both the same questions, with the same ids."
        )


def _marks(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))
