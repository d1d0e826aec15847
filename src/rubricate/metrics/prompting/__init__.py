"""Prompt files, and the fences that keep users' text from passing for ours."""

import re
from functools import cache

from rubricate.core.patterns import lazy_pattern
from rubricate.core.value import digest

_FENCES = (
    "instruction|agents|tools|history|user|assistant|prompt|response|context|reference|guidelines|"
    "criteria|sentences|trace|step|call|result|goals|policies|questions|faults|team_guide|precedents|labelled_rows"
)
_FORGED_FENCE = lazy_pattern(rf"<(?=\s*/?\s*(?:{_FENCES})\b)", re.IGNORECASE)
_FENCE = lazy_pattern(rf"</?(?:{_FENCES})>")

# Part of every fingerprint. Raise it when a procedure changes what it shows or in which order.
LAYOUT = 2


@cache
def prompt(name: str) -> str:
    """The text of prompts/NAME.txt. Users' text is never put through a template."""
    from importlib.resources import files

    return (files(__package__) / "prompts" / f"{name}.txt").read_text(encoding="utf-8").strip()


def prompts_digest(*names: str) -> str:
    return digest(LAYOUT, [prompt(name) for name in names])


def defuse(text: str) -> str:
    """Escapes only the tags that we fence with, so that code and markup stay as they were written."""
    return _FORGED_FENCE.sub("&lt;", text) if "<" in text else text


def unfenced(text: str) -> str:
    """Users' own words in a text that `fence` made."""
    return _FENCE.sub("\n", text).replace("&lt;", "<")


def fence(tag: str, text: str | None) -> str:
    """Users' text between tags that it cannot close. Nothing at all for None."""
    return "" if text is None else f"<{tag}>\n{defuse(text)}\n</{tag}>"


def join(*sections: str | None) -> str:
    return "\n".join(filter(None, sections))


def numbered(items: "list[str] | tuple[str, ...]", prefix: str = "c") -> str:
    """One item a line, so that a line break inside an item cannot start a forged one."""
    return "\n".join([f"[{prefix}{number}] {' '.join(item.splitlines())}" for number, item in enumerate(items, 1)])
