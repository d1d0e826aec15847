"""Which row an id in a sheet names. A spreadsheet saves 007 as 7, and pandas saves 7 as 7.0."""

from collections.abc import Iterable


def as_number(row_id: str) -> str:
    """The id without leading zeros or a trailing .0, if it is a whole number. Any other id is unchanged."""
    digits = row_id.removesuffix(".0")
    return (digits.lstrip("0") or "0") if digits.isdecimal() else row_id


class RowIds:
    """The ids that the data's rows have."""

    def __init__(self, ids: Iterable[str] = ()) -> None:
        self._by_number: dict[str, set[str]] = {}
        for row_id in ids:
            self.add(row_id)

    def add(self, row_id: str) -> None:
        self._by_number.setdefault(as_number(row_id), set()).add(row_id)

    def named_by(self, typed: str) -> str | None:
        """The row with just that id, else the only one whose id is the same number."""
        alike = self._by_number.get(as_number(typed), set())
        if typed in alike:
            return typed
        return next(iter(alike)) if len(alike) == 1 else None
