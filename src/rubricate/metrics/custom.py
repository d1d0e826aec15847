"""Metrics that a user defines: by a prompt template, by a function, or by a template that writes rubrics."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Real
from typing import Any, get_args

from rubricate.core.case import Case
from rubricate.core.code_digest import code_digest
from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.functions import UserFunction
from rubricate.core.question import STRING, Json, Judge, Question, QuestionKind, one_of, record
from rubricate.core.rubric import Rubric
from rubricate.core.score import UNDECLARED, Scale, Score
from rubricate.core.value import digest
from rubricate.metrics.instances import WatchedInstance, as_instance
from rubricate.metrics.metric import Input, Metric, Procedure, has_empty_response, has_empty_trace
from rubricate.metrics.procedures.checklist import Checklist
from rubricate.metrics.procedures.rubric_writing import RubricWriter
from rubricate.metrics.prompting import prompt, prompts_digest
from rubricate.metrics.prompting.placeholders import ROW_PARTS, fill, has_part, placeholders

BUILDER_PARTS = (
    "criteria",
    "rating_scores",
    "instruction",
    "metric_definition",
    "evaluation_steps",
    "few_shot_examples",
)

# A builder's template is known by this section, since Google's SDK sends a server only the text.
_RATING_SECTION = re.compile(r"^#+ Rating Scores:?[ \t]*\n(.*?)(?=^#|\Z)", re.MULTILINE | re.DOTALL)
_NUMBER = r"[+-]?\d+(?:\.\d+)?"
_RATING = re.compile(rf"^({_NUMBER})(?: ?(?:-|–|to) ?({_NUMBER}))?: ", re.MULTILINE)  # "4: " or "1-3: "
_OPTIONAL_SECTIONS = {
    "instruction": "The instruction that the model was given",
    "history": "Earlier turns",
    "context": "The context that the model was given",
    "reference": "Reference answer",
}


def builder_template(
    *,
    criteria: Any = None,
    rating_scores: Any = None,
    instruction: Any = None,
    metric_definition: Any = None,
    evaluation_steps: Any = None,
    few_shot_examples: Any = None,
) -> str:
    """The template that a MetricPromptBuilder writes from its parts."""
    if not all(part and isinstance(part, Mapping) for part in (criteria, rating_scores)):
        raise UsageError("`criteria` and `rating_scores` are both needed, each as a dict of names and meanings.")
    sections = {
        "Metric Definition": metric_definition,
        "Criteria": criteria,
        "Rating Scores": rating_scores,
        "Evaluation Steps": evaluation_steps,
        "Evaluation Examples": few_shot_examples,
        "Prompt": "{prompt}",
        "Response": "{response}",
    }
    opening = instruction or "Hold the response against the criteria, and choose the rating that fits it best."
    return "\n\n".join([str(opening), *(f"## {title}\n{as_lines(body)}" for title, body in sections.items() if body)])


def as_lines(value: Any) -> str:
    """Text as it is, and a list or dict with one item a line."""
    if isinstance(value, Mapping):
        return "\n".join(f"{name}: {' '.join(str(text).split())}" for name, text in value.items())
    return "\n".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def builder_metric(
    name: str,
    parts: Mapping[str, Any],
    *,
    system: str | None = None,
    scale: Any = None,
    rubric_group: str | None = None,
) -> Metric:
    """A metric from the parts of a MetricPromptBuilder."""
    return template_metric(name, builder_template(**parts), system=system, scale=scale, rubric_group=rubric_group)


def template_metric(
    name: str, template: str, *, system: str | None = None, scale: Any = None, rubric_group: str | None = None
) -> Metric:
    """A metric from a prompt. Without `scale`, it has that of the ratings that the prompt lists, or else none."""
    names = placeholders(template)
    if not names:
        raise UsageError(f"The template of {name!r} has no placeholder such as {{response}}, so it shows no row.")
    if rubric_group and "rubrics" not in names:
        template += "\n\n{rubrics}"
    section = _RATING_SECTION.search(template)
    listed = _RATING.findall(section[1]) if section else []
    ratings = sorted({float(end) for ends in listed for end in ends if end})
    if scale is not None:
        chosen = as_scale(scale)
    else:
        chosen = as_scale((ratings[0], ratings[-1])) if len(ratings) > 1 else UNDECLARED
    if ratings and not chosen.low <= ratings[0] <= ratings[-1] <= chosen.high:
        raise UsageError(f"{name!r} lists a rating outside its scale of {chosen.low:g} to {chosen.high:g}.")
    is_choice = len(ratings) > 1 and not any(upper for _, upper in listed)
    procedure = TemplateRating(
        not chosen.declared,
        template,
        system,
        ratings=tuple(sorted(ratings, key=chosen.merit, reverse=True)) if is_choice else (),
        optional=tuple(part for part in _OPTIONAL_SECTIONS if section and part not in names),
    )
    return Metric(
        name=_checked_name(name),
        summary="A custom prompt",
        needs=tuple(need for need in get_args(Input) if need in names and need in ("history", "prompt", "response")),
        procedure=procedure,
        scale=chosen,
        rubric_group=rubric_group,
    )


def function_metric(name: str, function: Callable[[dict[str, Any]], Any], *, scale: Any = None) -> Metric:
    """`function` gets the case as a dict, and returns a number, or a dict or object with `score` and `explanation`."""
    if not callable(function):
        raise UsageError(f"The custom_function of {name!r} must be a function. Source code is never run.")
    chosen = UNDECLARED if scale is None else as_scale(scale)
    name = _checked_name(name)
    called = UserFunction(function, "custom function", first="case", name=name)
    procedure = FunctionRating(not chosen.declared, code_digest(function), called)
    return Metric(name=name, summary="A custom function", needs=(), procedure=procedure, scale=chosen)


def rubric_template_metric(name: str, template: str, *, types: Sequence[str] = ()) -> Metric:
    """A checklist whose criteria are written as `template` says. Each gets one of `types`."""
    if not {"response", "trace"}.isdisjoint(placeholders(template)):
        raise UsageError("Rubrics are written without seeing the response. Take it out of the prompt_template.")
    if not placeholders(template):
        template += "\n\n{prompt}"
    writer = RubricWriter(prompts=("write_from_template",), types=tuple(dict.fromkeys(types)) or ("general",))
    procedure = TemplateChecklist(writer=writer, template=template)
    return Metric(name=_checked_name(name), summary="Custom rubrics", needs=("prompt", "response"), procedure=procedure)


def as_scale(scale: Any) -> Scale:
    """From (low, high), where high is best; (low, high, best); or a dict of those."""
    if isinstance(scale, Scale):
        return scale
    ends = scale
    if isinstance(scale, Mapping) and scale.keys() <= {"low", "high", "best"}:
        ends = [scale.get("low"), scale.get("high"), scale.get("best", scale.get("high"))]
    if isinstance(ends, list | tuple) and len(ends) in (2, 3) and all(isinstance(end, Real) for end in ends):
        low, high, best = float(ends[0]), float(ends[1]), float(ends[-1])
        if UNDECLARED.low < low < high < UNDECLARED.high and low <= best <= high:
            return Scale(low, high, best)
    raise UsageError(f"A scale is [low, high] or [low, high, best], such as [1, 5] or [0, 1, 0]; not {scale!r}.")


def _may_show_reference(template: str) -> bool:
    """Any of the user's own columns may hold an expected answer."""
    return any(name == "reference" or name not in ROW_PARTS for name in placeholders(template))


