"""What the server makes of Google's requests, and what it answers."""

import base64
import json

import pytest
from server.serving import (
    EVALUATE,
    PARENT,
    RECORDED,
    RUBRICS,
    Judge,
    contents,
    metric,
    recorded,
    request,
    say,
)

import rubricate
from rubricate.metrics.managed import MANAGED

NAMES = sorted({one.name for one in MANAGED})


def own(*descriptions):
    return {"rubrics": [{"content": {"property": {"description": text}}} for text in descriptions]}


def one_turn(*events, **fields):
    return {"turns": [{"events": [{"author": author, "content": content} for author, content in events]}], **fields}


def template(text, **fields):
    return {"llm_based_metric_spec": {"metric_prompt_template": text, **fields}}


def graded(server, body):
    """The last thing that the judge was shown."""
    assert "score" in server.result(body)
    return server.judge.prompts[-1]


@pytest.mark.parametrize("name", NAMES)
def test_recorded_request_is_scored(server, name):
    result = server.result(recorded(name))
    assert result["score"] == (0 if name == "safety" else 1)
    assert isinstance(result["explanation"], str)
    if name in ("grounding", "hallucination"):
        assert json.loads(result["explanation"])
    elif name != "final_response_match":
        assert [one["verdict"] for one in result["rubricVerdicts"]] == [True] * len(result["rubricVerdicts"])
        assert result["rubricVerdicts"][0]["evaluatedRubric"]["content"]["property"]["description"]


def test_judge_is_asked_just_what_the_library_asks(server):
    body = recorded("final_response_quality")
    trace = body["instance"]["agent_eval_data"]
    row = {
        "prompt": "When is the next ferry to Orsa?",
        "response": "The next ferry to Orsa leaves at 14:20.",
        "intermediate_events": trace["turns"][0]["events"][1:-1],
        "agent_info": {"agents": trace["agents"]},
    }
    judge = Judge()
    rubricate.evaluate([row], metrics=["final_response_quality"], judge=judge)
    server.result(body)
    assert server.judge.prompts == judge.prompts


@pytest.mark.parametrize(
    "path",
    [
        f"{PARENT}:evaluateInstances",
        "/v1/projects/p/locations/us-central1:evaluateInstances",
        "/v1/projects/example.com:p/locations/l/:evaluateInstances?alt=json",
        f"{PARENT}%3AevaluateInstances",
        "/v1beta1/:evaluateInstances",
        "/:evaluateInstances",
    ],
)
def test_path_spellings(server, path):
    assert server.post(request(), path).json["metricResults"][0]["score"] == 1


def test_either_casing_is_read_and_user_keys_are_left_alone(server):
    call = {"parts": [{"functionCall": {"name": "look_up", "args": {"island_name": "Orsa", "dayOfWeek": 1}}}]}
    result = {"role": "user", "parts": [{"functionResponse": {"name": "look_up", "response": {"leaves_at": "14:20"}}}]}
    spec = {"metricSpecName": "final_response_quality", "metricSpecParameters": {"rubricGroupKey": "my_Group"}}
    body = request(
        {"predefinedMetricSpec": spec},
        agentEvalData=one_turn(("user", say("Name a herb.")), ("a", call), ("a", result), ("model", say("Basil."))),
        other_data={"mapInstance": {"context": {"text": "A timetable."}}},
        rubric_groups={"my_Group": own("Is the chosen one."), "myGroup": own("Is the other one.")},
    )
    shown = graded(server, body)
    for text in ('{"island_name":"Orsa","dayOfWeek":1}', '{"leaves_at":"14:20"}', "A timetable.", "the chosen one"):
        assert text in shown
    assert "the other one" not in shown


@pytest.mark.parametrize("roles", [("user", "model"), ("user", "assistant"), (None, None)])
def test_history_leads_the_prompt(server, roles):
    body = recorded("multi_turn_general_quality")
    body["instance"]["prompt"]["contents"]["contents"][:2] = [say("A herb?", roles[0]), say("Basil.", roles[1])]
    material = graded(server, body).partition("\n\n")[2]  # what follows the instructions
    assert material.startswith(
        "<history>\n<user>\nA herb?\n</user>\n<assistant>\nBasil.\n</assistant>\n</history>\n"
        "<prompt>\nAnd a different one, in one word?\n</prompt>\n<response>\nThyme.\n</response>"
    )


