"""The procedures of custom metrics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Real
from typing import Any

from rubricate.core.case import Case
from rubricate.core.errors import JudgeError
from rubricate.core.functions import UserFunction
from rubricate.core.question import STRING, Json, Judge, Question, QuestionKind, one_of, record
from rubricate.core.reasoning import with_named_markers
from rubricate.core.references import REFERENCES_VERSION
from rubricate.core.rubric import Rubric
from rubricate.core.score import NOT_APPLICABLE, Scale, Score
from rubricate.core.value import digest
from rubricate.metrics.instances import WatchedInstance, as_instance
from rubricate.metrics.metric import Metric, Procedure, has_empty_response, has_empty_trace
from rubricate.metrics.procedures.checklist import Checklist
from rubricate.metrics.prompting import prompt
from rubricate.metrics.prompting.placeholders import ROW_PARTS, fill, fixed_start, has_part, placeholders

OPTIONAL_SECTIONS = {
    "instruction": "The instruction that the model was given",
    "history": "Earlier turns",
    "context": "The context that the model was given",
    "reference": "Reference answer",
}


def _may_show_reference(template: str) -> bool:
    """Any of the user's own columns may hold an expected answer."""
    return any(name == "reference" or name not in ROW_PARTS for name in placeholders(template))


@dataclass(frozen=True)
class _CustomRating(Procedure):
    undeclared: bool  # the metric has no scale

    def explain_silence(self, reason: str) -> str:
        if self.undeclared:
            raise JudgeError("bad_input", f"{reason} The metric declares no scale, so it has no worst score to give.")
        return reason


@dataclass(frozen=True)
class TemplateRating(_CustomRating):
    """A judge's rating of the row, as a user's template shows it."""

    template: str
    system: str | None
    ratings: tuple[float, ...] = ()  # the only scores allowed, best first; empty for any number on the scale
    optional: tuple[str, ...] = ()  # parts that the template does not name, shown where the row has them

    def kinds(self, rubrics: Sequence[Rubric] | None) -> set[QuestionKind]:
        return {"rate"}

    def fingerprint(self) -> str:
        rules = [REFERENCES_VERSION] if "reference" in (*self.optional, *placeholders(self.template)) else []
        # The template sets the layout, so only our wording counts.
        return digest(self.template, self.system, digest([prompt("rate")]), *self.ratings, *self.optional, *rules)

    def check_input(self, metric: Metric, case: Case) -> None:
        fill(self.template, case, metric.rubric_group)

    def is_silent(self, metric: Metric, case: Case) -> bool:
        names = placeholders(self.template)
        return ("response" in names and has_empty_response(case)) or ("trace" in names and has_empty_trace(case))

    def reads_reference(self, metric: Metric) -> bool:
        return "reference" in self.optional or _may_show_reference(self.template)

    async def grade(self, metric: Metric, case: Case, rubrics: Sequence[Rubric], judge: Judge) -> Score:
        case = with_named_markers(case, [self.template, self.system])
        scale, task = metric.scale, prompt("rate")
        score: Json = {"type": "number"}
        if self.ratings:
            score = one_of(*(f"{rating:.15g}" for rating in self.ratings))
        elif scale.declared:
            score |= {"minimum": scale.low, "maximum": scale.high}
            task += f" It runs from {scale.low:g} to {scale.high:g}."
        sections = (f"\n\n## {OPTIONAL_SECTIONS[part]}\n{{{part}}}" for part in self.optional if has_part(case, part))
        material, media = fill(self.template + "".join(sections), case, metric.rubric_group)
        instructions = fixed_start(self.template)
        answer = await judge.ask(
            Question(
                kind="rate",
                instructions=instructions,
                material=material.removeprefix(f"{instructions}\n\n") if instructions else material,
                media=media,
                task=task,
                system=self.system,
                schema=record(explanation=STRING, score=score),
                metric=metric.full_name,
                judge_model=metric.judge_model,
                verify=lambda data: _check_range(float(data["score"]), scale),
            )
        )
        return Score(score=float(answer.data["score"]), explanation=answer.data["explanation"])


@dataclass(frozen=True)
class FunctionRating(_CustomRating):
    """The score that a user's function returns."""

    code: str  # the digest of its code
    function: UserFunction = field(compare=False)

    def kinds(self, rubrics: Sequence[Rubric] | None) -> set[QuestionKind]:
        return set()

    def fingerprint(self) -> str:
        return self.code

    def is_silent(self, metric: Metric, case: Case) -> bool:
        return False

    def reads_reference(self, metric: Metric) -> bool:
        return True

    async def grade(self, metric: Metric, case: Case, rubrics: Sequence[Rubric], judge: Judge) -> Score:
        if not has_empty_response(case):
            return await self._score(metric, as_instance(case))
        # Only the keys that it reads tell whether it is a measure of the response.
        empty = {"response", "response_text", *(["agent_data"] if has_empty_trace(case) else [])}
        instance = WatchedInstance(as_instance(case))
        try:
            score = await self._score(metric, instance)
            if empty.isdisjoint(instance.keys_read):
                return score
        except JudgeError:
            if empty.isdisjoint(instance.keys_read):
                raise
        explanation = self.explain_silence("The response is empty.")
        return Score(score=metric.scale.worst, grade=0.0, explanation=explanation, no_response=True)

    async def _score(self, metric: Metric, instance: Json) -> Score:
        outcome = await self.function.call(instance)
        try:
            return _read_outcome(outcome, metric.scale)
        except (ValueError, OverflowError) as error:
            raise JudgeError("check_error", f"The function of {metric.name} gave no usable score: {error}.") from None


def _read_outcome(outcome: Any, scale: Scale) -> Score:
    def part(name: str) -> Any:
        return outcome.get(name) if isinstance(outcome, Mapping) else getattr(outcome, name, None)

    if problem := part("error_message"):
        raise ValueError(str(problem).rstrip("."))
    score = outcome if part("score") is None else part("score")
    explanation = part("explanation")
    text = None if explanation is None else str(explanation).encode(errors="replace").decode()
    if isinstance(score, str) and score == NOT_APPLICABLE:
        return Score(status="not_applicable", explanation=text)
    if getattr(score, "shape", None) == ():  # a numpy or torch scalar
        score = score.item()
    if not isinstance(score, Real | Decimal):
        raise ValueError(f"it returned {outcome!r:.80}, not a number, {NOT_APPLICABLE!r} or a dict with a `score`")
    _check_range(float(score), scale)
    return Score(score=float(score), explanation=text)


def _check_range(score: float, scale: Scale) -> None:
    if not scale.low <= score <= scale.high:
        raise ValueError(f"{score:g} is outside the scale of {scale.low:g} to {scale.high:g}")


@dataclass(frozen=True, kw_only=True)
class TemplateChecklist(Checklist):
    """A checklist whose criteria are written from a user's template."""

    template: str

    def fingerprint(self) -> str:
        return digest(self.template, super().fingerprint())

    def check_input(self, metric: Metric, case: Case) -> None:
        fill(self.template, case)

    def reads_reference(self, metric: Metric) -> bool:
        return _may_show_reference(self.template)

    async def write_rubrics(self, metric: Metric, case: Case, judge: Judge) -> tuple[Rubric, ...]:
        assert self.writer
        try:
            material, media = fill(self.template, case)
        except ValueError as error:
            raise JudgeError("bad_input", f"{case.where}: {error}") from None
        return await self.writer.write(metric, material, media, judge)
