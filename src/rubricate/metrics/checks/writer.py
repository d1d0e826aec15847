"""The checks that a rubric-writing model may attach, and what it takes for one to be trusted."""

import re
from typing import Any

import msgspec

from rubricate.core.patterns import lazy_pattern
from rubricate.core.question import STRING, Json, list_of, one_of, record
from rubricate.metrics.checks import KINDS, validate_check
from rubricate.metrics.checks.base import Count
from rubricate.metrics.checks.text import fold, normalize

_TEXT_KINDS = [kind for kind in KINDS if not kind.startswith(("tool_", "calls_"))]

WRITER_SCHEMA: Json = record(
    kind=one_of(*_TEXT_KINDS),
    text=list_of(STRING, 30),
    min={"type": "integer"},
    max={"type": "integer"},
)

WRITER_GUIDE = """\
A check lets code decide a criterion. Give it as the `type`, in place of a name: {"kind", "text", "min", "max"}. Do \
so whenever, and only when, it captures the whole criterion and covers the whole response: not for a rough length \
("about 100 words", "a 300-word essay"), a limit on each part, or an idea that other words could express. Copy `text` \
from the request. Unused: text [], min -1, max -1.
Counts take inclusive min and max: "fewer than 5" is max 4, "more than 5" is min 6, "exactly 5" is both.
- words, characters, sentences, lines, bullets, highlights (*marked* spans), placeholders ([name]), capital_words
- paragraphs (text: the divider, if the request names one, such as ***; also for separated answers)
- sections (text: the word that opens each, such as Section, without its number)
- occurrences (text: one word or phrase), letter (text: one character)
Other kinds:
- contains (every text), contains_any, excludes (none of them): exact whole words or phrases
- starts_with (min: the paragraph's number, if not the start of the response), ends_with: any one of the texts
- no_punctuation (text: the banned marks, such as ","; [] bans all)
- language (text: its ISO 639-1 code)
- lowercase, uppercase, no_digits, no_accents, quoted (all inside double quotes), json (all valid JSON, code fence \
allowed)"""

_RUBRIC_TYPES = {
    **dict.fromkeys(("words", "characters", "sentences", "lines", "paragraphs"), "length"),
    **dict.fromkeys(("contains", "contains_any", "excludes", "occurrences"), "content"),
    "language": "language",
}
_TEXT_FIELD = {"paragraphs": "separator", "sections": "marker"}
_TAKES_SEVERAL = {"contains", "contains_any", "excludes", "starts_with", "ends_with", "no_punctuation"}
_NAMED_NOT_QUOTED = {"language", "no_punctuation"}  # a request says "French" and "commas", not "fr" and ","
_NEVER_ZERO = {"words", "characters", "sentences", "paragraphs", "lines"}
_SPELLED_OUT = 21  # a limit up to this may come from a number in words, in any language
_EXACTLY = lazy_pattern("exact|exat|esatt|pr[eé]cis|genau|ровно|正好|恰好|ちょうど|정확")


class _Written(msgspec.Struct):
    kind: str
    text: list[str] = []
    min: int = -1
    max: int = -1


def rubric_type(kind: str) -> str:
    """The type of a criterion that was given a check of this kind."""
    return _RUBRIC_TYPES.get(kind, "format")


def check_from_writer(value: Any, asked: str) -> dict[str, Any] | None:
    """The check as a rubric holds it, or None if it is invalid or the request `asked` does not bear it out."""
    try:
        written = msgspec.convert(value, _Written)
        if written.kind not in _TEXT_KINDS:
            return None
        check = {"kind": written.kind} | _texts(written, asked) | _limits(written, asked)
        if written.kind == "json":
            check["allow_fence"] = True
        validate_check(check)
    except (ValueError, msgspec.ValidationError):
        return None
    return check


def _texts(written: _Written, asked: str) -> dict[str, Any]:
    texts = [text.strip() for text in written.text if text.strip()]
    if written.kind == "paragraphs":  # a blank line, spelled out, is the usual divider
        texts = [text for text in texts if text.replace("\\n", "")]
    if not texts:
        return {}
    if written.kind not in _NAMED_NOT_QUOTED and any(fold(text) not in fold(asked) for text in texts):
        raise ValueError("the request does not have these words")
    # Several texts for a kind that takes one, or any for a kind that takes none, fail validation.
    return {_TEXT_FIELD.get(written.kind, "text"): texts if written.kind in _TAKES_SEVERAL or texts[1:] else texts[0]}


def _limits(written: _Written, asked: str) -> dict[str, Any]:
    if written.kind == "starts_with":
        return {"paragraph": written.min} if written.min > 0 else {}
    if not issubclass(KINDS[written.kind], Count):
        if written.min > 1 or written.max > 1:
            raise ValueError("this kind cannot count")
        return {}
    limits = {name: limit for name, limit in (("min", written.min), ("max", written.max)) if limit >= 0}
    digits = normalize(asked)
    ungrouped = re.sub(r"(?<=\d)[,.' ](?=\d{3}(?!\d))", "", digits)
    stated = {int(number) for number in re.findall(r"\d{1,9}", f"{digits} {ungrouped}")}
    for name, limit in limits.items():
        if limit > _SPELLED_OUT and not stated & {limit, limit - 1 if name == "min" else limit + 1}:
            raise ValueError("the request does not have this number")
    if written.max == 0 and written.kind in _NEVER_ZERO:
        raise ValueError("only an empty response would pass")
    if written.min == written.max > _SPELLED_OUT and not _EXACTLY.search(fold(asked)):
        raise ValueError("a 300-word essay need not have exactly 300 words")
    return limits
