"""What surrounds a claim and is no part of it: Markdown, list numbers, citations and talk of the sources."""

import re
from collections.abc import Sequence

from rubricate.core.patterns import lazy_pattern

BULLET = lazy_pattern(r"(?:[-*+•]\s+|\d{1,3}[.)]\s+|(?:\*\*)?Step \d{1,2}[:.](?:\*\*)?\s*)+")

_KIND = r"(?:passage|doc(?:ument|umentation)?|source|context|article|excerpt|chunk|snippet|ref(?:erence)?|citation)s?"
_SOURCE = (
    r"(?:(?:the|this|these|our|both|all) )?(?:(?:provided|given|available|above|retrieved|structured|news) ){0,2}"
    rf"(?:(?:information|data)(?: provided| given)? (?:in|from) (?:the )?(?:provided |given )?)?"
    rf"(?:{_KIND}|information|data|text|policy|records)(?: \d{{1,2}}(?:(?:,| and|, and) \d{{1,2}})*)?"
    r"(?: (?:provided|given|above))?(?: in JSON format)?"
)
_MARKUP = lazy_pattern(r"\*\*|__|`|^#{1,6} |^> ")
_LINK = lazy_pattern(r"\[([^\[\]]+)\]\(([^()\s]+)\)")
_CITATION = lazy_pattern(
    r" ?(?:\[\^?\d{1,3}(?:[,–-] ?\d{1,3})*\](?:\([^()\s]+\))?|【[^【】]{1,100}】"
    r"|\[[\w ./-]{1,80}\.(?:pdf|md|txt|html|docx?)[^\[\]]{0,20}\]"
    rf"|[\[(](?:see |from )?(?:{_KIND}|page|p\.)(?:[ _#-]{{0,2}}\d[^\[\]()]{{0,40}}|: [^\[\]()]{{1,100}})?[\])]"
    r"(?:\([^()\s]+\))?)",
    re.IGNORECASE,
)
_ATTRIBUTION = lazy_pattern(
    rf"(?:, )?\b(?:based on|according to|as per|as (?:\w+ed|shown|seen) (?:in|by)) {_SOURCE}(?:[,:]|(?=\.?$))"
    rf"|^(?:in|from|per) {_SOURCE},|^{_KIND} \d{{1,2}}:"
    rf"|^(?:\w+, )?{_SOURCE} (?:also )?(?:state|say|mention|note|explain|suggest|indicate|report|add)s? that\b"
    rf"|^(?:\w+, )?(?=(?:the |this )?(?:news )?{_KIND}){_SOURCE} (?:also )?(?:discuss|highlight|describ|mention)e?s?\b"
    r"|^(?:sure[,!] )?here(?:['’]s| is) (?:an?|the|my|your) (?:(?:brief|short|concise|quick|objective|possible) )?"
    rf"(?:summary|overview|answer)(?: (?:of|to) (?:{_SOURCE}|(?:the|your) (?:news|question)))?"
    r"(?: (?:in|within|of) (?:\w+ ){0,2}\d+ words(?: or (?:less|fewer))?)?[:.]"
    r"|\(\d+ words\)|^word count: \d+",
    re.IGNORECASE,
)
_REFERENCES = lazy_pattern(r"(?:sources?|references?|citations?)(?: used)?(?::|$)", re.IGNORECASE)
_ASSERTS = lazy_pattern(r"\b(?:is|are|was|were|has|have|will|can|must|costs|takes|includes|gets?)\b|[$€£%]")


def plain(sentence: str) -> str:
    """The sentence's own words."""
    if bullet := BULLET.match(sentence):
        sentence = sentence[bullet.end() :]
    text = _MARKUP.sub("", _LINK.sub(r"\1 (\2)", _CITATION.sub("", sentence)))
    return _ATTRIBUTION.sub("", text).strip()


def reference_lines(sentences: Sequence[str]) -> set[int]:
    """The numbers, from 1, of a "Sources:" line and of the titles or addresses listed under it."""
    numbers: set[int] = set()
    for number, sentence in enumerate(sentences, 1):
        is_listed = number - 1 in numbers and (BULLET.match(sentence) or sentence.startswith(("[", "http")))
        if (is_listed or _REFERENCES.match(plain(sentence).lstrip("*_("))) and not _ASSERTS.search(sentence):
            numbers.add(number)
    return numbers
