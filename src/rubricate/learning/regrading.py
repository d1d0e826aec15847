"""Grading saved answers again, on their saved rubrics, under a trial standard."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from rubricate.analysis.scales import catalog_metric, scale_of
from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import Answer, Judge, Question
from rubricate.core.rubric import Rubric, RubricVerdict
from rubricate.core.score import Fingerprint, Score
from rubricate.core.text import option
from rubricate.judges.router import JudgeRouter
from rubricate.learning.examples import Example
from rubricate.metrics.custom import template_metric
from rubricate.metrics.metric import METRIC_OPTIONS, Metric
from rubricate.run.plan import Plan
from rubricate.run.standard import AppliedStandard
from rubricate.run.streaming import stream


def metric_of(score: Score, settings: Mapping[str, Any], given: Sequence[Metric]) -> Metric:
    """The metric that gave a score, with the options that its run's record has."""
    metric = next((one for one in given if one.full_name == score.metric), None) or catalog_metric(score)
    if metric is None and (saved := settings.get("templates", {}).get(score.metric)):
        metric = template_metric(score.metric, saved["template"], system=saved["system"], scale=scale_of(score))
    if metric is None:
        raise UsageError(
            f"The results do not say how {score.metric} is judged. Give its file or object with {option('metric')}."
        )
    options = settings.get("metrics", {}).get(score.metric, {})
    return replace(metric, **{name: options[name] for name in METRIC_OPTIONS if name in options})


class Regrader:
    def __init__(self, router: JudgeRouter, metric: Metric) -> None:
        self._router, self._metric = router, metric
        prompts = Plan([metric]).prompts[metric.full_name]
        self._today = Fingerprint(judge=router.fingerprint, address=router.address, prompts=prompts)

    def require_judge(self, examples: Sequence[Example]) -> None:
        kinds = {kind for one in examples for kind in self._metric.procedure.kinds(self._rubrics(one.score))}
        self._router.require(self._metric.full_name, kinds, standard=True)

    def is_current(self, score: Score, standard: AppliedStandard) -> bool:
        """Whether a saved score is what this judge would give under this standard."""
        saved = replace(score.fingerprint or Fingerprint(), rubrics=None, models={}, reference=None)
        return standard.key is None and saved == self._today

    async def grade(self, work: Sequence[tuple[Example, AppliedStandard]]) -> list[Score]:
        """A failure is a score with no number."""

        async def grade_one(item: tuple[Example, AppliedStandard]) -> Score:
            example, standard = item
            try:
                return await self._grade(example, standard.briefing(example.case).given_to(self._router))
            except JudgeError as error:
                return Score(status="failed", error=str(error), error_kind=error.kind)

        scores: list[Score] = []
        await stream(work, grade_one, scores.append, lambda: self._router.rows_in_flight)
        return scores

    async def rules(self, example: Example) -> str:
        """The instructions that the metric gives its judge. Nothing is sent."""
        listener = _Listener()
        with suppress(JudgeError):
            await self._grade(example, listener)
        return listener.instructions

    async def _grade(self, example: Example, judge: Judge) -> Score:
        return await self._metric.procedure.grade(self._metric, example.case, self._rubrics(example.score), judge)

    def _rubrics(self, score: Score) -> list[Rubric]:
        return list(map(_runnable, score.rubric_verdicts)) if self._metric.procedure.uses_rubrics else []


def _runnable(verdict: RubricVerdict) -> Rubric:
    """Results hold only the name of a Python check, so its saved verdict stands in for it."""
    rubric = verdict.evaluated_rubric
    if isinstance(rubric.check, Mapping) and rubric.check.get("kind") == "python":
        return replace(rubric, check=None if verdict.measured is None else lambda response: bool(verdict.verdict))
    return rubric


class _Listener:
    instructions = ""

    async def ask(self, question: Question) -> Answer:
        self.instructions = self.instructions or "\n".join(filter(None, (question.system, question.instructions)))
        raise JudgeError("unsupported", "Nothing is sent.")
