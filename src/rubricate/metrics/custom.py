"""Metrics that a user defines: by a prompt template, by a function, or by a template that writes rubrics."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, TypeVar, get_args

from rubricate.core.code_digest import code_digest
from rubricate.core.errors import UsageError
from rubricate.core.functions import UserFunction, function_name
from rubricate.core.loading import load_object, names_object
from rubricate.core.patterns import lazy_pattern
from rubricate.core.score import UNDECLARED, Scale
from rubricate.metrics.catalog import LATEST
from rubricate.metrics.metric import Input, Metric
from rubricate.metrics.procedures.rubric_writing import RubricWriter
from rubricate.metrics.procedures.user_defined import (
    OPTIONAL_SECTIONS,
    FunctionRating,
    TemplateChecklist,
    TemplateRating,
)
from rubricate.metrics.prompting.placeholders import placeholders

BUILDER_PARTS = (
    "criteria",
    "rating_scores",
    "instruction",
    "metric_definition",
    "evaluation_steps",
    "few_shot_examples",
)

# A builder's template is known by this section, since Google's SDK sends a server only the text.
_RATING_SECTION = lazy_pattern(r"^#+ Rating Scores:?[ \t]*\n(.*?)(?=^#|\Z)", re.MULTILINE | re.DOTALL)
_NUMBER = r"[+-]?\d+(?:\.\d+)?"
_RATING = lazy_pattern(rf"^({_NUMBER})(?: ?(?:-|–|to) ?({_NUMBER}))?: ", re.MULTILINE)  # "4: " or "1-3: "

_SCALE = "rubricate_scale"  # the attribute that `scale` gives a function
_BESIDE_BOOL = lazy_pattern(r"""\w+\.|\b(?:None|Optional|Union|Literal|NotApplicable|str)\b|not applicable|[][|,'" ]""")

Function = TypeVar("Function", bound=Callable[..., Any])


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
        optional=tuple(part for part in OPTIONAL_SECTIONS if section and part not in names),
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
    chosen = getattr(function, _SCALE, UNDECLARED) if scale is None else as_scale(scale)
    name = _checked_name(name)
    called = UserFunction(function, "custom function", first="case", name=name)
    procedure = FunctionRating(not chosen.declared, code_digest(function), called)
    return Metric(name=name, summary="A custom function", needs=(), procedure=procedure, scale=chosen)


def scale(low: float, high: float, best: float | None = None) -> Callable[[Function], Function]:
    """Declares the scale of a metric's function, as in `@rubricate.scale(1, 5)`. Unless `best` is given, high is."""
    chosen = as_scale((low, high, high if best is None else best))

    def decorate(function: Function) -> Function:
        setattr(function, _SCALE, chosen)
        return function

    return decorate


def python_metric(given: object) -> object:
    """A plain function as a Metric, and FILE.py:NAME or MODULE:NAME as what it names. Anything else stays as it is."""
    name = None
    if isinstance(given, str) and names_object(given) and given.partition(":")[0].lower() not in LATEST:
        spec, name, given = given, given.rpartition(":")[2], load_object(given)
        if not (callable(given) or _is_metric(given)):
            raise UsageError(f"{spec} is of type {type(given).__name__}, and a metric is a function or a Metric.")
    if not callable(given) or _is_metric(given):
        return given
    declared = getattr(given, _SCALE, Scale() if _returns_bool(given) else None)
    return function_metric(name or function_name(given), given, scale=declared)


def _is_metric(given: object) -> bool:
    """By its class's name, since it may be one of Google's SDK, whose prebuilt metrics can be called as well."""
    names = {kind.__name__ for kind in type(given).__mro__}
    return isinstance(given, Mapping) or not names.isdisjoint(("Metric", "LazyLoadedPrebuiltMetric"))


def _returns_bool(function: Callable[..., Any]) -> bool:
    """By its annotation, which is read as text, since it may be text and name what cannot be imported."""
    try:
        annotation = inspect.signature(function).return_annotation
    except ValueError:  # some built-in functions have none
        return False
    return annotation is bool or _BESIDE_BOOL.sub("", str(annotation)) == "bool"


def rubric_template_metric(name: str, template: str, *, types: Sequence[str] = ()) -> Metric:
    """A checklist whose criteria are written as `template` says. Each gets one of `types`."""
    if not {"response", "trace"}.isdisjoint(placeholders(template)):
        raise UsageError("Rubrics are written without seeing the response. Take it out of the prompt_template.")
    if not placeholders(template):
        template += "\n\n{prompt}"
    types = tuple(dict.fromkeys(types)) or ("general",)
    writer = RubricWriter(prompts=("write_from_template",), types=types, must_quote=False)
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


def _checked_name(name: str) -> str:
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise UsageError(f"A custom metric needs a name, such as 'politeness'; not {name!r}.")
    return name.strip().lower()
