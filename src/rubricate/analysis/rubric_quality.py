"""Whether a judge writes rubrics from the request, or makes them up."""

from collections.abc import Iterable

from rubricate.core.rubric import Rubric


class RubricQuality:
    """Counts the criteria that a judge wrote, and those of them that quote nothing in their request."""

    def __init__(self) -> None:
        self.written = self.unquoted = 0

    def add(self, rubrics: Iterable[Rubric]) -> None:
        for rubric in rubrics:
            self.written += rubric.quoted is not None
            self.unquoted += rubric.quoted is False

    def merge(self, other: "RubricQuality") -> None:
        self.written += other.written
        self.unquoted += other.unquoted

    @property
    def is_poor(self) -> bool:
        return 2 * self.unquoted > self.written

    def notes(self) -> list[str]:
        if not self.is_poor:
            return []
        return [
            f"The judge writes poor rubrics: {self.unquoted / self.written:.0%} of its criteria quote nothing that is "
            "in their request, so scores on them mean little. Use a stronger judge, or supply your own rubrics."
        ]
