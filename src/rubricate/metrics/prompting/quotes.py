"""Whether what a judge gives as a quotation is in the text that it was shown."""

import re
import unicodedata

from rubricate.metrics.prompting import unfenced

# What parts one quotation from the next, or from the judge's own words: ellipses, quote marks, colons and the like.
_BREAK = r"""\.{2,}|["“”„«»「」『』;:\n\[\]]|(?<!\w)['‘’]|['‘’](?!\w)"""
_IGNORED = str.maketrans("", "", "\"'“”„‘’«»`*")
_SHORTEST = 3  # bytes; less is in any text by chance


class Quotable:
    """A fenced text, as quotations are held against it: whatever their case, spacing, quote marks and ellipses."""

    def __init__(self, shown: str) -> None:
        self._text = _squeezed(_folded(unfenced(shown)))

    def has(self, quotation: str) -> bool:
        """Whether any part of the quotation is in the text."""
        parts = (_squeezed(part) for part in re.split(_BREAK, _folded(unfenced(quotation))))
        return any(
            part in self._text and (len(part.encode()) >= _SHORTEST or part == self._text) for part in parts if part
        )


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _squeezed(text: str) -> str:
    return "".join(text.translate(_IGNORED).split()).strip(".,!?()。、")
