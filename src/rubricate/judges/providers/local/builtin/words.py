"""The words of a text, in the forms that exact checks compare."""

import re
import unicodedata
from functools import lru_cache

from rubricate.core.language import language_odds
from rubricate.core.patterns import lazy_pattern


def wordlist(text: str) -> tuple[str, ...]:
    return tuple(text.split())


_PLAINLY_ENGLISH = frozenset(
    wordlist("""
    about after again and any are because been before being both could did does doing during each from have having hers
    him his how if into it its might must our ours out shall she should some such than that the their them then there
    these they this those through too up upon very were what when where which while who whom whose why with would yes
    you your yours not doesn didn isn aren wasn weren cannot
    """)
)
# These are also common words of other languages.
_SHARED = """a all also am an as at be but by can d do don for had has he her here i in is just ll m may me my n no of
    on onto or over re s so t to us ve was we will"""
FUNCTION_WORDS = _PLAINLY_ENGLISH.union(wordlist(_SHARED))
MONTHS = wordlist("january february march april may june july august september october november december")
DAYS = wordlist("monday tuesday wednesday thursday friday saturday sunday")

_WORD = lazy_pattern(r"[^\W_]+")
_SHORT_PREFIX = lazy_pattern(r"\b(wi|e|co|re)-(?=[a-z])")  # Wi-Fi is WiFi
_NUMBER_DRESSING = lazy_pattern(r"(?<=\d),(?=\d{3})|(?<=\d)[.:]00\b|(?<=\d\.\d)0\b|(?<=\d-)0(?=\d)")
_SMALL_NUMBERS = wordlist("two three four five six seven eight nine ten eleven twelve")
_DIGITS = {word: str(value) for value, word in enumerate(_SMALL_NUMBERS, 2)}
_NEGATION = lazy_pattern(r"\b(?:not|no|never|none|neither|nor|cannot|without|nobody|nothing)\b|n ?'t\b")
_CAPITALISED = lazy_pattern(r"(?<=[\w,;)] )[(\"“']?((?:Wi-)?[^\W\d_][^\W_]+)")
_CODE = lazy_pattern(
    r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|(?:https?://|www\.)[^\s<>)\]]*[\w/]|\b[A-Za-z]{1,8}-?\d[\w-]*"
    r"|\b[A-Za-z]+(?:_[A-Za-z\d]+)+"
)


def fold(text: str) -> str:
    """Without case, accents or typographic apostrophes."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold().replace("’", "'"))
    return "".join(letter for letter in letters if not "\u0300" <= letter <= "\u036f")


def words(text: str) -> list[str]:
    return _WORD.findall(_SHORT_PREFIX.sub(r"\1", fold(text)))


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    from snowballstemmer import EnglishStemmer

    return str(EnglishStemmer().stemWord(word))


def terms(text: str) -> frozenset[str]:
    """The stems of the words that carry meaning."""
    found = words(_NUMBER_DRESSING.sub("", text))
    return frozenset(_DIGITS.get(word) or stem(word) for word in found if word not in FUNCTION_WORDS)


def share_found(wanted: frozenset[str], found: frozenset[str]) -> float:
    return len(wanted & found) / len(wanted) if wanted else 0.0


def is_negated(text: str) -> bool:
    return _NEGATION.search(fold(text)) is not None


def missing_names(claim: str, source: str) -> list[str]:
    """The claim's proper names, codes and addresses that the source does not have."""
    source_words = words(source)
    known = {stem(word) for word in source_words}
    initials = "".join(word[0] for word in source_words if word not in ("of", "and", "the"))
    shortened = set(re.findall(r"\b[A-Z]{2}\b", source))

    def is_known(name: str) -> bool:
        word = "".join(words(name))
        if word.removesuffix("s") in (*MONTHS, *DAYS):  # checked as a figure
            return True
        if word in FUNCTION_WORDS or stem(word) in known or (name.isupper() and word in initials):
            return True
        if any(
            (short[0] == name[0] and short[1].lower() in word[1:]) or short in _initials_around(name, claim)
            for short in shortened
        ):
            return True  # California and CA, New York and NY
        # Canada and Canadian, September and Sept.
        return len(word) > 4 and any(other.startswith(word[:-2]) or other == word[:3] for other in known)

    codes = _CODE.findall(claim)
    names = [name for name in _CAPITALISED.findall(_CODE.sub("x", claim)) if not name.islower()]
    run_together = f" {' '.join(source_words)} "
    return [name for name in names if not is_known(name)] + [
        code for code in codes if not re.search(_spaced_any_way(code), run_together)
    ]


def _initials_around(name: str, text: str) -> str:
    found = re.search(rf"(?:[A-Z]\w+ )?{re.escape(name)}(?: [A-Z]\w+)?", text)
    return "".join(word[0] for word in found[0].split()) if found else ""


def _spaced_any_way(code: str) -> str:
    pieces = re.findall(r"\d+|[^\W\d_]+", re.sub(r"^(?:https?://)?(?:www\.)?", "", fold(code)))
    return f" {' ?'.join(pieces)} "


def is_foreign(text: str) -> bool:
    """Whether the text is in a language other than English. Names and figures alone are in no language."""
    letters = [letter for letter in fold(text) if letter.isalpha()]
    if sum(letter > "\u024f" for letter in letters) > 0.3 * len(letters):
        return True
    spelled = [word for word in _WORD.findall(_CODE.sub("", text)) if word.isalpha()]
    if sum(word.lower() in _PLAINLY_ENGLISH for word in spelled) > 0.1 * len(spelled):
        return False
    # On a few words the detector guesses wildly, and names mislead it, so it must also agree without them.
    common = [word for word in spelled if word.islower()]
    if len(common) < (2 if any(map(str.isdigit, text)) else 1):
        return False
    return _reads_as_foreign(spelled) and _reads_as_foreign(common)


def _reads_as_foreign(spelled: list[str]) -> bool:
    odds = language_odds(" ".join(spelled))
    english = odds.get("en", 0)
    if english < 0.1 and max(odds.values()) > (0.3 if len(spelled) > 2 else 0.5):
        return True
    # No guess is likely for a language that the detector does not know. But English this long has function words.
    small_words = sum(len(word) > 1 and word.lower() in FUNCTION_WORDS for word in spelled)
    return len(spelled) >= 6 and english < 0.4 and small_words <= 0.1 * len(spelled)
