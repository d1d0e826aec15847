"""Whether a source supports a claim: the model's reading, held to exact checks of figures and names."""

import asyncio
from collections.abc import Sequence
from math import inf

from rubricate.core.value import Value
from rubricate.judges.providers.local.builtin.figures import Figure, could_follow, figures, missing_figures
from rubricate.judges.providers.local.builtin.finding import NOT_ENGLISH, UNSURE, Finding, Read
from rubricate.judges.providers.local.builtin.source import SourceText
from rubricate.judges.providers.local.builtin.words import is_foreign, missing_names, share_found, terms

LONGEST_CLAIM = 800  # characters
_LEAST_OVERLAP = 0.3  # of a claim's terms, for support; the model alone can be talked into "This is supported"
# In log-odds:
_UNSEEN_WORDS = 5.0  # taken off a claim none of whose terms are in the excerpt
_CONTRADICTS = 2.0
_CLOSE = 1.0  # a verdict this near its threshold is a close call


class Thresholds(Value, frozen=True):
    """On the model's log-odds of support. Between rejecting and accepting, the judge abstains."""

    reject: float
    accept: float
    # A long source is read in excerpts, picked for resembling the claim. Those mislead more often.
    accept_excerpt: float = inf


THRESHOLDS = Thresholds(reject=-2.5, accept=2.5, accept_excerpt=4.5)


class _ExcerptReading(Value, frozen=True):
    """One excerpt, as it bears on one claim."""

    excerpt: Sequence[int]
    support: float
    conflict: float
    overlap: float
    has_figures: bool

    @property
    def strength(self) -> float:
        """The model overlooks small additions, so new words count against accepting a claim."""
        return self.support - _UNSEEN_WORDS * (1 - self.overlap)


async def check(claim: str, source: SourceText, read: Read, thresholds: Thresholds) -> Finding:
    if len(claim) > LONGEST_CLAIM:
        return Finding(None, f"The built-in judge does not read a sentence of over {LONGEST_CLAIM} characters.")
    if not source.passages:
        return Finding("unsupported", "There is no text to support it.")
    if not (wanted := terms(claim)):
        return UNSURE
    excerpt = source.excerpt_for(wanted)
    # A claim made of an English source's words is English, whatever the detector makes of its names.
    if is_foreign(source.text(excerpt)) or (share_found(wanted, source.terms) < 0.8 and is_foreign(claim)):
        return NOT_ENGLISH

    first = await _look(claim, source, excerpt, read)
    absent, unknown_names = missing_figures(claim, source.whole), missing_names(claim, source.whole)
    if not absent and not unknown_names:
        accept = thresholds.accept if source.is_short else thresholds.accept_excerpt
        looks = [first] if _proves(first, accept) else await _look_further(claim, source, first, read)
        proof = next((look for look in looks if _proves(look, accept)), None)
        # Two readings that flatly disagree settle nothing.
        if proof and first.support > thresholds.reject:
            cited = source.numbers(source.best(wanted, proof.excerpt))
            return Finding("supported", "It follows from the cited text.", cited, proof.strength < accept + _CLOSE)
        if any(look.support > 0 for look in looks):
            return UNSURE

    if source.has_foreign_text:
        return NOT_ENGLISH
    if derived := _derivable(absent, claim, source.text(excerpt), is_likely=first.support > 0):
        return Finding(None, f"{derived.text} is not in the text, but may follow from what is.")
    if not absent and first.support > (0 if unknown_names else thresholds.reject):
        return UNSURE
    is_data = any(source.passages[index].record is not None for index in excerpt)
    if is_data and not absent and not unknown_names and first.conflict < 0 and first.overlap >= 0.8:
        return UNSURE  # keys are terse, and leave out units
    details = [figure.text for figure in absent] + unknown_names
    lacks = f" It does not have {', '.join(details)}." if details else ""
    is_close = first.support > (0 if details else thresholds.reject - _CLOSE)
    if first.conflict >= _CONTRADICTS and first.overlap >= 0.5:
        cited = source.numbers(source.best(wanted))
        return Finding("contradictory", f"The text says otherwise.{lacks}", cited, is_close)
    return Finding("unsupported", f"Nothing in the text says so.{lacks}", is_close=is_close)


async def _look(claim: str, source: SourceText, excerpt: Sequence[int], read: Read) -> _ExcerptReading:
    text = source.text(excerpt)
    reading = await read(text, claim)
    overlap = share_found(terms(claim), terms(text))
    return _ExcerptReading(excerpt, reading.support, reading.conflict, overlap, not missing_figures(claim, text))


async def _look_further(claim: str, source: SourceText, first: _ExcerptReading, read: Read) -> list[_ExcerptReading]:
    """Shared words point to the place that matters. A claim that shares few could be a paraphrase of any place."""
    windows = source.windows(terms(claim))[: 2 if first.overlap >= 0.6 else 24]
    unread = (window for window in windows if not set(window) <= set(first.excerpt))
    possible = (window for window in unread if not missing_figures(claim, source.text(window)))
    return await asyncio.gather(*(_look(claim, source, window, read) for window in possible))


def _proves(look: _ExcerptReading, accept: float) -> bool:
    return look.strength >= accept and look.overlap >= _LEAST_OVERLAP and look.has_figures


def _derivable(absent: list[Figure], claim: str, text: str, *, is_likely: bool) -> Figure | None:
    """An absent figure that could still be right. If the model agrees with it, so could a bound or a small count."""
    known, stated = figures(text), figures(claim)
    for figure in absent:
        is_loose = figure.is_rough or (not figure.measure and figure.amount <= 10)
        if (is_likely and is_loose) or could_follow(figure, known, [other for other in stated if other != figure]):
            return figure
    return None
