"""The Python door. Each call that asks a judge comes as a coroutine and as a blocking twin."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, Unpack

from msgspec.structs import replace

from rubricate.analysis.compare import Comparison
from rubricate.analysis.judge_fitness import JudgeCheck
from rubricate.analysis.summary import RunSummary
from rubricate.blocking import wait_for
from rubricate.configuring import as_spec, configure_learning, configure_project, configure_run
from rubricate.core.errors import UsageError
from rubricate.data.results_file import Results
from rubricate.datasets import Dataset, as_candidates
from rubricate.metrics.custom import python_metric
from rubricate.metrics.metric import Metric
from rubricate.report.files import remove_old_reports, report_paths
from rubricate.result import EvaluationResult
from rubricate.run.config import (
    JudgeOptions,
    LearnOptions,
    MetricOptions,
    MetricSpec,
    RunConfig,
    RunOptions,
    as_tuple,
    checked_options,
    judge_settings,
    option_types,
    to_metric,
)
from rubricate.run.history import PROJECT_FILE
from rubricate.run.kept_scores import row_spool
from rubricate.run.project import project_reports, read_project
from rubricate.run.saved import summarise_saved
from rubricate.run.scenarios import ScenarioOptions, Scenarios, draft_scenarios

if TYPE_CHECKING:
    from rubricate.google import types
    from rubricate.learning.learn import Learning

AnyMetric: TypeAlias = "MetricSpec | types.Metric | Mapping[str, object] | Callable[..., object]"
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
    dataset: Dataset | None = None,
    metrics: "AnyMetric | Sequence[AnyMetric] | None" = None,
    *,
    agent_info: object = None,
    **options: Unpack[RunOptions],
) -> EvaluationResult:
    """`evaluate` as a coroutine."""
    from rubricate.run.runner import run

    if not options.get("dry_run"):
        reports = project_reports() if dataset is None else {}
        remove_old_reports(reports | report_paths(options))  # first, so that none outlives a mistyped option
    config, notes = configure(dataset, metrics, options, agent_info)
    rows = row_spool()
    summary = await run(config, rows.append)
    summary.notes += notes
    return EvaluationResult(config, summary, rows, agent_info)


@_listing(RunOptions)
def evaluate(
    dataset: Dataset | None = None,
    metrics: "AnyMetric | Sequence[AnyMetric] | None" = None,
    *,
    agent_info: object = None,
    **options: Unpack[RunOptions],
) -> EvaluationResult:
    """Grades a dataset, or several as candidates. It also works where an event loop is running, as in a notebook.

    `dataset` is a path, a list of dicts or a DataFrame; or a list of those, or a dict of them by name.
    With no dataset, it runs the project in the working directory, and keeps the run.
    `metrics` defaults to general quality. The options are those of `rubricate run`.
    Raises UsageError for bad input or settings. A row that the judge fails on has no score, and raises nothing.
    """
    return wait_for(aevaluate(dataset, metrics, agent_info=agent_info, **options))


@_listing(JudgeOptions)
async def acheck_judge(**options: Unpack[JudgeOptions]) -> JudgeCheck:
    """`check_judge` as a coroutine."""
    from rubricate.run import judge_check

    return await judge_check.check_judge(judge_settings(options))


@_listing(JudgeOptions)
def check_judge(**options: Unpack[JudgeOptions]) -> JudgeCheck:
    """Tries a judge on clear cases and on every kind of question, without the cache. `fit` says how it did.

    Raises UsageError for a judge that cannot be set up or reached.
    """
    return wait_for(acheck_judge(**options))


@_listing(ScenarioOptions)
async def ascenarios(**options: Unpack[ScenarioOptions]) -> Scenarios:
    """`scenarios` as a coroutine."""
    return await draft_scenarios(options)


@_listing(ScenarioOptions)
def scenarios(**options: Unpack[ScenarioOptions]) -> Scenarios:
    """Drafts scenarios for a simulated user, from an agent's `system` and `tools`, or from an ADK agent as `target`.

    The rows are a dataset for `evaluate`. With `out`, they are also written to a new file.
    """
    return wait_for(ascenarios(**options))


@_listing(LearnOptions)
async def alearn(results: Results | None = None, labels: object = None, **options: Unpack[LearnOptions]) -> "Learning":
    """`learn` as a coroutine."""
    from rubricate.learning import learn

    return await learn.learn(configure_learning(results, labels, options))


@_listing(LearnOptions)
def learn(results: Results | None = None, labels: object = None, **options: Unpack[LearnOptions]) -> "Learning":
    """Turns people's labels into a standard, measures it on unseen labels, and writes what helps to `out`.

    `labels` is a file, a DataFrame or a list of dicts. In a project, the defaults are its newest run and its labels.
    """
    return wait_for(alearn(results, labels, **options))


@_listing(MetricOptions)
def metric(name: AnyMetric, **options: Unpack[MetricOptions]) -> Metric:
    """A metric with options of its own, as in `metric("general_quality", guidelines="Be brief.")`."""
    return replace(to_metric(as_spec(python_metric(name))), **checked_options(options, MetricOptions))


class Comparisons(list[Comparison]):
    """What `compare` returns: a list of each `Comparison`, with `decisions`, `gates`, `complete` and `notes`."""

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
    """Compares two runs, each a results file, an id or tag, a result or its scores; or one run's candidates.

    Raises InputError if they were not measured the same way.
    """
    runs = (baseline, None) if candidate is None else (candidate, baseline)
    return Comparisons(
        summarise_saved(*runs, gates=as_tuple(gates), slices=as_tuple(slices), cluster=cluster, must_compare=True)
    )


def configure(
    dataset: Dataset | None, metrics: Any, options: Mapping[str, Any], agent_info: object = None
) -> tuple[RunConfig, list[str]]:
    """The run that Python arguments describe, and a note on each option of Google's that is not followed."""
    if dataset is None:
        if (project := read_project()) is None:
            raise UsageError(f"Give a dataset, or work in a folder that has a {PROJECT_FILE}.")
        if agent_info is not None:
            raise UsageError("agent_info goes with rows in memory. For a project, use system= and tools=.")
        return configure_project(project, {**checked_options(options, RunOptions), "metrics": metrics})
    candidates, media_folders = as_candidates(dataset, agent_info)
    config, notes = configure_run(candidates, metrics, options)
    return replace(config, read=replace(config.read, allow_media=(*config.read.allow_media, *media_folders))), notes
