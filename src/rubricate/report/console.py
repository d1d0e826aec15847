"""The console that summaries are printed on."""

import os

from rich.console import Console

_WIDTH_OF_A_LOG = 140


class SummaryConsole(Console):
    def __init__(self, *, stderr: bool = False) -> None:
        super().__init__(stderr=stderr, highlight=False, markup=False, emoji=False)
        if not self.is_terminal:
            self.width = _WIDTH_OF_A_LOG

    def on_broken_pipe(self) -> None:
        """A reader such as `head` has seen enough. The command still writes its files and gives its own status."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())
