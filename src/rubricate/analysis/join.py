"""The one join of rows. It matches cases before they are graded, and saved scores afterwards."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple
from weakref import finalize

import msgspec

from rubricate.core.case import Case, has_no_prompt, is_row_number, request_of
from rubricate.core.errors import InputError
from rubricate.core.score import Score
from rubricate.core.value import digest, to_text
from rubricate.storage.spool import ScoreSpool, Spool, SpoolFile, needing_room

_Method = Literal["id", "prompt", "cluster"]

_KEYS_IN_MEMORY = 1024  # of each side
_PLACE_BITS = 40  # an item is `at` a number: that of its side, and then its place in that side's spool
_PLACE_MASK = 2**_PLACE_BITS - 1
_TABLES = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE batches (list, start, keys);
    CREATE TABLE items (at INTEGER PRIMARY KEY, side, id, attempt, request, detail, answer, cluster, has_prompt)
"""
# A row's lines may lie apart, and only one of them holds its case.
_ROWS = "WITH rows AS (SELECT min(at + ((answer IS NULL) << 62)), * FROM items GROUP BY side, id, attempt)"
# Among rows with one key, those whose answer every side has pair up first, and then the rest in their order.
_IN_ORDER = """,
    counted AS (SELECT key, attempt, answer, count(*) AS times FROM keyed GROUP BY key, attempt, answer, side),
    shared AS (SELECT key, attempt, answer, min(times) AS times FROM counted GROUP BY key, attempt, answer
               HAVING count(*) = (SELECT count(DISTINCT side) FROM items)),
    paired AS (SELECT *, iif(row_number() OVER (PARTITION BY side, key, attempt, answer ORDER BY at) <= times, answer,
                             NULL) AS twin FROM keyed LEFT JOIN shared USING (key, attempt, answer))
    SELECT items.at, key || '#' || attempt AS key FROM (
        SELECT side, id, attempt,
               key || '/' || row_number() OVER (PARTITION BY side, key, attempt ORDER BY twin IS NULL, twin, at) AS key
        FROM paired) CROSS JOIN items USING (side, id, attempt)
"""
# The row that a row is read with: itself, or for a try that the first side lacks, that side's last try of the case.
_ANCHOR = f"""min(first, coalesce(
    max(iif(first >> {_PLACE_BITS} = :lead, first, NULL)) OVER (PARTITION BY rtrim(key, '-0123456789')), first))"""
# The joined rows, each with a name that its id's tries share. A case is a cluster, or else such a name.
_NAMED = """SELECT joined.rowid AS place, joined.*, iif(:by_id, id, side || ':' || id) AS name, cluster
            FROM joined CROSS JOIN items ON at = anchor"""
_CASE = "cluster, iif(cluster IS NULL, name, NULL)"
# Tries may lie apart. If a side lacks some of a case's, all are read together, to be set against that side's mean.
_GATHERED = f"""
    CREATE TABLE gathered AS SELECT anchor, first, ats, sides FROM ({_NAMED})
    WINDOW of_id AS (PARTITION BY name), of_case AS (PARTITION BY {_CASE})
    ORDER BY iif(min({{is_whole}}) OVER of_case, place, min(place) OVER of_case), min(place) OVER of_id, place
"""
# How many more tries each of two sides has than the other, of the cases that both have.
_EXTRA_TRIES = f"""
    SELECT total(max(own - theirs, 0)), total(max(theirs - own, 0)) FROM (
        SELECT sum(instr(sides, :own) > 0) AS own, sum(instr(sides, :theirs) > 0) AS theirs FROM ({_NAMED})
        GROUP BY {_CASE}) WHERE own AND theirs
"""
# Whether two sides share half of one's prompts, in the clusters where each has several. Tries of a conversation do not.
_SHARE_QUESTIONS = """
    SELECT 2 * total(shared) >= max(1, min(total(own), total(theirs))) FROM (
        SELECT sum(own) AS own, sum(theirs) AS theirs, sum(own AND theirs) AS shared FROM (
            SELECT cluster, max(side = ?) AS own, max(side = ?) AS theirs FROM (
                SELECT side, request, coalesce(cluster, max(cluster) OVER (PARTITION BY request)) AS cluster
                FROM items WHERE has_prompt)
            WHERE cluster IS NOT NULL GROUP BY cluster, request)
        GROUP BY cluster) WHERE own > 1 AND theirs > 1
"""
# Each item's key, ending in its try. A repeated prompt is told apart by context and reference, then by answer or order.
_KEYS: dict[_Method, str] = {
    "prompt": f"""{_ROWS},
        repeated AS (SELECT request FROM rows GROUP BY side, request, attempt HAVING count(*) > 1),
        keyed AS (SELECT *, request || iif(request IN repeated, detail, '') AS key FROM rows) {_IN_ORDER}""",
    "cluster": f"{_ROWS}, keyed AS (SELECT *, cluster AS key FROM rows) {_IN_ORDER}",
}