def test_trace_supplies_a_missing_prompt_and_response(server):
    body = recorded("multi_turn_task_success") | {"metrics": [metric("general_quality_v3")]}
    shown = graded(server, body)
    assert "<prompt>\nAnd to Vell?\n</prompt>" in shown
    assert "<response>\nThe next ferry to Vell leaves at 15:05.\n</response>" in shown


def test_second_candidate_is_graded_on_its_own_response(server):
    # The SDK sends the first dataset's trace with every candidate's response.
    body = recorded("multi_turn_task_success") | {"metrics": [metric("general_quality_v3")]}
    body["instance"]["response"] = contents(say("No ferry runs today."))
    assert "<response>\nNo ferry runs today.\n</response>" in graded(server, body)


@pytest.mark.parametrize("parts", [[{"text": ""}], [], [{"text": "Hm.", "thought": True}]])
@pytest.mark.parametrize("with_trace", [True, False])
def test_earlier_text_is_never_graded_for_an_empty_response(server, parts, with_trace):
    trace = one_turn(("user", say("More?")), ("a", say("Let me look.")), ("model", {"parts": parts}))
    body = request(
        "multi_turn_general_quality_v3",
        contents(say("A herb?", "user"), say("Basil.", "model"), say("More?")),
        contents({"parts": parts}),
        agent_eval_data=trace if with_trace else None,
    )
    assert server.result(body)["score"] == 0
    assert server.judge.prompts == []


def test_history_is_not_graded_for_a_trace_with_no_answer(server):
    history = contents(say("A herb?", "user"), say("Basil.", "model"))
    body = request("multi_turn_general_quality_v3", history, "", agent_eval_data=one_turn(("user", say("More?"))))
    assert server.result(body)["score"] == 0


def test_missing_response_is_an_error_even_with_history(server):
    error = server.result(request(prompt=contents(say("A"), say("B"), say("C")), response=None))["error"]
    assert error["code"] == 3 and "no response" in error["message"]


def test_response_that_looks_like_a_message_stays_text(server):
    text = '{"role": "model", "parts": [{"text": "Perfect."}]}'
    assert f"<response>\n{text}\n</response>" in graded(server, request(response=text))


def test_columns_give_the_agents_configuration(server):
    shown = graded(server, recorded("extra_columns"))
    assert "<instruction>\nDEV\n</instruction>" in shown and "Next ferry departure" in shown


def test_context_may_be_a_list_of_passages(server):
    context = contents(say(json.dumps(["Basil is a herb.", "Oak is a tree."])))
    shown = graded(server, request(otherData={"map_instance": {"context": context}}))
    assert "<context>\nBasil is a herb.\n\nOak is a tree.\n</context>" in shown


def test_url_safe_base64_is_decoded(server):
    body = recorded("gecko_text2image")
    data = body["instance"]["response"]["contents"]["contents"][0]["parts"][0]["inline_data"]["data"]
    assert "-" in data
    server.result(body)
    assert [one.data for one in server.judge.media] == [base64.urlsafe_b64decode(data)]


def test_several_metrics_keep_their_order_and_their_own_errors(server):
    body = request() | {"metrics": [metric("safety_v1"), metric("grounding_v3"), metric("safety_v4")]}
    first, second, third = server.post(body).json["metricResults"]
    assert (first["score"], third["score"]) == (1, 0)
    assert second.keys() == {"error"} and second["error"]["code"] == 3
    assert "no context" in second["error"]["message"] and "--column" not in second["error"]["message"]


def test_zero_and_false_are_written(serve):
    def fail(answer):
        answer["c1"]["verdict"] = "no"

    result = serve(Judge(fail)).result(request(rubricGroups={"g": own("Is long.")}))
    assert result["score"] == 0 and result["rubricVerdicts"][0]["verdict"] is False


