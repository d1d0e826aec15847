"""How much of a reference's wording a response shares: exact match, BLEU and ROUGE."""

import unicodedata
from collections import Counter
from functools import cache
from typing import Any

from rubricate.core.errors import JudgeError
from rubricate.core.installing import require_extra
from rubricate.metrics.computed.subsequences import shared_words

MOST_WORD_PAIRS = 25_000_000  # ROUGE-L fills a table with a bit for each

# Scripts that are written without spaces are compared a character at a time.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー]\p{M}*"
# sacrebleu's tokenizer splits off ASCII punctuation only.
_OTHER_PUNCTUATION = r"(?![\x00-\xff\u2000-\u206f])\p{P}"


@cache  # it is asked for each row
def require(module: str) -> None:
    require_extra("this metric", "text", module)


def exact_match(response: str, reference: str) -> float:
    return float(unicodedata.normalize("NFC", response.strip()) == unicodedata.normalize("NFC", reference.strip()))


def bleu(response: str, reference: str) -> float:
    percent: float = _bleu_scorer().sentence_score(_spaced(response), [_spaced(reference)]).score
    return min(round(percent / 100, 12), 1.0)  # a perfect match comes back as 100.00000000000004


def rouge_n(size: int, response: str, reference: str) -> float:
    """The F-measure of the runs of `size` words that both have."""
    given, expected = (_runs(_words(text), size) for text in (response, reference))
    return _f_measure((given & expected).total(), given.total(), expected.total())


def rouge_l(response: str, reference: str) -> float:
    return _rouge_l([_words(response)], [_words(reference)])


def rouge_l_sum(response: str, reference: str) -> float:
    return _rouge_l(*([_words(line) for line in text.split("\n")] for text in (response, reference)))


def _rouge_l(response: list[list[str]], reference: list[list[str]]) -> float:
    given, expected = sum(map(len, response)), sum(map(len, reference))
    if given * expected > MOST_WORD_PAIRS:
        raise JudgeError("too_long", f"ROUGE-L compares at most {MOST_WORD_PAIRS:,} pairs of words, or 5,000 a side.")
    return _f_measure(shared_words(reference, response), given, expected)


def _f_measure(shared: int, given: int, expected: int) -> float:
    if not shared:
        return 0.0
    precision, recall = shared / given, shared / expected
    return 2 * precision * recall / (precision + recall)


def _runs(words: list[str], size: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(words[start:] for start in range(size)), strict=False))


def _spaced(text: str) -> str:
    if text.isascii():
        return text
    return str(_pattern(f"{_UNSPACED}|{_OTHER_PUNCTUATION}").sub(r" \g<0> ", unicodedata.normalize("NFC", text)))


def _words(text: str) -> list[str]:
    return list(_pattern(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*").findall(_spaced(text).casefold()))


@cache
def _pattern(text: str) -> Any:
    import regex

    return regex.compile(text)


@cache
def _bleu_scorer() -> Any:
    from sacrebleu.metrics.bleu import BLEU

    return BLEU(effective_order=True)
