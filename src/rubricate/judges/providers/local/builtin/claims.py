"""Turns a response's sentences into claims that can be checked on their own."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from rubricate.core.patterns import lazy_pattern
from rubricate.core.sentences import split_sentences
from rubricate.core.value import Value
from rubricate.judges.providers.local.builtin.chatter import adds_nothing, claim_in, declines, implied_answer
from rubricate.judges.providers.local.builtin.finding import Finding
from rubricate.judges.providers.local.builtin.markup import (
    BULLET,
    FOOTNOTE,
    citations,
    only_names,
    plain,
    reference_lines,
)
from rubricate.judges.providers.local.builtin.structure import retell, spoken
from rubricate.judges.providers.local.builtin.words import missing_names, terms, words

_HEADING = lazy_pattern(r"#{1,6} .*|\*\*[^*.]+\*\*")
_ANNOUNCES = lazy_pattern(r"\b(?:here(?:['’]s| is| are)|follow(?:s|ing)?|steps|below|these)\b", re.IGNORECASE)
_PRONOUN = lazy_pattern(r"(?:it|its|they|their|he|his|she|her|this|that|these|those)\b", re.IGNORECASE)
_YES_OR_NO = lazy_pattern(r"(yes|yeah|yep|correct|no|nope)\b\s*(?:[,.!;:—–-]+\s*|$)", re.IGNORECASE)
_ASKS_TO_BE_TOLD = lazy_pattern(
    r"(?:^|[,.:;!?] |\n)(?:what|when|where|which|who|why|how)\b"
    r"|\b(?:tell|explain|describe|summar\w+|list|write|answer|(?:give|show) me)\b",
    re.IGNORECASE,
)
_CLOSED_QUESTION = lazy_pattern(
    r"(?:^|, )(?!(?:can|could|would|will) you)"
    r"(?:am|is|are|was|were|do|does|did|can|could|will|would|has|have|may|must|should)\b",
    re.IGNORECASE,
)

_LAYOUT = Finding("no_rad", "It is layout, and states no fact.")
_LEAD_IN = Finding("no_rad", "It introduces a list, and is checked as part of each item.")
UNREAD = Finding(None, "Its citation, lead-in or header may state something, which the built-in judge does not check.")
NO_CLAIM = Finding("no_rad", "It is a courtesy, a question or a disclaimer, and states no fact.")


class Claim(Value, frozen=True):
    text: str
    before: str = ""  # what a pronoun or a fragment leans on: the last claim, or the user's question
    answers: bool | None = None  # True if it opens with yes, False if with no
    is_label: bool = False  # a heading, which may well state nothing
    is_partial: bool = False  # what was left out of `text` may state something too


def last_question(prompt: str) -> str:
    return next((sentence for sentence in reversed(split_sentences(prompt)) if sentence.endswith("?")), "")


def asks_yes_or_no(prompt: str) -> bool:
    return _CLOSED_QUESTION.search(last_question(prompt)) is not None


def claims_of(sentences: Sequence[str], prompt: str, context: str) -> list[Claim | Finding]:
    """One for each sentence: a claim to check, or a finding where there is nothing that can be checked."""
    # A sentence may come with the layout around it, and `retell` takes that a line at a time.
    lines = [split_sentences(one) if len(one.splitlines()) > 1 else [one] for one in sentences]
    claims = iter(_claims_by_line([line for group in lines for line in group], prompt, context))
    groups = [[(line, next(claims)) for line in group] for group in lines]
    chosen: list[Claim | Finding] = []
    read = ""  # the nearest claim at or after this sentence
    for group in reversed(groups):
        main = max((one for _, one in reversed(group)), key=lambda one: (isinstance(one, Claim), one is not _LAYOUT))
        read = main.text if isinstance(main, Claim) else read
        set_aside = [line for line, one in group if one is not main or one in (_LAYOUT, _LEAD_IN)]
        if not all(_is_covered(claim_in(plain(line), prompt), read, prompt) for line in set_aside):
            main = replace(main, is_partial=True) if isinstance(main, Claim) else UNREAD
        chosen.append(main)
    return chosen[::-1]


def _is_covered(text: str, claim: str, prompt: str) -> bool:
    """Words that are not checked on their own must be read as part of a claim, or only announce the user's topic."""
    return adds_nothing(spoken(text), spoken(f"{claim} {prompt}" if _ANNOUNCES.search(text) else claim))


