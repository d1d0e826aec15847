"""The one join of rows. It matches cases before they are graded, and saved scores afterwards."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal, NamedTuple
from weakref import finalize

from rubricate.core.case import Case, has_no_prompt, is_row_number, request_of
from rubricate.core.errors import InputError
from rubricate.core.score import Score
from rubricate.core.value import digest, to_text
from rubricate.storage.spool import ScoreSpool, Spool, SpoolFile, needing_room

_Method = Literal["id", "prompt", "cluster"]

_KEYS_IN_MEMORY = 1024  # of each side
_TABLES = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE hashes (list, hash);
    CREATE TABLE items (side, id, attempt, request, detail, answer, cluster, place, has_prompt)
"""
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


class _RowKey(NamedTuple):
    """What a row can be matched by."""

    request: str | None  # stands for what the user said; None in a file that does not tell
    detail: str
    answer: int  # a hash of the response


_NO_KEY = _RowKey(None, "", 0)


def _key_of(item: Case | Score) -> _RowKey:
    case = item.case if isinstance(item, Score) else item
    if case is None:
        return _RowKey(_request_of(item), item.prompt_key or "", 0)
    # The context goes by the prompt's key, which leaves out what a target retrieved.
    detail = digest(case.prompt_key.partition(".")[2] if case.context else "", case.reference)
    return _RowKey(_request_of(item), detail, hash(case.response))


def _request_of(item: Case | Score) -> str | None:
    return item.request_key if isinstance(item, Case) else item.prompt_key and request_of(item.prompt_key)


def _is_numbered(item: Case | Score) -> bool:
    """Whether its id is only its position."""
    if isinstance(item, Score):
        return item.case.numbered if item.case and item.format > 1 else is_row_number(item.id)
    return item.numbered


class DuplicateItemError(Exception):
    """A side has two cases with one id and try, or two scores with those and one metric."""

    def __init__(self, first: Any, second: Any) -> None:
        self.first, self.second = first, second


