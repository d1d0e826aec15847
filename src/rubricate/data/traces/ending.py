"""How a transcript ends: on an answer, on the user's goodbye, or on a request that got no answer."""

import re

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.conversation import Turn
from rubricate.core.patterns import lazy_pattern

_STOP_TOKEN = lazy_pattern(
    r"###[A-Z_ -]{2,30}###|</?finished/?>|[<\[]\|?(?i:end|stop|done)(?i:[ _](?:of[ _])?(?:conversation|chat))?\|?[>\]]"
    r"|\b(?:TERMINATE|END_CONVERSATION)\b"
)
_FAREWELL = lazy_pattern(
    r"\b(thanks?|thank ?you|thx|cheers|appreciate|(good)?bye|see you|that['’]?s (all|it|everything)|that is all"
    r"|that['’]?ll be all|that will be all|nothing else|have a (good|great|nice|wonderful|lovely)( \w+)?"
    r"|gracias|adi[oó]s|merci|au revoir|good ?night|talk (to you )?(soon|later)"
    r"|danke?|tschüss|grazie|obrigad[oa]|bedankt|tack|takk|dziękuję|teşekkür\w*|спасибо|дякую|terima kasih|cảm ơn)\b"
    r"|谢谢|謝謝|再见|ありがとう|감사|고마워|شكر|धन्यवाद|תודה",
    re.IGNORECASE,
)
_REQUEST = lazy_pattern(
    r"[?？¿؟]|\b(please|(can|could|would) you|i (also )?(need|want) (you|to|a)|i['’]d like)\b"
    r"|(^|[.,!] )i (also |still )?(need|want)\b(?! nothing)"
    r"|[.,!] +(now|next|also|but|and)\b(?! (i|that|thanks?|you|have)\b)"
    r"|\b(wrong|incorrect|not what i|(does|did|is)(n['’]?t| not) (work|working|help|right|correct)"
    r"|still (get|not|no))\b",
    re.IGNORECASE,
)
_ACKNOWLEDGEMENT = lazy_pattern(
    r"(?:\W*+(?:ok(?:ay)?|great|perfect|good|fine|cool|nice|awesome|excellent|alright|got it|understood|i see|noted"
    r"|sounds good|will do|that (?:helps|works)|done|end|stop|exit|quit|you too|you as well|same to you|likewise"
    r"|take care|never ?mind|makes sense|all (?:good|set)|i(?:['’]ll| will) (?:try|do) (?:that|it|this))\b){0,5}\W*",
    re.IGNORECASE,
)
_ADDRESSEE = lazy_pattern(r", [A-Z][a-z]++(?=[.!,]|\Z)")
_CLAUSE_END = lazy_pattern(r"[.!,;:\n。！，、—]+| - ")
# How a remark opens, as opposed to an order.
_REMARK = lazy_pattern(
    r"\W*+(?:\Z|(?:i|we|you|your|my|that|thats|this|it|its|the|everything|all|no|nope|not|yes|yeah|yep|sure|so|if|and|but"
    r"|for|oh|ah|well|wow|actually|really|very|much|many|a|again|anyway|too|now|have|take care|hope|glad|looks|sounds"
    r"|looking|appreciate|bonne?|buen[oa]?s?|schönen|por|pour|beaucoup|für|per|pela|за)\b|(?:好的?|はい|네)\Z)",
    re.IGNORECASE,
)


def with_ending(case: Case, *, user_spoke_last: bool, error: object = None) -> Case:
    """The case, with the reason if its last request went unanswered. `error` is what the log says went wrong."""
    turns = case.conversation.turns
    if case.awaits_response or case.app_error or not turns:
        return case
    if not user_spoke_last and (steps := turns[-1].steps) and steps[-1].text and not steps[-1].calls:
        return case  # as most end
    said_nothing = case.answer_turn < len(turns) - 1 and not any(step.calls for step in turns[-1].steps)
    if (user_spoke_last or said_nothing) and not _is_goodbye(turns[-1]):
        why = "the last user message has no answer. If it only ends the conversation, remove it"
        return replace(case, awaits_response=True, app_error=f"the run failed: {error}" if error else why)
    last = case.turn.steps[-1] if case.turn.steps else None
    if last is None or (last is case.answer and not last.calls):
        return case
    if error:
        return replace(case, app_error=f"the run failed: {error}")
    if case.answer.answers or not any(turn.steps for turn in case.history):
        return case
    if last.calls and not any(call.answered for call in last.calls) and case.conversation.tools:
        return case  # as in a function-calling data set, where the call is the reply
    doing = f"calling {last.calls[-1].name}" if last.calls else "thinking"
    return replace(case, app_error=f"the last turn stops after {doing}, as when an agent crashes or runs out of turns")


def _is_goodbye(turn: Turn) -> bool:
    text = turn.user or ""
    if _STOP_TOKEN.search(text):
        return True
    if turn.media or any(step.calls for step in turn.steps) or _REQUEST.search(text):
        return False
    if _ACKNOWLEDGEMENT.fullmatch(text):
        return True
    return bool(_FAREWELL.search(text)) and all(map(_asks_nothing, _CLAUSE_END.split(_ADDRESSEE.sub("", text))))


def _asks_nothing(clause: str) -> bool:
    """Whether it is thanks or a remark. "Cancel my order" and "Write a thank you note" are neither."""
    if not (farewell := _FAREWELL.search(clause)):
        return bool(_REMARK.match(clause) or _ACKNOWLEDGEMENT.fullmatch(clause))
    before, after = clause[: farewell.start()], _FAREWELL.sub("", clause[farewell.start() :])
    sides = (side for side in (before, after) if len(side.split()) > 1)
    return all(_REMARK.match(side) or _ACKNOWLEDGEMENT.fullmatch(side) for side in sides) and '"' not in before
