"""The text that claims are checked against, and the parts of it that are worth showing to the model."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from math import log

from rubricate.judges.builtin.structure import Passage, retell
from rubricate.judges.builtin.words import is_foreign, share_found, terms

_WINDOW_CHARACTERS = 1800  # about 400 tokens; the model was trained on up to 512
_PASSAGE_CHARACTERS = 600
_FOCUS_PASSAGES = 3
_LEANS_BACK = re.compile(r"\W*(?:it|its|they|their|he|his|she|her|this|that|these|those)\b", re.IGNORECASE)
_ITEM = re.compile(r"(?:[-*+•]|\d{1,3}[.)])\s|[^:.]{1,30}: ")


class Source:
    """An excerpt is a list of indexes into `passages`, in order."""

    def __init__(self, sentences: Sequence[str]):
        self.passages = [
            Passage(passage.number, piece, passage.is_data)
            for passage in retell(sentences)
            for piece in textwrap.wrap(passage.text, _PASSAGE_CHARACTERS)
        ]
        self._terms = [terms(passage.text) for passage in self.passages]
        self._counts = Counter(term for found in self._terms for term in found)
        self.terms = frozenset(self._counts)
        self.whole = self.text(range(len(self.passages)))

    @cached_property
    def has_foreign_text(self) -> bool:
        prose = [passage.text for passage in self.passages if len(passage.text.split()) > 7]
        return any(map(is_foreign, prose)) or is_foreign(self.whole)

    def text(self, excerpt: Iterable[int]) -> str:
        return " ".join(self.passages[index].text for index in excerpt)

    def numbers(self, excerpt: Iterable[int]) -> tuple[int, ...]:
        return tuple(sorted({self.passages[index].number for index in excerpt}))

    def best(self, wanted: frozenset[str], among: Sequence[int] | None = None) -> list[int]:
        """The few passages that between them hold most of the wanted terms, rare ones counting for more."""
        among = range(len(self.passages)) if among is None else among
        chosen: list[int] = []
        missing = wanted
        while among and len(chosen) < _FOCUS_PASSAGES:
            index = max(among, key=lambda index: self._worth(index, missing, wanted))
            if chosen and not missing & self._terms[index]:
                break
            chosen.append(index)
            missing -= self._terms[index]
        return sorted(chosen)

    def with_antecedents(self, excerpt: Sequence[int]) -> list[int]:
        """Adds what a passage cannot be understood without: the sentence before a pronoun, the line above a list."""
        needed = set(excerpt)
        for index in excerpt:
            if index and _LEANS_BACK.match(self.passages[index].text):
                needed.add(index - 1)
            needed.update(self._heading_of(index))
        return sorted(needed)

    def windows(self, wanted: frozenset[str], least_share: float) -> list[Sequence[int]]:
        """Every stretch that has at least this share of the wanted terms, the likeliest first."""
        shares = [(share_found(wanted, found), window) for window, found in self._windows]
        return [window for share, window in sorted(shares, key=lambda pair: -pair[0]) if share >= least_share]

    @cached_property
    def _windows(self) -> list[tuple[range, frozenset[str]]]:
        """Stretches that cover the whole source. Each starts on the last passage of the one before."""
        windows, start, length = [], 0, 0
        for index, passage in enumerate(self.passages):
            if length + len(passage.text) > _WINDOW_CHARACTERS:
                windows.append(range(start, index))
                start, length = index - 1, len(self.passages[index - 1].text)
            length += len(passage.text)
        windows.append(range(start, len(self.passages)))
        return [(window, frozenset[str]().union(*(self._terms[index] for index in window))) for window in windows]

    def _worth(self, index: int, missing: frozenset[str], wanted: frozenset[str]) -> tuple[float, int]:
        found = self._terms[index]
        rarity = sum(log(1 + len(self.passages) / self._counts[term]) for term in sorted(missing & found))
        return rarity, len(wanted & found)

    def _heading_of(self, index: int) -> list[int]:
        is_item = _ITEM.match(self.passages[index].text)
        for above in range(index - 1, max(-1, index - 20), -1):
            text = self.passages[above].text
            if text.startswith("#") or (is_item and not _ITEM.match(text)):
                return [above]
        return []
