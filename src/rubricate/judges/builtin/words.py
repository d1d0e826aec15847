"""The words of a text, in the forms that exact checks compare."""

import re
import unicodedata
from functools import lru_cache


def wordlist(text: str) -> frozenset[str]:
    return frozenset(text.split())


FUNCTION_WORDS = wordlist("""
    a about after again all also am an and any are as at be because been before being both but by can could d did do
    does doing during each for from had has have having he her here hers him his how i if in into is it its just ll m
    may me might must my of on onto or our ours out over re s shall she should so some such t than that the their them
    then there these they this those through to too up upon us ve very was we were what when where which while who
    whom whose why will with would yes you your yours not no n don doesn didn isn aren wasn weren cannot
""")
# The function words that are not also common words of another language.
_ENGLISH = FUNCTION_WORDS - wordlist("a all also am an as be d do don for had has he her i in is just ll m may me my")
_ENGLISH -= wordlist("n no of on or over re s so t to ve was we will at by can but here us")

_WORD = re.compile(r"[^\W_]+")
_NEGATION = re.compile(r"\b(?:not|no|never|none|neither|nor|cannot|without|nobody|nothing)\b|n ?'t\b")
_CAPITALISED = re.compile(r"(?<=[\w,;)] )[(\"“']?([^\W\d_][^\W_]+)")
_CODE = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|(?:https?://|www\.)[^\s<>)\]]*[\w/]|\b[A-Za-z]{1,8}-?\d[\w-]*")


def fold(text: str) -> str:
    """Without case, accents or typographic apostrophes."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold().replace("’", "'"))
    return "".join(letter for letter in letters if not "\u0300" <= letter <= "\u036f")


def words(text: str) -> list[str]:
    return _WORD.findall(fold(text))


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    from snowballstemmer import EnglishStemmer

    return str(EnglishStemmer().stemWord(word))


def terms(text: str) -> frozenset[str]:
    """The stems of the words that carry meaning."""
    return frozenset(stem(word) for word in words(text) if word not in FUNCTION_WORDS)


def share_found(wanted: frozenset[str], found: frozenset[str]) -> float:
    return len(wanted & found) / len(wanted) if wanted else 0.0


def is_negated(text: str) -> bool:
    return _NEGATION.search(fold(text)) is not None


def missing_names(claim: str, source: str) -> list[str]:
    """The claim's proper names, codes and addresses that the source does not have."""
    source_words = words(source)
    known = {stem(word) for word in source_words}
    initials = "".join(word[0] for word in source_words if word not in ("of", "and", "the"))

    def is_known(name: str) -> bool:
        word = fold(name)
        if word in FUNCTION_WORDS or stem(word) in known or (name.isupper() and word in initials):
            return True
        # Canada and Canadian, September and Sept.
        return len(word) > 4 and any(other.startswith(word[:-2]) or other == word[:3] for other in known)

    codes = _CODE.findall(claim)
    names = [name for name in _CAPITALISED.findall(_CODE.sub("x", claim)) if not name.islower()]
    run_together = f" {' '.join(source_words)} "
    return [name for name in names if not is_known(name)] + [
        code for code in codes if not re.search(_spaced_any_way(code), run_together)
    ]


def _spaced_any_way(code: str) -> str:
    pieces = re.findall(r"\d+|[^\W\d_]+", re.sub(r"^(?:https?://)?(?:www\.)?", "", fold(code)))
    return f" {' ?'.join(pieces)} "


def is_foreign(text: str) -> bool:
    """Whether the text is in a language other than English. Names and figures alone are in no language."""
    import pycld2

    letters = [letter for letter in fold(text) if letter.isalpha()]
    if sum(letter > "\u024f" for letter in letters) > 0.3 * len(letters):
        return True
    spelled = [word for word in _WORD.findall(_CODE.sub("", text)) if word.isalpha()]
    if sum(word.lower() in _ENGLISH for word in spelled) > 0.1 * len(spelled):
        return False
    if not any(word.islower() for word in spelled) and len(spelled) < 5:
        return False
    # On a few words the detector is a poor guesser, so it is asked last.
    _, _, guesses = pycld2.detect(" ".join(spelled), isPlainText=True, bestEffort=True)
    return guesses[0][1] not in ("en", "un")
