"""Numbers, amounts, times and dates, read so that `two weeks` equals `14 days` and `$5` differs from `€5`."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from math import isclose, nan

from rubricate.core.patterns import lazy_pattern
from rubricate.core.value import Value
from rubricate.judges.providers.local.builtin.words import DAYS, MONTHS, fold, words

_SCALES = {"dozen": 12, "hundred": 1e2, "thousand": 1e3, "k": 1e3, "million": 1e6, "billion": 1e9, "bn": 1e9}
_SCALES["trillion"] = 1e12
_MEASURES: dict[str, dict[str, float]] = {
    "duration": {"second sec": 1, "minute min": 60, "hour hr h": 3600, "day": 86400, "week": 604800},
    "months": {"month": 1, "year yr": 12, "decade": 120},
    "length": {"mm millimetre millimeter": 1, "cm centimetre centimeter": 10, "m metre meter": 1e3},
    "distance": {"km kilometre kilometer": 1},
    "miles": {"mile": 1},
    "inches": {"inch inche": 1, "ft foot feet": 12},
    "mass": {"mg milligram": 1, "g gram": 1e3, "kg kilo kilogram": 1e6},
    "ounces": {"oz ounce": 1, "lb": 16},
    "volume": {"ml millilitre milliliter": 1, "l litre liter": 1e3},
    "bytes": {"kb kilobyte": 1, "mb megabyte": 1e3, "gb gigabyte": 1e6, "tb terabyte": 1e9},
    "percent": {"% percent": 1},
    "dollars": {"$ usd dollar": 1},
    "euros": {"€ eur euro": 1},
    "sterling": {"£ gbp": 1},
}
_UNITS: dict[str, tuple[str, float]] = {
    spelling: (measure, size)
    for measure, units in _MEASURES.items()
    for spellings, size in units.items()
    for spelling in spellings.split()
}
_MONTH = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in MONTHS) + "|sept"
_FIGURE = lazy_pattern(
    rf"""(?<![\w.])(?:
    (?P<year>\d{{4}})-(?P<month>0[1-9]|1[0-2])-(?P<day>\d\d)t?
    | (?P<hour>[012]?\d)(?:[:.](?P<minute>\d\d))?\ ?(?P<half>[ap])\.?m\b
    | (?P<hour24>[012]?\d):(?P<minute24>\d\d|0\b)(?::\d\d)?
    | (?P<named>noon|midday|midnight|{"|".join(DAYS)})s?\b
    | (?P<month_name>{_MONTH})\b
    | (?:(?P<currency>[$€£])\ ?)? (?P<minus>(?<![^\s(])[-−])?
      (?P<number>\d{{1,3}}(?:,\d{{3}})+(?!\d)(?:\.\d+)? | \d+(?:\.\d+)*) (?:st|nd|rd|th)?
      (?:\ ?(?P<scale>{"|".join(_SCALES)}|(?(currency)m|(?!)))\b)?
      (?=[ -]{{0,3}}(?:(?P<working>business|working)\ |calendar\ )?(?P<unit>[%€]|[a-z]+)|)
    )""",
    re.VERBOSE,
)
_SCALE_WORD = lazy_pattern(r"(?<=\d)(?= ?(?:dozen|hundred|thousand|[mb]illion|trillion))[ ]?([a-z]+)")
_COUNTED = r"(?:dozen|hundred|thousand|[mb]illion|decade|year|month|week|day|hour|minute)\b"
_ONE_OF_A_UNIT = lazy_pattern(r"(?<!\d )\ban? (?=(?:dozen|hundred|thousand|[mb]illion)\b)")
_LONE_ONE = lazy_pattern(rf"(?<!ty )(?<!\d )\b(?:one|first|second|third)\b(?! {_COUNTED})|(?<=out of )(?:5|five)\b")
_ONE_IMPLIED = lazy_pattern(rf"\b(?:an?|per|each|every) (?={_COUNTED})")
_AND_A_HALF = lazy_pattern(r"(?<=\d) and a half\b")
_HYPHEN = lazy_pattern(r"(?<=[a-z])-(?=[a-z])")
_SPLIT_NUMBER = lazy_pattern(r"(?<=\d[.,]) (?=\d)")
_ROUGHLY = lazy_pattern(
    r"(?:about|around|roughly|approximately|nearly|almost|over|under|above|below|than|least|some|~) ?$"
)


class Figure(Value, frozen=True):
    text: str
    value: float | str  # text for a version number
    measure: str = ""  # empty for a bare number
    size: float = 1  # of its unit, within the measure
    is_rough: bool = False
    is_working_time: bool = False  # as in "10 business days"

    @property
    def amount(self) -> float:
        return nan if isinstance(self.value, str) else self.value * self.size

    def equals(self, other: "Figure") -> bool:
        if isinstance(self.value, str) or isinstance(other.value, str):
            return self.value == other.value
        if self.measure == other.measure:
            return isclose(self.amount, other.amount)
        if {self.measure, other.measure} == {"", "clock"}:  # "9 to 5"
            return self.value % 12 == other.value % 12
        named = {"month", "weekday"} & {self.measure, other.measure}
        return not named and not (self.measure and other.measure) and isclose(self.value, other.value)


def figures(text: str, *, lone_one: bool = True) -> list[Figure]:
    """`lone_one` counts "one", "first" and "second", which in a claim are often no number: "one of the best"."""
    return [figure for match in _FIGURE.finditer(_in_digits(text, lone_one)) for figure in _read(match)]


def unit_in(key: str) -> str:
    """The unit that ends a key such as "warranty months" or "weight (kg)". "Birth year" and "price min" have none."""
    *name, last = words(key) or [""]
    is_rate = any(word in ("per", "by", "for", "after", "last") or word.isdigit() for word in name)
    unit = last if len(last) < 4 else last.removesuffix("s") if last.endswith("s") else ""
    is_unit = len(last) > 1 and last not in ("min", "day") and (unit in _UNITS or last == "lbs")
    return last if name and is_unit and not is_rate else ""


def in_units_of(source: str, claim: str) -> str:
    """The claim with "1 hour" as "60 minutes", or "3 pm" as "15:00", if the source has it so.

    The model would take them for a contradiction.
    """
    known = sorted(_known_figures(source), key=str)
    for figure in figures(claim, lone_one=False):
        same = [other for other in known if figure.measure and other.measure and other.equals(figure)]
        is_pm = figure.measure == "clock" and figure.amount >= 13
        if same and all(
            one.size != figure.size or (is_pm and ("p" in one.text) != ("p" in figure.text)) for one in same
        ):
            claim = re.sub(rf"(?<![\d:]){re.escape(figure.text)}", same[0].text, _in_digits(claim, True))
    return claim


def _in_digits(text: str, lone_one: bool) -> str:
    from text_to_num import alpha2digit

    text = _HYPHEN.sub(" ", fold(text).replace("per cent", "percent").replace("–", " to "))
    text = _ONE_OF_A_UNIT.sub("1 ", text)
    if not lone_one:
        text = _LONE_ONE.sub("_", text)
    # Joined to its digits, "1.5 million" is left alone by the reader of number words.
    return _AND_A_HALF.sub(".5", alpha2digit(_SCALE_WORD.sub(r"\1", text), "en", 0))


def _read(match: re.Match[str]) -> Iterator[Figure]:
    text, before = match[0], match.string[max(0, match.start() - 15) : match.start()]
    if match["year"]:
        yield Figure(match["year"], int(match["year"]))
        yield Figure(MONTHS[int(match["month"]) - 1], int(match["month"]), "month")
        yield Figure(match["day"], int(match["day"]))
    elif match["hour"]:
        hour = int(match["hour"]) % 12 + (12 if match["half"] == "p" else 0)
        yield Figure(text, hour + int(match["minute"] or 0) / 60, "clock")
    elif match["hour24"]:
        yield Figure(text, int(match["hour24"]) + int(match["minute24"]) / 60, "clock")
    elif match["named"] in DAYS:
        yield Figure(text, DAYS.index(match["named"]), "weekday")
    elif match["named"]:
        yield Figure(text, 0 if match["named"] == "midnight" else 12, "clock")
    elif name := match["month_name"]:
        around = f"{before}|{match.string[match.end() : match.end() + 3]}"
        # "May" and "march" are also verbs, and "Jan" is a name.
        if name in MONTHS and name not in ("may", "march") or re.search(r"(?:\d\w*|\bin|\bof) \||\|\.? \d", around):  # noqa: RUF021
            yield Figure(text, [month[:3] for month in MONTHS].index(name[:3]) + 1, "month")
    elif match["number"].count(".") > 1:
        yield Figure(text, match["number"])
    else:
        value = float(match["number"].replace(",", "")) * _SCALES.get(match["scale"], 1e6 if match["scale"] else 1)
        unit = match["currency"] or match["unit"] or ""
        measure, size = _UNITS.get(unit) or _UNITS.get(unit.removesuffix("s") if len(unit) > 2 else "") or ("", 1)
        text += f" {unit}" if measure and not match["currency"] else ""
        is_rough = _ROUGHLY.search(before) is not None or unit in ("s", "century")  # "the 1880s"
        yield Figure(text, -value if match["minus"] else value, measure, size, is_rough, bool(match["working"]))


def missing_figures(claim: str, source: str) -> list[Figure]:
    """The claim's figures that the source does not have."""
    missing = figures(claim, lone_one=False)
    # The second reading is for "an hour", and for "98. 7" as tokenised or scanned text has it.
    for reading in (source, _ONE_IMPLIED.sub("1 ", _SPLIT_NUMBER.sub("", source))):
        known = _known_figures(reading) if missing else ()
        missing = [figure for figure in missing if not any(map(figure.equals, known))]
    return missing


@lru_cache(maxsize=64)
def _known_figures(source: str) -> frozenset[Figure]:
    return frozenset(figures(source))


def mixes_working_time(stated: Sequence[Figure], known: Sequence[Figure]) -> bool:
    """Whether a claim has "10 days" where its source has only "10 business days", or the reverse."""
    for figure in stated:
        same = [other for other in known if other.measure == figure.measure == "duration" and other.equals(figure)]
        if same and all(other.is_working_time != figure.is_working_time for other in same):
            return True
    return False


def could_follow(figure: Figure, known: Sequence[Figure], beside: Sequence[Figure] = ()) -> bool:
    """Whether rounding, a range, a change of unit or one step of arithmetic might lead from `known` to the figure.

    `beside` are the other figures of its own sentence, as the 2 in "2 months cost $50".
    """
    if figure.measure in ("weekday", "month"):  # "Monday to Friday"
        return sum(other.measure == figure.measure for other in known) > 1
    if figure.measure == "clock":
        return False
    if figure.text == "7 days" and any(other.measure == "weekday" for other in known):
        return True
    results = [other.amount * _CONVERSIONS.get((other.measure, figure.measure), nan) for other in known]
    if any(isclose(result, figure.amount, rel_tol=0.05) for result in results):
        return True
    alike = [other for other in known if other.measure == figure.measure]
    if any(isclose(o.amount, figure.amount, rel_tol=0.15) for o in alike if o.is_rough != figure.is_rough):
        return True
    amounts = [other.amount for other in [*alike[:12], *beside] if other.measure == figure.measure]
    factors = [other.amount / other.size for other in beside if other.measure != figure.measure]
    shares = [other.amount / 100 for other in [*known, *beside] if other.measure == "percent"]
    results = [result for a, b in combinations(amounts, 2) for result in (a + b, abs(a - b))]
    results += [amount * factor for amount in amounts for factor in [*factors, *shares, *(1 - s for s in shares)]]
    if figure.measure in ("dollars", "euros", "sterling"):
        results += [amount * 12 for amount in amounts]  # a monthly price for a year
    return any(isclose(result, figure.amount) for result in results)


_FACTORS = {
    ("miles", "distance"): 1.609,
    ("distance", "length"): 1e6,
    ("inches", "length"): 25.4,
    ("ounces", "mass"): 28350,
    ("months", "duration"): 30.4 * 86400,
}
_CONVERSIONS = _FACTORS | {(to, source): 1 / factor for (source, to), factor in _FACTORS.items()}
