"""Where results and labels are found when none are named: in the project of the working directory."""

from typing import Any

from rubricate.analysis import calibrate as calibration
from rubricate.analysis.calibrate import Calibration
from rubricate.core.errors import UsageError
from rubricate.core.text import option
from rubricate.data.labels import LABELS_FILE
from rubricate.data.results_file import Results
from rubricate.run.history import PROJECT_FILE, find_results, newest_run


def calibrate(
    results: Results | None = None,
    labels: Any = None,
    *,
    metric: str | None = None,
    candidate: str | None = None,
    pass_mark: float | None = None,
    against: Results | None = None,
) -> list[Calibration]:
    """Checks a run's scores against `labels`: a file, DataFrame or list of dicts with `id` and `label`.

    In a project, the defaults are its newest run and its labels. By default `pass_mark` is fitted to labels of pass
    and fail, and is halfway from worst to best for others.
    """
    results, labels = results_or_newest(results), labels_or_project(labels)
    return calibration.calibrate(
        results, labels, metric=metric, candidate=candidate, pass_mark=pass_mark, against=find_results(against)
    )


def results_or_newest(results: Results | None) -> Results:
    """A file, or a kept run by its id or tag. By default, the newest kept run that got to its end."""
    if results is not None:
        return find_results(results)
    if not PROJECT_FILE.exists():
        raise UsageError(f"Name a results file, or work in a folder that has a {PROJECT_FILE}.")
    if (newest := newest_run(lambda run: run.record.finished)) is None:
        raise UsageError("This project has no finished run yet. Start with `rubricate run`.")
    return newest.results


def labels_or_project(labels: Any) -> Any:
    if labels is not None:
        return labels
    if not PROJECT_FILE.exists():
        raise UsageError(f"Name a table of labels with {option('labels')}.")
    if not LABELS_FILE.exists():
        raise UsageError(
            f"This project has no {LABELS_FILE} yet. Label some rows, or name a table with {option('labels')}."
        )
    return LABELS_FILE
