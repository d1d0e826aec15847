"""Checks that count something in the response."""

from collections import Counter
from itertools import pairwise
from re import escape
from unicodedata import normalize

from rubricate.core.case import Case
from rubricate.core.sentences import split_sentences
from rubricate.metrics.checks.base import Count, CountRange, Text
from rubricate.metrics.checks.text import IDEOGRAPHS, UNSPACED, fold, occurrences, pattern, without_code

_LIST_ITEM = r"(?m)^([ \t]*+)(?:([-*+–][ \t]|[•◦▪‣●・])|(\d{1,3}(?:[.)][ \t]|[、．])))(?=[ \t]*+\S)"
_RULE = r"(?m)^[ \t]*+(?:[-*_=][ \t]*+){3,}+\r?$"
_HEADING = r"(?m)^ {0,3}(#{1,6})[ \t]++\S.*"
_BOLD_LINE = r"(?m)^[ \t]*+\*\*[^*\n]++\*\*:?[ \t]*+\r?$"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{IDEOGRAPHS}{UNSPACED}]]"
_RUN = rf"{_LETTER}[{_LETTER}\p{{M}}\u00ad\u200c\u200d]*+"
_WORD = rf"[{IDEOGRAPHS}]|{_RUN}(?:(?:['’\-‐‑./_@&·]|://|(?<=\d)[,:\u00a0\u202f](?=\d)){_RUN})*+"
_ENDS_SENTENCE = r"(?r)[\p{Sentence_Terminal}…][\s\p{Pe}\p{Pf}\p{So}\p{M}\"'“*_]*+\Z"
_QUOTE = r'["“”„«»「」『』]'
# Titles and the like, which do not end a sentence.
_LEADS_ON = r"(?i:mrs?|ms|dr|prof|e\.g|i\.e|vs|cf)"
# A stop that the splitter passed over, as in "Take vitamin C. Rest well."
_MAY_END = rf"(?<!\b{_LEADS_ON}|^\W*(?:\d{{1,3}}|\p{{L}}))[.!?…][*_]*+\s++[*_]*+[\p{{Lu}}\p{{Lo}}\p{{N}}]"
# A stop that it took for an end, after what may be an ordinal or another language's abbreviation: "am 3. Mai".
_MAY_GO_ON = (
    r"(?r)(?:(?<![\w$€£:,.])\d{1,2}|\b[\p{Lu}\p{Ll}]|\b[IVX]{2,4}|\b(?!\p{Lu}{2})(?i:[b-df-hj-np-tv-xz]{2,5})"
    r"|\b(?:Sra|Srta|Dra|Dott|Sig|Mme|Mlle|Ing|Avda|Av|Abs|ca|inkl|evtl|sog|ул|им|проф)|\.\.)\.\Z"
)
_THAI_PHRASE = r"[\p{Thai}\p{Lao}]++"


def words(text: str) -> list[str]:
    return list(pattern(_WORD).findall(pattern(_LIST_ITEM).sub("", text)))


def paragraphs(text: str) -> list[str]:
    """Blocks between blank lines, without headings and horizontal rules."""
    return [block.strip() for block in pattern(r"\n\s*\n").split(_prose(text)) if block.strip()]


def _prose(text: str) -> str:
    return str(pattern(f"{_RULE}|{_HEADING}").sub("", text))


def _sentences(line: str) -> list[str]:
    return [piece for piece in split_sentences(line) if any(map(str.isalnum, piece))]


def _doubtful_ends(pieces: list[str]) -> int:
    """How many of the breaks between the sentences of a line may be none."""
    return sum(
        bool(pattern(_MAY_GO_ON).match(one) or (one.endswith(".") and (after[0].isdigit() or after[0].islower())))
        for one, after in pairwise(pieces)
    )


def _is_finished(text: str) -> bool:
    return bool(pattern(_ENDS_SENTENCE).match(text))


