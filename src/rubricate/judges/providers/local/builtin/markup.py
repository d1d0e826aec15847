"""What surrounds a claim and is no part of it: Markdown, list numbers, citations and talk of the sources."""

import re
from collections.abc import Sequence

from rubricate.core.patterns import lazy_pattern
from rubricate.judges.providers.local.builtin.words import words

BULLET = lazy_pattern(r"(?:[-*+•]\s+|\d{1,3}[.)]\s+|(?:\*\*)?Step \d{1,2}[:.](?:\*\*)?\s*)+")

_KIND = r"(?:passage|doc(?:ument|umentation)?|source|context|article|excerpt|chunk|snippet|ref(?:erence)?|citation)s?"
_SOURCE = (
    r"(?:(?:the|this|these|our|both|all) )?(?:(?:provided|given|available|above|retrieved|structured|news) ){0,2}"
    rf"(?:(?:information|data)(?: provided| given)? (?:in|from) (?:the )?(?:provided |given )?)?"
    rf"(?:{_KIND}|information|data|text|policy|records)(?: \d{{1,2}}(?:(?:,| and|, and) \d{{1,2}})*)?"
    r"(?: (?:provided|given|above))?(?: in JSON format)?"
)
_MARKUP = lazy_pattern(r"^```[\w+#.-]*$|\*\*|__|`|^#{1,6} |^> |^</?[a-z]+>$")
_LINK = lazy_pattern(r"\[([^\[\]]+)\]\(([^()\s]+)\)")
_CITATION = lazy_pattern(
    r" ?(?:\[\^?\d{1,3}(?:[,–-] ?\d{1,3})*\](?:\([^()\s]+\))?|【[^【】]{1,100}】"
    r"|\[\[\d{1,3}\]\]|<sup>\[\d{1,3}\]</sup>|(?<= )<sup>\d{1,3}</sup>"
    r"|\[[\w ./-]{1,80}\.(?:pdf|md|txt|html|docx?)[^\[\]]{0,20}\]"
    rf"|[\[(](?:see |from )?(?:{_KIND}|cite|page|p\.)(?:[ _#-]{{0,2}}\d[^\[\]()]{{0,40}}|: [^\[\]()]{{1,100}})?[\])]"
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
FOOTNOTE = lazy_pattern(r"(\[\^?\d{1,3}\]):? .*[^.!]")
_LAST_BRACKET = lazy_pattern(r" [\[(]([^\[\]()]{1,100})[\])]\.?$")
_ADDRESS = lazy_pattern(r"https?://\S+|(?<!\S)\S*\w[./_]\w\S*")
_TITLE_WORD = lazy_pattern(rf"{_KIND}|cite|sup|used|see|from|pages?|pp?|section|policy|guide|et|al|a|the|of|and|for|in")


def plain(sentence: str) -> str:
    """The sentence's own words."""
    if bullet := BULLET.match(sentence):
        sentence = sentence[bullet.end() :]
    text = _MARKUP.sub("", _LINK.sub(r"\1 (\2)", _CITATION.sub("", sentence)))
    return _ATTRIBUTION.sub("", text).strip()


def only_names(citation: str, context: str) -> bool:
    """Whether a citation only names a source, or quotes the context. Any other wording could be a claim."""
    for piece in re.split(r"[,;:†\[\]()]| - ", _ADDRESS.sub("", citation)):
        prose = [word for word in re.findall(r"\b[^\W\dA-Z]+\b", piece) if not _TITLE_WORD.fullmatch(word)]
        is_wordy = len(prose) > 1 or _ASSERTS.search(piece) or (prose and re.search(rf"\d {prose[0]}", piece))
        if is_wordy and f" {' '.join(words(piece))} " not in f" {' '.join(words(context))} ":
            return False
    return True


def citations(sentence: str) -> list[str]:
    """The citations that `plain` removes."""
    return _CITATION.findall(sentence)


def without_possible_citation(claim: str) -> str:
    """Without a last bracket such as "(Smith, 2021)" or "[kb-12]", which may be a citation or part of the claim."""
    found = _LAST_BRACKET.search(claim)
    return claim[: found.start()] if found and only_names(found[1], "") else claim


def reference_lines(sentences: Sequence[str]) -> set[int]:
    """The numbers, from 1, of footnotes, of a "Sources:" line and of the titles or addresses listed under it."""
    numbers: set[int] = set()
    for number, sentence in enumerate(sentences, 1):
        is_listed = number - 1 in numbers and (BULLET.match(sentence) or sentence.startswith(("[", "http")))
        footnote = FOOTNOTE.fullmatch(sentence)
        is_cited = footnote and any(footnote[1] in earlier for earlier in sentences[: number - 1])
        is_labelled = _REFERENCES.match(plain(sentence).lstrip("*_("))
        if (is_listed or is_cited or is_labelled) and not _ASSERTS.search(sentence):
            numbers.add(number)
    return numbers
