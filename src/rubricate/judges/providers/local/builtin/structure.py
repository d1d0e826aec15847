"""JSON and tables, retold as the plain sentences that the model was trained on."""

import json
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from msgspec.structs import replace

from rubricate.core.patterns import lazy_pattern
from rubricate.core.value import Value
from rubricate.judges.providers.local.builtin.figures import unit_in
from rubricate.judges.providers.local.builtin.words import is_negated, terms

_NAMING_KEYS = ("name", "title", "product", "plan", "model", "item", "id")
_GROUPING_KEYS = ("attributes", "properties", "details", "features", "data", "metadata", "info", "fields")
_FLAGS = {"yes": True, "true": True, "no": False, "false": False, "unknown": None}
_CLAUSE_END = lazy_pattern(
    r"[;:]|, (?=there |it |they )|\b(?:but|while|although|though|however|whereas"
    r"|and (?=(?:it|they|the|does|do|is|has|have|not|no) ))\b"
)
_SAYS_UNKNOWN = lazy_pattern(r"\b(?:information|unknown|unclear|(?:un)?specif\w+|mention\w*|whether|listed|details)\b")
_RULE = lazy_pattern(r"[\s|:+-]+")
_JSON_START = lazy_pattern(r"""(?:\[\d+\] )?(?=\{\s*"|\[\s*[{"])""")


class Passage(Value, frozen=True):
    number: int  # of the sentence that it came from, counting from 1
    text: str
    is_data: bool = False  # a value in JSON or a table
    field: str = ""  # for a value that is yes, no or unknown, its key
    holds: bool | None = None  # that value
    record: tuple[str, ...] = ()  # the names of the rows or objects that hold it, outermost first


def retell(sentences: Sequence[str]) -> list[Passage]:
    """Prose stays as it is. Each value in JSON or a table becomes a sentence; a table's header becomes none."""
    text = " ".join(sentences)
    starts = [0, *accumulate(len(sentence) + 1 for sentence in sentences)]
    passages: list[Passage] = []
    at = 0
    while at < len(sentences):
        told, after = (
            _json_at(text, starts, at) or _table_at(sentences, at) or ([Passage(at + 1, sentences[at])], at + 1)
        )
        passages += told
        at = after
    return passages


def misstated(claim: str, passages: Sequence[Passage]) -> list[Passage]:
    """The yes, no or unknown values that a claim names and disagrees with. The model misses one in a long sentence."""
    fields: dict[str, dict[bool | None, Passage]] = {}
    for passage in passages:
        if passage.field:
            fields.setdefault(passage.field, {}).setdefault(passage.holds, passage)
    if not fields or _SAYS_UNKNOWN.search(claim):
        return []
    # A word in many keys, as in "hotel parking", "hotel pool" and "hotel bar", names none of them.
    counts = Counter(term for field in fields for term in terms(field))
    found: list[Passage] = []
    for clause in _CLAUSE_END.split(claim):
        said, holds = terms(clause), not is_negated(clause)
        for field, values in fields.items():
            key = {term for term in terms(field) if counts[term] < 3}
            is_at_odds = key and key <= said and holds not in values
            if is_at_odds and not any(key <= terms(other.text) for other in passages if not other.field):
                found += values.values()
    return found


def _json_at(text: str, starts: list[int], at: int) -> tuple[list[Passage], int] | None:
    if not (opening := _JSON_START.match(text, starts[at])):
        return None
    try:
        data, end = json.JSONDecoder(parse_float=str, parse_int=str, strict=False).raw_decode(text, opening.end())
        facts = list(_facts(data, "", "", ()))
    except (ValueError, RecursionError):
        return None
    passages, cursor = [], opening.end()
    for key, fact in facts:
        cursor = max(cursor, text.find(f'"{key}"', cursor, end) + 1)
        passages.append(replace(fact, number=bisect_right(starts, cursor)))
    after = bisect_right(starts, end - 1)
    if rest := text[end : starts[after]].strip(" ,"):
        passages.append(Passage(after, rest))
    return passages, after


