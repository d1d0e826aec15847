"""Checks of which words and marks the response uses, and where."""

import unicodedata
from typing import Annotated

import msgspec

from rubricate.core.case import Case
from rubricate.core.text import shorten
from rubricate.metrics.checks.base import Check, CheckResult, Texts, each, quoted
from rubricate.metrics.checks.counts import paragraphs
from rubricate.metrics.checks.text import fold, normalize, occurrences, pattern, whole

_DECORATION = r"[\s*_#>`\"']"


class _Wording(Check, frozen=True):
    text: Texts

    def look(self, case: Case) -> tuple[list[str], list[str], list[str]]:
        """The texts that are there, that are there only in another form, and that are not."""
        folded = fold(case.response)
        found: list[str] = []
        doubtful: list[str] = []
        missing: list[str] = []
        for text in each(self.text):
            count = occurrences(text, folded)
            (found if count.low else doubtful if count.high else missing).append(text)
        return found, doubtful, missing


def _in_doubt(texts: list[str]) -> CheckResult:
    return CheckResult(None, f"found only in another form: {quoted(texts)}")


class Contains(_Wording, frozen=True, tag="contains"):
    """Has every text."""

    def run(self, case: Case) -> CheckResult:
        found, doubtful, missing = self.look(case)
        if missing:
            return CheckResult(False, f"missing: {quoted(missing)}")
        return _in_doubt(doubtful) if doubtful else CheckResult(True, f"found: {quoted(found)}")

    def describe(self) -> str:
        return f"contains {quoted(each(self.text), ' and ')}"


class ContainsAny(_Wording, frozen=True, tag="contains_any"):
    """Has at least one of the texts."""

    def run(self, case: Case) -> CheckResult:
        found, doubtful, _ = self.look(case)
        if found:
            return CheckResult(True, f"found: {quoted(found)}")
        return _in_doubt(doubtful) if doubtful else CheckResult(False, "none found")

    def describe(self) -> str:
        return f"contains {quoted(each(self.text), ' or ')}"


class Excludes(ContainsAny, frozen=True, tag="excludes"):
    """Has none of the texts."""

    def run(self, case: Case) -> CheckResult:
        result = super().run(case)
        return result if result.passed is None else CheckResult(not result.passed, result.measured)

    def describe(self) -> str:
        return f"does not contain {quoted(each(self.text), ' or ')}"


class StartsWith(Check, frozen=True, tag="starts_with"):
    """Starts with one of the texts, or the numbered `paragraph` does."""

    text: Texts
    paragraph: Annotated[int, msgspec.Meta(ge=1)] | None = None

    def run(self, case: Case) -> CheckResult:
        text = case.response
        if self.paragraph:
            blocks = paragraphs(text)
            if len(blocks) < self.paragraph:
                return CheckResult(False, f"paragraphs: {len(blocks)}")
            text = blocks[self.paragraph - 1]
        folded = fold(text)
        passed = any(pattern(rf"{_DECORATION}*?{whole(fold(start))}").match(folded) for start in each(self.text))
        return CheckResult(passed, f'starts "{shorten(" ".join(text.split()))}"')

    def describe(self) -> str:
        subject = f"paragraph {self.paragraph} " if self.paragraph else ""
        return f"{subject}starts with {quoted(each(self.text), ' or ')}"


class EndsWith(Check, frozen=True, tag="ends_with"):
    """Ends with one of the texts."""

    text: Texts

    def run(self, case: Case) -> CheckResult:
        folded = fold(case.response)
        # (?r) matches backwards from the end. A sentence may close after the words, if they do not close it.
        passed = any(
            pattern(rf"(?r){whole(end)}(?:{_DECORATION}|{'[.!]' if end[-1:].isalnum() else ' '}){{0,12}}").match(folded)
            for end in map(fold, each(self.text))
        )
        text = " ".join(case.response.split())
        return CheckResult(passed, f'ends "{"…" * (len(text) > 60)}{text[-60:]}"')

    def describe(self) -> str:
        return f"ends with {quoted(each(self.text), ' or ')}"


class Quoted(Check, frozen=True, tag="quoted"):
    """Is wrapped in double quotation marks."""

    def run(self, case: Case) -> CheckResult:
        text = normalize(case.response).strip()
        if len(text) > 1 and text[0] == text[-1] == '"':
            return CheckResult(True, "opens and closes with a quotation mark")
        end = "close" if text.startswith('"') else "open"
        return CheckResult(False, f"does not {end} with a quotation mark")

    def describe(self) -> str:
        return "is wrapped in double quotation marks"


def _none_of(what: str, found: list[str]) -> CheckResult:
    examples = f" ({quoted(list(dict.fromkeys(found))[:5])})" if found else ""
    return CheckResult(not found, f"{what}: {len(found)}{examples}")


def _one_case(text: str, what: str, wrong: str) -> CheckResult:
    if not pattern(r"\p{LC}").search(text):
        return CheckResult(None, "no letters that have a case")
    return _none_of(what, pattern(wrong).findall(text))


class Lowercase(Check, frozen=True, tag="lowercase"):
    """Has no capital letter."""

    def run(self, case: Case) -> CheckResult:
        return _one_case(case.response, "capital letters", r"[\p{Lu}\p{Lt}]")

    def describe(self) -> str:
        return "is all in lower case"


class Uppercase(Check, frozen=True, tag="uppercase"):
    """Has no lower-case letter."""

    def run(self, case: Case) -> CheckResult:
        # German often keeps ß among capitals, and Georgian is written without them.
        return _one_case(case.response, "lower-case letters", r"[\p{Ll}--[ßµ\p{Georgian}]]")

    def describe(self) -> str:
        return "is all in capitals"


class NoPunctuation(Check, frozen=True, tag="no_punctuation"):
    """Has none of the marks in `text`, or by default no punctuation."""

    text: Texts | None = None

    def __post_init__(self) -> None:
        if self.text and any(character.isalnum() for mark in each(self.text) for character in mark):
            raise ValueError('`text` must be the marks themselves, such as ","')

    def run(self, case: Case) -> CheckResult:
        if self.text is None:
            # An apostrophe or hyphen inside a word is spelling.
            marks = r"(?!(?<=[\p{L}\p{M}])['’\-‐‑]\p{L})\p{P}"
            return _none_of("punctuation marks", pattern(marks).findall(case.response))
        text = normalize(case.response)
        found = [mark for mark in each(self.text) for _ in range(text.count(normalize(mark).strip()))]
        return _none_of("forbidden marks", found)

    def describe(self) -> str:
        return f"has no {quoted(each(self.text), ' or ') if self.text else 'punctuation'}"


class NoDigits(Check, frozen=True, tag="no_digits"):
    """Has no digit."""

    def run(self, case: Case) -> CheckResult:
        return _none_of("digits", pattern(r"\d").findall(case.response))

    def describe(self) -> str:
        return "has no digits"


class NoAccents(Check, frozen=True, tag="no_accents"):
    """Has no accented Latin or Greek letter."""

    def run(self, case: Case) -> CheckResult:
        # A cedilla is not an accent, and other scripts' marks are part of their letters.
        accented = r"[\p{Latin}\p{Greek}][\p{Mn}--\u0327]++"
        found = pattern(accented).findall(unicodedata.normalize("NFD", case.response))
        return _none_of("accented letters", [unicodedata.normalize("NFC", letter) for letter in found])

    def describe(self) -> str:
        return "has no accented letters"
