"""The Python door: each call comes as a coroutine and as a blocking twin."""

import os
from collections.abc import Sequence
from typing import Any

from rubricate.analysis.pairs import Scores, scores_in
from rubricate.blocking import wait_for
from rubricate.core.score import Score
from rubricate.google.convert import metric_notes
from rubricate.options import as_candidates, listed_metrics, split_options, with_dataset_media
from rubricate.report.progress import progress_bar
from rubricate.result import EvaluationResult
from rubricate.run.evaluation import run_job
from rubricate.run.job import Job
from rubricate.run.output import check_destination, check_results_name
from rubricate.run.undeclared import fit_scales, undeclared_metrics
from rubricate.storage.places import as_place


async def aevaluate(
    dataset: Any,
    metrics: Any = None,
    *,
    rubrics: Any = None,
    agent_info: Any = None,
    gates: Sequence[str] | str = (),
    baseline: Scores | None = None,
    slices: Sequence[str] | str = (),
    out: str | os.PathLike[str] | None = None,
    ray: str | None = None,
    progress: bool = False,
    **options: Any,
) -> EvaluationResult:
    """Grades a dataset, or several as candidates.

    `dataset` is a path, a list of dicts or a DataFrame; or a list of those, or a dict of them by name.
    `metrics` defaults to general quality. `options` are those of `rubricate run`, such as `judge` and `base_url`.

    Raises UsageError for bad input or settings. A row that the judge fails on has no score, and raises nothing.
    """
    chosen, settings, read = split_options(metrics, options)
    notes = metric_notes(listed_metrics(metrics), settings)
    candidates, read = as_candidates(dataset, agent_info), with_dataset_media(read, dataset)
    gates, slices = ([one] if isinstance(one, str) else list(one or ()) for one in (gates, slices))
    undeclared = undeclared_metrics(chosen, gates, has_baseline=baseline is not None)
    path = None if out is None else as_place(out)
    if path:
        check_results_name(path)
        check_destination(path, [s for s in candidates.values() if isinstance(s, str | os.PathLike)])
    before = None if baseline is None else list(scores_in(baseline, details=True))
    scores: list[Score] = []
    with Job(candidates, chosen, read, rubrics) as job, progress_bar(len(job.rows), shown=progress) as advance:

        def keep(row: list[Score]) -> None:
            scores.extend(row)
            advance()

        findings = await run_job(
            job,
            settings,
            gates=gates,
            baseline=before,
            slices=slices,
            out=None if undeclared else path,
            ray=ray,
            on_row=keep,
        )
        if undeclared and not settings.dry_run:
            fit_scales(job, undeclared, scores, findings, slices, path)
    findings.notes += notes
    return EvaluationResult(scores, findings, candidates, agent_info, before, read)


def evaluate(dataset: Any, metrics: Any = None, **options: Any) -> EvaluationResult:
    """`aevaluate` for ordinary code. It also works where an event loop is running, as in a notebook."""
    return wait_for(aevaluate(dataset, metrics, **options))
