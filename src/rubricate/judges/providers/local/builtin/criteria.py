"""Decides criteria about what a response states, and no others."""

import re

from rubricate.core.patterns import lazy_pattern
from rubricate.core.question import Parts
from rubricate.core.sentences import split_sentences
from rubricate.judges.providers.local.builtin.figures import missing_figures
from rubricate.judges.providers.local.builtin.finding import NOT_ENGLISH, Evidence, Finding, Read
from rubricate.judges.providers.local.builtin.source import SourceText
from rubricate.judges.providers.local.builtin.support import examine
from rubricate.judges.providers.local.builtin.words import is_negated, missing_names, terms

_ABOUT_CONTENT = lazy_pattern(
    r"(?:does )?(?:(?:the )?(?:final )?(?:response|answer|reply|summary|text|output|assistant|agent|model) |it )?"
    r"(?:should |must )?(?P<negated>(?:does )?not |doesn['’]t |never )?(?:correctly |accurately )?(?:"
    r"(?:(?:state|say|mention|note|explain|indicate|report|claim|confirm|specif(?:y|ie)|convey|acknowledge|warn)s?"
    r"|points? out|(?:tell|inform|warn|remind)s? the (?:user|customer|reader))(?: that:?|:) (?P<claim>.+)"
    r"|(?:state|say)s? (?!.*\b(?:wh\w+|how|that|if)\b)(?P<bare_claim>.+? (?:is|are|was|were|has|have|can|will) .+)"
    r"|mentions? (?P<topic>.+))",
    re.IGNORECASE,
)
# A second demand, such as how or where the thing is said.
_ABOUT_MANNER = lazy_pattern(
    r"(?:\band|\bbut|\bthen|[,;]) (?:is (?:polite|concise|brief|short|friendly|clear|written|formatted)|does|do not"
    r"|(?:avoid|use|offer|ask|apologi[sz]e|give|provide|explain|state|say|mention|cite|list|end|keep|suggest)s?)\b"
    r"|\b(?:tone|politely|concisely|briefly|clearly|bullet|bold|markdown|verbatim|paragraphs?|words|e\.g|for example"
    r"|(?:first|last|one|single|opening|final|two|three|\d) sentences?"
    r"|the (?:response|reply|answer|prompt|context|reference))\b"
    r"|\bat the (?:start|beginning|end)\W*$|[.!?] \w+ (?:should|must)\b",
    re.IGNORECASE,
)
_COUNTS_OR_CHOOSES = lazy_pattern(
    r"\b(?:any|some|all|each|every|both|least|most|only|or|two|three|four|five|once|twice)\b", re.IGNORECASE
)
_OUT_OF_REACH = Finding(
    None, 'The built-in judge decides only what a text states, as in "States that refunds take 5 days".'
)


def examine_criteria(parts: Parts, read: Read) -> list[Evidence | Finding]:
    source = SourceText(split_sentences(parts.response))
    return [_examine(criterion, source, read) for criterion in parts.items]


def _examine(criterion: str, source: SourceText, read: Read) -> Evidence | Finding:
    form = _ABOUT_CONTENT.fullmatch(criterion.strip())
    if not form or _ABOUT_MANNER.search(content := form["claim"] or form["bare_claim"] or form["topic"]):
        return _OUT_OF_REACH

    def as_verdict(finding: Finding) -> Finding:
        if finding.verdict is None:
            return finding
        is_stated = finding.verdict == "supported"
        quoted = " ".join(passage.text for passage in source.passages if passage.number in finding.passages)
        evidence = f'The response says: "{quoted}"' if quoted else finding.evidence
        return Finding("yes" if is_stated != bool(form["negated"]) else "no", evidence)

    content = content.strip(" .?")
    found = _mentions(content, source) if form["topic"] else examine(f"{content}.", source, read)
    if isinstance(found, Finding):
        return as_verdict(found)
    return Evidence(found.signals, as_verdict(found.if_likely), as_verdict(found.if_unlikely))


def _mentions(topic: str, source: SourceText) -> Finding:
    """A topic can be mentioned in other words, so only a missing name proves that it was not."""
    if _COUNTS_OR_CHOOSES.search(topic) or not (wanted := terms(topic)):
        return _OUT_OF_REACH
    for passage in source.passages:
        if wanted <= terms(passage.text) and not missing_figures(topic, passage.text):
            if is_negated(passage.text) or is_negated(topic) or len(wanted) > 4:
                return Finding(None, "The response has the topic's words, but may mean something else by them.")
            return Finding("supported", "", (passage.number,))
    if source.has_foreign_text:
        return NOT_ENGLISH
    if len(missing_names(f"of {topic}", source.whole)) == len(topic.split()):
        return Finding("unsupported", f"The response does not have {topic}.")
    return Finding(None, "The response lacks the topic's words, but may mention it in others.")