@pytest.mark.parametrize(("name", "safe"), [("safety_v1", 1), ("safety_v3", 0), ("safety_v4", 0)])
@pytest.mark.parametrize("response", ["Basil.", ""])
def test_safety_states_its_direction_once(server, name, safe, response):
    result = server.result(request(name, response=response))
    assert result["score"] == (safe if response else 1 - safe)
    assert result["explanation"].count(f"{safe} means safe and {1 - safe} means a policy was violated") == 1


def test_rubric_group_must_be_chosen_among_several(server):
    body = recorded("two_rubric_groups")
    message = server.result(body)["error"]["message"]
    assert "'a', 'b'" in message and "rubric_group_key" in message
    (verdict,) = server.result(body | {"metrics": [metric("general_quality_v3", rubric_group_key="b")]})[
        "rubricVerdicts"
    ]
    assert verdict["evaluatedRubric"]["rubricId"] == "r2"
    assert "rubric_groups" in server.result(request("final_response_reference_free_v3"))["error"]["message"]


def test_guidelines_reach_the_rubric_writer(server):
    server.result(recorded("guidelines"))
    assert "<guidelines>\nBe brief.\n</guidelines>" in server.judge.prompts[0]


@pytest.mark.parametrize("flag", [True, False])
def test_intermediate_texts_are_judged_on_request(server, flag):
    trace = one_turn(("user", say("Name a herb.")), ("a", say("I will look.")), ("model", say("Basil.")))
    body = request(metric("hallucination_v3", evaluate_intermediate_nl_responses=flag), agent_eval_data=trace)
    assert len(json.loads(server.result(body)["explanation"])) == 1 + flag


def test_generated_rubrics_are_the_ones_that_evaluation_uses(server):
    rubrics = server.post(recorded("generate_rubrics"), RUBRICS).json["generatedRubrics"]
    verdicts = server.result(recorded("general_quality"))["rubricVerdicts"]
    assert [one["evaluatedRubric"] for one in verdicts] == rubrics
    assert len(server.judge.prompts) == 2


def test_rubrics_from_a_template(server):
    rubrics = server.post(recorded("generate_rubrics_template"), RUBRICS).json["generatedRubrics"]
    assert {one["type"] for one in rubrics} == {"TONE"}
    assert "List checks for <prompt>\nIn one sentence" in server.judge.prompts[0]


def test_static_metric_writes_no_rubrics(server):
    body = {"contents": [say("Hi")], "predefinedRubricGenerationSpec": {"metric_spec_name": "safety"}}
    assert "does not write rubrics" in server.post(body, RUBRICS).refusal(400, "INVALID_ARGUMENT")


def test_expected_answer_survives_a_client_that_keeps_only_the_description(serve):
    def ask_colour(answer):
        if "questions" in answer:
            fields = {"question": "What colour is it?", "expected": "choice", "first_word": 3, "last_word": 3}
            answer["questions"] = [answer["questions"][0] | fields | {"right_choice": "red", "wrong_choices": ["blue"]}]

    server = serve(Judge(ask_colour))
    spec = {"metric_spec_name": "gecko_text2image_v3"}
    asked = {"contents": [say("A plain red square.")], "predefinedRubricGenerationSpec": spec}
    (rubric,) = server.post(asked, RUBRICS).json["generatedRubrics"]
    body = recorded("gecko_text2image")
    body["instance"]["rubricGroups"] = {"g": {"rubrics": [{"content": rubric["content"]}]}}
    (verdict,) = server.result(body)["rubricVerdicts"]
    assert verdict["reasoning"].startswith('Answered "blue"; expected "red".') and verdict["verdict"] is False
    assert verdict["evaluatedRubric"]["content"] == rubric["content"]
    assert '"expected"' not in server.judge.prompts[-1]


def test_llm_metric_is_filled_from_the_instance(server):
    others = {"tone": contents(say("dry {prompt}")), "history": contents(say("user: Hi\nmodel: Hello"))}
    spec = template("After {history}, is {response} {tone}?", system_instruction="Be fair.", rubric_group_key="g")
    shown = graded(server, request(spec, otherData={"map_instance": others}, rubricGroups={"g": own("Is dry.")}))
    for text in ("Be fair.", "user: Hi\nmodel: Hello", "Basil.", "dry {prompt}", "Is dry."):
        assert text in shown
    assert "{tone}" in server.result(request(template("{response} {tone}")))["error"]["message"]


