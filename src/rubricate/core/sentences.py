"""Sentence splitting, the same for every metric, check and judge."""

import re

_LINE = re.compile(r"[^\r\n]+")
_LIST_MARKER = re.compile(r"(?:\d{1,3}|[A-Za-z])[.)]")


def split_sentences(text: str) -> list[str]:
    """Exact, stripped pieces of `text`. Every character but white space is in one of them."""
    from sentencex import segment

    sentences: list[str] = []
    # Lines are split first because the segmenter runs list items together.
    for line in _LINE.findall(text):
        marker = ""
        for piece in segment("en", line):
            if _LIST_MARKER.fullmatch(piece.strip()) and not marker:
                marker = piece
            elif piece.strip():
                sentences.append((marker + piece).strip())
                marker = ""
        if marker:
            sentences.append(marker.strip())
    return sentences
