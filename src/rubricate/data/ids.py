"""Which row an id in a sheet names. A spreadsheet saves 007 as 7, and pandas saves 7 as 7.0."""

from collections.abc import Iterable


def as_number(row_id: str) -> str:
    """The id without leading zeros or a trailing .0, if it is a whole number. Any other id is unchanged."""
    digits = row_id.removesuffix(".0")
    return (digits.lstrip("0") or "0") if digits.isdecimal() else row_id


class RowIds:
    """The ids that a table's rows have."""

    def __init__(self, ids: Iterable[str] = ()) -> None:
        self._by_number: dict[str, tuple[str, ...]] = {}
        for row_id in ids:
            self.add(row_id)

    def add(self, row_id: str) -> None:
        number = as_number(row_id)
        if row_id not in (alike := self._by_number.get(number, ())):
            self._by_number[number] = (*alike, row_id)

    def alike(self, row_id: str) -> tuple[str, ...]:
        """The ids that are the same number as this one."""
        return self._by_number.get(as_number(row_id), ())

    def named_by(self, typed: str) -> str | None:
        """The row with just that id, else the only one whose id is the same number."""
        alike = self.alike(typed)
        if typed in alike:
            return typed
        return alike[0] if len(alike) == 1 else None
