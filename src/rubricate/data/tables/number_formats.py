"""A number or date as a spreadsheet shows it, in English, given its format code."""

import datetime
import re
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache

from rubricate.core.patterns import lazy_pattern

_TOKEN = lazy_pattern(r'"[^"]*"|[\\_*].|\[[^\]]*\]|AM/PM|General|E[+-]|y+|m+|d+|h+|s+|.', re.IGNORECASE | re.DOTALL)
_COLOUR = lazy_pattern(r"\[(black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)\]", re.IGNORECASE)
_DECIMAL = lazy_pattern(r"([#0?,]*?)(?:\.([#0?]*))?(,*)(?:e([+-])(0+))?")
_FRACTION = lazy_pattern(r"(# +)?[?#]+/([?#]{1,4})")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_DIGITS = ("0", "#", "?")
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}
_ROUNDING = Context(prec=700, rounding=ROUND_HALF_UP)  # room for any float
_EPOCH = datetime.datetime(1899, 12, 31)

Moment = datetime.date | datetime.time | datetime.timedelta


def show(value: float | Moment, code: str) -> str:
    """Raises ValueError for a code that is not understood."""
    sections = _sections(code)
    if not isinstance(value, int | float):
        return _moment(value, sections[0])
    index = 1 if value < 0 and len(sections) > 1 else 2 if value == 0 and len(sections) > 2 else 0
    text = _number(Decimal(f"{abs(value):.15g}"), sections[index])
    if not text:
        raise ValueError(code)  # a value that the format hides is not an empty cell
    return f"-{text}" if value < 0 and index == 0 and re.search("[1-9]", text) else text


@lru_cache(maxsize=256)
def _sections(code: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        elif not _COLOUR.fullmatch(token):
            sections[-1].append(token)
    return sections


def _literal(token: str) -> str:
    if token[0] in '"\\':
        return token[1:-1] if token[0] == '"' else token[1:]
    if token[0] in "_*":  # padding
        return ""
    if token.startswith("[$"):  # a currency, then a locale
        return token[2:-1].partition("-")[0]
    if token[0] in "[@0#?" or (token.isascii() and token[0].isalpha()):
        raise ValueError(token)
    return token


def _number(value: Decimal, tokens: list[str]) -> str:
    places = [index for index, token in enumerate(tokens) if token in _DIGITS or token.lower() == "general"]
    if not places:
        return "".join(map(_literal, tokens)).strip()
    start, end = places[0], places[-1] + 1
    start -= tokens[start - 1 : start] == ["."]
    while tokens[end : end + 1] == [","]:
        end += 1
    digits = _digits(value * 100 ** tokens.count("%"), tokens[start:end])
    return "".join([*map(_literal, tokens[:start]), digits, *map(_literal, tokens[end:])]).strip()


def _digits(value: Decimal, tokens: list[str]) -> str:
    pattern = "".join(tokens).lower().replace("\\", "")
    if pattern == "general":
        return f"{value.normalize():f}"
    if fraction := _FRACTION.fullmatch(pattern):
        ratio = Fraction(value).limit_denominator(10 ** len(fraction[2]) - 1)
        whole, rest = divmod(ratio, 1) if fraction[1] else (0, ratio)
        return " ".join(str(part) for part in (whole, rest) if part) or "0"
    if not (match := _DECIMAL.fullmatch(pattern)):
        return _masked(value, tokens)
    before, after, thousands, sign, exponent = (group or "" for group in match.groups())
    value, suffix = value / 1000 ** len(thousands), ""
    if sign:
        if len(before) != 1:
            raise ValueError(pattern)
        power = Context(prec=len(after) + 1, rounding=ROUND_HALF_UP).plus(value).adjusted() if value else 0
        value = value.scaleb(-power)
        suffix = f"E{'-' if power < 0 else sign.strip('-')}{abs(power):0{len(exponent)}}"
    rounded = _ROUNDING.quantize(value, Decimal(1).scaleb(-len(after)))
    units, _, decimals = (f"{rounded:,f}" if "," in before else f"{rounded:f}").partition(".")
    units = units.lstrip("0").rjust(before.count("0"), "0")
    return units + ("." if after else "") + decimals.rstrip("0").ljust(after.count("0"), "0") + suffix


def _masked(value: Decimal, tokens: list[str]) -> str:
    """Digits with other characters between them, as in a telephone number."""
    if "." in tokens or "/" in tokens:
        raise ValueError("".join(tokens))
    left, shown = list(f"{_ROUNDING.quantize(value, Decimal(1)):f}"), []
    for token in reversed(tokens):
        shown.append(_literal(token) if token not in _DIGITS else left.pop() if left else token.strip("#?"))
    return "".join([*left, *reversed(shown)])


def _moment(value: Moment, tokens: list[str]) -> str:
    if isinstance(value, datetime.timedelta):
        moment = _EPOCH + value
    elif isinstance(value, datetime.time):
        moment = datetime.datetime.combine(_EPOCH, value)
    else:
        moment = value if isinstance(value, datetime.datetime) else datetime.datetime.combine(value, datetime.time())
    if moment < _EPOCH or any(token.upper().startswith(("[$-F", "[$-X")) for token in tokens):
        raise ValueError("".join(tokens))  # the reader's own system decides how these look
    codes = [token.lower() for token in tokens]
    units = {index: code.strip("[")[0] for index, code in enumerate(codes) if re.match(r"\[?[ymdhs]", code)}
    order = ["", *units.values(), ""]
    # "m" is minutes after hours or before seconds, and otherwise the month.
    minutes = {index for place, index in enumerate(units) if order[place] == "h" or order[place + 2] == "s"}
    hour = (moment.hour % 12 or 12) if "am/pm" in codes else moment.hour
    shown = []
    for index, code in enumerate(codes):
        if code == "am/pm":
            shown.append("AM" if moment.hour < 12 else "PM")
        elif index not in units:
            shown.append(_literal(tokens[index]))
        elif code[0] == "[" and units[index] in _SECONDS_IN:
            shown.append(f"{int((moment - _EPOCH).total_seconds()) // _SECONDS_IN[units[index]]:0{len(code) - 2}}")
        else:
            shown.append(_date_part(moment, code, hour, is_minute=index in minutes))
    return "".join(shown).strip()


def _date_part(moment: datetime.datetime, code: str, hour: int, *, is_minute: bool) -> str:
    if code[0] == "y":
        return str(moment.year)[-2 if len(code) < 3 else 0 :]
    if len(code) < 3:
        number = {"d": moment.day, "h": hour, "s": moment.second, "m": moment.minute if is_minute else moment.month}
        return f"{number[code[0]]:0{len(code)}}"
    if code[0] not in "md":
        raise ValueError(code)
    name = _MONTHS[moment.month - 1] if code[0] == "m" else _DAYS[moment.weekday()]
    return name[:3] if len(code) == 3 else name[0] if code == "mmmmm" else name
