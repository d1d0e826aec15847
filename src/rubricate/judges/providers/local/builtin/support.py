"""How well a source supports a claim: the model's readings, shared words, and exact checks of figures and names."""

from collections.abc import Sequence
from math import log

from rubricate.judges.providers.local.builtin.figures import (
    could_follow,
    figures,
    in_units_of,
    missing_figures,
    mixes_working_time,
)
from rubricate.judges.providers.local.builtin.finding import NOT_ENGLISH, UNSURE, Evidence, Finding, Read, Reading
from rubricate.judges.providers.local.builtin.source import SourceText
from rubricate.judges.providers.local.builtin.structure import misstated
from rubricate.judges.providers.local.builtin.words import is_foreign, missing_names, share_found, terms

LONGEST_CLAIM = 800  # characters
_DIGEST_CLAIMS = 3


def examine(claim: str, source: SourceText, read: Read, claims: int | None = None) -> Evidence | Finding:
    """`claims` is the number that the claim's response makes, if it is from a response."""
    if not source.passages:
        return Finding("unsupported", "There is no text to support it.")
    if copied := source.copied_by(claim):
        return Finding("supported", "It repeats the cited text.", source.numbers(copied))
    if len(claim) > LONGEST_CLAIM:
        return Finding(None, f"The built-in judge does not read a sentence of over {LONGEST_CLAIM} characters.")
    if not (wanted := terms(claim)):
        return Finding(None, "It has no words that the built-in judge can look for.")
    excerpt = source.excerpt_for(wanted)
    comparable = in_units_of(source.text(excerpt), claim)
    overlap = share_found(terms(comparable), source.terms)
    # A claim made of an English source's words is English, whatever the detector makes of its names.
    if is_foreign(source.text(excerpt)) or (overlap < 0.8 and is_foreign(claim)):
        return NOT_ENGLISH

    absent, names = missing_figures(claim, source.whole), missing_names(claim, source.whole)
    claim = comparable
    first = read(source.text(excerpt), claim)
    looks = [(first, excerpt)]
    is_data = any(source.passages[index].is_data for index in excerpt)
    if first.support < 0 and not absent and not is_data:
        looks += _look_further(claim, source, excerpt, read)
    best, place = max(looks, key=lambda look: look[0].support)
    known, stated = figures(source.text(excerpt)), figures(claim)
    derived = [one for one in absent if could_follow(one, known, [other for other in stated if other != one])]
    # On a plain yes or no, the model is the better reader of negation.
    fields = [one for one in misstated(claim, source.passages) if one.holds is None or best.support < 0]
    # What the model's doubt or belief is worth depends on how much it saw, and on how much else the response says.
    doubts, company = best.support < 0, log(claims or 1)
    signals = {
        "support": best.support,
        "conflict": first.conflict,
        "contradiction": max(0, first.conflict),
        "short_contradiction": max(0, first.conflict) * min(1, 5 / len(wanted)),
        "missing_figure": len(absent) > len(derived),
        "misstated_field": bool(fields),
        "doubt_of_whole_source": doubts and source.is_short,
        "doubt_of_data": doubts and is_data,
        "doubt_among_claims": doubts * company,
        "belief_of_excerpt": not doubts and not source.is_short,
        "belief_among_claims": (not doubts) * company,
        "overlap": overlap,
        "digest": claims is not None and is_digest(source, claims),
        "excerpt_overlap": share_found(wanted, terms(source.text(place))),
        "passages_needed": log(len(source.best(wanted))),
    }

    details = [figure.text for figure in absent] + names
    if_likely = Finding("supported", "It follows from the cited text.", source.numbers(source.best(wanted, place)))
    lacks = f" It does not have {', '.join(details)}." if details else ""
    if details:
        if_likely = Finding(None, f"The built-in judge is not sure that the text says so.{lacks}")
    elif fields or doubts or first.conflict > 0:
        if_likely = UNSURE
    elif mixes_working_time(stated, known):
        if_likely = Finding(None, "Only one of the sentence and the text counts in business days or hours.")
    elif source.mixes_records(terms(claim)):
        if_likely = Finding(None, "The data has this, but perhaps for another record.")
    if_unlikely = Finding("unsupported", f"Nothing in the text says so.{lacks}")
    if source.has_foreign_text:
        if_unlikely = NOT_ENGLISH
    elif derived:
        if_unlikely = Finding(None, f"{derived[0].text} is not in the text, but may follow from what is.")
    elif not (doubts or details or fields):
        if_unlikely = UNSURE
    elif fields:
        if_unlikely = Finding("unsupported", f"The data has only this: {fields[0].text}")
    elif first.conflict > 0 and overlap >= 0.5:
        if_unlikely = Finding("contradictory", f"The text says otherwise.{lacks}", source.numbers(source.best(wanted)))
    return Evidence(signals, if_likely, if_unlikely)


def is_digest(source: SourceText, claims: int) -> bool:
    """A few sentences that condense a long text often join true pieces wrongly, which the model misses."""
    return claims <= _DIGEST_CLAIMS and not source.is_short


def _look_further(
    claim: str, source: SourceText, seen: Sequence[int], read: Read
) -> list[tuple[Reading, Sequence[int]]]:
    """Shared words point to the place that matters. A short claim that shares few could paraphrase any place."""
    wanted = terms(claim)
    is_loose = len(wanted) <= 6 and share_found(wanted, source.terms) < 0.6
    windows = source.windows(wanted)[: 4 if is_loose else 1]
    unread = (window for window in windows if not set(window) <= set(seen))
    possible = (window for window in unread if not missing_figures(claim, source.text(window)))
    return [(read(source.text(window), claim), window) for window in possible]