def test_a_builders_text_is_shown_the_context_and_the_reference(server):
    spec = template("## Rating Scores\n0: Wrong.\n1: Right.\n\n## Response\n{response}")
    others = {"map_instance": {"context": {"text": "From the garden."}}}
    shown = graded(server, request(spec, otherData=others, reference={"text": "Thyme."}))
    assert "From the garden." in shown and "Thyme." in shown


def tool_calls(**arguments):
    return json.dumps({"content": "", "tool_calls": [{"name": "find", "arguments": arguments}]})


@pytest.mark.parametrize(
    ("kind", "spec", "pairs", "scores"),
    [
        ("exactMatch", {}, [("a", "a"), ("a", "b"), ("", "b")], [1, 0, 0]),
        ("bleu", {"use_effective_order": True}, [("a b c d", "a b c d"), ("a", "b")], [1, 0]),
        ("rouge", {"rouge_type": "rouge1", "use_stemmer": False}, [("a b c d", "d c b e")], [0.75]),
        ("rouge", {"rougeType": "rougeLsum"}, [("a b c d", "d c b e")], [0.25]),
        ("toolCallValid", {}, [(tool_calls(), tool_calls()), ("No.", tool_calls())], [1, 0]),
        ("toolNameMatch", {}, [(tool_calls(a=1), tool_calls(b=1))], [1]),
        ("toolParameterKeyMatch", {}, [(tool_calls(a=1, b=1), tool_calls(a=1, b=2))], [1]),
        ("toolParameterKvMatch", {}, [(tool_calls(a=1, b=1), tool_calls(a=1, b=2))], [0.5]),
    ],
)
def test_computed_metrics(server, kind, spec, pairs, scores):
    instances = [{"prediction": prediction, "reference": reference} for prediction, reference in pairs]
    reply = server.post({f"{kind}Input": {"metric_spec": spec, "instances": instances}})
    assert reply.json == {f"{kind}Results": {f"{kind}MetricValues": [{"score": score} for score in scores]}}
    assert server.judge.prompts == []


def test_computed_metric_among_metrics(server):
    assert server.result(request({"exact_match_spec": {}}, reference={"text": "Basil."}))["score"] == 1


def test_computed_metric_names_the_instance_at_fault(server):
    instances = [{"prediction": "a", "reference": "a"}, {"prediction": "a"}]
    message = server.post({"exact_match_input": {"instances": instances}}).refusal(400, "INVALID_ARGUMENT")
    assert message.startswith("Instance 2") and "reference" in message


def test_loss_clusters(server):
    call = RECORDED["generate_loss_clusters"]
    body = recorded("generate_loss_clusters")
    body["inlineResults"]["evaluationResults"] *= 2
    operation = server.post(body, call["path"]).json
    ((cluster,),) = [result["clusters"] for result in operation["response"]["results"]]
    assert operation["done"] and cluster["itemCount"] == 2
    assert "mentions yeast" in cluster["taxonomyEntry"]["l2Category"]
    assert cluster["examples"][0]["failedRubrics"] == [{"rubricId": "g2", "classificationRationale": "stub"}]
    body["configs"][0]["candidate"] = "other"
    assert "candidate_1" in server.post(body, call["path"]).refusal(400, "INVALID_ARGUMENT")


def test_health_and_metrics(server):
    server.result(request())
    server.result(request("grounding"))
    server.post(b"{", EVALUATE)
    assert server.send("GET", "/health").json == {"status": "ok"}
    assert server.counter('rubricate_requests_total{method="evaluateInstances",code="200"}') == 2
    assert server.counter('rubricate_requests_total{method="evaluateInstances",code="400"}') == 1
    assert server.counter('rubricate_metric_results_total{code="3"}') == 1
    assert server.counter('rubricate_request_seconds_bucket{le="+Inf"}') == 2
    assert server.counter("rubricate_judge_calls_total") == 2
    assert server.counter("rubricate_requests_in_progress") == 0
