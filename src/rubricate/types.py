"""The types of Google's evaluation SDK, under the same names."""

from typing import TYPE_CHECKING

from rubricate.google.types import *  # noqa: F403

if TYPE_CHECKING:
    from rubricate.result import EvaluationResult as EvaluationResult
else:

    def __getattr__(name):
        """The result brings in the whole run, so it is imported on first use."""
        if name != "EvaluationResult":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from rubricate.result import EvaluationResult

        return EvaluationResult
