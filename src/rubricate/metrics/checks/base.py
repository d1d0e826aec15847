"""What every kind of check has in common."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

import msgspec

from rubricate.core.case import Case
from rubricate.core.value import Value

Text = Annotated[str, msgspec.Meta(pattern=r"\S")]
Texts = Text | Annotated[tuple[Text, ...], msgspec.Meta(min_length=1)]
Limit = Annotated[int, msgspec.Meta(ge=0)]


class CheckResult(Value, frozen=True):
    passed: bool | None  # None where code cannot be sure, so that a judge should decide
    measured: str
    steps: tuple[int, ...] = ()  # the steps of a trace that it rests on


class Check(Value, frozen=True, tag_field="kind", forbid_unknown_fields=True):
    def run(self, case: Case) -> CheckResult:
        raise NotImplementedError

    def describe(self) -> str:
        raise NotImplementedError


class CountRange(NamedTuple):
    """A count by the strictest and by the loosest fair reading."""

    low: int
    high: int

    @classmethod
    def exactly(cls, count: int) -> "CountRange":
        return cls(count, count)

    def __str__(self) -> str:
        return str(self.low) if self.low == self.high else f"{self.low} to {self.high}"


class Count(Check, frozen=True, kw_only=True):
    """Decides only where every fair reading of the count gives the same verdict."""

    min: Limit | None = None
    max: Limit | None = None

    def __post_init__(self) -> None:
        if not self.min and self.max is None:
            raise ValueError("it needs a `min` above 0 or a `max`, or it could never fail")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`, so it could never pass")

    def count(self, case: Case) -> CountRange:
        raise NotImplementedError

    def unit(self) -> str:
        return str(self.__struct_config__.tag).replace("_", " ")

    def run(self, case: Case) -> CheckResult:
        found = self.count(case)
        least, most = self.min or 0, found.high if self.max is None else self.max
        passed: bool | None = None
        if found.high < least or found.low > most:
            passed = False
        elif least <= found.low and found.high <= most:
            passed = True
        return CheckResult(passed, f"{self.unit()}: {found}")

    def describe(self) -> str:
        if self.max is None:
            return f"{self.unit()}: at least {self.min}"
        if (self.min or 0) == self.max:
            return f"{self.unit()}: exactly {self.max}"
        return f"{self.unit()}: {self.min} to {self.max}" if self.min else f"{self.unit()}: at most {self.max}"


def each(texts: str | tuple[str, ...]) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else texts


def quoted(texts: Iterable[str], between: str = ", ") -> str:
    return between.join(f'"{text}"' for text in texts)
