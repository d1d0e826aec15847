"""Turns a response's sentences into claims that can be checked on their own."""

import re
from collections.abc import Sequence

from rubricate.core.patterns import lazy_pattern
from rubricate.core.sentences import split_sentences
from rubricate.core.value import Value
from rubricate.judges.providers.local.builtin.chatter import claim_in, only_announces
from rubricate.judges.providers.local.builtin.finding import Finding
from rubricate.judges.providers.local.builtin.markup import (
    BULLET,
    FOOTNOTE,
    citations,
    only_names,
    plain,
    reference_lines,
)
from rubricate.judges.providers.local.builtin.structure import retell
from rubricate.judges.providers.local.builtin.words import missing_names, terms, words

_HEADING = lazy_pattern(r"#{1,6} .*|\*\*[^*.]+\*\*")
_ANNOUNCES = lazy_pattern(r"\b(?:here(?:['’]s| is| are)|follow(?:s|ing)?|steps|below|these)\b", re.IGNORECASE)
_PRONOUN = lazy_pattern(r"(?:it|its|they|their|he|his|she|her|this|that|these|those)\b", re.IGNORECASE)
_YES_OR_NO = lazy_pattern(r"(yes|yeah|yep|correct|no|nope)\b\s*(?:[,.!;:—–-]+\s*|$)", re.IGNORECASE)

_ASSENT = lazy_pattern(r"(absolutely|certainly|definitely|of course|sure)\b\s*(?:[,.!]+\s*|$)", re.IGNORECASE)
_CLOSED_QUESTION = lazy_pattern(r"(?!(?:can|could|would|will) you)(?:is|are|was|do|does|did|can|will|has|may)\b", re.I)

_LAYOUT = Finding("no_rad", "It is layout, and states no fact.")
UNREAD = Finding(None, "Its citation or lead-in may state something, which the built-in judge does not check.")
NO_CLAIM = Finding("no_rad", "It is a courtesy, a question or a disclaimer, and states no fact.")


class Claim(Value, frozen=True):
    text: str
    before: str = ""  # what a pronoun or a fragment leans on: the last claim, or the user's question
    answers: bool | None = None  # True if it opens with yes, False if with no
    is_label: bool = False  # a heading, which may well state nothing
    is_partial: bool = False  # a citation or lead-in that was left out of `text` may state something too


def last_question(prompt: str) -> str:
    return next((sentence for sentence in reversed(split_sentences(prompt)) if sentence.endswith("?")), "")


def asks_yes_or_no(prompt: str) -> bool:
    return _CLOSED_QUESTION.match(last_question(prompt)) is not None


def claims_of(sentences: Sequence[str], prompt: str, context: str) -> list[Claim | Finding]:
    """One for each sentence: a claim to check, or a finding where there is nothing that can be checked."""
    # A sentence may come with the layout around it, and `retell` takes that a line at a time.
    lines = [split_sentences(one) if len(one.splitlines()) > 1 else [one] for one in sentences]
    claims = iter(_claims_by_line([line for group in lines for line in group], prompt, context))
    groups = ([next(claims) for _ in group] for group in lines)
    return [next((one for one in reversed(group) if one is not _LAYOUT), _LAYOUT) for group in groups]


def _claims_by_line(sentences: Sequence[str], prompt: str, context: str) -> list[Claim | Finding]:
    retold: dict[int, list[str]] = {}
    for passage in retell(sentences):
        retold.setdefault(passage.number, []).append(passage.text)
    claims: list[Claim | Finding] = []
    before, lead_in, in_code = last_question(prompt), "", False
    references = reference_lines(sentences)
    is_closed_question = asks_yes_or_no(prompt)
    for number, sentence in enumerate(sentences, 1):
        text = plain(" ".join(retold.get(number, ())))
        answer = _YES_OR_NO.match(text) or (is_closed_question and _ASSENT.match(text)) or None
        text = claim_in(text[answer.end() :] if answer else text, prompt)
        if answer and not terms(text):  # "Yes, it is."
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
            claims.append(Finding("no_rad", "It introduces a list, and is checked as part of each item."))
        elif not text and not answer and not (lead_in and BULLET.match(sentence)):
            claims.append(NO_CLAIM)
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
                    answer[1][0] not in "nN" if answer else None,
                    _HEADING.fullmatch(sentence) is not None or text.endswith(":"),
                    is_partial or (bool(is_whole) and not only_announces(lead_in, prompt)),
                )
            )
            before = before if leans else text
    return claims
