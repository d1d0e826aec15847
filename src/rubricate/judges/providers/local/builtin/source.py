"""The text that claims are checked against, and the parts of it that are worth showing to the model."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from math import fsum, log

from msgspec.structs import replace

from rubricate.core.patterns import lazy_pattern
from rubricate.judges.providers.local.builtin.structure import retell
from rubricate.judges.providers.local.builtin.words import is_foreign, terms

# The model reads short excerpts better than long ones: shown a whole article, it accepts what merely resembles it.
_WINDOW_CHARACTERS = 600
_PASSAGE_CHARACTERS = 500
_EXCERPT_CHARACTERS = 650
_MOST_PASSAGES = 6
_LEANS_BACK = lazy_pattern(r"\W*(?:it|its|they|their|he|his|she|her|this|that|these|those)\b", re.IGNORECASE)
_ITEM = lazy_pattern(r"(?:[-*+•]|\d{1,3}[.)])\s|[^:.]{1,30}: ")


class SourceText:
    """A source, split into passages. An excerpt is a list of indexes into `passages`, in order."""

    def __init__(self, sentences: Sequence[str]):
        self.passages = [
            replace(passage, text=piece)
            for passage in retell(sentences)
            for piece in textwrap.wrap(passage.text, _PASSAGE_CHARACTERS)
        ]
        self._terms = [terms(passage.text) for passage in self.passages]
        self._counts = Counter(term for found in self._terms for term in found)
        self.terms = frozenset(self._counts)
        self.whole = self.text(range(len(self.passages)))
        self.is_short = len(self.whole) <= _WINDOW_CHARACTERS

    @cached_property
    def has_foreign_text(self) -> bool:
        prose = [passage.text for passage in self.passages if len(passage.text) > 30 and not passage.is_data]
        return sum(map(is_foreign, prose)) > 0.15 * len(prose) or is_foreign(self.whole)

    @cached_property
    def records(self) -> dict[tuple[str, ...], frozenset[str]]:
        """Each row or JSON object that has a name, with the terms of that name."""
        return {record: terms(record[-1]) for record in {passage.record for passage in self.passages} if record}

    def records_named(self, said: frozenset[str]) -> list[tuple[str, ...]]:
        return [record for record, name in self.records.items() if name and name <= said]

    def mixes_records(self, said: frozenset[str]) -> bool:
        """Whether the terms name one record and include one that only others have, which the model misses."""
        if not (named := self.records_named(said)):
            return False
        rest = said
        for passage, found in zip(self.passages, self._terms, strict=True):
            # A record's own values include those around it and those within it.
            if any(record[: len(passage.record)] == passage.record[: len(record)] for record in named):
                rest -= found
        return bool(rest & self.terms)

    def text(self, excerpt: Iterable[int]) -> str:
        return " ".join(self.passages[index].text for index in excerpt)

    def numbers(self, excerpt: Iterable[int]) -> tuple[int, ...]:
        return tuple(sorted({self.passages[index].number for index in excerpt}))

    def copied_by(self, claim: str) -> list[int]:
        """The passage that the claim repeats whole, unless that passage means something only in its place."""
        for index, passage in enumerate(self.passages):
            if passage.text.rstrip(".").lower() == claim.rstrip(".").lower():
                return [index] if self.with_antecedents([index]) == [index] else []
        return []

    def best(self, wanted: frozenset[str], among: Sequence[int] | None = None) -> list[int]:
        """The few passages that between them hold most of the wanted terms, rare ones counting for more."""
        among = range(len(self.passages)) if among is None else among
        chosen: list[int] = []
        missing = wanted
        while among and len(chosen) < _MOST_PASSAGES:
            index = max(among, key=lambda index: self._worth(index, missing, wanted))
            is_full = len(self.text([*chosen, index])) > _EXCERPT_CHARACTERS
            if chosen and (not missing & self._terms[index] or (is_full and len(chosen) > 1)):
                break
            chosen.append(index)
            missing -= self._terms[index]
        return sorted(chosen)

    def with_antecedents(self, excerpt: Sequence[int]) -> list[int]:
        """Adds what a passage needs: the sentence before a pronoun, and the line above a list."""
        needed = set(excerpt)
        for index in excerpt:
            if index and _LEANS_BACK.match(self.passages[index].text):
                needed.add(index - 1)
            if not self.passages[index].is_data:
                needed.update(self._heading_of(index))
        return sorted(needed)

    def excerpt_for(self, wanted: frozenset[str]) -> Sequence[int]:
        """What to read first: a short source whole, and otherwise its best passages."""
        if self.is_short:
            return range(len(self.passages))
        return self.with_antecedents(self.best(wanted))

    def windows(self, wanted: frozenset[str]) -> list[range]:
        """Stretches of the whole source, those with more of the wanted terms first."""
        return [window for window, _ in sorted(self._windows, key=lambda pair: -self._rarity(wanted & pair[1]))]

    @cached_property
    def _windows(self) -> list[tuple[range, frozenset[str]]]:
        """Each starts on the last passage of the one before, unless that passage filled it."""
        windows, start, length = [], 0, 0
        for index, passage in enumerate(self.passages):
            length += len(passage.text)
            if length > _WINDOW_CHARACTERS and index > start:
                windows.append(range(start, index))
                start = max(start + 1, index - 1)
                length = len(self.text(range(start, index + 1)))
        windows.append(range(start, len(self.passages)))
        return [(window, frozenset[str]().union(*(self._terms[index] for index in window))) for window in windows]

    def _rarity(self, found: frozenset[str]) -> float:
        return fsum(log(1 + len(self.passages) / self._counts[term]) for term in found)

    def _worth(self, index: int, missing: frozenset[str], wanted: frozenset[str]) -> tuple[float, int]:
        found = self._terms[index]
        return self._rarity(missing & found), len(wanted & found)

    def _heading_of(self, index: int) -> list[int]:
        if self.passages[index].text.startswith("#"):
            return []
        is_item = _ITEM.match(self.passages[index].text)
        for above in range(index - 1, max(-1, index - 20), -1):
            text = self.passages[above].text
            if text.startswith("#") or (is_item and not _ITEM.match(text)):
                return [above]
        return []
