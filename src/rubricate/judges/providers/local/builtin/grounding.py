"""Labels each sentence of a response against its context."""

import asyncio
from functools import lru_cache

from rubricate.core.question import Parts
from rubricate.core.sentences import split_claims
from rubricate.judges.providers.local.builtin.chatter import sounds_like_chatter
from rubricate.judges.providers.local.builtin.claims import Claim, claims_of, last_question
from rubricate.judges.providers.local.builtin.figures import missing_figures
from rubricate.judges.providers.local.builtin.finding import NOT_ENGLISH, UNSURE, Finding, Read
from rubricate.judges.providers.local.builtin.source import SourceText
from rubricate.judges.providers.local.builtin.support import LONGEST_CLAIM, THRESHOLDS, Thresholds, check
from rubricate.judges.providers.local.builtin.words import is_foreign, missing_names, terms


async def label_sentences(parts: Parts, read: Read, thresholds: Thresholds = THRESHOLDS) -> list[Finding]:
    source, sentences, claims = _prepare(parts.passages, parts.response, parts.prompt)
    # A long response is asked about a few sentences at a time, and each may lean on the ones before it.
    count = len(parts.items)
    start = next((at for at in range(len(sentences)) if sentences[at : at + count] == parts.items), None)
    asked = claims_of(parts.items, parts.prompt) if start is None else claims[start : start + count]
    says_more = any(isinstance(claim, Claim) and claim.text for claim in claims)

    async def label(claim: Claim | Finding) -> Finding:
        if isinstance(claim, Finding):
            return claim
        if claim.answers is not None and not await _fits_question(claim.answers, parts.prompt, source, read):
            finding = await _label(claim, parts.prompt, source, read, thresholds) if claim.text else None
            if finding and finding.verdict in ("unsupported", "contradictory"):
                return finding
            return Finding(None, "Its yes or no may be at odds with the context.")
        if claim.text:
            return await _label(claim, parts.prompt, source, read, thresholds)
        if says_more:
            return Finding("no_rad", "It is a yes or no that the other sentences spell out.")
        return Finding(None, "The built-in judge cannot check a bare yes or no.")

    return await asyncio.gather(*map(label, asked))


@lru_cache(maxsize=8)
def _prepare(
    passages: tuple[str, ...], response: str, prompt: str
) -> tuple[SourceText, tuple[str, ...], list[Claim | Finding]]:
    sentences = tuple(split_claims(response))
    return SourceText(passages), sentences, claims_of(sentences, prompt)


async def _label(claim: Claim, prompt: str, source: SourceText, read: Read, thresholds: Thresholds) -> Finding:
    if claim.is_label and len(claim.text.split()) <= 3 and terms(claim.text) <= terms(prompt):
        return Finding("no_rad", "It is a heading that names the topic.")
    finding = await check(claim.text, source, read, thresholds)
    if claim.before and source.passages and finding is not NOT_ENGLISH and len(claim.text) <= LONGEST_CLAIM:
        finding = await _in_its_setting(finding, claim, source, read, thresholds)
    if finding.verdict not in ("unsupported", "contradictory"):
        return finding
    if is_foreign(prompt) and len(claim.text.split()) <= 4:
        return NOT_ENGLISH
    invents_figures = missing_figures(claim.text, f"{source.whole} {prompt}")
    if not invents_figures and (claim.is_label or sounds_like_chatter(claim.text)):
        return Finding(None, "It has no support, but may be a courtesy, an opinion or a question that needs none.")
    if not invents_figures and finding.verdict == "unsupported" and missing_figures(claim.text, source.whole):
        return Finding(None, "It rests on figures from the prompt, which the built-in judge cannot reason from.")
    return finding


async def _in_its_setting(
    alone: Finding, claim: Claim, source: SourceText, read: Read, thresholds: Thresholds
) -> Finding:
    """In "The Basic plan costs $10. It has phone support", what matters is which plan has phone support."""
    if missing_figures(claim.text, source.whole):
        return alone
    both = f"{claim.before[-400:]} {claim.text}"
    if alone.verdict is None:
        together = await check(both, source, read, thresholds) if claim.before.endswith("?") else alone
        return together if together.verdict == "supported" else alone
    reading = await read(source.text(source.excerpt_for(terms(both))), both)
    if alone.verdict != "supported":
        return UNSURE if reading.support > thresholds.accept else alone
    has_rival = source.best(terms(both)) != source.best(terms(claim.text)) or missing_names(claim.before, source.whole)
    if reading.support < 0 and (reading.conflict > 0 or has_rival):
        return Finding(None, "The context says this, but perhaps of something else.")
    return alone


async def _fits_question(is_yes: bool, prompt: str, source: SourceText, read: Read) -> bool:
    """The model reads a question much as it would the statement. That is enough to doubt an answer, not to grade it."""
    if not (question := last_question(prompt)) or not source.passages:
        return True
    reading = await read(source.text(source.excerpt_for(terms(question))), question[-400:])
    return (reading.conflict if is_yes else reading.support) < 1
