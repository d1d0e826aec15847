"""The Python door. Each call that asks a judge comes as a coroutine and as a blocking twin."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, Unpack

from msgspec.structs import replace

from rubricate.analysis.compare import Comparison
from rubricate.analysis.summary import RunSummary
from rubricate.blocking import wait_for
from rubricate.core.score import Score
from rubricate.data.results_file import Results
from rubricate.datasets import Dataset, as_candidates
from rubricate.metrics.metric import Metric
from rubricate.report.files import remove_old_reports, report_paths
from rubricate.result import EvaluationResult
from rubricate.run.config import (
    DEFAULT_METRIC,
    MetricOptions,
    MetricSpec,
    RunConfig,
    RunOptions,
    as_tuple,
    checked_options,
    option_types,
    to_metric,
)
from rubricate.run.runner import run
from rubricate.run.saved import summarise_saved

if TYPE_CHECKING:
    from rubricate.google import types

AnyMetric: TypeAlias = "MetricSpec | types.Metric | Mapping[str, object]"
Function = TypeVar("Function", bound=Callable[..., Any])


def _listing(options: type) -> Callable[[Function], Function]:
    """Spells `**options` out in a function's signature, for `help` and notebooks."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        named = list(signature.parameters.values())[:-1]
        named += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)
            for name, hint in option_types(options).items()
        ]
        vars(function)["__signature__"] = signature.replace(parameters=named)
        return function

    return decorate


@_listing(RunOptions)
async def aevaluate(
    dataset: Dataset,
    metrics: "AnyMetric | Sequence[AnyMetric] | None" = None,
    *,
    agent_info: object = None,
    **options: Unpack[RunOptions],
) -> EvaluationResult:
    """`evaluate` as a coroutine."""
    if not options.get("dry_run"):
        remove_old_reports(report_paths(options))  # first, so that none outlives a mistyped option
    config, notes = configure(dataset, metrics, options, agent_info)
    rows: list[list[Score]] = []
    summary = await run(config, rows.append)
    summary.notes += notes
    return EvaluationResult(config, summary, rows, agent_info)


@_listing(RunOptions)
def evaluate(
    dataset: Dataset,
    metrics: "AnyMetric | Sequence[AnyMetric] | None" = None,
    *,
    agent_info: object = None,
    **options: Unpack[RunOptions],
) -> EvaluationResult:
    """Grades a dataset, or several as candidates. It also works where an event loop is running, as in a notebook.

    `dataset` is a path, a list of dicts or a DataFrame; or a list of those, or a dict of them by name.
    `metrics` defaults to general quality. The options are those of `rubricate run`, with underscores.
    Raises UsageError for bad input or settings. A row that the judge fails on has no score, and raises nothing.
    """
    return wait_for(aevaluate(dataset, metrics, agent_info=agent_info, **options))


@_listing(MetricOptions)
def metric(name: AnyMetric, **options: Unpack[MetricOptions]) -> Metric:
    """A metric with options of its own, as in `metric("general_quality", guidelines="Be brief.")`."""
    return replace(to_metric(_as_spec(name)), **checked_options(options, MetricOptions))


class Comparisons(list[Comparison]):
    """What `compare` returns: a comparison for each metric and candidate, and what they add up to."""

    def __init__(self, summary: RunSummary) -> None:
        super().__init__(summary.comparisons)
        self.decisions = summary.decisions
        self.gates = summary.gates
        self.complete = summary.complete
        self.notes = summary.notes


def compare(
    baseline: Results,
    candidate: Results | None = None,
    *,
    gates: str | Sequence[str] = (),
    slices: str | Sequence[str] = (),
    cluster: str | None = None,
) -> Comparisons:
    """Compares two runs, each a results file, an evaluation's result or its scores; or one run's candidates.

    Raises InputError if they were not measured the same way.
    """
    runs = (baseline, None) if candidate is None else (candidate, baseline)
    return Comparisons(
        summarise_saved(*runs, gates=as_tuple(gates), slices=as_tuple(slices), cluster=cluster, must_compare=True)
    )


def configure(
    dataset: Dataset, metrics: Any, options: Mapping[str, Any], agent_info: object = None
) -> tuple[RunConfig, list[str]]:
    """The run that Python arguments describe, and a note on each option of Google's that is not followed."""
    listed = [DEFAULT_METRIC] if metrics is None else metrics if isinstance(metrics, list | tuple) else [metrics]
    candidates, media_folders = as_candidates(dataset, agent_info)
    config = RunConfig.of(candidates, [_as_spec(one) for one in listed], options)
    config = replace(config, read=replace(config.read, allow_media=(*config.read.allow_media, *media_folders)))
    googles = [one for one in listed if not _is_spec(one)]
    if not googles:
        return config, []
    from rubricate.google import convert

    judge = replace(config.judge, votes=max(config.judge.votes, convert.votes_wanted(googles)))
    return replace(config, judge=judge), convert.metric_notes(googles, judge)


def _is_spec(given: object) -> bool:
    return isinstance(given, str | os.PathLike | Metric)


def _as_spec(given: Any) -> MetricSpec:
    if _is_spec(given):
        spec: MetricSpec = given
        return spec
    from rubricate.google import convert

    return convert.to_metric(given)
