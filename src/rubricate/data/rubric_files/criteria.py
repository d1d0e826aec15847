"""Rubrics as people, Google's SDK and ADK write them."""

import inspect
import re
from collections.abc import Iterable
from typing import Any

from rubricate.core.json import decode_cell, to_jsonable
from rubricate.core.patterns import lazy_pattern
from rubricate.core.rubric import Rubric
from rubricate.core.text import column_key, shorten
from rubricate.core.value import to_text
from rubricate.data.rubric_files.columns import (
    DESCRIPTION_NAMES,
    NO,
    WEIGHT_NAMES,
    YES,
    refuse_unread,
    refuse_unread_beside_list,
)
from rubricate.data.tables.records import cell_text, is_blank, parse_number

_GROUP_KEYS = {"rubrics", "group_id", "display_name"}
_LIST_MARK = lazy_pattern(r"(?:[-*•–]\s+(?:\[[ xX]\]\s+)?|\d{1,3}[.)]\s+)")


def read_rubric(value: Any) -> Rubric:
    """Raises ValueError, with the cause, if the value is no rubric."""
    if isinstance(value, Rubric):
        return value
    if callable(value):
        value = {"check": value}
    fields = {"description": value} if isinstance(value, str) else to_jsonable(value)
    if not isinstance(fields, dict):
        raise ValueError(f"a rubric is a text or an object with a description, not {shorten(to_text(fields))}")
    return rubric_from_fields(named_fields(fields))


def named_fields(row: dict[str, Any]) -> dict[str, Any]:
    """The cells that are not blank, by their column keys."""
    return {column_key(name): cell for name, cell in row.items() if not is_blank(cell)}


def rubric_from_fields(fields: dict[str, Any]) -> Rubric:
    check = decode_cell(fields.get("check"))
    if not (check is None or isinstance(check, dict) or callable(check)):
        raise ValueError(f'a check is a JSON object with a "kind", not {shorten(to_text(check))!r}')
    description = _description(fields, check)
    refuse_unread(fields)
    choices = decode_cell(fields.get("choices", []))
    if not isinstance(choices, list):
        raise ValueError(f'choices are a JSON list, such as ["yes", "no"], not {choices!r}')
    texts = {name: cell_text(fields[name]) for name in ("type", "importance", "source", "expected") if name in fields}
    rubric_id = fields.get("rubric_id", fields.get("id"))
    return Rubric.of(
        description,
        rubric_id=None if rubric_id is None else cell_text(rubric_id),
        weight=_weight(fields),
        must_pass="must_pass" in fields and _flag(fields["must_pass"]),
        check=check,
        choices=tuple(map(cell_text, choices)),
        **texts,
    )


def _description(fields: dict[str, Any], check: Any) -> str:
    content = fields.get("content", fields.get("rubric_content"))
    while isinstance(content, dict):
        inner = named_fields(content)
        content = next((inner[name] for name in ("property", "description", "text_property") if name in inner), None)
    text = content or next((fields[name] for name in DESCRIPTION_NAMES if name in fields), None)
    if isinstance(text, str):
        return text
    if text is not None:
        raise ValueError(f"a rubric's description is a text, not {shorten(to_text(text))}")
    if callable(check):
        doc = inspect.getdoc(check) if inspect.isroutine(check) else None
        name: str = getattr(check, "__name__", type(check).__name__)
        return " ".join(doc.split("\n\n")[0].split()) if doc else name
    if check:
        return f"Passes the check {to_text(check)}"
    found = f" (found: {', '.join(fields)})" if fields else ""
    raise ValueError(f"a rubric has no description{found}. Put its text under the name 'description'")


def _weight(fields: dict[str, Any]) -> float:
    try:
        weights = {parse_number(fields[name]) for name in WEIGHT_NAMES if name in fields}
    except ValueError as error:
        raise ValueError(f"the weight {error}") from None
    if len(weights) > 1:
        raise ValueError("its 'weight' and its 'points' differ, and they mean the same. Keep one")
    return weights.pop() if weights else 1.0


def _flag(value: Any) -> bool:
    word = str(value).strip().casefold()
    if word not in YES and word not in NO:
        raise ValueError(f"must_pass is yes or no, not {value!r}")
    return word in YES


def criteria_in(lines: Iterable[str]) -> tuple[Rubric, ...]:
    """One criterion a line, without its bullet or number. A line that starts with "# " is a comment or heading."""
    texts = (line.strip() for line in lines if not re.match(r"\s*(#+(\s|$)|```\w*\s*$)", line))
    unmarked = (text[mark.end() :] if (mark := _LIST_MARK.match(text)) else text for text in texts)
    return tuple(Rubric.of(text) for text in unmarked if text.strip("-=*_"))


def read_rubric_list(value: Any) -> tuple[Rubric, ...]:
    """From a list, one of Google's groups, a single rubric, or a cell that holds JSON or lines."""
    value = decode_cell(value)
    if is_blank(value):
        return ()
    if isinstance(value, str):
        if re.match(r'\s*\[\s*[{"]', value):
            raise ValueError("the rubrics look like a JSON list, but are not valid JSON")
        return criteria_in(value.splitlines())
    if isinstance(value, dict) and not _GROUP_KEYS.isdisjoint(fields := named_fields(value)):
        refuse_unread_beside_list(fields)
        return read_rubric_list(fields.get("rubrics"))
    return tuple(read_rubric(item) for item in (value if isinstance(value, list) else [value]) if not is_blank(item))


def read_rubric_groups(value: Any) -> dict[str, tuple[Rubric, ...]]:
    """From {name: group or list}; anything else is the group "default". A group with no rubrics is left out."""
    value = decode_cell(to_jsonable(value))
    if isinstance(value, str) and value.lstrip().startswith("{"):
        raise ValueError("the rubric groups are not valid JSON")
    if isinstance(value, list) and value and all(isinstance(item, dict) and "rubrics" in item for item in value):
        groups = map(named_fields, value)
        value = {g.get("group_id") or g.get("display_name") or f"group {n}": g for n, g in enumerate(groups, 1)}
    elif not isinstance(value, dict) or "group_id" in named_fields(value):
        value = {"default": value}
    return {name: rubrics for name, group in value.items() if (rubrics := read_rubric_list(group))}