class Words(Count, frozen=True, tag="words"):
    """Words. Each Chinese or Japanese character is one."""

    def count(self, case: Case) -> CountRange:
        count = len(words(case.response))
        runs = pattern(rf"[[{UNSPACED}]&&[\p{{L}}\p{{M}}]]++").findall(case.response)
        # In these scripts, words average between two and eight characters.
        return CountRange(
            count + sum(-(-len(run) // 8) for run in runs), count + sum(-(-len(run) // 2) for run in runs)
        )


class Characters(Count, frozen=True, tag="characters"):
    """Characters as a reader sees them, with inner spaces."""

    def count(self, case: Case) -> CountRange:
        return CountRange.exactly(len(pattern(r"\X").findall(case.response.strip())))


class Sentences(Count, frozen=True, tag="sentences"):
    """Sentences outside headings and code."""

    def count(self, case: Case) -> CountRange:
        sure = doubtful = 0
        text = _prose(without_code(case.response)).strip()
        if wrapped := pattern(rf"(?s){_QUOTE}(.*){_QUOTE}").fullmatch(text):
            text = wrapped[1]
        for line in text.splitlines():
            pieces = _sentences(line)
            # The splitter keeps a quotation or an aside whole, however many sentences are in it.
            if (opened := pattern(rf"{_QUOTE}|[()（）]|(?<!\w)['‘]").sub("", line)) != line:
                doubtful += max(len(_sentences(opened)) - len(pieces), 0)
            # A line with no full stop may be a title, a greeting, an item or half of a couplet.
            if len(pieces) == 1 and not _is_finished(line):
                doubtful += 1
            else:
                unsure = _doubtful_ends(pieces)
                sure += len(pieces) - unsure
                doubtful += unsure
            doubtful += sum(len(pattern(_MAY_END).findall(piece)) for piece in pieces)
            # Thai and Lao end a sentence with a space, and a clause too.
            doubtful += max(len(pattern(_THAI_PHRASE).findall(line)) - len(pieces), 0)
        return CountRange(sure or min(doubtful, 1), sure + doubtful)


class Paragraphs(Count, frozen=True, tag="paragraphs"):
    """Blocks between blank lines, or the parts that `separator` divides."""

    separator: Text | None = None

    def unit(self) -> str:
        return f'parts separated by "{self.separator}"' if self.separator else "paragraphs"

    def count(self, case: Case) -> CountRange:
        if self.separator:
            parts = case.response.split(self.separator)
            return CountRange.exactly(sum(any(map(str.isalnum, part)) for part in parts))
        blocks = paragraphs(without_code(case.response))
        # A title, a greeting, a signature or a list may or may not be called a paragraph.
        sure = sum(
            not pattern(_LIST_ITEM).match(block) and (_is_finished(block) or len(block) > 80) for block in blocks
        )
        return CountRange(sure or len(blocks), len(blocks))


class Lines(Count, frozen=True, tag="lines"):
    """Lines that are not blank."""

    def count(self, case: Case) -> CountRange:
        text = case.response
        body = pattern(_BOLD_LINE).sub("", _prose(text))
        return CountRange(*(sum(bool(line.strip()) for line in part.splitlines()) for part in (body, text)))


class Bullets(Count, frozen=True, tag="bullets"):
    """Items of a bulleted list."""

    def count(self, case: Case) -> CountRange:
        items = pattern(_LIST_ITEM).findall(pattern(_RULE).sub("", without_code(case.response)))
        # Nested and numbered items are in doubt. Models often put one stray space before their first line.
        outer = min((len(indent.expandtabs(4)) for indent, _, _ in items), default=0) + 1
        sure = sum(bool(bullet) and len(indent.expandtabs(4)) <= outer for indent, bullet, _ in items)
        return CountRange(sure, len(items))


class Sections(Count, frozen=True, tag="sections"):
    """Markdown headings below the title, or lines that begin with `marker`."""

    marker: Text | None = None

    def unit(self) -> str:
        return f'sections marked "{self.marker}"' if self.marker else "sections"

    def count(self, case: Case) -> CountRange:
        text = without_code(case.response)
        if self.marker:
            # "Day 1" or "第1章" at the start of a line is sure; in the middle of one it may be a mention.
            marked = rf"{escape(fold(self.marker))}(?: ?\d| (?:[ivx]++|\p{{L}})\b|[\p{{Han}}:*]|$)"
            lines = [fold(line) for line in text.splitlines()]
            sure = sum(bool(pattern(rf"\P{{L}}*?{marked}").match(line)) for line in lines)
            return CountRange(sure, max(sure, occurrences(self.marker, " ".join(lines)).low))
        levels = Counter(map(len, pattern(_HEADING).findall(text)))
        if not levels:  # they may be marked in some other way, or not at all
            return CountRange(0, sum(bool(line.strip()) for line in text.splitlines()))
        if len(levels) > 1 and levels[min(levels)] == 1:  # the title
            del levels[min(levels)]
        return CountRange(levels[min(levels)], levels.total() + len(pattern(_BOLD_LINE).findall(text)))


class Highlights(Count, frozen=True, tag="highlights"):
    """Spans in Markdown italics or bold."""

    def count(self, case: Case) -> CountRange:
        emphasis = r"\*{1,3}+[^\s*][^*\n]*+(?<!\s)\*{1,3}+|(?<!\w)_{1,3}+[^\s_][^_\n]*+(?<!\s)_{1,3}+(?!\w)"
        return CountRange.exactly(len(pattern(emphasis).findall(without_code(case.response))))


class Placeholders(Count, frozen=True, tag="placeholders"):
    """Placeholders such as `[name]`."""

    def count(self, case: Case) -> CountRange:
        # Not a link, a citation such as [1], or a check box.
        inside = pattern(r"\[([^\[\]\n]++)\](?!\()").findall(case.response)
        return CountRange(sum(text != "x" and any(map(str.isalpha, text)) for text in inside), len(inside))


class CapitalWords(Count, frozen=True, tag="capital_words"):
    """Words that are all in capitals."""

    def count(self, case: Case) -> CountRange:
        capitals = [word for word in words(case.response) if word.isupper()]
        return CountRange(sum(len(word) > 1 for word in capitals), len(capitals))  # "I" and "A" are in doubt


class Occurrences(Count, frozen=True, tag="occurrences"):
    """The uses of a word or phrase."""

    text: Text

    def unit(self) -> str:
        return f'occurrences of "{self.text}"'

    def count(self, case: Case) -> CountRange:
        return occurrences(self.text, fold(case.response))


class Letter(Count, frozen=True, tag="letter"):
    """The uses of one character."""

    text: Text

    def __post_init__(self) -> None:
        super().__post_init__()
        if not pattern(r"\X").fullmatch(self.text):
            raise ValueError('`text` must be one character; count a word with "occurrences"')

    def unit(self) -> str:
        return f'occurrences of the character "{self.text}"'

    def count(self, case: Case) -> CountRange:
        text, letter = (part.lower().replace("ς", "σ") for part in (case.response, self.text))
        # Whether "é" is an "e" is in doubt.
        counts = [normalize(form, text).count(normalize(form, letter)) for form in ("NFC", "NFD")]
        return CountRange(min(counts), max(counts))
