"""Greetings, offers, questions and disclaimers, which need no support.

A clause is set aside only if every word of it is accounted for, so that a claim cannot hide inside one.
"""

import re
from functools import lru_cache

from rubricate.core.patterns import lazy_pattern
from rubricate.judges.providers.local.builtin.words import fold, is_negated, terms


def _any_of(*patterns: str) -> re.Pattern[str]:
    return lazy_pattern(f"(?:and |so |but |just |please |kindly )*(?:{'|'.join(patterns)})\\b")


_I_AM = r"(?:i|we)(?:'m|'re|'d be|'ll be| am| are| would be)"
_WE = rf"(?:{_I_AM}|i|we) (?:so |very |really |truly |always |sincerely |completely )?"
# Chatter that can stand for a yes or a no.
_AGREES = r"sure(?: thing)?|certainly|definitely|of course|absolutely|okay|ok|alright|got it"
_PERMITS = (
    r"feel free|(?:do not|don't) hesitate|no (?:problem|worries)|my pleasure|you(?:'re| are) (?:very )?welcome"
    rf"|(?:{_WE})?(?:happy|glad) to|(?:good|great|excellent) news"
)
_REGRETS = rf"(?:{_WE})?sorry|(?:my )?apologies|{_WE}apologi[sz]e"
_YES, _NO = _any_of(_AGREES, _PERMITS), _any_of(_REGRETS)
_COURTESY = _any_of(
    _PERMITS,
    _REGRETS,
    r"hi|hello|hey|dear|greetings|welcome|thanks|thank you|many thanks|cheers|bye|goodbye",
    r"good (?:morning|afternoon|evening|day|luck)|(?:best|kind|warm) (?:regards|wishes)|regards|sincerely|take care",
    r"(?:have|enjoy) (?:a|your|the)|(?:happy|glad) i|hope|let (?:me|us)|here(?:'s| is| are)",
    r"(?:if|should) (?:you|there)|(?:please|kindly) (?:tell|send|give|share|provide|confirm|reach out|get in touch)",
    r"please (?:contact|consult|ask|check with|(?:speak|talk) (?:to|with))|for (?:more|further)",
    r"(?:(?:that|this|what)(?:'s| is)? an? )?(?:good|great|excellent|interesting) (?:question|news|point)",
    rf"{_WE}(?:hope|understand|appreciate|happy|glad|here to|can help)",
)
_DISCLAIMER = _any_of(
    r"i(?:'m| am) (?:not (?:really )?(?:sure|certain|able)|unable)|unable to answer",
    r"i (?:do not|don't|did not|didn't|can't|cannot|couldn't|could not) "
    r"(?:know|have|see|find|help|say|answer|confirm|give|provide)",
    r"(?:(?:the|this|that) )?(?:provided |given )?(?:context|documents?|passages?|text|information|data) "
    r"(?:\d+ |provided )?"
    r"(?:does|do)(?: not|n't) (?:say|mention|specify|contain|include|provide|cover|state)",
    r"(?:as|i'm|i am) (?:just |only )?an ai",
    r"(?:this is|i'm|i am) not (?:a )?(?:legal|medical|financial|lawyer|doctor)",
)
_INTERJECTION = _any_of(
    _AGREES,
    r"(?:oh |ah )?(?:well|wow|great|cool|nice|awesome)|oh|ah",
    r"unfortunately|however|actually|also|additionally|anyway|please|i see|i'm afraid",
    r"in (?:short|summary|addition|conclusion|general)|to summari[sz]e|overall|therefore|thus|moreover|furthermore",
    r"finally|lastly|next|then|for (?:example|instance)|on the other hand|nonetheless|nevertheless|note|answer|summary",
    r"(?:that|it)(?:'s| is| sounds) (?:so |very |really )?(?:cool|great|nice|awesome|interesting|frustrating)",
)
_OPINION = lazy_pattern(
    r"\b(?:i|we) (?:\w+ )?(?:love|like|enjoy|prefer|agree|recommend|suggest|wish)\b|\bmy favou?rite"
)
# Words that only introduce a claim.
_FRAME = lazy_pattern(
    r"^(?:did you know(?: that)?|(?:please )?(?:note|remember|be aware|keep in mind) that|but|and|so"
    r"|i (?:do )?(?:think|believe|know)(?: that)?|(?:i['’]m|i am|we['’]re|we are) (?:afraid|(?:happy|glad|pleased"
    r"|sorry) to (?:say|confirm|report|(?:tell|inform) you|let you know))(?: that)?)\s+(?=\w+ \w)",
    re.IGNORECASE,
)
_GIVES = lazy_pattern(r"(?:here(?:'s| is| are)|have|enjoy) your\b")
_SOURCES_LACK = lazy_pattern(
    r"\bno (?:mention|information)\b"
    r"|\b(?:context|documents?|documentation|docs|sources?|knowledge base) (?:does|do)(?: not|n't)"
    r"|^(?:the|this|our|your) (?:\w+ ){1,2}(?:does|do)(?: not|n't) (?:say|mention|specify|state)\b"
)
_CLAUSE_END = lazy_pattern(r"[,;:!]\s+|\s*—\s*|\s[-–]\s")
_ASSERTS = lazy_pattern(r"\b(?:that|because|since|which|but|as)\b \w+ \w|\b(?:is|are|was|were|has|have|will)\b \w")
_HARMLESS_VERB = lazy_pattern(r"\b(?:there is|you have (?=any|more|other|further)|(?:may|might) have)\b")
_ADDRESSEE = lazy_pattern(r"\b((?i:hi|hello|hey|dear|thanks|thank you)),? (?:M[rs]s?\.? )?[A-Z]\w+(?=[,!.]|$)")
_vocabulary = lru_cache(maxsize=16)(terms)
_PLEASANTRIES = """
    advice afternoon ai anything answer ask assist assistance assistant best bit chat choosing clarification clarify
    clear concern confusion contact context day detail else enough evening experience explain feel find frustrating
    frustration further get give glad good great happy hear help helpful hesitate hope inconvenience info information
    interest kind know language let like little look lovely many matter model moment more morning much need nice other
    overview patience please point proceed provide question quick reach regarding rest share sorry specific start step
    summary sure talk tell thank thing topic touch trouble try understand useful want weekend wonderful write
"""
_ANNOUNCEMENTS = """
    attribute based basic below brief data easy example few field follow general given guide include instruction key
    list main method name option passage process property several simple tip use way
"""
# Harmless in "Thanks for your order", but not in "I'm glad that your order is on its way".
_ERRANDS = """
    account address back call caused check customer delay email follow happen issue message number option order problem
    request send service support team time today wait way
"""


