"""One entry of a rubric file, and the file's format."""

import re

from rubricate.core.rubric import Rubric
from rubricate.core.value import Value

RUBRICS_FORMAT = 1
KEY_PREFIX = "key:"  # in a sheet, so that a hash such as 12e4567 is not taken for a number


class RubricEntry(Value, frozen=True):
    """The rubrics for one row and metric. None for `metric` means every metric."""

    id: str | None
    metric: str | None
    prompt_key: str | None
    prompt: str | None  # for whoever edits the file; never matched on
    rubrics: tuple[Rubric, ...]


class SavedEntry(RubricEntry, frozen=True):
    """What one line of a run's results tells of its rubrics. A failed line may have kept only their fingerprint."""

    fingerprint: str | None = None


def metric_key(name: str) -> str:
    """The form in which a file's names of metrics are compared."""
    return re.sub(r"\s+", "_", name.lower())
