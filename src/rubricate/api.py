"""The Python door: each call comes as a coroutine and as a blocking twin."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rubricate.analysis.pairs import Scores
from rubricate.blocking import wait_for
from rubricate.core.score import Score
from rubricate.options import as_candidates, split_options
from rubricate.report.progress import progress_bar
from rubricate.result import EvaluationResult
from rubricate.run.evaluation import run_job
from rubricate.run.job import Job
from rubricate.run.output import check_destination


async def aevaluate(
    dataset: Any,
    metrics: Any = None,
    *,
    rubrics: Any = None,
    gates: Sequence[str] | str = (),
    baseline: Scores | None = None,
    slices: Sequence[str] | str = (),
    out: str | os.PathLike[str] | None = None,
    progress: bool = False,
    **options: Any,
) -> EvaluationResult:
    """Grades a dataset, or several as candidates.

    `dataset` is a path, a list of dicts or a DataFrame; or a list of those, or a dict of them by name.
    `metrics` defaults to general quality. `options` are those of `rubricate run`, such as `judge` and `base_url`.

    Raises UsageError for bad input or settings. A row that the judge fails on has no score, and raises nothing.
    """
    chosen, settings, read = split_options(metrics, options)
    candidates = as_candidates(dataset)
    if out is not None:
        check_destination(Path(out), [Path(s) for s in candidates.values() if isinstance(s, str | os.PathLike)])
    scores: list[Score] = []
    with Job(candidates, chosen, read, rubrics) as job, progress_bar(len(job.rows), shown=progress) as advance:

        def keep(row: list[Score]) -> None:
            scores.extend(row)
            advance()

        findings = await run_job(
            job,
            settings,
            gates=[gates] if isinstance(gates, str) else gates,
            baseline=baseline,
            slices=[slices] if isinstance(slices, str) else slices,
            out=None if out is None else Path(out),
            on_row=keep,
        )
    return EvaluationResult(scores, findings)


def evaluate(dataset: Any, metrics: Any = None, **options: Any) -> EvaluationResult:
    """`aevaluate` for ordinary code. It also works where an event loop is running, as in a notebook."""
    return wait_for(aevaluate(dataset, metrics, **options))
