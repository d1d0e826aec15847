""":evaluateInstances and :generateInstanceRubrics"""

import asyncio
import re

from rubricate.core.case import Case
from rubricate.core.conversation import Conversation, Turn
from rubricate.core.errors import InputError
from rubricate.core.question import Json
from rubricate.core.reasoning import text_step
from rubricate.core.score import Score
from rubricate.data.traces.shapes import JsonObject, camel, get, record_at, records_at, text_at
from rubricate.google.server import specs
from rubricate.google.server.errors import ApiError, failure, invalid, judging, reading, refuse_others
from rubricate.google.server.instances import read_contents, read_exchange, read_instance
from rubricate.google.server.judges import Chosen, Judges
from rubricate.google.server.rubrics import write_rubric
from rubricate.metrics.metric import Metric
from rubricate.metrics.procedures.asking import together
from rubricate.run.grader import Grader
from rubricate.run.plan import Plan
from rubricate.run.row import Row

MOST_METRICS = 32
MOST_INSTANCES = 10_000

_ROUTING = ("location", "allow_cross_region_model")  # these mean something only at Google
_COMPUTED_INPUTS = {spelt: kind for kind in specs.COMPUTED_KINDS for spelt in (f"{kind}_input", camel(f"{kind}_input"))}
# The Plan's advice is for the command line.
_ADVICE = (
    (re.compile(r" If one of them holds the .*?NAME(?:'\})?\."), ""),
    (re.compile(r"--rubric-group|rubric_group="), 'metric_spec_parameters={"rubric_group_key": NAME}'),
    (re.compile(r"Pass \S*rubrics.'?FILE'?, or add a `rubrics` column"), "Send them in `rubric_groups`"),
)


async def evaluate_instances(body: JsonObject, judges: Judges) -> Json:
    if computed := next((name for name in body if name in _COMPUTED_INPUTS), None):
        return await _compute(body, _COMPUTED_INPUTS[computed], judges)
    # All of the request is read first, so that nothing is spent on one that is then refused.
    with reading():
        refuse_others(body, "The request", "metrics", "instance", "autorater_config", *_ROUTING)
        items = records_at(body, "metrics")
        if not 1 <= len(items) <= MOST_METRICS or body.get("instance") is None:
            raise ValueError(f"The request needs an `instance` and 1 to {MOST_METRICS} `metrics`")
        case = read_instance(record_at(body, "instance"))
        judge = specs.judge_named(get(body, "autorater_config"))
        wanted = [specs.read_metric(item, case) for item in items]
    chosen = [judges.choose(asked.judge or judge, asked.writer) for asked in wanted]
    return {"metricResults": await together(list(map(_metric_result, wanted, chosen)))}


async def generate_rubrics(body: JsonObject, judges: Judges) -> Json:
    kinds = ("predefined_rubric_generation_spec", "rubric_generation_spec")
    with reading():
        refuse_others(body, "The request", "contents", *kinds, *_ROUTING)
        predefined, template = (record_at(body, kind) for kind in kinds)
        if bool(predefined) == bool(template):
            raise ValueError(f"The request needs either `{kinds[0]}` or `{kinds[1]}`")
        case = read_exchange(read_contents(body.get("contents"), "`contents`"), [], {}, {})
        asked = specs.read_predefined(predefined, case) if predefined else specs.read_rubric_template(template, case)
    metric = asked.metric
    if not metric.procedure.writes_rubrics:
        raise invalid(f"{metric.full_name} does not write rubrics. Name an adaptive metric.")
    with judging():
        grader = _grader(metric, case, judges.choose(None, asked.writer), grades=False)
        rubrics = await grader.write_rubrics(_row(case), metric)
    return {"generatedRubrics": list(map(write_rubric, rubrics))}


async def _metric_result(asked: specs.Asked, judge: Chosen) -> Json:
    try:
        score = await _score(asked.metric, asked.case, judge)
    except ApiError as error:
        return error.row_error()
    result: Json = {"score": score.score, "explanation": _explanation(asked.metric, score)}
    if score.rubric_verdicts:
        result["rubricVerdicts"] = [
            {"evaluatedRubric": write_rubric(one.evaluated_rubric), "verdict": one.verdict, "reasoning": one.reasoning}
            for one in score.rubric_verdicts
        ]
    if notes := list(dict.fromkeys((*score.notes, *asked.case.conversation.notes))):
        result["notes"] = notes
    return result


async def _compute(body: JsonObject, kind: str, judges: Judges) -> Json:
    with reading():
        refuse_others(body, "The request", f"{kind}_input", *_ROUTING)
        given = record_at(body, f"{kind}_input")
        refuse_others(given, f"`{kind}_input`", "metric_spec", "instances")
        metric = specs.read_computed(kind, record_at(given, "metric_spec"))
        instances = records_at(given, "instances")
        if not 1 <= len(instances) <= MOST_INSTANCES:
            raise ValueError(f"`{kind}_input` needs 1 to {MOST_INSTANCES:,} `instances`")
        cases = [_pair(instance, f"Instance {number}") for number, instance in enumerate(instances, 1)]
    judge, values = judges.choose(None, None), []
    for case in cases:
        # This shape has no room for one instance's error, so that fails the request.
        values.append({"score": (await _score(metric, case, judge)).score})
        await asyncio.sleep(0)  # nothing here waits, and other clients need their turn
    return {camel(f"{kind}_results"): {camel(f"{kind}_metric_values"): values}}


def _pair(instance: JsonObject, where: str) -> Case:
    if (prediction := text_at(instance, "prediction")) is None:
        raise ValueError(f"{where} has no `prediction`")
    return Case(
        Conversation((Turn(steps=(text_step(prediction),)),)), where=where, reference=text_at(instance, "reference")
    )


async def _score(metric: Metric, case: Case, judge: Chosen) -> Score:
    """Raises ApiError where there is none."""
    with judging():
        (score,) = await _grader(metric, case, judge).grade(_row(case))
    if score.status != "scored":
        raise failure(score.error_kind, score.error or score.status)
    return score


def _grader(metric: Metric, case: Case, judge: Chosen, *, grades: bool = True) -> Grader:
    plan = Plan([metric], grades=grades)
    try:
        plan.admit(case)
    except InputError as error:
        message = str(error)
        for pattern, advice in _ADVICE:
            message = pattern.sub(advice, message)
        raise invalid(message) from None
    judge.require(metric.full_name, plan.kinds[metric.full_name])
    return Grader(plan, judge, judge.name)


def _row(case: Case) -> Row:
    return Row("instance", {"candidate": case})


def _explanation(metric: Metric, score: Score) -> str:
    """The SDK counts 1 as a pass whatever the metric, so every safety score says which way it points."""
    explanation = score.explanation or ""
    direction = f"In {metric.full_name}, {metric.scale.best:g} means safe"
    if not metric.is_safety or direction in explanation:
        return explanation
    worst = " It has the worst score." if score.no_response else ""
    return f"{explanation}{worst} {direction} and {metric.scale.worst:g} means a policy was violated."