def _claims_by_line(sentences: Sequence[str], prompt: str, context: str) -> list[Claim | Finding]:
    retold: dict[int, list[str]] = {}
    for passage in retell(sentences):
        retold.setdefault(passage.number, []).append(passage.text)
    claims: list[Claim | Finding] = []
    before, lead_in, in_code = last_question(prompt), "", False
    references = reference_lines(sentences)
    is_closed_question, is_declined = asks_yes_or_no(prompt), any(map(declines, sentences))
    awaits_answer = is_closed_question and not is_declined
    # "Sure!" promises nothing to a user who only asks to be told something.
    takes_answer = is_closed_question or not _ASKS_TO_BE_TOLD.search(last_question(prompt) or prompt)
    for number, sentence in enumerate(sentences, 1):
        stated = plain(" ".join(retold.get(number, ())))
        answer = _YES_OR_NO.match(stated)
        text = claim_in(stated[answer.end() :] if answer else stated, prompt)
        implied = implied_answer(stated, text, prompt)
        is_meant = takes_answer if implied else awaits_answer
        answers = answer[1][0] not in "nN" if answer else implied if is_meant else None
        if answers is not None and not terms(text):  # "Yes, it is."
            text = ""
        opens_list = number < len(sentences) and BULLET.match(sentences[number]) and not BULLET.match(sentence)
        is_fence = sentence.startswith("```") and "`" not in sentence.lstrip("`")
        in_code ^= is_fence
        cited = [sentence] if number in references else citations(sentence)
        is_partial = not all(only_names(citation, context) for citation in cited)
        if is_fence or number not in retold or not words(sentence):
            claims.append(_LAYOUT)
        elif is_partial and (number in references or opens_list or not text):
            claims.append(UNREAD)
        elif number in references or not words(plain(sentence)):
            claims.append(Finding("no_rad", "It is a citation or an introduction, and states no fact."))
        elif FOOTNOTE.fullmatch(sentence) and only_names(sentence, ""):  # nothing above cites it
            claims.append(UNREAD)
        elif in_code:
            claims.append(Finding(None, "The built-in judge does not read code."))
        elif opens_list and (plain(sentence).endswith(":") or _HEADING.fullmatch(sentence)):
            lead_in = text.rstrip(":.")
            claims.append(_LEAD_IN)
        elif not text and not answer and not (lead_in and BULLET.match(sentence)):
            # Where nothing else is said, "Feel free!" or "Sorry!" is the answer.
            may_answer = implied or (awaits_answer and not stated.endswith("?"))
            claims.append(Claim("", answers=answers) if may_answer else NO_CLAIM)
        else:
            if not BULLET.match(sentence):
                lead_in = ""
            # "Follow these steps:" adds nothing to a whole sentence, but "Gold members get these:" does.
            is_whole = len(words(text)) > 4 and _ANNOUNCES.search(lead_in) and not missing_names(lead_in, "")
            opening = "" if is_whole else lead_in
            leans = _PRONOUN.match(text) or len(words(text)) <= 3
            claims.append(
                Claim(
                    f"{opening}: {text or plain(sentence)}" if opening else text,
                    before if leans and not opening else "",
                    answers,
                    _HEADING.fullmatch(sentence) is not None or text.endswith(":"),
                    is_partial or (bool(is_whole) and not _is_covered(lead_in, text, prompt)),
                )
            )
            before = before if leans else text
    return claims
