"""The columns of a rubric file. Others are the author's notes, and are refused if they seem to be more than that."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from rubricate.core.patterns import lazy_pattern
from rubricate.core.text import closest

DESCRIPTION_NAMES = ("description", "criterion", "criteria", "rubric", "text", "question")
WEIGHT_NAMES = ("weight", "points")
FIELD_NAMES = ("weight", "must_pass", "check", "type", "importance", "source", "choices", "expected", "rubric_id")

YES = {"true", "yes", "y", "1", "1.0", "x", "vrai", "oui", "wahr", "ja", "verdadero", "sí", "si", "sim", "vero"}
NO = {"false", "no", "n", "0", "0.0", "faux", "non", "falsch", "nein", "falso", "não"}

_MUST_PASS_WORDS = """must mustpass required require mandatory compulsory obligatory essential critical blocking blocker
    gate gating veto fatal knockout dealbreaker showstopper hard optional obligatoire requis pflicht obligatorio"""
# A column's name says what it is for if it has one of these words.
_MEANINGS = {
    **dict.fromkeys(_MUST_PASS_WORDS.split(), "must_pass"),
    **dict.fromkeys(("weight", "weights", "weighting", "points", "pts", "penalty", "poids", "gewicht"), "weight"),
}
_NOTE_WORDS = {"note", "notes", "comment", "comments", "reviewed", "approved", "verified", "checked", "done"}
# Numbers are left out, as a column of them is more often a count or an order.
_SWITCHES = {word for word in YES | NO if word.isalpha()} | {"must", "required", "mandatory", "critical", "blocker"}
_WORD = lazy_pattern(r"[^\W_]+")
_SCORING = ("weight", "must_pass", "check")
_READ = {*DESCRIPTION_NAMES, *FIELD_NAMES, *WEIGHT_NAMES, "id", "prompt", "rubrics", "content", "rubric_content"}
_OWN_IDS = {"rubric_id", "criterion_id", "criteria_id", "group_id"}
_AS_NOTE = "If it is only a note, begin its name with 'note'"


def refuse_unread(fields: Mapping[str, Any]) -> None:
    """Raises ValueError for a field of one criterion that would change scores if it were read."""
    for name, cell in fields.items():
        if name in _READ or _is_note(name):
            continue
        if (meant := _meant(name)) and meant not in fields:
            sign = ", with a penalty below zero" if "penalty" in name else ""
            raise ValueError(f"{name!r} is not a field of a rubric. Rename it to {meant!r}{sign}. {_AS_NOTE}")
        if isinstance(cell, str | bool) and str(cell).strip().casefold() in _SWITCHES:
            raise ValueError(
                f"{name!r} is not a field of a rubric, so {cell!r} would have no effect. "
                f"If it marks criteria that must pass, use 'must_pass', with yes or no. {_AS_NOTE}"
            )


def refuse_unread_beside_list(fields: Mapping[str, Any]) -> None:
    """Raises ValueError for a field that stands beside a list of criteria, but belongs to each of them."""
    for name in fields:
        if meant := _meant(name):
            raise ValueError(f"{name!r} has no effect beside a list. Give each criterion its {meant!r}. {_AS_NOTE}")


def refuse_unread_scope(fields: Mapping[str, Any], *, names_row: bool, names_metric: bool) -> None:
    """Raises ValueError where criteria that seem meant for one row or metric would be applied to all."""
    for name in fields:
        if _is_note(name):
            continue
        if not names_metric and _means_metric(name):
            raise ValueError(f"{name!r} is not a field of a rubric. Rename it to 'metric'. {_AS_NOTE}")
        if names_row:
            continue
        if name == "prompt":
            raise ValueError(
                "it has a prompt but no id. Give it its row's id, or clear the prompt to apply it to every row"
            )
        if name in ("ids", "row", "case") or (name.endswith(("_id", "_ids")) and name not in _OWN_IDS):
            raise ValueError(f"it has {name!r} but no id, so it would hold for all rows. Rename it to 'id'. {_AS_NOTE}")


@lru_cache(maxsize=1024)
def _is_note(name: str) -> bool:
    return not _NOTE_WORDS.isdisjoint(_WORD.findall(name)[:1])


@lru_cache(maxsize=1024)
def _meant(name: str) -> str | None:
    if _is_note(name):
        return None
    by_word = (_MEANINGS[word] for word in _WORD.findall(name) if word in _MEANINGS)
    return closest(name, _SCORING, cutoff=0.82) or next(by_word, None)


@lru_cache(maxsize=1024)
def _means_metric(name: str) -> bool:
    return bool(closest(name, ("metric", "metric_name"), cutoff=0.82))
