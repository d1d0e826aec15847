"""Comparing and finding words in any script."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

from rubricate.metrics.checks.base import CountRange

IDEOGRAPHS = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
# Written without spaces, and a word is several letters long: only a dictionary could tell where it ends.
UNSPACED = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# A character that would make the word beside it part of a longer word.
_JOINS = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{IDEOGRAPHS}{UNSPACED}\p{{Hangul}}]]"

_MARKS = str.maketrans(
    dict.fromkeys("‘’‚ʼ", "'")
    | dict.fromkeys("“”„«»「」『』", '"')
    | dict.fromkeys("、،၊፣", ",")
    | dict.fromkeys("。।۔።։", ".")
    | {"؟": "?", "؛": ";", "‐": "-"}
    | dict.fromkeys("\u00ad\u200b\u2060\ufeff\ufe0f", "")
)


@lru_cache(maxsize=1024)
def pattern(source: str) -> Any:
    """Compiled on first use, by the library that knows Unicode scripts."""
    import regex

    return regex.compile(source, regex.V1)


def normalize(text: str) -> str:
    """One form for accents, full-width characters and each script's version of a mark."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_MARKS)


def fold(text: str) -> str:
    """The form in which wording is compared: normalized, without case, and with one kind of spacing."""
    # Turkish İ folds to an i with a second dot. French puts a space before some marks.
    folded = " ".join(normalize(text).casefold().replace("i\u0307", "i").split())
    for mark in "?!:;":
        folded = folded.replace(f" {mark}", mark)
    return folded


def whole(phrase: str) -> str:
    """A pattern for a folded phrase that does not match inside a longer word or number."""
    before = rf"(?<!{_JOINS})" if pattern(_JOINS).match(phrase[:1]) else ""
    after = rf"(?!{_JOINS})" if pattern(_JOINS).match(phrase[-1:]) else ""
    if phrase[:1].isdigit():
        before += r"(?<!\d[.,])"
    if phrase[-1:].isdigit():
        after += r"(?![.,]\d)"
    return f"{before}{re.escape(phrase)}{after}"


def occurrences(phrase: str, folded: str) -> CountRange:
    """How often a word or phrase is in a folded text. A form that may or may not be the same word is in doubt."""
    phrase = fold(phrase)
    if not phrase or phrase not in folded:
        return CountRange.exactly(0)
    sure = len(pattern(whole(phrase)).findall(folded))
    if pattern(r"[\p{Arabic}\p{Hebrew}]").match(phrase):  # articles and prepositions are written onto the word
        return CountRange(sure, folded.count(phrase))
    if len(phrase) > 3 and phrase[-1].isalpha():
        plurals = (form for form in (f"{phrase}s", f"{phrase}es") if form in folded)
        return CountRange(sure, sure + sum(len(pattern(whole(form)).findall(folded)) for form in plurals))
    return CountRange.exactly(sure)


def without_code(text: str) -> str:
    """The text outside code fences. If there is none, the fence was only a wrapper, and this is what it holds."""
    if "```" not in text:
        return text
    outside = pattern(r"(?ms)^[ \t]*+```[^`\n]*+\n.*?(?:^[ \t]*+```|\Z)").sub("", text)
    return str(outside if outside.strip() else pattern(r"(?m)^[ \t]*+```.*").sub("", text))
