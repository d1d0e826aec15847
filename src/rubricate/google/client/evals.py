"""`client.evals`: the calls of Google's SDK, with its argument names."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from rubricate.api import aevaluate
from rubricate.blocking import blocking
from rubricate.core.errors import UsageError
from rubricate.google.client.inference import InferenceOptions, arun_inference
from rubricate.google.client.models import model_spec, served_model
from rubricate.google.client.rubrics import RubricOptions, agenerate_rubrics
from rubricate.google.client.scenarios import generate_scenarios
from rubricate.google.convert import as_run_metric, judge_text, model_notes
from rubricate.google.losses import loss_clusters
from rubricate.google.notes import announce, unused_notes
from rubricate.google.types import (
    EvaluateDatasetOperation,
    EvaluateMethodConfig,
    EvaluationDataset,
    GenerateLossClustersResponse,
    UserScenarioGenerationConfig,
)
from rubricate.google.types.config import local_folder
from rubricate.judges.settings import ADDRESS_SETTINGS, EXTRA_SETTINGS, JudgeSettings, JudgeSpec
from rubricate.judges.spec import main_judge, settings_for
from rubricate.result import EvaluationResult
from rubricate.run.config import JudgeOptions, RunOptions, judge_settings

RESULTS_FILE = "results.jsonl"
_NEEDS_AGENT_INFO = (
    "An agent that Google hosts cannot be read. "
    "Describe yours with agent_info=, such as types.AgentInfo.load_from_agent(agent)."
)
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
            raise UsageError(_NEEDS_AGENT_INFO)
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
            return await arun_inference(src, model, agent=agent, **self._options(options))
        merged = self._options({name: value for name, value in options.items() if name not in _ADDRESS})
        settings = judge_settings({name: merged[name] for name in merged.keys() & JudgeOptions.__annotations__})
        spec = model_spec(model, judge_text(settings)) if isinstance(model, str) else model
        return await arun_inference(src, model, **merged | _address_for(spec, settings, options))

    async def generate_conversation_scenarios(
        self,
        *,
        agent_info: Any = None,
        agent: Any = None,
        config: Any = None,
        allow_cross_region_model: bool | None = None,
        **options: Unpack[JudgeOptions],
    ) -> EvaluationDataset:
        """As `rubricate.scenarios`. The rows are a dataset for `run_inference(agent=...)`."""
        if agent is not None or agent_info is None:
            raise UsageError(_NEEDS_AGENT_INFO)
        config = UserScenarioGenerationConfig.model_validate(config or {})
        settings = judge_settings(self._options(options))
        notes = [] if allow_cross_region_model is None else ["allow_cross_region_model is not used."]
        if config.model_name and (spec := served_model(config.model_name, judge_text(settings))):
            options = {**options, "judge": spec} if spec != settings.judge else options
        elif config.model_name:
            notes += model_notes("The model_name of config", config.model_name, settings)
        notes = announce(notes)
        dataset = await generate_scenarios(agent_info, config, self._options(options))
        dataset.notes += notes
        return dataset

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
        self.generate_conversation_scenarios = blocking(calls.generate_conversation_scenarios)
        self.generate_loss_clusters = blocking(calls.generate_loss_clusters)
