"""What the user should know about how their data was read. `inspect` and a run show the same notes."""

from collections import Counter
from collections.abc import Callable

from rubricate.core.case import Case
from rubricate.core.text import plural

OnNote = Callable[[str], None]  # takes a sentence about a file, to follow its name

UNSHOWN = ", which no judge is shown: "  # in a note on a key, between its name and its value

_MOST_KINDS = 30  # a note may quote its row, so there can be as many kinds as rows
_OTHERS = "there are other notes, which `rubricate inspect --json` shows"


def ignore(note: str) -> None:
    """For a caller that reads the same data again, or has nobody to tell."""


class ReadingNotes:
    """Gathers the notes on files and on their cases, each once."""

    def __init__(self) -> None:
        self._on_files: dict[str, None] = {}
        self._counts: Counter[str] = Counter()
        self.on_cases: dict[str, str] = {}  # with where each was first seen
        self._examples: dict[str, str] = {}

    def add(self, note: str) -> None:
        self._on_files[note] = None

    def add_case(self, case: Case) -> None:
        notes = map(self._first_like, case.conversation.notes)
        for note in dict.fromkeys(one if self._has_room(one) else _OTHERS for one in notes):
            self.on_cases.setdefault(note, case.where)
            self._counts[note] += 1

    def sentences(self) -> list[str]:
        files = list(self._on_files)
        if (more := len(files) - _MOST_KINDS) > 0:
            files[_MOST_KINDS:] = [f"There {'is' if more == 1 else 'are'} {plural(more, 'more note')} on files."]
        return files + [self._sentence(note, where) for note, where in self.on_cases.items()]

    def _first_like(self, note: str) -> str:
        """A key that many rows have is one note, which quotes its first value."""
        key, unshown, _ = note.partition(UNSHOWN)
        if unshown and self._has_room(note):
            self._examples.setdefault(key, note)
        return self._examples.get(key, note)

    def _has_room(self, note: str) -> bool:
        return note in self.on_cases or len(self.on_cases) < _MOST_KINDS

    def _sentence(self, note: str, where: str) -> str:
        others = self._counts[note] - 1
        place = f"{where} and {plural(others, 'more case')}" if others else where
        return f"{place}: {note.rstrip('.')}."
