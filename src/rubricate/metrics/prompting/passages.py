"""Numbered evidence. A judge cites numbers and code fills in the words, so every excerpt is real."""

import re
from collections.abc import Iterable

from rubricate.core.patterns import lazy_pattern
from rubricate.core.sentences import split_sentences

# A table or a JSON result can be one endless sentence. It is cited in pieces, cut after a comma or a space if possible.
_PIECE = lazy_pattern(r".{1,500}$|.{250,500}[,;，、]|.{250,500}\s|.{1,500}", re.DOTALL)
_FORGED_NUMBER = lazy_pattern(r"\[(?=p\d+\])")


class Passages:
    def __init__(self) -> None:
        self.texts: list[str] = []
        self._steps: list[int | None] = []

    def mark(self, text: str, step: int | None = None) -> str:
        """Takes `text` in as evidence, and returns it with a number before each passage."""
        lines = []
        for sentence in split_sentences(text):
            for piece in _PIECE.findall(sentence):
                self.texts.append(piece)
                self._steps.append(step)
                lines.append(f"[p{len(self.texts)}] {_FORGED_NUMBER.sub('[ ', piece)}")
        return "\n".join(lines)

    def known(self, numbers: Iterable[int]) -> list[int]:
        return sorted({number for number in numbers if 1 <= number <= len(self.texts)})

    def excerpt(self, numbers: Iterable[int]) -> str | None:
        return " … ".join(self.texts[number - 1].strip() for number in self.known(numbers)) or None

    def steps(self, numbers: Iterable[int]) -> tuple[int, ...]:
        return tuple(sorted({step for number in self.known(numbers) if (step := self._steps[number - 1])}))
