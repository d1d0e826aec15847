"""Labels each sentence of a response against its context."""

import re
from functools import lru_cache

from msgspec.structs import replace

from rubricate.core.patterns import lazy_pattern
from rubricate.core.question import Parts
from rubricate.core.sentences import split_claims
from rubricate.judges.providers.local.builtin.chatter import sounds_like_chatter
from rubricate.judges.providers.local.builtin.claims import UNREAD, Claim, asks_yes_or_no, claims_of, last_question
from rubricate.judges.providers.local.builtin.figures import missing_figures
from rubricate.judges.providers.local.builtin.finding import NOT_ENGLISH, UNSURE, Evidence, Finding, Read
from rubricate.judges.providers.local.builtin.markup import without_possible_citation
from rubricate.judges.providers.local.builtin.source import SourceText
from rubricate.judges.providers.local.builtin.support import examine, is_digest
from rubricate.judges.providers.local.builtin.words import is_foreign, is_negated, missing_names, share_found, terms

_SHORT_CLAIM = 15  # words; a longer one says enough of what it is about
_ASKS_FOR_SUMMARY = lazy_pattern(r"\b(?:summar(?:y|i[sz]e)|sum (?:\w+ )?up|tl;?dr|gist|condense)\b", re.IGNORECASE)
_SHORT_SUMMARY = Finding(None, "The built-in judge is too often wrong about a short summary of a long text.")


def examine_sentences(parts: Parts, read: Read) -> list[Evidence | Finding]:
    source, sentences, claims = _prepare(parts.passages, parts.response, parts.prompt)
    # A long response is asked about a few sentences at a time, and each may lean on the ones before it.
    count = len(parts.items)
    start = next((at for at in range(len(sentences)) if sentences[at : at + count] == parts.items), None)
    asked = claims_of(parts.items, parts.prompt, source.whole) if start is None else claims[start : start + count]
    stated = [claim.text for claim in claims if isinstance(claim, Claim) and claim.text]
    if stated and is_short_summary(parts.prompt, source, len(stated)):
        return [_SHORT_SUMMARY] * count

    def label(claim: Claim | Finding) -> Evidence | Finding:
        if isinstance(claim, Finding):
            return claim
        if claim.text:
            found = _examine(claim, parts.prompt, source, read, max(1, len(stated)))
        elif stated:
            found = Finding("no_rad", "It is a courtesy, or a yes or no that the other sentences spell out.")
        else:
            return Finding(None, "The built-in judge cannot check a bare yes or no.")
        if claim.answers is not None and not _fits_question(claim.answers, parts.prompt, stated, source, read):
            return _never_passing(found, "It says or implies a yes or no, which the context may not bear out.")
        return _never_passing(found, UNREAD.evidence) if claim.is_partial else found

    return list(map(label, asked))


def is_short_summary(prompt: str, source: SourceText, claims: int) -> bool:
    return is_digest(source, claims) and _ASKS_FOR_SUMMARY.search(prompt) is not None


@lru_cache(maxsize=8)
def _prepare(
    passages: tuple[str, ...], response: str, prompt: str
) -> tuple[SourceText, tuple[str, ...], list[Claim | Finding]]:
    sentences = tuple(split_claims(response))
    source = SourceText(passages)
    return source, sentences, claims_of(sentences, prompt, source.whole)


def _examine(claim: Claim, prompt: str, source: SourceText, read: Read, claims: int) -> Evidence | Finding:
    could_answer = claims == 1 or is_negated(claim.text) or asks_yes_or_no(prompt)  # as "**Not refundable**" does
    if claim.is_label and not could_answer and len(claim.text.split()) <= 3 and terms(claim.text) <= terms(prompt):
        return Finding("no_rad", "It is a heading that names the topic.")
    found = examine(claim.text, source, read, claims)
    if claim.before and len(claim.text.split()) <= _SHORT_CLAIM:
        found = _in_its_setting(found, claim, source, read)
    if isinstance(found, Evidence) and (excuse := _excuse(claim, prompt, source, claims)):
        return replace(found, if_unlikely=excuse)
    return found


def _never_passing(found: Evidence | Finding, reason: str) -> Evidence | Finding:
    if isinstance(found, Evidence):
        return replace(found, if_likely=Finding(None, reason))
    return Finding(None, reason) if found.verdict in ("supported", "no_rad") else found


def _excuse(claim: Claim, prompt: str, source: SourceText, claims: int) -> Finding | None:
    """Why a claim that has no support may still be no fault."""
    if len(claim.text.split()) <= 4 and is_foreign(prompt):
        return NOT_ENGLISH
    bare = without_possible_citation(claim.text)
    if bare != claim.text and not missing_figures(bare, source.whole):
        return Finding(None, "It has no support as it stands, but its last bracket may be a citation.")
    if missing_figures(claim.text, f"{source.whole} {prompt}"):
        return None
    is_aside = claims > 1 and len(terms(claim.text)) <= 1  # "That's right."
    if claim.is_label or is_aside or sounds_like_chatter(claim.text):
        return Finding(None, "It has no support, but may be a courtesy, an opinion or a question that needs none.")
    if missing_figures(claim.text, source.whole):
        return Finding(None, "It rests on figures from the prompt, which the built-in judge cannot reason from.")
    return None


def _in_its_setting(alone: Evidence | Finding, claim: Claim, source: SourceText, read: Read) -> Evidence | Finding:
    """In "The Basic plan costs $10. It has phone support", what matters is which plan has phone support."""
    both = f"{claim.before[-400:]} {claim.text}"
    could_pass = (alone.if_likely if isinstance(alone, Evidence) else alone).verdict == "supported"
    if not could_pass and not terms(claim.text) <= source.terms:
        return alone
    has_several = len({record[0] for record in source.records}) > 1
    if could_pass and has_several and not source.records_named(terms(both)):  # an earlier turn may name it
        alone = _never_passing(alone, "The data has several records, and it does not say which one it means.")
    reading = read(source.text(source.excerpt_for(terms(both))), both)
    if reading.support > 0:
        return replace(alone, if_unlikely=UNSURE) if isinstance(alone, Evidence) else alone
    is_elsewhere = source.best(terms(both)) != source.best(terms(claim.text))
    if could_pass and (reading.conflict > 0 or is_elsewhere or missing_names(claim.before, source.whole)):
        return _never_passing(alone, "The context says this, but perhaps of something else.")
    return alone


def _fits_question(is_yes: bool, prompt: str, stated: list[str], source: SourceText, read: Read) -> bool:
    """The model reads a question much as it would the statement. That is enough to doubt an answer, not to grade it."""
    question = (last_question(prompt) or (prompt if is_yes else ""))[-400:]  # a yes also grants a request
    if not (asked := terms(question)) or not source.passages:
        return True
    reading = read(source.text(source.excerpt_for(asked)), question)
    said = terms(" ".join(stated))
    is_on_topic = share_found(asked, said) > 0.5
    if not is_yes:
        return reading.support < 1 and is_on_topic
    is_spelled_out = is_on_topic and asked & source.terms <= said
    return reading.conflict < 1 and (is_spelled_out or reading.support > 2)
