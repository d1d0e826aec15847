"""From a door's arguments to a RunConfig: the project file under them, and metrics in every form that users write."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from rubricate.core.errors import UsageError
from rubricate.data.results_file import Results
from rubricate.metrics.custom import python_metric
from rubricate.metrics.files import METRIC_FILE_SUFFIXES
from rubricate.metrics.metric import Metric
from rubricate.run.config import (
    DEFAULT_METRIC,
    JudgeOptions,
    LearnOptions,
    MetricSpec,
    RunConfig,
    as_tuple,
    checked_options,
    judge_settings,
    name_candidates,
    option_types,
    to_metric,
)
from rubricate.run.history import PROJECT_FILE, is_awaited
from rubricate.run.project import Project, read_project

if TYPE_CHECKING:
    from rubricate.learning.learn import LearnConfig


def configure_run(
    candidates: Mapping[str, Any], metrics: Any, options: Mapping[str, Any]
) -> tuple[RunConfig, list[str]]:
    """The run, and a note on each option of Google's that is not followed. `metrics` is one, a list, or None."""
    if options.get("ray") is not None:  # before the user's files are loaded, which may import Ray too
        with suppress(ModuleNotFoundError):
            import rubricate.run.ray  # noqa: F401
    listed = [DEFAULT_METRIC] if metrics is None else metrics if isinstance(metrics, list | tuple) else [metrics]
    listed = [python_metric(one) for one in listed]
    config = RunConfig.of(candidates, [as_spec(one) for one in listed], options)
    googles = [one for one in listed if not _is_spec(one)]
    if not googles:
        return config, []
    from rubricate.google import convert

    judge = replace(config.judge, votes=max(config.judge.votes, convert.votes_wanted(googles)))
    return replace(config, judge=judge), convert.metric_notes(googles, judge)


def configure_project(project: Project, given: Mapping[str, Any]) -> tuple[RunConfig, list[str]]:
    """The project's run, which is kept. `given` may have `data` and `metrics` beside a run's options."""
    options = project.overridden_by(given)
    data, metrics = options.pop("data", None), options.pop("metrics", None)
    if not data:
        raise UsageError(f'{PROJECT_FILE} names no data. Add a line such as data = "questions.jsonl".')
    baseline = project.options.get("baseline") if given.get("baseline") is None else None
    awaited = options.pop("baseline") if baseline and is_awaited(baseline, options.get("out")) else None
    try:
        candidates = data if isinstance(data, Mapping) else name_candidates(as_tuple(data))
        config, notes = configure_run(candidates, metrics, options)
    except UsageError as error:
        error.add_note(f"This run uses {PROJECT_FILE}.")
        raise
    return replace(config, in_project=True, awaited_baseline=awaited), notes


def configure_learning(results: Results | None, labels: object, given: Mapping[str, Any]) -> "LearnConfig":
    """In a project, its file gives the judge, the custom metrics and the standard, unless they are given."""
    from rubricate.learning.learn import DEFAULT_STANDARD, LearnConfig

    options = checked_options(given, LearnOptions)
    own = project.overridden_by(options) if (project := read_project()) else options
    named = options.get("metric", ())
    named = [as_spec(python_metric(one)) for one in (named if isinstance(named, list | tuple) else [named])]
    listed = [as_spec(python_metric(one)) for one in as_tuple(own.get("metrics"))]
    return LearnConfig(
        results=results,
        labels=labels,
        out=Path(options.get("out") or own.get("standard") or DEFAULT_STANDARD).expanduser(),
        judge=judge_settings({name: own[name] for name in option_types(JudgeOptions) if name in own}),
        only=tuple(to_metric(one).full_name if _is_custom(one) else str(one) for one in named),
        metrics=tuple(to_metric(one) for one in (*named, *listed) if _is_custom(one)),
        candidate=options.get("candidate"),
        pass_mark=options.get("pass_mark"),
        allow_media=tuple(map(os.fspath, as_tuple(options.get("allow_media") or own.get("allow_media")))),
    )


def _is_custom(spec: MetricSpec) -> bool:
    return isinstance(spec, Metric) or Path(spec).suffix.lower() in METRIC_FILE_SUFFIXES


def as_spec(given: Any) -> MetricSpec:
    if _is_spec(given):
        spec: MetricSpec = given
        return spec
    from rubricate.google import convert

    return convert.to_metric(given)


def _is_spec(given: object) -> bool:
    return isinstance(given, str | os.PathLike | Metric)