def claim_in(sentence: str, prompt: str) -> str:
    """The sentence without the chatter at its start and end. Empty if it is all chatter."""
    sentence = _ADDRESSEE.sub(r"\1", sentence)
    harmless, topic = _vocabulary(_PLEASANTRIES), _vocabulary(_ERRANDS) | _vocabulary(prompt)
    edges = [0, *(edge for cut in _CLAUSE_END.finditer(sentence) for edge in cut.span()), len(sentence)]
    spans = zip(edges[::2], edges[1::2], strict=True)
    asks = sentence.rstrip().endswith("?")
    kept = [
        (start, end)
        for start, end in spans
        if not _is_chatter(sentence[start:end], harmless, topic, asks=asks and end == len(sentence))
    ]
    if not kept:
        return ""
    start, end = kept[0][0], kept[-1][1]
    claim = sentence[start:end] + ("." if end < len(sentence) else "")
    if (bare := _FRAME.sub("", claim)) != claim and claim.lower().startswith("did"):
        bare = bare.replace("?", ".")
    return bare


def implied_answer(sentence: str, claim: str, prompt: str) -> bool | None:
    """The yes or no in the chatter around `claim`. "Feel free!" is a yes, where "Feel free to ask!" is neither."""
    for clause in map(_plain, _CLAUSE_END.split(sentence.replace(claim.rstrip("."), "", 1))):
        opening = _YES.match(clause) or _NO.match(clause)
        if opening and terms(clause[opening.end() :]) <= _vocabulary(prompt):
            return _YES.match(clause) is not None
    return None


def adds_nothing(text: str, known: str) -> bool:
    """Whether a lead-in or a header says no more than that `known` follows."""
    is_known = terms(text) <= _vocabulary(_PLEASANTRIES) | _vocabulary(_ANNOUNCEMENTS) | terms(known)
    return is_known and (is_negated(known) or not is_negated(text))


def declines(text: str) -> bool:
    return _DISCLAIMER.search(_plain(text)) is not None


def sounds_like_chatter(claim: str) -> bool:
    """Whether `claim_in` kept it only for words it could not account for. It may need no support."""
    text = _plain(claim)
    opens = _COURTESY.match(text) or _DISCLAIMER.match(text) or _SOURCES_LACK.search(text) or _OPINION.search(text)
    # No list holds every "Go ahead!" and "Happy swimming!".
    exclaims = claim.endswith("!") and len(terms(claim)) <= 3 and not _ASSERTS.search(text)
    return claim.rstrip().endswith("?") or exclaims or opens is not None


def _is_chatter(clause: str, harmless: frozenset[str], topic: frozenset[str], *, asks: bool) -> bool:
    text = _plain(clause)
    if not re.search(r"\w", text) or _INTERJECTION.fullmatch(text):
        return True
    if disclaimer := _DISCLAIMER.match(text):
        rest = text[disclaimer.end() :]
        if re.match(r" (?:if|whether)\b", rest) and not re.search(r"\b(?:because|since|but|and|which|so)\b", rest):
            return True
    elif opening := _COURTESY.match(text):
        rest = text[opening.end() :]
    elif asks and not _FRAME.match(text):
        rest = text.partition(" ")[2]
    else:
        return False
    # The user's own topic may be named, though nothing may be said about it.
    asserts = _ASSERTS.search(_HARMLESS_VERB.sub("", rest)) or _GIVES.match(text)
    return terms(rest) <= (harmless if asserts else harmless | topic)


def _plain(text: str) -> str:
    return re.sub(r" (?=n't|'\w)", "", fold(text)).strip(" .!?,:;")