class _RowKey(NamedTuple):
    """What a row can be matched by."""

    request: str | None  # stands for what the user said; None in a file that does not tell
    detail: str
    answer: int | None  # a hash of the response; None without the case


_NO_KEY = _RowKey(None, "", None)
_decode_numbers = msgspec.json.Decoder(list[int]).decode


def _key_of(item: Case | Score) -> _RowKey:
    case = item.case if isinstance(item, Score) else item
    if case is None:
        return _RowKey(_request_of(item), item.prompt_key or "", None)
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
    """A key for each item of one side: a name and a try. They are stored in batches, which is far quicker."""

    def __init__(self, database: sqlite3.Connection, start: int) -> None:
        self._database, self._start = database, start
        self._keys: list[str] = []
        self.stored = self.digest = 0  # lists with the same keys in the same order have one digest

    def append(self, name: str | None, attempt: int) -> None:
        self._keys.append(f"{name!r}#{attempt}")  # repr, since SQLite would cut it at a NUL
        if len(self._keys) == _KEYS_IN_MEMORY:
            self.store()

    @needing_room()
    def store(self) -> None:
        if self._keys:
            batch = id(self), self._start + self.stored, (text := to_text(self._keys))
            self._database.execute("INSERT INTO batches VALUES (?, ?, ?)", batch)
            self.stored, self.digest, self._keys = self.stored + len(self._keys), hash((self.digest, text)), []


def _keys_in(*lists: _KeyList) -> str:
    """A query for where each item is `at`, and its key."""
    ids = ", ".join(str(id(one)) for one in lists)
    return f"SELECT start + key AS at, value AS key FROM batches, json_each(keys) WHERE list IN ({ids})"


class _Side:
    def __init__(self, number: int, spool: Spool[list[Any]], database: sqlite3.Connection) -> None:
        self.number, self.spool = number, spool
        self.ids = _KeyList(database, number << _PLACE_BITS)
        self.requests = _KeyList(database, number << _PLACE_BITS)  # of the rows that have no id of their own
        self.is_checked = self.has_tries = self.has_cluster = self.lacks_cluster = False


