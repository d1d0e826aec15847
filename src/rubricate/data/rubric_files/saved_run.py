"""What a run's results tell of the rubrics for rows that it did not judge."""

from msgspec.structs import replace

from rubricate.core.case import request_of
from rubricate.core.patterns import lazy_pattern
from rubricate.core.rubric import Rubric
from rubricate.data.rubric_files.entry import SavedEntry

_WRITTEN_ID = lazy_pattern(r"[a-z]\d+")


class SavedRun:
    """One metric's lines of a run. Results do not say which criteria were given for every row, so it is inferred."""

    def __init__(self) -> None:
        self.has_must_pass = False
        self.lost: dict[str | None, SavedEntry] = {}  # by id: failed lines that had rubrics, and did not keep them
        self._first_key: str | None = None
        self._on_every_row: list[Rubric] | None = None
        self._prompts_differ = self._requests_differ = False

    def add(self, entry: SavedEntry) -> None:
        if not entry.rubrics:
            if entry.fingerprint:
                self.lost[entry.id] = entry
            return
        key = entry.prompt_key or entry.id or ""
        if self._on_every_row is None:
            self._first_key, self._on_every_row = key, list(entry.rubrics)
        elif self._on_every_row:
            here = [_unnumbered(rubric) for rubric in entry.rubrics]
            self._on_every_row = [rubric for rubric in self._on_every_row if _unnumbered(rubric) in here]
        self._prompts_differ |= key != self._first_key
        self._requests_differ |= request_of(key) != request_of(self._first_key or "")
        self.has_must_pass = self.has_must_pass or any(rubric.must_pass for rubric in entry.rubrics)

    def shared(self) -> tuple[Rubric, ...]:
        """The user's criteria that every row had, and that a new row should therefore have too."""
        return tuple(filter(self._is_shared, self._on_every_row or ()))

    def is_unclear(self) -> bool:
        """Whether a must-pass criterion was on every row, but these had just one prompt, so it may be that prompt's."""
        return any(rubric.must_pass and not self._is_shared(rubric) for rubric in self._on_every_row or ())

    def _is_shared(self, rubric: Rubric) -> bool:
        # A judge numbers and types what it writes. It never marks a criterion as must-pass; a user may have since.
        if rubric.type and _WRITTEN_ID.fullmatch(rubric.rubric_id or ""):
            return rubric.must_pass and self._requests_differ
        return self._prompts_differ


def _unnumbered(rubric: Rubric) -> Rubric:
    return replace(rubric, rubric_id=None, source=None, quoted=None)
