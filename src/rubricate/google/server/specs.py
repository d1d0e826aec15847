"""The metric specs of a request, as metrics of the catalog."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.value import to_text
from rubricate.data.traces.shapes import JsonObject, as_list, as_record, get, record_at, text_at, wrong
from rubricate.google.names import PROPERTY_RUBRICS
from rubricate.google.server.errors import refuse_others
from rubricate.metrics.catalog import find_metric
from rubricate.metrics.custom import rubric_template_metric, template_metric
from rubricate.metrics.metric import Metric
from rubricate.metrics.prompting.placeholders import placeholders, substitute

_NO_CODE = "This server never runs source code from a request. Run it on your side, as Metric(custom_function=...)"
_ROUGE = {"rouge1": "rouge_1", "rouge2": "rouge_2", "rougel": "rouge_l", "rougelsum": "rouge_l_sum"}
_HISTORY_NAMES = ("history", "conversation_history")
_WRITING_STEPS = ("intent_extraction", "rubric_generation")
COMPUTED_KINDS = (
    *("exact_match", "bleu", "rouge"),
    *("tool_call_valid", "tool_name_match", "tool_parameter_key_match", "tool_parameter_kv_match"),
)


class Asked(NamedTuple):
    """A metric, the case as it should see it, and the judges that the request names for it."""

    metric: Metric
    case: Case
    judge: str | None = None
    writer: str | None = None


def read_metric(item: JsonObject, case: Case) -> Asked:
    """Raises ValueError."""
    if get(item, "custom_code_execution_spec") is not None:
        raise ValueError(_NO_CODE)
    kinds = ("predefined_metric_spec", "llm_based_metric_spec", *(f"{kind}_spec" for kind in COMPUTED_KINDS[:3]))
    refuse_others(item, "A metric", *kinds, "aggregation_metrics", "metadata")
    given = [kind for kind in kinds if get(item, kind) is not None]
    if len(given) != 1:
        raise ValueError(f"A metric needs just one of: {', '.join(kinds)}")
    spec = record_at(item, given[0])
    if given == ["predefined_metric_spec"]:
        return read_predefined(spec, case)
    if given == ["llm_based_metric_spec"]:
        return _read_template(spec, case)
    return Asked(read_computed(given[0].removesuffix("_spec"), spec), case)


def read_predefined(spec: JsonObject, case: Case) -> Asked:
    refuse_others(spec, "The spec", "metric_spec_name", "metric_spec_parameters", "step_autorater_configs")
    if not (name := text_at(spec, "metric_spec_name")):
        raise ValueError("The spec needs a `metric_spec_name`, such as general_quality_v2")
    metric = find_metric(name[:200])
    if parameters := record_at(spec, "metric_spec_parameters"):
        flag = "evaluate_intermediate_nl_responses"
        refuse_others(parameters, "`metric_spec_parameters`", "guidelines", "rubric_group_key", flag)
        if not isinstance(intermediate := get(parameters, flag) or False, bool):
            raise wrong(f"`{flag}`", "true or false", intermediate)
        metric = replace(
            metric,
            guidelines=_guidelines(parameters.get("guidelines")),
            rubric_group=text_at(parameters, "rubric_group_key"),
            evaluate_intermediate_nl_responses=intermediate,
        )
    steps = record_at(spec, "step_autorater_configs")
    if not steps:
        return Asked(metric, case)
    refuse_others(steps, "`step_autorater_configs`", *_WRITING_STEPS, "rubric_validation")
    writers = {judge_named(get(steps, step)) for step in _WRITING_STEPS} - {None}
    if len(writers) > 1:
        raise ValueError("One judge extracts intents and writes rubrics. Name the same one for both steps")
    return Asked(metric, case, judge_named(get(steps, "rubric_validation")), next(iter(writers), None))


def read_rubric_template(spec: JsonObject, case: Case) -> Asked:
    refuse_others(
        spec, "The spec", "prompt_template", "rubric_content_type", "rubric_type_ontology", "autorater_config"
    )
    if not (template := text_at(spec, "prompt_template")):
        raise ValueError("The spec needs a `prompt_template`")
    if (form := text_at(spec, "rubric_content_type")) not in PROPERTY_RUBRICS:
        raise wrong("`rubric_content_type`", "PROPERTY", form)
    types = as_list(get(spec, "rubric_type_ontology"), "`rubric_type_ontology`")
    if not all(isinstance(one, str) for one in types):
        raise wrong("`rubric_type_ontology`", "a list of texts", types)
    writer = judge_named(get(spec, "autorater_config"))
    return Asked(rubric_template_metric("the_template", template, types=types), case, writer=writer)


def read_computed(kind: str, spec: JsonObject) -> Metric:
    chosen = {name: value for name, value in spec.items() if value is not False}
    refuse_others(
        chosen, f"The spec of {kind}", *{"rouge": ["rouge_type"], "bleu": ["use_effective_order"]}.get(kind, [])
    )
    if kind != "rouge":
        return find_metric(kind)
    rouge_type = text_at(spec, "rouge_type")
    if not (name := _ROUGE.get((rouge_type or "").lower())):
        raise wrong("`rouge_type`", "rouge1, rouge2, rougeL or rougeLsum", rouge_type)
    return find_metric(name)


def judge_named(value: Any) -> str | None:
    """The model of an AutoraterConfig. How often and how it is asked is for the operator to say."""
    config = as_record(value, "An autorater config")
    refuse_others(
        config, "An autorater config", "autorater_model", "sampling_count", "generation_config", "flip_enabled"
    )
    return text_at(config, "autorater_model")


def _guidelines(value: Any) -> str | None:
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "\n".join(value) or None
    return to_text(value) if value else None


def _read_template(spec: JsonObject, case: Case) -> Asked:
    if get(spec, "result_parser_config"):
        raise ValueError(f"{_NO_CODE}, or leave out the result_parsing_function: the judge's score is read for you")
    known = ("metric_prompt_template", "system_instruction", "rubric_group_key", "judge_autorater_config")
    refuse_others(spec, "The spec", *known, "custom_output_format_config")
    if not (template := text_at(spec, "metric_prompt_template")):
        raise ValueError("The spec needs a `metric_prompt_template`")
    group = text_at(spec, "rubric_group_key")
    if group and "rubrics" not in placeholders(template):
        template += "\n\n{rubrics}"
    # The SDK has already flattened the history to text. As a column of its own, it is shown as it came.
    if history := next((case.columns[name] for name in _HISTORY_NAMES if case.columns.get(name)), None):
        template = substitute(template, lambda name: "{earlier_turns}" if name in _HISTORY_NAMES else f"{{{name}}}")
        case = replace(case, columns={**case.columns, "earlier_turns": history})
    metric = template_metric("llm_metric", template, system=text_at(spec, "system_instruction"))
    return Asked(replace(metric, rubric_group=group), case, judge_named(get(spec, "judge_autorater_config")))
