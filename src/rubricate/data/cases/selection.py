"""One candidate's rows, from another tool's results that may hold several."""

from typing import Any

from rubricate.core.errors import InputError
from rubricate.core.text import option
from rubricate.data.cases.columns import list_names


class Selection:
    """A candidate is named as its rows have it, or by the provider before the `#`."""

    def __init__(self, wanted: str | None) -> None:
        self._wanted = wanted
        self._seen: dict[str, bool] = {}  # whether each is wanted
        self._first: str | None = None

    def takes(self, candidate: Any) -> bool:
        if candidate is None:
            return True
        name = str(candidate)
        self._seen[name] = self._wanted in (None, name, name.rpartition("#")[0])
        if self._first is None and self._seen[name]:
            self._first = name
        return name == self._first

    def check(self, source: str) -> None:
        """Call it once every row is read. Raises InputError unless the rows taken were just one candidate's."""
        wanted = [name for name, is_wanted in self._seen.items() if is_wanted]
        if len(wanted) > 1:
            raise InputError(
                f"{source}: it holds the answers of {len(wanted)} candidates, which would be averaged as one: "
                f"{list_names(wanted, 200)}. Read one at a time, as in {option('select', wanted[0])}."
            )
        if self._seen and not wanted:
            raise InputError(f"{source}: it has no candidate {self._wanted!r}. It has: {list_names(self._seen, 200)}.")
