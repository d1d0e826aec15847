"""Greetings, offers, questions and disclaimers, which need no support.

A clause is set aside only if every word of it is accounted for, so that a claim cannot hide inside one.
"""

import re

from rubricate.judges.builtin.words import fold, terms

_COURTESY = re.compile(
    r"""(?:and\ |so\ |but\ |just\ |please\ |kindly\ )*(?:
    (?:hi|hello|hey|dear|greetings|welcome|thanks|thank\ you|many\ thanks|sorry|apologies|my\ apologies|cheers|bye|goodbye
      |good\ (?:morning|afternoon|evening|day|luck)|(?:best|kind|warm)\ (?:regards|wishes)|regards|sincerely|take\ care
      |(?:have|enjoy)\ (?:a|your|the)|(?:happy|glad)\ (?:to|i)|hope|feel\ free|(?:do\ not|don't)\ hesitate|let\ (?:me|us)
      |no\ (?:problem|worries)|my\ pleasure|you(?:'re|\ are)\ (?:very\ )?welcome|here(?:'s|\ is|\ are)
      |(?:if|should)\ (?:you|there)|(?:good|great|excellent|interesting)\ (?:question|news|point))
    |(?:i|we)(?:'m|'re|'d\ be|'ll\ be|\ am|\ are|\ would\ be)?\ (?:so\ |very\ |really\ |truly\ |always\ |sincerely\ )?
      (?:sorry|apologi[sz]e|hope|understand|appreciate|happy|glad|here\ to|can\ help)
    |(?:that|this|what)(?:'s|\ is)?\ an?\ (?:good|great|excellent|interesting)\ (?:question|point)
    )\b""",
    re.VERBOSE,
)
_INTERJECTION = re.compile(
    r"(?:(?:sure(?: thing)?|certainly|of course|absolutely|okay|ok|oh|ah|well|wow|great|cool|nice|awesome|alright|got it"
    r"|unfortunately|however|actually|also|anyway|please|in short|in summary|to summari[sz]e|i see|i'm afraid"
    r"|(?:that|it)(?:'s| is| sounds) (?:so |very |really )?(?:cool|great|nice|awesome|interesting|frustrating)"
    r"|(?:based on|according to) (?:the|our) (?:\w+ )?(?:context|information|documents?|passages?|text)(?: provided)?) ?)+"
)
_DISCLAIMER = re.compile(
    r"""(?:i(?:'m|\ am)\ (?:not\ (?:really\ )?(?:sure|certain|able)|unable)
    |i\ (?:do\ not|don't|did\ not|didn't|can't|cannot|couldn't|could\ not)\ (?:know|have|see|find|help|say|answer|confirm|give|provide)
    |(?:the|this|that)\ (?:provided\ |given\ )?(?:context|documents?|passages?|text|information)\ (?:provided\ )?
      (?:does|do)(?:\ not|n't)\ (?:say|mention|specify|contain|include|provide|cover|state)
    |(?:as|i'm|i\ am)\ (?:just\ |only\ )?an\ ai|(?:this\ is|i'm|i\ am)\ not\ (?:a\ )?(?:legal|medical|financial|lawyer|doctor)
    )\b""",
    re.VERBOSE,
)
_REQUEST = re.compile(r"(?:please|kindly) (?:tell|send|give|share|provide|confirm|reach out|get in touch|ask)\b")
_OPINION = re.compile(
    r"\b(?:i|we) (?:\w+ )?(?:love|like|enjoy|prefer|agree|recommend|suggest|wish)\b|\bmy favou?rite\b"
)
_FRAME = re.compile(
    r"^(?:did you know(?: that)?|(?:please )?(?:note|remember|be aware|keep in mind) that|i (?:do )?(?:think|believe|know)(?: that)?"
    r"|(?:i['’]m|i am|we['’]re|we are) (?:afraid(?: that)?|(?:happy|glad|pleased|sorry) to (?:say|confirm|report|(?:tell|inform) you"
    r"|let you know)(?: that)?)|but|and|so)\s+(?=\w+ \w)",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[,;:!]\s+|\s*[—–]\s*|\s-\s")
_ASSERTS = re.compile(r"\b(?:that|because|since|which|but|as)\b \w+ \w|\b(?:is|are|was|were|has|have|will)\b \w")
_ADDRESSEE = re.compile(
    r"\b((?i:hi|hello|hey|dear|thanks|thank you)),? (?:M[rs]s?\.? )?[A-Z]\w+(?: [A-Z]\w+)?(?=[,!.]|$)"
)
_VOCABULARY = """
    able access account address advice afternoon ai anything answer ask asking assist assistance assistant available away
    back best bit call caused chat check choosing clarification clarify clear clears concern confusion contact context
    customer day delay detail else email enough evening experience explain feel find follow following found free
    frustrating frustration further get give glad go good great happen happened happy hear help helpful hesitate hope
    inconvenience info information interest issue kind know language let like little look lovely many matter message
    model moment more morning much need nice number option order other out patience please point problem proceed provide
    provided question quick reach reaching regarding request rest send share sorry specific start step summary sure
    talk tell thank thing time today topic touch trouble try understand understanding useful wait want way weekend
    wonderful write writing
"""


def claim_in(sentence: str, prompt: str) -> str:
    """The sentence without the chatter at its start and end. Empty if it is all chatter."""
    sentence = _ADDRESSEE.sub(r"\1", sentence)
    harmless, topic = terms(_VOCABULARY), terms(prompt)
    breaks = list(_CLAUSE_END.finditer(sentence))
    spans = list(
        zip([0, *(cut.end() for cut in breaks)], [*(cut.start() for cut in breaks), len(sentence)], strict=True)
    )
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


def sounds_like_chatter(claim: str) -> bool:
    """True of what `claim_in` kept only for words it could not account for. Finding no support for it proves nothing."""
    text = _plain(claim)
    opens = _COURTESY.match(text) or _DISCLAIMER.match(text) or _REQUEST.match(text) or _OPINION.search(text)
    return claim.rstrip().endswith("?") or opens is not None


def _is_chatter(clause: str, harmless: frozenset[str], topic: frozenset[str], *, asks: bool) -> bool:
    text = _plain(clause)
    if not re.search(r"\w", text) or _INTERJECTION.fullmatch(text):
        return True
    if disclaimer := _DISCLAIMER.match(text):
        rest = text[disclaimer.end() :]
        if re.match(r" (?:if|whether)\b", rest) and not re.search(r"\b(?:because|since|but|and|which|so)\b", rest):
            return True
    elif opening := _COURTESY.match(text) or _REQUEST.match(text):
        rest = text[opening.end() :]
    elif asks and not _FRAME.match(text):
        rest = text.partition(" ")[2]
    else:
        return False
    # The user's own topic may be named, though nothing may be said about it.
    return terms(rest) <= (harmless if _ASSERTS.search(rest) else harmless | topic)


def _plain(text: str) -> str:
    return re.sub(r" (?=n't|'\w)", "", fold(text)).strip(" .!?,:;")
