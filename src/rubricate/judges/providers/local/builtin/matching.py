"""Whether a response gives the same answer as a reference."""

import re
import unicodedata

from msgspec.structs import replace

from rubricate.core.patterns import lazy_pattern
from rubricate.core.question import Parts
from rubricate.core.references import right_answers, same_json
from rubricate.core.sentences import split_sentences
from rubricate.judges.providers.local.builtin.chatter import claim_in, declines
from rubricate.judges.providers.local.builtin.figures import figures, in_units_of, missing_figures, mixes_working_time
from rubricate.judges.providers.local.builtin.finding import NOT_ENGLISH, UNSURE, Evidence, Finding, Read
from rubricate.judges.providers.local.builtin.markup import plain
from rubricate.judges.providers.local.builtin.words import is_foreign, is_negated, share_found, terms, words

_LONGEST_TEXT = 1800  # characters; an answer cannot be read in pieces, since a later one may take it back
_POLARITY = {"yes": True, "true": True, "no": False, "false": False}
_TALK_OF_ANSWERS = "answer solution solve step thought process let final correct expected match reference  mark"
_CHOICE = lazy_pattern(r"^\(?([A-H])(?:[).:]|$)|\b(?i:answer|option|choice)(?: is)?:? \(?([A-H])\b")
_NO_CHOICE = Finding(None, "The response does not give one plain yes, no or letter to compare with the reference.")
_HEDGE = lazy_pattern(r"\b(?:or|either|maybe|perhaps|possibly|might|could be)\b|\?", re.IGNORECASE)
_TRANSLATION = lazy_pattern(
    r"\b(?:[Tt]ranslate|[Hh]ow (?:do you|to) say)\b|\bin(?:to)? (?!English)[A-Z]\w+(?:ish|ch|an|ese)\W*$"
)
# "Who founded it?" may have several right answers, where "Who is the founder?" has one.
_OPEN_QUESTION = lazy_pattern(
    r"(?:^|[.?!] )(?:who (?!(?:is|was|has|had) the )|(?:name|give|suggest)(?: me)? (?:an?|one) )", re.IGNORECASE
)
_NUMBER = lazy_pattern(r"[$€£]?-?\d{1,3}(?:,?\d{3})*(?:\.\d+)?")
_NOTATION = lazy_pattern(r"[{}\[\]=<>^\\+#*_]|\d ?/ ?\d|\w\(|\b(?!\d{4}-\d\d-\d\d\b)\d+-\d+-\d")


def examine_answer(parts: Parts, read: Read) -> list[Evidence | Finding]:
    listed = right_answers(parts.reference, parts.response)
    alternatives = [answer.strip() for one in listed for answer in one.split(" OR ") if answer.strip()]
    if any(_bare(parts.response) == _bare(one) or same_json(parts.response, one) for one in (*listed, *alternatives)):
        return [Finding("yes", "The response is the reference.")]
    if all(_NUMBER.fullmatch(_bare(text)) for text in (parts.response, *alternatives)) and any(
        not missing_figures(answer, parts.response) for answer in alternatives
    ):
        return [Finding("yes", "The response is the reference's number.")]
    if max(map(len, [parts.response, *alternatives])) > _LONGEST_TEXT:
        return [Finding(None, f"The built-in judge does not compare answers of over {_LONGEST_TEXT} characters.")]
    if not alternatives:
        return [Finding(None, "The reference is empty.")]
    question = " ".join(split_sentences(parts.prompt)[-2:])[-300:]
    response = " ".join(filter(None, (claim_in(plain(line), parts.prompt) for line in split_sentences(parts.response))))
    if not response and _bare(parts.reference) in _POLARITY and words(parts.response) and not declines(parts.response):
        return [_NO_CHOICE]  # "Of course!"
    if _TRANSLATION.search(question) or is_foreign(question):
        return [NOT_ENGLISH]
    if any(_is_foreign_answer(text, question) for text in (response, *alternatives)):
        return [NOT_ENGLISH]
    found = [_compare(question, response, answer, read) for answer in alternatives]
    best = max(found, key=_promise)
    could_be_another = any(_verdicts(one)[1] != "no" for one in found)
    if isinstance(best, Evidence) and best.if_unlikely.verdict and could_be_another:
        best = replace(best, if_unlikely=UNSURE)
    return [best]


def _verdicts(found: Evidence | Finding) -> tuple[str | None, str | None]:
    """At best and at worst."""
    if isinstance(found, Evidence):
        return found.if_likely.verdict, found.if_unlikely.verdict
    return found.verdict, found.verdict


def _promise(found: Evidence | Finding) -> tuple[float, ...]:
    """Orders the comparisons with a reference's alternatives, any one of which will do."""
    rank = {"no": 0, None: 1, "yes": 2}[_verdicts(found)[0]]
    if isinstance(found, Evidence):
        return rank, found.signals["overlap"], found.signals["backward_support"]
    return rank, 2  # a finding is final, so it outranks any overlap