def _checked_name(name: str) -> str:
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise UsageError(f"A custom metric needs a name, such as 'politeness'; not {name!r}.")
    return name.strip().lower()


@dataclass(frozen=True)
class _CustomRating(Procedure):
    undeclared: bool

    def explain_silence(self, reason: str) -> str:
        if self.undeclared:
            raise JudgeError("bad_input", f"{reason} The metric declares no scale, so it has no worst score to give.")
        return reason


@dataclass(frozen=True)
class TemplateRating(_CustomRating):
    template: str
    system: str | None
    ratings: tuple[float, ...] = ()  # the only scores allowed, best first; empty for any number on the scale
    optional: tuple[str, ...] = ()  # parts that the template does not name, shown where the row has them

    def kinds(self, rubrics: Sequence[Rubric] | None) -> set[QuestionKind]:
        return {"rate"}

    def fingerprint(self) -> str:
        return digest(self.template, self.system, prompts_digest("rate"), *self.ratings, *self.optional)

    def check_input(self, metric: Metric, case: Case) -> None:
        fill(self.template, case, metric.rubric_group)

    def is_silent(self, metric: Metric, case: Case) -> bool:
        names = placeholders(self.template)
        return ("response" in names and has_empty_response(case)) or ("trace" in names and has_empty_trace(case))

    def reads_reference(self, metric: Metric) -> bool:
        return "reference" in self.optional or _may_show_reference(self.template)

    async def grade(self, metric: Metric, case: Case, rubrics: Sequence[Rubric], judge: Judge) -> Score:
        scale, task = metric.scale, prompt("rate")
        score: Json = {"type": "number"}
        if self.ratings:
            score = one_of(*(f"{rating:.15g}" for rating in self.ratings))
        elif scale.declared:
            score |= {"minimum": scale.low, "maximum": scale.high}
            task += f" It runs from {scale.low:g} to {scale.high:g}."
        sections = (f"\n\n## {_OPTIONAL_SECTIONS[part]}\n{{{part}}}" for part in self.optional if has_part(case, part))
        material, media = fill(self.template + "".join(sections), case, metric.rubric_group)
        answer = await judge.ask(
            Question(
                kind="rate",
                material=material,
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
    if getattr(score, "shape", None) == ():  # a numpy or torch scalar
        score = score.item()
    if not isinstance(score, Real | Decimal):
        raise ValueError(f"it returned {outcome!r:.80}, not a number or a dict with a numeric `score`")
    _check_range(float(score), scale)
    explanation = part("explanation")
    text = None if explanation is None else str(explanation).encode(errors="replace").decode()
    return Score(score=float(score), explanation=text)


def _check_range(score: float, scale: Scale) -> None:
    if not scale.low <= score <= scale.high:
        raise ValueError(f"{score:g} is outside the scale of {scale.low:g} to {scale.high:g}")


@dataclass(frozen=True, kw_only=True)
class TemplateChecklist(Checklist):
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