class Join:
    """Cases or scores of several sides, set aside on disk and read back by row. A side is a candidate or a baseline.

    Rows keep the order and the ids of the side that was added first. Each try of a case is a row, and tries that the
    first side lacks follow those that it has. Where the sides differ in their tries of a case, those come together.
    Rows are sorted only if the sides differ in their rows or their order.
    """

    def __init__(self, *, alone: bool = False) -> None:
        """With `alone` there will be one side, so no requests are noted."""
        self.notes: list[str] = []
        self.by_question: set[str] = set()  # the sides whose clusters hold different questions, as their baseline's do
        self._alone = alone
        self._file = SpoolFile()
        self._database = sqlite3.connect("", check_same_thread=False)  # a private file that SQLite deletes
        self._database.executescript(_TABLES)
        self._close_database = finalize(self, self._database.close)
        self._sides: dict[str, _Side] = {}
        self._all_have_ids = True
        self._is_indexed = False
        self._repeats: dict[int, bool] = {}  # whether a list of keys has one twice, by its digest
        self._method: _Method | None = None  # None while the sides are read in step

    def close(self) -> None:
        self._file.close()
        self._close_database()

    def add(self, side: str, items: list[Case] | list[Score], *, from_json: bool = False) -> None:
        """A row's one case, or some of its scores; `from_json` if just as decoded."""
        first = items[0]
        if (own := self._sides.get(side)) is None:
            is_case = isinstance(first, Case)
            spool = Spool(list[Case], self._file) if is_case else ScoreSpool(self._file, from_json=from_json)
            own = self._sides[side] = _Side(len(self._sides), spool, self._database)
        if len(items) > 1:
            _check_parts(items)
        own.has_tries |= (attempt := first.attempt or 1) > 1
        own.has_cluster |= first.cluster is not None
        own.lacks_cluster |= first.cluster is None
        own.ids.append(first.id, attempt)
        if _is_numbered(first):
            self._all_have_ids = False
            if not self._alone and (request := _request_of(first)):
                own.requests.append(request, attempt)
        own.spool.append(items)

    @needing_room()
    def check(self) -> None:
        """Call it when the sides so far are whole. Raises DuplicateItemError."""
        for side in self._sides.values():
            side.ids.store()
            side.requests.store()
            if not side.is_checked and self._has_repeats(side.ids):  # a row's scores may lie apart
                query = f"""SELECT json_group_array(at & {_PLACE_MASK}) FROM ({_keys_in(side.ids)}) GROUP BY key
                            HAVING count(*) > 1 ORDER BY min(at)"""
                for (places,) in self._database.execute(query):
                    _check_parts(one for at in sorted(_decode_numbers(places)) for one in side.spool.at(at))
            side.is_checked = True

    def match(self, sides: Collection[str], baselines: Mapping[str, str], *, by_id: bool = False) -> None:
        """Joins the rows of `sides`. Raises InputError if a side and its baseline share under half of each one's rows.

        Rows are joined on id if all have one, and else, or if too few ids agree, on what the user said. Tries of a
        conversation differ in that too, so where prompts leave rows unmatched, they are joined on their cluster,
        unless clusters hold different questions.
        """
        for unused in self._sides.keys() - set(sides):
            del self._sides[unused]
        with needing_room():
            if not self._are_in_step(by_id=by_id or self._all_have_ids):
                self._match(baselines, by_id=by_id)

    def _are_in_step(self, *, by_id: bool) -> bool:
        """Whether the sides have the same rows in the same order, each row in one piece and unlike any other."""
        sides = self._sides.values()
        if any(self._has_repeats(side.ids) for side in sides):
            return False
        if by_id or len(sides) <= 1:
            return len({side.ids.digest for side in sides}) <= 1
        return len({side.requests.digest for side in sides}) == 1 and self._requests_tell_rows_apart()

    def _requests_tell_rows_apart(self) -> bool:
        sides = self._sides.values()
        is_whole = all(side.requests.stored == side.ids.stored for side in sides)
        return is_whole and not any(self._has_repeats(keys) for side in sides for keys in (side.ids, side.requests))

    def _has_repeats(self, keys: _KeyList) -> bool:
        if keys.digest not in self._repeats:
            (count,) = self._database.execute(f"SELECT count(DISTINCT key) FROM ({_keys_in(keys)})").fetchone()
            self._repeats[keys.digest] = count < keys.stored
        return self._repeats[keys.digest]

    def _match(self, baselines: Mapping[str, str], *, by_id: bool) -> None:
        on_id = by_id or self._all_have_ids or (not self._requests_tell_rows_apart() and self._any("request IS NULL"))
        first: _Method = "id" if on_id else "prompt"
        overlaps = self._join_on(first, baselines)
        problem = next(filter(None, (one.problem(first) for one in overlaps)), None)
        if problem and first == "id" and not by_id and not self._any("NOT has_prompt"):
            overlaps = self._join_on("prompt", baselines)
        if any(side.has_cluster for side in self._sides.values()):
            self.by_question = {one.side for one in overlaps if one.shared < one.either and self._share_questions(one)}
        have_clusters = not any(side.lacks_cluster for side in self._sides.values())
        if not by_id and (problem or self._method == "prompt") and have_clusters:
            are_matched = all(one.is_whole or one.side in self.by_question for one in overlaps)
            overlaps = overlaps if are_matched else self._join_on("cluster", baselines)
        if any(one.is_too_small for one in overlaps):
            raise InputError(problem or next(filter(None, (one.problem("cluster") for one in overlaps))))
        if first == "id" and self._method != "id":
            self.notes.append(f"The runs have too few ids in common, so rows were joined on their {self._method}.")
        self._gather_tries()

    def _share_questions(self, rows: "_Overlap") -> bool:
        if rows.is_too_small:
            return False
        self._index()
        (are_shared,) = self._database.execute(_SHARE_QUESTIONS, (rows.side, rows.baseline)).fetchone()
        return bool(are_shared)

    def _has_tries(self) -> bool:
        return any(side.has_tries or side.has_cluster for side in self._sides.values())

    def _gather_tries(self) -> None:
        if self._has_tries() and min(map(self.count, self._sides)) < self.count():
            self._index(with_keys=not self._all_have_ids)
            is_whole = " AND ".join(f"instr(sides, '<{side.number}>') > 0" for side in self._sides.values())
            self._database.execute(_GATHERED.format(is_whole=is_whole), {"by_id": self._method == "id"})
            self._database.executescript("DROP TABLE joined; ALTER TABLE gathered RENAME TO joined")

    @needing_room()
    def keep_sample(self, size: int, sides: Collection[str], seed: int) -> None:
        """Keeps `size` of the cases that `sides` have, each with all its tries and sides.

        They are drawn by a hash, so the same cases are drawn from the same rows in any order. Cases that `sides`
        lack are kept at the same rate, so that a sample does not hide them. `sides` are those that were added first.
        """
        if self._method is None:
            self._match({}, by_id=self._all_have_ids or len(self._sides) == 1)
        self._index(with_keys=not self._all_have_ids)
        self._database.create_function("draw", 1, lambda key: digest(seed, key), deterministic=True)
        case, marks = "items.id" if self._all_have_ids else "request || detail", ", ".join("?" * len(sides))
        self._database.execute(
            f"""CREATE TABLE lots AS
            SELECT *, dense_rank() OVER (PARTITION BY is_own ORDER BY lot, name) AS place FROM (
                SELECT first, min(at), side IN ({marks}) AS is_own, cluster, draw(coalesce(cluster, {case})) AS lot,
                       coalesce(cluster, items.id) AS name
                FROM joined, json_each(ats) CROSS JOIN items ON at = value GROUP BY first)""",
            tuple(sides),
        )
        self._database.execute(
            """WITH drawn AS (SELECT first, cluster FROM lots WHERE is_own AND place <= :size),
                    next AS (SELECT min(lot) AS lot FROM lots WHERE is_own AND place > :size)
            DELETE FROM joined WHERE anchor NOT IN (
                SELECT first FROM drawn UNION SELECT at FROM items WHERE cluster IN (SELECT cluster FROM drawn)
                UNION SELECT first FROM lots, next WHERE NOT is_own AND coalesce(lots.lot < next.lot, true))""",
            {"size": size},
        )

    def count(self, *sides: str) -> int:
        """How many rows any of `sides` has, or by default how many there are in all."""
        if self._method is None:
            return max((side.ids.stored for side in self._sides.values()), default=0)
        tests = [f"instr(sides, '<{own.number}>')" for name, own in self._sides.items() if name in sides or not sides]
        return int(self._database.execute(f"SELECT count(*) FROM joined WHERE {' OR '.join(tests) or 0}").fetchone()[0])

    def __iter__(self) -> Iterator[tuple[str, dict[str, list[Any]]]]:
        """Each row's id, and its items by side."""
        if self._method is None:
            names = list(self._sides)
            for found in zip(*(side.spool for side in self._sides.values()), strict=True):
                yield found[0][0].id, dict(zip(names, found))  # noqa: B905
            return
        sides = {side.number: (name, side.spool) for name, side in self._sides.items()}
        lead, row_id = next(iter(self._sides), None), ""
        for is_own_anchor, ats in self._database.execute("SELECT anchor = first, ats FROM joined ORDER BY rowid"):
            items: dict[str, list[Any]] = {}
            for at in sorted(_decode_numbers(ats)):
                side, spool = sides[at >> _PLACE_BITS]
                part = spool.at(at & _PLACE_MASK)
                if is_own_anchor and not items:
                    # Unless joined on id, a row that the first side lacks could share its id with another row.
                    row_id = part[0].id if side == lead or self._method == "id" else f"{side}:{part[0].id}"
                items[side] = items[side] + part if side in items else part
            yield row_id, items

    def _index(self, *, with_keys: bool = True) -> None:
        """Fills the table of items, once. Keys take most of the time."""

        def values(at: int, side: str, items: list[Any]) -> tuple[object, ...]:
            item = next((one for one in items if isinstance(one, Case) or one.case), items[0])
            key = _key_of(item) if with_keys else _NO_KEY
            has_prompt = key.request is not None and not has_no_prompt(key.request)
            return at, side, item.id, item.attempt or 1, *key, item.cluster, has_prompt

        if not self._is_indexed:
            for name, side in self._sides.items():
                rows = (values(at, name, items) for at, items in enumerate(side.spool, side.number << _PLACE_BITS))
                self._database.executemany("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
            self._database.execute("CREATE INDEX by_row ON items (side, id, attempt)")
            self._is_indexed = True

    def _any(self, condition: str) -> bool:
        self._index()
        return self._database.execute(f"SELECT 1 FROM items WHERE {condition} LIMIT 1").fetchone() is not None

    def _join_on(self, method: _Method, baselines: Mapping[str, str]) -> "list[_Overlap]":
        self._method, sides = method, self._sides.values()
        if method == "id" or (method == "prompt" and self._requests_tell_rows_apart()):
            keys = _keys_in(*(side.ids if method == "id" else side.requests for side in sides))
        else:
            self._index()
            keys = _KEYS[method]
        anchor = _ANCHOR if any(side.has_tries for side in sides) else "first"
        self._database.execute("DROP TABLE IF EXISTS joined")
        self._database.execute(
            f"""CREATE TABLE joined AS SELECT {anchor} AS anchor, first, ats, sides FROM (
                SELECT key, min(at) AS first, json_group_array(at) AS ats,
                       group_concat('<' || (at >> {_PLACE_BITS}) || '>') AS sides FROM ({keys}) GROUP BY key)
                ORDER BY anchor, first""",
            {"lead": next(iter(sides)).number},
        )
        return [self._overlap(side, baseline) for side, baseline in baselines.items()]

    def _overlap(self, side: str, baseline: str) -> "_Overlap":
        """Extra tries are compared, so they are no reason to refuse."""
        rows = _Overlap(side, baseline, self.count(side), self.count(baseline), self.count(side, baseline))
        if not rows.is_too_small or not self._has_tries():
            return rows
        self._index()
        marks = {"own": f"<{self._sides[side].number}>", "theirs": f"<{self._sides[baseline].number}>"}
        own, theirs = map(int, self._database.execute(_EXTRA_TRIES, marks | {"by_id": self._method == "id"}).fetchone())
        fewer = _Overlap(side, baseline, rows.own - own, rows.theirs - theirs, rows.either - own - theirs)
        return rows if fewer.is_too_small else fewer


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