def _bare(text: str) -> str:
    """Signs and symbols stay: -5 is not 5, and C# is not C."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split()).rstrip(".!。 ").strip('"“”')


def _is_foreign_answer(text: str, question: str) -> bool:
    # The detector takes names and technical terms for foreign, so a few words in answer to English count as English.
    is_term = len(words(text)) <= 3 <= len(words(question)) and "".join(words(text)).isascii()
    return not is_term and is_foreign(text)


def _compare(question: str, response: str, reference: str, read: Read) -> Evidence | Finding:
    same = Finding("yes", f'The response gives the answer "{reference}".')
    differs = Finding("no", f'The response does not give the answer "{reference}".')
    if not words(response):
        return differs if words(reference) and claim_in(reference, question) else UNSURE
    if _bare(reference) in _POLARITY or re.fullmatch(r"\(?[A-H]\)?\.?", reference):
        return {True: same, False: differs, None: _NO_CHOICE}[_same_choice(response, reference)]
    if _gives_no_answer(question, response, reference):
        return differs
    if _NOTATION.search(reference):
        return Finding(None, "The built-in judge does not compare code, formulas or numeric dates.")

    lead = (
        f"{question.rstrip('?')}? " if question and not question.endswith((".", ":", "!")) else f"{question} ".lstrip()
    )
    said, expected = lead + in_units_of(reference, response), lead + reference
    forward, backward = read(said, expected), read(expected, said)
    absent, given = missing_figures(reference, response), figures(response)
    wanted = terms(reference) - terms(question) or terms(reference)
    is_same_figure = len(wanted) <= 2 and figures(reference) and not absent  # "14 days" and "two weeks"
    overlap = 1.0 if is_same_figure else share_found(wanted, terms(response))
    signals = {
        "support": forward.support,
        "backward_support": backward.support,
        "backward_conflict": backward.conflict,
        # Shared words count for nothing in "Spain beat England" against "England beat Spain".
        "overlap": overlap if forward.conflict < 0 else 0.0,
    }
    if _HEDGE.search(response) and not _HEDGE.search(reference):
        same = Finding(None, "The response may hedge between answers.")
    elif mixes_working_time(given, figures(reference)):
        same = Finding(None, "Only one of the response and the reference counts in business days or hours.")
    elif absent or forward.support < 0 or _ends_on_another_figure(question, response, reference):
        same = UNSURE
    is_less_exact = given and not missing_figures(response, f"{reference} {question}")  # a date without its day
    is_open = _OPEN_QUESTION.search(question) and not absent and terms(response) - terms(expected)
    # Other words may be another name for the same thing, so it takes a contradiction each way to fail.
    if min(forward.conflict, backward.conflict) < 0 or (absent and (is_less_exact or _NOTATION.search(response))):
        differs = UNSURE
    elif is_open:
        differs = Finding(None, "It differs from the reference, but the question may have several right answers.")
    return Evidence(signals, same, differs)


def _gives_no_answer(question: str, response: str, reference: str) -> bool:
    """It repeats the question, or only talks about answering it."""
    said, talk = terms(response) - terms(question), terms(_TALK_OF_ANSWERS)
    is_empty = said <= talk and (bool(said) or _bare(response) == _bare(question))
    return is_empty and not terms(reference) & talk and not _POLARITY.keys() & words(response)


def _same_choice(response: str, reference: str) -> bool | None:
    """For a reference that is yes, no or a letter. None unless the response makes exactly one choice."""
    if _bare(reference) in _POLARITY:
        opening = re.match(r"(?:the answer is:? )?(yes|no|true|false)(?:$|\s*[,.!;:—–-])", response.lower())
        later = re.search(r"\b(?:yes|no|true|false)(?:$|[,.!])", response.lower()[opening.end() :]) if opening else None
        return _POLARITY[opening[1]] == _POLARITY[_bare(reference)] if opening and not later else None
    chosen = {first or second for first, second in _CHOICE.findall(response)}
    if len(chosen) != 1 or len(set(re.findall(r"\b[B-H]\b", response)) | chosen) > 1 or is_negated(response):
        return None
    return chosen == {reference.strip("().")}


def _ends_on_another_figure(question: str, response: str, reference: str) -> bool:
    """Working that passes through the right number may still end on a wrong one."""
    wanted = figures(reference, lone_one=False)
    if len(wanted) != 1:
        return False
    asked = figures(question)
    rivals = [
        figure
        for figure in figures(response, lone_one=False)
        if figure.equals(wanted[0]) or (figure.measure == wanted[0].measure and not any(map(figure.equals, asked)))
    ]
    return bool(rivals) and not rivals[-1].equals(wanted[0])