class _KeyList:
    """A list of keys, of which it tells only whether any may repeat, and whether another list is the same."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._hashes: list[int] = []
        self._stored = self._digest = 0

    def append(self, key: object) -> None:
        self._hashes.append(hash(key))
        if len(self._hashes) == _KEYS_IN_MEMORY:
            with needing_room():
                insert = "INSERT INTO hashes SELECT ?, value FROM json_each(?)"
                self._database.execute(insert, (id(self), to_text(self._hashes)))
            self._stored, self._digest = self.signature
            self._hashes = []

    @property
    def signature(self) -> tuple[int, int]:
        """Its length, and a hash of its keys in their order."""
        return self._stored + len(self._hashes), hash((self._digest, *self._hashes))

    def may_repeat(self) -> bool:
        query = """SELECT count(DISTINCT hash) FROM (
            SELECT hash FROM hashes WHERE list = ? UNION ALL SELECT value FROM json_each(?))"""
        return bool(self._database.execute(query, (id(self), to_text(self._hashes))).fetchone()[0] < self.signature[0])


class _Side:
    def __init__(self, spool: Spool[list[Any]], database: sqlite3.Connection) -> None:
        self.spool = spool
        self.ids = _KeyList(database)
        self.requests = _KeyList(database)  # of the rows that have no id of their own
        self.is_checked = self.may_be_scattered = False  # a row's scores may lie apart


class Join:
    """Cases or scores of several sides, set aside on disk and read back by row. A side is a candidate or a baseline.

    Rows keep the order and the ids of the side that was added first. Each try of a case is a row, and tries that the
    first side lacks follow those that it has. Rows are indexed only if the sides differ in their rows or their order.
    """

    def __init__(self, *, alone: bool = False) -> None:
        """With `alone` there will be one side, so nothing is noted to match rows by."""
        self.notes: list[str] = []
        self._alone = alone
        self._file = SpoolFile()
        self._database = sqlite3.connect("", check_same_thread=False)  # a private file that SQLite deletes
        self._database.executescript(_TABLES)
        self._close_database = finalize(self, self._database.close)
        self._sides: dict[str, _Side] = {}
        self._all_have_ids = True
        self._method: _Method | None = None  # None while the sides are read in step

    def close(self) -> None:
        self._file.close()
        self._close_database()

    def add(self, side: str, items: list[Case] | list[Score], *, from_json: bool = False) -> None:
        """A row's one case, or some of its scores. With `from_json`, they are as they were decoded."""
        first = items[0]
        if (own := self._sides.get(side)) is None:
            is_case = isinstance(first, Case)
            spool = Spool(list[Case], self._file) if is_case else ScoreSpool(self._file, from_json=from_json)
            own = self._sides[side] = _Side(spool, self._database)
        if len(items) > 1:
            _check_parts(items)
        own.spool.append(items)
        own.ids.append((first.id, first.attempt or 1))
        if _is_numbered(first):
            self._all_have_ids = False
            if not self._alone and (request := _request_of(first)):
                own.requests.append((request, first.attempt or 1))

    def check(self) -> None:
        """Call it when the sides so far are whole. Raises DuplicateItemError."""
        with needing_room():
            for name, side in self._sides.items():
                if not side.is_checked and side.ids.may_repeat():
                    side.may_be_scattered = True
                    self._index(name, with_keys=False)
                    query = """SELECT group_concat(place) FROM items WHERE side = ? GROUP BY id, attempt
                               HAVING count(*) > 1 ORDER BY min(place)"""
                    for (places,) in self._database.execute(query, [name]):
                        _check_parts(one for at in sorted(map(int, places.split(","))) for one in side.spool.at(at))
                side.is_checked = True

    def match(self, sides: Collection[str], baselines: Mapping[str, str], *, by_id: bool = False) -> None:
        """Joins the rows of `sides`. Raises InputError if a side and its baseline share under half of each one's rows.

        Rows are joined on id if all have one, and else, or if too few ids agree, on what the user said. Tries of a
        conversation differ in that too, so where prompts leave rows unmatched, they are joined on their cluster.
        """
        for unused in self._sides.keys() - set(sides):
            del self._sides[unused]
        with needing_room():
            if not self._are_in_step(by_id=by_id or self._all_have_ids):
                self._match(baselines, by_id=by_id)

    def _are_in_step(self, *, by_id: bool) -> bool:
        """Whether the sides have the same rows in the same order, each row in one piece and unlike any other."""
        sides = list(self._sides.values())
        if any(side.may_be_scattered for side in sides) or len({side.ids.signature[0] for side in sides}) > 1:
            return False
        if by_id or len(sides) <= 1:
            return len({side.ids.signature for side in sides}) <= 1
        requests = sides[0].requests
        is_whole = requests.signature[0] == sides[0].ids.signature[0]
        return is_whole and len({side.requests.signature for side in sides}) == 1 and not requests.may_repeat()

    def _match(self, baselines: Mapping[str, str], *, by_id: bool) -> None:
        self._index_all(with_keys=not self._all_have_ids)
        on_id = by_id or self._all_have_ids or self._any("request IS NULL")
        first: _Method = "id" if on_id else "prompt"
        overlaps = self._join_on(first, baselines)
        problem = next(filter(None, (one.problem(first) for one in overlaps)), None)
        if problem and self._all_have_ids:
            self._index_all(with_keys=True)
        if problem and first == "id" and not by_id and not self._any("NOT has_prompt"):
            overlaps = self._join_on("prompt", baselines)
        if not by_id and (problem or self._method == "prompt") and not self._any("cluster IS NULL"):
            overlaps = overlaps if all(one.is_whole for one in overlaps) else self._join_on("cluster", baselines)
        if any(one.is_too_small for one in overlaps):
            raise InputError(problem or next(filter(None, (one.problem("cluster") for one in overlaps))))
        if first == "id" and self._method != "id":
            self.notes.append(f"The runs have too few ids in common, so rows were joined on their {self._method}.")

    def keep_sample(self, size: int, sides: Collection[str], seed: int) -> None:
        """Keeps `size` of the cases that `sides` have, each with all its tries and sides.

        They are drawn by a hash, so the same cases are drawn from the same rows in any order.
        """
        with needing_room():
            self._keep_sample(size, sides, seed)

    def _keep_sample(self, size: int, sides: Collection[str], seed: int) -> None:
        if self._method is None:
            self._match({}, by_id=self._all_have_ids or len(self._sides) == 1)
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
            return max((side.ids.signature[0] for side in self._sides.values()), default=0)
        chosen = sides or tuple(self._sides)
        query = f"SELECT count(DISTINCT first) FROM joined WHERE side IN ({_marks(chosen)})"
        return int(self._database.execute(query, chosen).fetchone()[0])

    def __iter__(self) -> Iterator[tuple[str, dict[str, list[Any]]]]:
        """Each row's id, and its items by side."""
        if self._method is None:
            names = list(self._sides)
            for found in zip(*(side.spool for side in self._sides.values()), strict=True):
                yield found[0][0].id, dict(zip(names, found))  # noqa: B905
            return
        query = """SELECT anchor, first, side, id, place FROM joined CROSS JOIN items USING (side, id, attempt)
                   ORDER BY anchor, first, at"""
        lead, row_id = next(iter(self._sides), None), ""
        for (anchor, first), group in groupby(self._database.execute(query), itemgetter(0, 1)):
            items: dict[str, list[Any]] = defaultdict(list)
            for _, _, side, own_id, place in group:
                if not items and anchor == first:
                    # Unless joined on id, a row that the first side lacks could share its id with another row.
                    row_id = own_id if side == lead or self._method == "id" else f"{side}:{own_id}"
                items[side] += self._sides[side].spool.at(place)
            yield row_id, items

    def _index_all(self, *, with_keys: bool) -> None:
        self._database.execute("DELETE FROM items")  # so that they come in the order of the sides
        for name in self._sides:
            self._index(name, with_keys=with_keys)
        self._database.execute("CREATE INDEX IF NOT EXISTS by_row ON items (side, id, attempt)")

    def _index(self, name: str, *, with_keys: bool) -> None:
        """Without keys, which take most of the time, rows can be joined only on their ids."""

        def values(place: int, item: Case | Score) -> tuple[object, ...]:
            key = _key_of(item) if with_keys else _NO_KEY
            has_prompt = key.request is not None and not has_no_prompt(key.request)
            return name, item.id, item.attempt or 1, *key, item.cluster, place, has_prompt

        rows = (values(place, items[0]) for place, items in self._sides[name].spool.places())
        self._database.executemany("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def _any(self, condition: str) -> bool:
        return self._database.execute(f"SELECT 1 FROM items WHERE {condition} LIMIT 1").fetchone() is not None

    def _join_on(self, method: _Method, baselines: Mapping[str, str]) -> "list[_Overlap]":
        self._method = method
        anchor = _ANCHOR if self._any("attempt > 1") else "first"
        self._database.execute("DROP TABLE IF EXISTS joined")
        self._database.execute(
            f"""CREATE TABLE joined AS SELECT at, side, id, attempt, first, {anchor}
                AS anchor FROM (SELECT *, min(at) OVER (PARTITION BY key, attempt) AS first FROM ({_KEYS[method]}))""",
            {"lead": next(iter(self._sides), None)},
        )
        self._database.execute("CREATE INDEX in_order ON joined (anchor, first, at)")
        return [
            _Overlap(side, baseline, self.count(side), self.count(baseline), self.count(side, baseline))
            for side, baseline in baselines.items()
        ]


def attempt_of(items: Mapping[str, list[Any]]) -> int | None:
    """Which try a joined row is, if any side says so."""
    for found in items.values():
        if attempt := found[0].attempt:
            return int(attempt)
    return None


def _check_parts(items: Iterable[Case | Score]) -> None:
    """Raises DuplicateItemError unless these can be the items of one row and side."""
    seen: dict[str, Case | Score] = {}
    for item in items:
        if (part := item.metric if isinstance(item, Score) else "") in seen:
            raise DuplicateItemError(seen[part], item)
        seen[part] = item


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
