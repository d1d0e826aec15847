"""What the progress line says of a download, and of the tokens that the model has been through."""

import io
from typing import Any

from tqdm import tqdm

from rubricate.core.question import QuestionKind
from rubricate.judges.calls.activity import JUDGING, LOADING, Tell

_DOING = {"write_criteria": "Writing rubrics", "generate": "Writing"}


class TokenCount:
    """The tokens read and written so far."""

    def __init__(self, tell: Tell) -> None:
        self._tell, self._read, self._written = tell, 0, 0

    def add(self, kind: QuestionKind, *, read: int = 0, written: int = 0) -> None:
        self._read += read
        self._written += written
        self._tell(f"{_DOING.get(kind, JUDGING)}: {self._read:,} tokens in, {self._written:,} out")


def download_teller(tell: Tell) -> type:
    """A `tqdm_class` for the hub, which draws nothing. A bar drawn in place would be lost beneath the run's own."""

    class Teller(tqdm):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": False})

        def display(self, *_: Any, **__: Any) -> None:
            if self.unit == "B" and self.total:
                share = f"{self.n / 1e6:,.0f} of {self.total / 1e6:,.0f} MB"
                tell(f"Downloading the model: {share}" if self.n < self.total else LOADING)

    return Teller
