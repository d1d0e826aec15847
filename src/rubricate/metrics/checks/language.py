"""The check of which language the response is in."""

from functools import cache

from rubricate.core.case import Case
from rubricate.metrics.checks.base import Check, CheckResult, Text
from rubricate.metrics.checks.text import pattern, without_code

_SHORTEST = 40  # bytes of letters; a Chinese character says more than a Latin letter, and takes three
_OLD_CODES = {"iw": "he", "jw": "jv", "nb": "no"}
# The detector mistakes these for one another too often to fail a response for it.
_RELATIVES = (
    {"bs", "hr", "sr"},
    {"id", "ms"},
    {"da", "nn", "no"},
    {"cs", "sk"},
    {"es", "gl"},
    {"gl", "pt"},
    {"bh", "hi", "mr", "ne", "sa"},
    {"en", "sco"},
    {"xh", "zu"},
)


def _base(code: str) -> str:
    code = code.lower().replace("_", "-").partition("-")[0]
    return _OLD_CODES.get(code, code)


@cache
def _codes() -> dict[str, str]:
    """Each detectable language's code, by its English name and by itself."""
    import pycld2

    named = {name.lower(): _base(code) for name, code in pycld2.LANGUAGES if name in pycld2.DETECTED_LANGUAGES}
    return named | {code: code for code in named.values()}


class Language(Check, frozen=True, tag="language"):
    text: Text

    def __post_init__(self) -> None:
        if _base(self.text) not in _codes():
            raise ValueError(f'"{self.text}" is not a language that can be detected; give a code such as "fr"')

    def run(self, case: Case) -> CheckResult:
        import pycld2

        wanted = _codes()[_base(self.text)]
        # Code and addresses are in no language, and the detector refuses control characters.
        text = pattern(r"`[^`\n]++`|https?://\S++|[\p{C}--[\u200c\u200d]]").sub(" ", without_code(case.response))
        reliable, size, guesses = pycld2.detect(text, isPlainText=True)
        shares: dict[str, int] = {}
        for _, code, percent, _ in guesses:
            if code != "un" and percent:
                shares[_base(code)] = shares.get(_base(code), 0) + percent
        if not reliable or not shares or size < _SHORTEST:
            return CheckResult(None, "too little text to tell the language")
        measured = ", ".join(f"{code} {percent}%" for code, percent in shares.items())
        if shares.get(wanted, 0) >= 95:
            return CheckResult(True, measured)
        near = {wanted}.union(*(group for group in _RELATIVES if wanted in group))
        foreign = sum(percent for code, percent in shares.items() if code not in near)
        return CheckResult(False if foreign >= 70 else None, measured)

    def describe(self) -> str:
        return f'is in the language "{self.text}"'
