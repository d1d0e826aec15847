"""What `evaluate` returns: the scores and findings of a run, also under the names of Google's SDK."""

import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rubricate.analysis.compare import WinRates, win_rates
from rubricate.analysis.gates import exit_status
from rubricate.core.errors import UsageError
from rubricate.core.score import Score
from rubricate.data.cases import ReadOptions
from rubricate.data.cases.media_paths import MediaFolders
from rubricate.google import results
from rubricate.google.types import EvalCaseResult
from rubricate.run.output import check_destination, write_results
from rubricate.run.review import RunSummary
from rubricate.storage.places import as_place

if TYPE_CHECKING:
    from rubricate.report.html import Report

_COLUMNS = ("id", "candidate", "metric", "score", "status", "error", "grade", "explanation")


class EvaluationResult:
    def __init__(
        self,
        scores: Sequence[Score],
        findings: RunSummary,
        sources: Mapping[str, Any] | None = None,
        agent_info: Any = None,
        baseline: Sequence[Score] | None = None,
        read: ReadOptions | None = None,
    ) -> None:
        self.scores = list(scores)  # by row, then candidate, then metric
        self.findings = findings
        self._baseline = baseline
        self.summary_metrics = results.summaries(findings.summary_metrics)
        self.comparisons = findings.comparisons
        self.gates = findings.gates
        self.causes = findings.causes
        self.notes = findings.notes
        self.usage = findings.usage
        self.estimate = findings.estimate
        self.complete = findings.complete
        self.agent_info = agent_info
        self.evaluation_dataset = results.datasets(sources or {}, read or ReadOptions())
        names = list(sources or dict.fromkeys(score.candidate for score in self.scores))
        self.metadata = results.metadata(names, datetime.now(UTC))

    @property
    def exit_status(self) -> int:
        """What `rubricate run` would exit with."""
        return exit_status(self.gates, not self.complete)

    @cached_property
    def eval_case_results(self) -> list[EvalCaseResult]:
        return results.case_results(self.scores)

    @cached_property
    def win_rates(self) -> dict[str, WinRates] | None:
        """None unless there are two or more candidates."""
        return win_rates(self.scores) or None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a results file, as `--out` does."""
        check_destination(as_place(path))
        write_results(as_place(path), self.scores, complete=True)

    def to_rows(self) -> list[dict[str, Any]]:
        """One flat dict a score, which `pandas.DataFrame` and `polars.DataFrame` take as it is."""
        return [{column: getattr(score, column) for column in _COLUMNS} for score in self.scores]

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self.to_rows(), columns=_COLUMNS)

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Writes the report, as `--html` does."""
        if self.estimate:
            raise UsageError("A dry run has no scores to report.")
        check_destination(Path(path))
        self._report().save(Path(path))

    def show(self) -> None:
        """The report in a notebook, and the terminal's summary anywhere else."""
        from rubricate.report.html import notebook
        from rubricate.report.terminal import print_findings

        if notebook.in_notebook() and not self.estimate:
            if notebook.show_inline(self._report(), repr(self)):
                return
            print("The report is too large for a notebook. Write it to a file with save_html(path).")
        print_findings(self.findings)

    def _report(self) -> "Report":
        from rubricate.report.html import Report, Source

        # A baseline may be someone else's file, so it may name only pictures in the working directory.
        before = None if self._baseline is None else Source(self._baseline, MediaFolders(Path.cwd(), ()))
        return Report(self.findings, Source(self.scores), before)

    def model_dump(self, **options: Any) -> dict[str, Any]:
        return results.as_model(self).model_dump(**options)

    def model_dump_json(self, **options: Any) -> str:
        return results.as_model(self).model_dump_json(**options)

    def to_json_dict(self) -> dict[str, Any]:
        return results.as_model(self).to_json_dict()

    def __repr__(self) -> str:
        means = (
            f"{s.candidate} {s.metric_name}={'none' if s.mean_score is None else round(s.mean_score, 3)} "
            f"({s.num_cases_valid} of {s.num_cases_total} judged)"
            for s in self.summary_metrics
        )
        return f"<EvaluationResult {self.estimate or ', '.join(means)}>"
