"""Sentence splitting, the same for every metric, check and judge."""

from collections.abc import Iterator
from itertools import pairwise

from rubricate.core.patterns import lazy_pattern

_LINE = lazy_pattern(r"[^\r\n]+")
_LIST_MARKER = lazy_pattern(r"(?:\d{1,3}|[A-Za-z])[.)]")
_OTHER_SPACE = lazy_pattern(r"[^\S ]")
_WINDOW = 4000

CLAIMS_VERSION = 2  # raise with any change to what `split_claims` gives, so that saved scores are graded again

_FENCE = lazy_pattern(r"\s*+(?:`{3,}+|~{3,}+)[\w+#.-]*+\s*+")
_TABLE_RULE = lazy_pattern(r"(?=.*\|)(?=.*-)[\s|:+-]++")
_OPENS_BLOCK = lazy_pattern(r"""\s*+(?:"[^"]*+"|'[^']*+'|\w++)\s*+:\s*+[\[{][\s\[{]*+""")
_ONLY_TAGS = lazy_pattern(r"(?:\s*+</?[A-Za-z][\w-]*+\s*+/?>)++\s*+")
_CLOSES_BLOCK = lazy_pattern(r"\s*+(?:[)\]}]|</)")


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


def split_claims(text: str) -> list[str]:
    """The sentences that a score counts. Layout, such as a fence, a brace or a table's header, stays with a neighbour.

    As with `split_sentences`, they are exact pieces of `text`, and between them they hold all of it.
    """
    ends: list[int] = []
    position, in_fence = 0, False
    lines = _LINE.findall(text)
    for line, following in pairwise([*lines, ""]):
        is_fence = bool(_FENCE.fullmatch(line))
        is_layout = is_fence or any(form.fullmatch(line) for form in (_OPENS_BLOCK, _ONLY_TAGS))
        is_header = "|" in line and bool(_TABLE_RULE.fullmatch(following))
        closes = in_fence if is_fence else bool(_CLOSES_BLOCK.match(line))
        in_fence ^= is_fence
        for sentence in split_sentences(line):
            start = position
            position = text.index(sentence, start) + len(sentence)
            if not is_layout and not is_header and any(map(str.isalnum, sentence)):
                ends.append(position)
                closes = True  # what is left of the line belongs to it
            elif closes and ends and ends[-1] == start:
                ends[-1] = position
    bounds = pairwise([0, *ends[:-1], len(text)])
    return [claim for start, end in bounds if (claim := text[start:end].strip())]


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
