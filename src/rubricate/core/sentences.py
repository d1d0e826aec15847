"""Sentence splitting, the same for every metric, check and judge."""

import re
from collections.abc import Iterator

_LINE = re.compile(r"[^\r\n]+")
_LIST_MARKER = re.compile(r"(?:\d{1,3}|[A-Za-z])[.)]")
_OTHER_SPACE = re.compile(r"[^\S ]")
_WINDOW = 4000


def split_sentences(text: str) -> list[str]:
    """Exact, stripped pieces of `text`. Every character but white space is in one of them."""
    sentences: list[str] = []
    # Lines are split first because the segmenter runs list items together.
    for line in _LINE.findall(text):
        marker = ""
        for piece in _pieces(line):
            if _LIST_MARKER.fullmatch(piece.strip()) and not marker:
                marker = piece
            elif piece.strip():
                sentences.append((marker + piece).strip())
                marker = ""
        if marker:
            sentences.append(marker.strip())
    return sentences


def _pieces(line: str) -> Iterator[str]:
    from sentencex import segment

    # The segmenter can panic on a space of several bytes, and takes quadratic time on unclosed quotes.
    plain = _OTHER_SPACE.sub(" ", line)
    start = 0
    while start < len(line):
        window = plain[start : start + _WINDOW]
        pieces = segment("en", window) or [window]
        if start + _WINDOW < len(line):
            # The last piece may be cut short, so the next window reads it again.
            pieces = pieces[:-1] or [window[: window.rfind(" ") + 1] or window]
        for piece in pieces:
            yield line[start : (start := start + len(piece))]
