"""The check of which language the response is in."""

from collections import Counter

from rubricate.core.case import Case
from rubricate.core.language import language_odds
from rubricate.metrics.checks.base import Check, CheckResult, Text
from rubricate.metrics.checks.text import pattern, without_code

_SHORTEST = 40  # bytes; a Chinese character says more than a Latin letter, and takes three
_SURE, _LIKELY, _UNLIKELY, _RULED_OUT = 0.75, 0.5, 0.1, 0.03  # probabilities
_WORD = r"\p{L}[\p{L}\p{M}\u200c\u200d'’-]*+\p{Terminal_Punctuation}?"
# The detector has more, but learned them from too little text to be trusted.
_LANGUAGES = """
    af:afrikaans am:amharic ar:arabic as:assamese az:azerbaijani ba:bashkir be:belarusian bg:bulgarian bn:bengali
    bo:tibetan br:breton bs:bosnian ca:catalan ceb:cebuano cs:czech cy:welsh da:danish de:german dv:dhivehi el:greek
    en:english eo:esperanto es:spanish et:estonian eu:basque fa:persian fi:finnish fr:french fy:frisian ga:irish
    gl:galician gu:gujarati he:hebrew hi:hindi hr:croatian hu:hungarian hy:armenian id:indonesian is:icelandic
    it:italian ja:japanese ka:georgian kk:kazakh km:khmer kn:kannada ko:korean ku:kurdish ky:kyrgyz la:latin
    lb:luxembourgish lo:lao lt:lithuanian lv:latvian mk:macedonian ml:malayalam mn:mongolian mr:marathi ms:malay
    mt:maltese my:burmese ne:nepali nl:dutch nn:nynorsk no:norwegian or:odia pa:punjabi pl:polish ps:pashto
    pt:portuguese ro:romanian ru:russian sa:sanskrit sd:sindhi si:sinhala sk:slovak sl:slovenian sq:albanian sr:serbian
    sv:swedish sw:swahili ta:tamil te:telugu tg:tajik th:thai tl:tagalog tr:turkish ug:uyghur uk:ukrainian
    ur:urdu uz:uzbek vi:vietnamese yi:yiddish zh:chinese
"""
_CODES = {name: entry.partition(":")[0] for entry in _LANGUAGES.split() for name in entry.split(":")}
_CODES |= {"fil": "tl", "iw": "he", "nb": "no"}
# The detector mistakes these for one another too often to fail a response for it.
_RELATIVES = (
    {"bs", "hr", "sh", "sl", "sr"},
    {"bg", "mk", "sr"},
    {"id", "ms"},
    {"da", "nn", "no"},
    {"cs", "sk"},
    {"af", "nl"},
    {"ky", "ru"},
    {"ru", "tg"},
    {"es", "gl"},
    {"gl", "pt"},
    {"as", "bn"},
    {"bh", "hi", "mai", "mr", "ne", "new", "sa"},
    {"ar", "arz"},
    {"ckb", "ku"},
    {"pa", "pnb"},
    {"en", "sco"},
    {"wuu", "yue", "zh"},
)


def _base(code: str) -> str:
    return code.lower().replace("_", "-").partition("-")[0]


def _chance(codes: set[str], odds: dict[str, float]) -> float:
    return sum(chance for code, chance in odds.items() if code in codes)


def _pieces(response: str) -> list[str]:
    """The clauses, joined where they are too short to tell. The detector gives a text one language, even a mix."""
    # Code, addresses and figures are in no language.
    text = pattern(r"`[^`\n]++`|https?://\S++").sub(" ", without_code(response))
    pieces, rest = [], ""
    for clause in pattern(r"(?<=[\n\p{Terminal_Punctuation}])").splititer(text):
        rest = " ".join([*rest.split(), *pattern(_WORD).findall(clause)])
        if len(rest.encode()) >= _SHORTEST:
            pieces.append(rest)
            rest = ""
    return [*pieces[:-1], f"{pieces[-1]} {rest}"] if pieces else []


class Language(Check, frozen=True, tag="language"):
    """Is at least 95% in the language, such as `fr` or `French`."""

    text: Text

    def __post_init__(self) -> None:
        if _base(self.text) not in _CODES:
            raise ValueError(f'"{self.text}" is not a language that can be detected; give a code such as "fr"')

    def run(self, case: Case) -> CheckResult:
        wanted = _CODES[_base(self.text)]
        near = {wanted}.union(*(group for group in _RELATIVES if wanted in group))
        if not (pieces := _pieces(case.response)):
            return CheckResult(None, "too little text to tell the language")
        sizes: Counter[str] = Counter()
        foreign = 0
        for piece in pieces:
            odds, size = language_odds(piece), len(piece.encode())
            sizes[next(iter(odds))] += size
            foreign += size * (_chance(near, odds) < _UNLIKELY)
        total, whole = sizes.total(), language_odds(" ".join(pieces))
        measured = ", ".join(f"{code} {size / total:.0%}" for code, size in sizes.most_common(3))
        if whole.get(wanted, 0) >= _SURE and sum(sizes[code] for code in near) >= 0.95 * total:
            return CheckResult(True, measured)
        is_other = max(whole.values()) >= _LIKELY and _chance(near, whole) < _RULED_OUT and foreign >= 0.7 * total
        return CheckResult(False if is_other else None, measured)

    def describe(self) -> str:
        return f'is in the language "{self.text}"'
