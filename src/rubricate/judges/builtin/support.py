"""Whether a source supports a claim: the model's reading, held to exact checks of figures and names."""

from collections.abc import Sequence

from rubricate.core.value import Value
from rubricate.judges.builtin.figures import could_follow, figures, missing_figures
from rubricate.judges.builtin.finding import NOT_ENGLISH, UNSURE, Finding, Read, Reading
from rubricate.judges.builtin.source import Source
from rubricate.judges.builtin.words import is_foreign, missing_names, share_found, terms

_LONGEST_CLAIM = 800  # characters
_LEAST_OVERLAP = 0.3
_CONTRADICTS = 2.0
_CLEAR_MARGIN = 1.0


class Thresholds(Value, frozen=True):
    """On the model's log-odds of support. Between the two, the judge abstains."""

    reject: float
    accept: float


async def check(claim: str, source: Source, read: Read, thresholds: Thresholds) -> Finding:
    if len(claim) > _LONGEST_CLAIM:
        return Finding(None, f"The built-in judge does not read a sentence of over {_LONGEST_CLAIM} characters.")
    if not source.passages:
        return Finding("unsupported", "There is no text to support it.")
    wanted = terms(claim)
    cited = source.with_antecedents(source.best(wanted))
    if is_foreign(claim) or is_foreign(source.text(cited)):
        return NOT_ENGLISH

    first = await read(source.text(cited), claim)
    if first.support >= thresholds.accept and _has_details(claim, source, cited):
        return _supported(source, cited, first, thresholds)
    best = first.support
    for window in source.windows(wanted, _LEAST_OVERLAP):
        if list(window) != cited and _has_details(claim, source, window):
            reading = await read(source.text(window), claim)
            if reading.support >= thresholds.accept:
                return _supported(source, source.with_antecedents(source.best(wanted, window)), reading, thresholds)
            best = max(best, reading.support)

    if source.has_foreign_text:
        return NOT_ENGLISH
    absent = missing_figures(claim, source.whole)
    known = [*figures(source.text(cited)), *(figure for figure in figures(claim) if figure not in absent)]
    if absent and all(could_follow(figure, known) for figure in absent):
        return Finding(None, f"{absent[0].text} is not in the text, but may follow from its figures.")
    details = [figure.text for figure in absent] + missing_names(claim, source.whole)
    if best > (0 if details else thresholds.reject):
        return UNSURE
    lacks = f" It does not have {', '.join(details)}." if details else ""
    is_close = not details and best > thresholds.reject - _CLEAR_MARGIN
    if first.conflict >= _CONTRADICTS and share_found(wanted, terms(source.text(cited))) >= 0.5:
        return Finding("contradictory", f"The text says otherwise.{lacks}", source.numbers(cited), is_close)
    return Finding("unsupported", f"Nothing in the text says so.{lacks}", is_close=is_close)


def _has_details(claim: str, source: Source, excerpt: Sequence[int]) -> bool:
    text = source.text(excerpt)
    return (
        share_found(terms(claim), terms(text)) >= _LEAST_OVERLAP
        and not missing_figures(claim, text)
        and not missing_names(claim, source.whole)
    )


def _supported(source: Source, cited: Sequence[int], reading: Reading, thresholds: Thresholds) -> Finding:
    is_close = reading.support < thresholds.accept + _CLEAR_MARGIN
    return Finding("supported", "It follows from the cited text.", source.numbers(cited), is_close)
