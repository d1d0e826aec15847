"""`client.evals`: the calls of Google's SDK, with its argument names."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from rubricate.api import aevaluate
from rubricate.blocking import blocking
from rubricate.core.errors import UsageError
from rubricate.google.client.inference import InferenceOptions, arun_inference
from rubricate.google.client.models import model_spec
from rubricate.google.client.rubrics import RubricOptions, agenerate_rubrics
from rubricate.google.convert import as_run_metric, judge_text
from rubricate.google.losses import loss_clusters
from rubricate.google.notes import announce, unused_notes
from rubricate.google.types import (
    EvaluateDatasetOperation,
    EvaluateMethodConfig,
    EvaluationDataset,
    GenerateLossClustersResponse,
)
from rubricate.google.types.config import local_folder
from rubricate.judges.settings import ADDRESS_SETTINGS, EXTRA_SETTINGS, JudgeSettings, JudgeSpec
from rubricate.judges.spec import main_judge, settings_for
from rubricate.result import EvaluationResult
from rubricate.run.config import JudgeOptions, RunOptions, judge_settings

RESULTS_FILE = "results.jsonl"
_ADDRESS = ADDRESS_SETTINGS + EXTRA_SETTINGS


class AsyncEvals:
    def __init__(self, defaults: Mapping[str, Any]) -> None:
        self._defaults = defaults

    async def evaluate(
        self,
        *,
        dataset: Any,
        metrics: Any = None,
        agent: Any = None,
        agent_info: Any = None,
        config: Any = None,
        **options: Unpack[RunOptions],
    ) -> EvaluationResult:
        """`options` are those of `rubricate.evaluate`, such as `gates` and `baseline`."""
        if agent is not None:
            raise UsageError("An agent that Google hosts cannot be read. Describe it with agent_info=.")
        config = EvaluateMethodConfig.model_validate(config or {})
        notes = announce(unused_notes(config, used=("dest", "dataset_schema")))
        if config.dest is not None:
            options.setdefault("out", local_folder(config.dest) / RESULTS_FILE)
        result = await aevaluate(dataset, metrics, agent_info=agent_info, **self._options(options))
        result.notes.extend(notes)
        return result

    async def batch_evaluate(
        self,
        *,
        dataset: Any,
        metrics: Any,
        dest: str | Path,
        agent_info: Any = None,
        config: Any = None,
        **options: Unpack[RunOptions],
    ) -> EvaluateDatasetOperation:
        """Runs to its end, and writes results.jsonl in the folder `dest`."""
        out = options.setdefault("out", local_folder(dest) / RESULTS_FILE)
        result = await self.evaluate(dataset=dataset, metrics=metrics, agent_info=agent_info, config=config, **options)
        error = None if result.complete else {"message": "Some results have no score. Run it again to go on."}
        return EvaluateDatasetOperation(name=str(out), done=True, error=error, response=result)

    async def generate_rubrics(self, *, src: Any, **options: Unpack[RubricOptions]) -> EvaluationDataset:
        """As `rubricate.generate_rubrics`."""
        return await agenerate_rubrics(src, **self._options(options))

    async def run_inference(
        self, *, src: Any, model: Any = None, agent: Any = None, **options: Unpack[InferenceOptions]
    ) -> EvaluationDataset:
        """As `rubricate.run_inference`."""
        if agent is not None:
            raise UsageError("run_inference does not run agents. Pass a function as model=, or grade recorded traces.")
        merged = self._options({name: value for name, value in options.items() if name not in _ADDRESS})
        settings = judge_settings({name: merged[name] for name in merged.keys() & JudgeOptions.__annotations__})
        spec = model_spec(model, judge_text(settings)) if isinstance(model, str) else model
        return await arun_inference(src, model, **merged | _address_for(spec, settings, options))

    async def generate_loss_clusters(
        self, *, eval_result: EvaluationResult, metric: Any = None, candidate: str | None = None, config: Any = None
    ) -> GenerateLossClustersResponse:
        """Groups the failures of each metric and candidate, or of those named. It asks no judge."""
        if metric and not isinstance(metric, str):
            metric = as_run_metric(metric).full_name
        return loss_clusters(eval_result.scores, metric, candidate, config)

    def _options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        merged = {**self._defaults, **options}
        if "judge" in options and options["judge"] != self._defaults.get("judge"):
            merged |= _address_for(main_judge(options["judge"]), judge_settings(self._defaults), options)
            merged["judge_name"] = options.get("judge_name")  # or it would get the cached replies of the client's judge
        return merged | {"location": merged.get("location") or self._defaults.get("location")}


def _address_for(spec: JudgeSpec | None, client: JudgeSettings, options: Mapping[str, Any]) -> dict[str, Any]:
    """The address and key for a judge or model that a call names: the call's own, else the client's if they fit it."""
    if spec is None or not options.keys().isdisjoint(ADDRESS_SETTINGS):
        return {name: options.get(name) for name in _ADDRESS}
    return {name: options.get(name, getattr(settings_for(spec, client), name)) for name in _ADDRESS}


class Evals:
    def __init__(self, calls: AsyncEvals) -> None:
        self.evaluate = blocking(calls.evaluate)
        self.batch_evaluate = blocking(calls.batch_evaluate)
        self.generate_rubrics = blocking(calls.generate_rubrics)
        self.run_inference = blocking(calls.run_inference)
        self.generate_loss_clusters = blocking(calls.generate_loss_clusters)
