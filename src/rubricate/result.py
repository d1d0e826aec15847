"""What `evaluate` returns: a run's scores and summary, also under the names of Google's SDK."""

import io
import os
import warnings
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rubricate.analysis.sides import JoinedScores
from rubricate.analysis.summary import RunSummary, WinRates
from rubricate.core.errors import UsageError
from rubricate.core.score import Score, Usage
from rubricate.data.flat_results import FlatResults
from rubricate.data.media_paths import MediaFolders
from rubricate.data.results_writer import ResultsWriter, results_output
from rubricate.report.files import Reports, report_outputs
from rubricate.run.config import RunConfig
from rubricate.run.kept_scores import KeptScores
from rubricate.run.saved import baseline_media
from rubricate.storage.outputs import check_outputs
from rubricate.storage.places import as_place
from rubricate.storage.spool import ScoreSpool

if TYPE_CHECKING:
    import pandas

    from rubricate.google import types

SCORES_LISTED = 10_000


class EvaluationResult:
    """The scores of a run, and all that it concludes.

    It has `scores`, `decisions`, `comparisons`, `gates`, `causes`, `win_rates`, `usage`, `notes`, `record` and
    `exit_status`. `complete` is false if a failure left a row unjudged, and a dry run has an `estimate`.

    Editing a score does not change what is saved or shown. `to_rows`, `to_pandas` and `eval_case_results` build
    everything in memory.
    """

    def __init__(self, config: RunConfig, summary: RunSummary, rows: ScoreSpool, agent_info: object = None) -> None:
        self._config, self._summary = config, summary
        self._kept = KeptScores(rows, summary.sides, summary.record)
        self._flat = FlatResults(config.candidates)
        self.decisions = summary.decisions
        self.comparisons = summary.comparisons
        self.gates = summary.gates
        self.causes = summary.causes
        self.notes = summary.notes
        self.usage = summary.usage or Usage()
        self.record = summary.record
        self.estimate = summary.estimate
        self.complete = summary.complete
        self.exit_status = summary.exit_status  # what `rubricate run` would exit with
        self.win_rates: dict[str, WinRates] | None = summary.win_rates or None
        self.sources, self.read, self.agent_info = config.candidates, config.read, agent_info

    @cached_property
    def scores(self) -> Sequence[Score]:
        """By row, candidate and metric. A list, or past 10,000 a read-only sequence over a temporary file."""
        is_long = any(islice(self._kept, SCORES_LISTED, SCORES_LISTED + 1))
        return self._kept if is_long else list(iter(self._kept))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a results file, as `out=` does."""
        if self.record is None:
            raise UsageError("A dry run has no scores to save.")
        check_outputs([results_output(as_place(path))], self._config.inputs)
        writer = ResultsWriter(as_place(path), self._config.inputs)
        try:
            for scores in self._kept.own_rows():
                writer.add(scores)
            notes = writer.finish(complete=self.record.complete)
        except BaseException:
            writer.abandon()
            raise
        for note in notes:
            warnings.warn(note, stacklevel=2)

    def to_rows(self) -> list[dict[str, Any]]:
        """One flat dict a score, with your data's own columns. `polars.DataFrame` takes it as it is."""
        return self._flat.rows(self.scores)[0]

    def to_pandas(self) -> "pandas.DataFrame":
        """`to_rows` as a DataFrame. It has your DataFrame's ids and index, so it merges or joins back onto it."""
        import pandas

        rows, labels = self._flat.rows(self.scores)
        return pandas.DataFrame(rows, index=labels, columns=None if rows else FlatResults.COLUMNS)

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Writes the report, as `html=` does."""
        if self.estimate:
            raise UsageError("A dry run has no scores to report.")
        paths = {"html": Path(path)}
        check_outputs(report_outputs(paths), self._config.inputs)
        with Reports(paths, self._summary.sides, self._config.slices, self._media()) as reports:
            for row in self._kept.rows:
                reports.add(row)
            reports.write(self._summary)

    def show(self) -> None:
        """The report in a notebook, and the terminal's summary anywhere else."""
        from rubricate.report.html import HtmlReport, notebook
        from rubricate.report.terminal import print_summary

        if notebook.in_notebook() and not self.estimate:
            with closing(HtmlReport(self._summary.sides, self._config.slices, self._media())) as report:
                for row in self._kept.rows:
                    report.add(row)
                report.write(page := io.BytesIO(), self._summary)
            if notebook.show_inline(page.getvalue(), repr(self)):
                return
            print("The report is too large for a notebook. Write it to a file with save_html(path).")
        print_summary(self._summary)

    def joined_scores(self) -> JoinedScores:
        """Its scores beside its baseline's, ready to be summed up under other gates."""
        scales = {metric.full_name: metric.scale for metric in self._config.metrics}
        columns = {name for score in self.scores if score.case for name in score.case.columns}
        sides = self._summary.sides
        return JoinedScores(sides=sides, scales=scales, columns=columns, rows=self._kept.rows, record=self.record)

    def _media(self) -> dict[str, MediaFolders]:
        return dict.fromkeys(self._summary.sides.saved, baseline_media(self._config))

    def __repr__(self) -> str:
        parts = [f"{one.candidate}: {one.decision}" for one in self.decisions]
        parts += [
            f"{s.candidate} {s.metric_name}={'none' if s.mean_score is None else round(s.mean_score, 3)} "
            f"({s.num_cases_valid} of {s.num_cases_total} judged)"
            for s in self._summary.summary_metrics
        ]
        return f"<EvaluationResult {self.estimate or ', '.join(parts)}>"

    # In the shapes of Google's SDK, which are loaded on first use.

    @cached_property
    def summary_metrics(self) -> "list[types.AggregatedMetricResult]":
        """The mean, interval and counts of each metric and candidate."""
        from rubricate.google import results

        return results.summaries(self._summary.summary_metrics)

    @cached_property
    def eval_case_results(self) -> "list[types.EvalCaseResult]":
        """The scores by row and candidate, in Google's shape."""
        from rubricate.google import results

        return results.case_results(self.scores)

    @cached_property
    def evaluation_dataset(self) -> "list[types.EvaluationDataset]":
        from rubricate.google import results

        return results.datasets(self.sources, self.read)

    @cached_property
    def metadata(self) -> "types.EvaluationRunMetadata":
        from rubricate.google import results

        time = datetime.fromisoformat(self.record.time) if self.record else datetime.now(UTC)
        return results.metadata(list(self.sources), time)

    def model_dump(self, **options: Any) -> dict[str, Any]:
        from rubricate.google import results

        return results.as_model(self).model_dump(**options)

    def model_dump_json(self, **options: Any) -> str:
        from rubricate.google import results

        return results.as_model(self).model_dump_json(**options)

    def to_json_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)