def _facts(data: Any, key: str, owner: str, record: tuple[str, ...]) -> Iterator[tuple[str, Passage]]:
    """Each value's key, and its sentence."""
    if isinstance(data, dict):
        short = [field for field, value in data.items() if isinstance(value, str) and 0 < len(value) < 80]
        naming = next((field for kind in _NAMING_KEYS for field in short if spoken(field).split()[-1:] == [kind]), "")
        kind = spoken(key) or re.sub(r" ?\b(?:name|title|id)$", "", spoken(naming))
        kind = "" if owner and kind in _GROUPING_KEYS else kind
        subject = " ".join(part for part in (owner, kind, data[naming] if naming else "") if part)
        record += (data[naming],) if naming else ()
        for field, value in data.items():
            if field and field == naming:
                named = _sentence(f"{owner} {kind}".strip(), spoken(field).split()[-1], value)
                yield field, Passage(0, named, True, record=record)
            else:
                yield from _facts(value, field, subject, record)
    elif isinstance(data, list) and any(isinstance(item, dict | list) for item in data):
        for item in data:
            yield from _facts(item, key.removesuffix("s"), owner, record)
    else:
        value = ", ".join(map(_said, data)) or "none" if isinstance(data, list) else _said(data)
        field = spoken(key) if value.lower() in _FLAGS else ""
        yield key, Passage(0, _sentence(owner, spoken(key), value), True, field, _FLAGS.get(value.lower()), record)


def _table_at(sentences: Sequence[str], at: int) -> tuple[list[Passage], int] | None:
    for separator in "|\t,;":
        header = _cells(sentences[at], separator)
        if len(header) < 2 or any(len(cell.split()) > 4 or cell.endswith((".", "!", "?")) for cell in header):
            continue
        if separator in ",;" and f"{separator} " in sentences[at]:
            continue
        passages, after = [], at + 1
        while after < len(sentences):
            row, after_row = _row_at(sentences, after, separator)
            if len(row) != len(header):
                break
            if not _RULE.fullmatch(sentences[after]):
                owner = f"{row[0]} {spoken(header[0])}".removesuffix(" name")
                facts = (
                    _sentence(owner, spoken(column), cell) for column, cell in zip(header[1:], row[1:], strict=True)
                )
                passages += [Passage(after + 1, fact, True, record=(row[0],)) for fact in facts]
            after = after_row
        if passages:
            return passages, after
    return None


def _row_at(sentences: Sequence[str], at: int, separator: str) -> tuple[list[str], int]:
    line, after = sentences[at], at + 1
    # A full stop in a cell splits its row.
    while line.startswith("|") and not line.endswith("|") and after < min(len(sentences), at + 20):
        line, after = f"{line} {sentences[after]}", after + 1
    return _cells(line, separator), after


def _cells(line: str, separator: str) -> list[str]:
    outside_quotes = rf'{re.escape(separator)}(?=[^"]*(?:"[^"]*"[^"]*)*$)'
    return [cell.strip(' "*') for cell in re.split(outside_quotes, line.strip("|"))] if len(line) < 2000 else []


def spoken(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?<!Wi)(?=[A-Z][a-z])|_", " ", key).lower()


def _said(value: Any) -> str:
    return {True: "yes", False: "no", None: "unknown"}.get(value, str(value)) or "unknown"


def _sentence(owner: str, key: str, value: str) -> str:
    if value.lower() in ("yes", "no", "true", "false"):
        has = "has" if value.lower() in ("yes", "true") else "does not have"
        if re.match(r"is |in |on ", key) or key.endswith(("ed", "able", "ive", "proof")):
            has = "is" if has == "has" else "is not"
        return f"{f'The {owner}' if owner else 'It'} {has} {re.sub('^(?:is|has) ', '', key)}."
    if re.fullmatch(r"[\d,.]*\d", value) and (unit := unit_in(key)):
        value += f" {unit}"
    if not key or len(value.split()) > 8:
        return f"{f'{owner} {key}'.strip()}: {value}".removeprefix(": ")
    return f"The {key}{f' of the {owner}' if owner else ''} is {value.removesuffix('.')}."
