"""Gecko's first call: write questions about a prompt, and keep those that its words bear out."""

import re
import unicodedata
from collections.abc import Sequence

from rubricate.core.case import Case
from rubricate.core.errors import JudgeError
from rubricate.core.question import STRING, Json, Judge, Parts, Question, one_of, record
from rubricate.core.rubric import Rubric
from rubricate.core.value import Value
from rubricate.metrics.metric import Metric
from rubricate.metrics.prompting import fence, join, prompt

IMAGE_TYPES = ("object", "attribute", "count", "position", "text", "style")
VIDEO_TYPES = (*IMAGE_TYPES, "action", "order", "camera")
MOST_WRONG_CHOICES = 5

# Chinese and Japanese have no spaces to go by, so there each character is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
# Left for `re` to compile on first use: with so wide a range, that takes milliseconds.
_WORD = rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+"
_TERM = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+"
_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_DIGITS = {name: str(number) for number, name in enumerate(_NUMBERS)}
_STEM_LENGTH = 4


class _Word(Value, frozen=True):
    text: str  # the whole text that it stands in
    start: int
    end: int


async def write_questions(metric: Metric, case: Case, judge: Judge, *, video: bool) -> tuple[Rubric, ...]:
    material, words = _number_words(
        prompt=case.prompt,
        instruction=case.conversation.system,
        history="\n".join(turn.user for turn in case.history if turn.user),
        guidelines=metric.guidelines,
    )
    if not words:
        raise JudgeError("bad_input", "The prompt has no words to write questions about.")

    def verify(data: Json) -> None:
        if not _supported(data, words):
            raise ValueError("it has no question that the prompt supports")

    answer = await judge.ask(
        Question(
            kind="write_criteria",
            instructions=prompt("gecko_write") + (f"\n\n{prompt('gecko_write_video')}" if video else ""),
            material=material,
            task=prompt("close_writing"),
            schema=_schema(VIDEO_TYPES if video else IMAGE_TYPES),
            parts=Parts(prompt=case.prompt or ""),
            metric=metric.full_name,
            judge_model=metric.judge_model,
            verify=verify,
        )
    )
    return _supported(answer.data, words)


def _schema(types: Sequence[str]) -> Json:
    question = record(
        first_word={"type": "integer"},
        last_word={"type": "integer"},
        type=one_of(*types),
        question=STRING,
        expected=one_of("yes", "no", "choice"),
        right_choice=STRING,
        wrong_choices={"type": "array", "items": STRING},
        support=one_of("stated", "guessed"),
    )
    return record(questions={"type": "array", "items": question, "minItems": 1})


def _number_words(**texts: str | None) -> tuple[str, list[_Word]]:
    """The texts, each in its fence, with one run of numbers through them all."""
    words: list[_Word] = []

    def number(match: re.Match[str]) -> str:
        words.append(_Word(match.string, *match.span()))
        return f"[{len(words)}]{match[0]}"

    return join(*(fence(tag, re.sub(_WORD, number, text)) for tag, text in texts.items() if text)), words


def _supported(data: Json, words: Sequence[_Word]) -> tuple[Rubric, ...]:
    kept: dict[tuple[str, str], Rubric] = {}
    for item in data["questions"]:
        question = " ".join(item["question"].split())
        source = _cited(words, item["first_word"], item["last_word"])
        if not question or source is None or item["support"] != "stated":
            continue
        expected = item["expected"]
        choices: tuple[str, ...] = ()
        if expected == "choice":
            expected, wrong = item["right_choice"].strip(), _wrong_choices(item)
            if not wrong or not _states(source, expected, wrong):
                continue
            choices = tuple(sorted([expected, *wrong]))
        rubric = Rubric.of(
            question,
            rubric_id=f"q{len(kept) + 1}",
            type=item["type"],
            source=source,
            choices=choices,
            expected=expected,
        )
        kept.setdefault((question.casefold(), expected.casefold() if choices else ""), rubric)
    return tuple(kept.values())


def _cited(words: Sequence[_Word], first: int, last: int) -> str | None:
    if not 1 <= first <= last <= len(words):
        return None
    start, end = words[first - 1], words[last - 1]
    return start.text[start.start : end.end] if start.text is end.text else None


def _wrong_choices(item: Json) -> list[str]:
    distinct = {choice.strip().casefold(): choice.strip() for choice in item["wrong_choices"] if choice.strip()}
    distinct.pop(item["right_choice"].strip().casefold(), None)
    return list(distinct.values())[:MOST_WRONG_CHOICES]


def _states(source: str, right: str, wrong: Sequence[str]) -> bool:
    """Whether the cited words hold something of what sets the right choice apart from the wrong ones."""
    terms = _terms(right)
    telling = terms - set.intersection(*map(_terms, wrong)) or terms
    cited = _terms(source)
    return (bool(right) and not terms and right in source) or any(
        term in cited or (not term.isdigit() and any(_alike(term, word) for word in cited)) for term in telling
    )


def _terms(text: str) -> set[str]:
    return {_DIGITS.get(term, term) for term in re.findall(_TERM, unicodedata.normalize("NFKC", text).casefold())}


def _alike(one: str, other: str) -> bool:
    """Allows for inflection ("rolls", "rolling") and compounds ("rot", "dunkelrot")."""
    short, long = sorted((one, other), key=len)
    return len(short) >= _STEM_LENGTH - 1 and short[:_STEM_LENGTH] in long
