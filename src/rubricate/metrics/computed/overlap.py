"""How much of a reference's wording a response shares: exact match, BLEU and ROUGE."""

import unicodedata
from functools import cache
from typing import Any

from rubricate.core.errors import JudgeError
from rubricate.core.installing import require_extra

MOST_WORD_PAIRS = 25_000_000  # ROUGE-L fills a table with a cell for each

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


def rouge(kind: str, response: str, reference: str) -> float:
    """The F-measure. `kind` is one of rouge-score's names, such as rougeLsum, which takes a line for a sentence."""
    if kind.startswith("rougeL") and len(_Words.tokenize(response)) * len(_Words.tokenize(reference)) > MOST_WORD_PAIRS:
        raise JudgeError("too_long", f"ROUGE-L compares at most {MOST_WORD_PAIRS:,} pairs of words, or 5,000 a side.")
    return float(_rouge_scorer(kind).score(reference, response)[kind].fmeasure)


def _spaced(text: str) -> str:
    if text.isascii():
        return text
    return str(_pattern(f"{_UNSPACED}|{_OTHER_PUNCTUATION}").sub(r" \g<0> ", unicodedata.normalize("NFC", text)))


class _Words:
    """rouge-score's own tokenizer drops every letter outside a to z."""

    @staticmethod
    def tokenize(text: str) -> list[str]:
        return list(_pattern(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*").findall(_spaced(text).casefold()))


@cache
def _pattern(text: str) -> Any:
    import regex

    return regex.compile(text)


@cache
def _bleu_scorer() -> Any:
    from sacrebleu.metrics.bleu import BLEU

    return BLEU(effective_order=True)


@cache
def _rouge_scorer(kind: str) -> Any:
    from rouge_score.rouge_scorer import RougeScorer

    # Without split_summaries, nltk is never asked for data that it would have to download.
    return RougeScorer([kind], split_summaries=False, tokenizer=_Words())
