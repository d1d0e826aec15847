"""`client.evals`: the calls of Google's SDK, with its argument names."""

import os
from collections.abc import Callable, Coroutine, Mapping
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from rubricate.api import aevaluate
from rubricate.blocking import wait_for
from rubricate.core.errors import UsageError
from rubricate.google.client.config import local_folder, unused_notes
from rubricate.google.client.inference import arun_inference
from rubricate.google.client.losses import loss_clusters
from rubricate.google.client.models import model_spec
from rubricate.google.client.rubrics import agenerate_rubrics
from rubricate.google.convert import announce
from rubricate.google.types import (
    EvaluateDatasetOperation,
    EvaluateMethodConfig,
    EvaluationDataset,
    GenerateLossClustersResponse,
)
from rubricate.result import EvaluationResult

P = ParamSpec("P")
T = TypeVar("T")

RESULTS_FILE = "results.jsonl"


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
        own = {name: options.pop(name) for name in ("base_url", "api_key_env") if name in options}
        merged = self._options(options, location)
        # The judge's address and key serve only a model of the judge's kind.
        address = {name: merged.pop(name) for name in ("base_url", "api_key_env") if name in merged}
        if not own and isinstance(model, str) and _same_kind(model, merged):
            own = address
        return await arun_inference(src, model, **merged, **own)

    async def generate_loss_clusters(
        self, *, eval_result: EvaluationResult, metric: Any = None, candidate: str | None = None, config: Any = None
    ) -> GenerateLossClustersResponse:
        """Groups the failures of each metric and candidate, or of those named. It asks no judge."""
        return loss_clusters(eval_result, metric, candidate, config)

    def _options(self, options: Mapping[str, Any], location: str | None = None) -> dict[str, Any]:
        merged = {**self._defaults, **options}
        if "judge" in options and options["judge"] != self._defaults.get("judge"):
            # What described the client's judge would misdirect this one's key, or its cached replies.
            for name in {"base_url", "api_key_env", "judge_name"} - options.keys():
                merged.pop(name, None)
        return {"project": self._project, "location": location or self._location} | merged


def _main_judge(options: Mapping[str, Any]) -> Any:
    return options.get("judge") or os.environ.get("RUBRICATE_JUDGE")


def _same_kind(model: str, options: Mapping[str, Any]) -> bool:
    judge = _main_judge(options)
    return isinstance(judge, str) and model_spec(model, judge).partition(":")[0] == judge.partition(":")[0]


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
