"""`client.evals`: the calls of Google's SDK, with its argument names."""

from collections.abc import Callable, Coroutine, Mapping
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from rubricate import options as api_options
from rubricate.api import aevaluate
from rubricate.blocking import wait_for
from rubricate.core.errors import UsageError
from rubricate.google.client.inference import arun_inference
from rubricate.google.client.models import model_spec
from rubricate.google.client.rubrics import agenerate_rubrics
from rubricate.google.convert import judge_text
from rubricate.google.losses import loss_clusters
from rubricate.google.notes import announce, unused_notes
from rubricate.google.types import (
    EvaluateDatasetOperation,
    EvaluateMethodConfig,
    EvaluationDataset,
    GenerateLossClustersResponse,
)
from rubricate.google.types.config import local_folder
from rubricate.judges.settings import JudgeSettings, JudgeSpec
from rubricate.judges.spec import main_judge, settings_for
from rubricate.result import EvaluationResult

P = ParamSpec("P")
T = TypeVar("T")

RESULTS_FILE = "results.jsonl"
_ADDRESS = ("base_url", "api_key_env")


class AsyncEvals:
    def __init__(self, defaults: Mapping[str, Any], project: str | None, location: str | None) -> None:
        self._defaults, self._project, self._location = defaults, project, location

    async def evaluate(
        self,
        *,
        dataset: Any,
        metrics: Any = None,
        agent: Any = None,
        location: str | None = None,
        config: Any = None,
        **options: Any,
    ) -> EvaluationResult:
        """`options` are those of `rubricate.evaluate`, such as `agent_info` and `gates`."""
        if agent is not None:
            raise UsageError("An agent that Google hosts cannot be read. Describe it with agent_info=.")
        config = EvaluateMethodConfig.model_validate(config or {})
        notes = announce(unused_notes(config, used=("dest", "dataset_schema")))
        if config.dest is not None:
            options = {"out": local_folder(config.dest) / RESULTS_FILE} | options
        result = await aevaluate(dataset, metrics, **self._options(options, location))
        result.notes.extend(notes)
        return result

    async def batch_evaluate(
        self, *, dataset: Any, metrics: Any, dest: str | Path, config: Any = None, **options: Any
    ) -> EvaluateDatasetOperation:
        """Runs to its end, and writes results.jsonl in the folder `dest`."""
        out = local_folder(dest) / RESULTS_FILE
        result = await self.evaluate(dataset=dataset, metrics=metrics, config=config, out=out, **options)
        error = None if result.complete else {"message": "Some results have no score. Run it again to go on."}
        return EvaluateDatasetOperation(name=str(out), done=True, error=error, response=result)

    async def generate_rubrics(self, *, src: Any, **options: Any) -> EvaluationDataset:
        """As `rubricate.generate_rubrics`."""
        return await agenerate_rubrics(src, **self._options(options))

    async def run_inference(
        self, *, src: Any, model: Any = None, agent: Any = None, location: str | None = None, **options: Any
    ) -> EvaluationDataset:
        """As `rubricate.run_inference`."""
        if agent is not None:
            raise UsageError("run_inference does not run agents. Pass a function as model=, or grade recorded traces.")
        merged = self._options({name: value for name, value in options.items() if name not in _ADDRESS}, location)
        settings = _judge_settings(merged)
        spec = model_spec(model, judge_text(settings)) if isinstance(model, str) else model
        return await arun_inference(src, model, **merged | _address_for(spec, settings, options))

    async def generate_loss_clusters(
        self, *, eval_result: EvaluationResult, metric: Any = None, candidate: str | None = None, config: Any = None
    ) -> GenerateLossClustersResponse:
        """Groups the failures of each metric and candidate, or of those named. It asks no judge."""
        if metric and not isinstance(metric, str):
            metric = api_options.metric(metric).full_name
        return loss_clusters(eval_result.scores, metric, candidate, config)

    def _options(self, options: Mapping[str, Any], location: str | None = None) -> dict[str, Any]:
        merged = {**self._defaults, **options}
        if "judge" in options and options["judge"] != self._defaults.get("judge"):
            merged |= _address_for(main_judge(options["judge"]), _judge_settings(self._defaults), options)
            merged["judge_name"] = options.get("judge_name")  # or it would get the cached replies of the client's judge
        return {"project": self._project, "location": location or self._location} | merged


def _judge_settings(options: Mapping[str, Any]) -> JudgeSettings:
    return JudgeSettings(**{name: options[name] for name in JudgeSettings.__struct_fields__ if name in options})


def _address_for(spec: JudgeSpec | None, client: JudgeSettings, options: Mapping[str, Any]) -> dict[str, Any]:
    """The address and key for a judge or model that a call names: the call's own, else the client's if they fit it."""
    if spec is None or not options.keys().isdisjoint(_ADDRESS):
        return {name: options.get(name) for name in _ADDRESS}
    return {name: getattr(settings_for(spec, client), name) for name in _ADDRESS}


def _blocking(call: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    def twin(*arguments: P.args, **options: P.kwargs) -> T:
        return wait_for(call(*arguments, **options))

    twin.__doc__ = call.__doc__
    return twin


class Evals:
    def __init__(self, calls: AsyncEvals) -> None:
        self.evaluate = _blocking(calls.evaluate)
        self.batch_evaluate = _blocking(calls.batch_evaluate)
        self.generate_rubrics = _blocking(calls.generate_rubrics)
        self.run_inference = _blocking(calls.run_inference)
        self.generate_loss_clusters = _blocking(calls.generate_loss_clusters)
