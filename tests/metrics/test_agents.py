import json

import pytest
from scripted import ScriptedJudge, passage

from rubricate import UsageError, evaluate

RUBRIC_METRICS = [
    "final_response_quality",
    "tool_use_quality",
    "multi_turn_task_success",
    "multi_turn_tool_use_quality",
    "multi_turn_trajectory_quality",
]
PARAMETERS = {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": PARAMETERS}} for name in ("price", "order")]


def call(call_id, name, arguments):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}


def trace(order=None, prices=("tea", "jam"), padding="", after=()):
    messages = [
        {"role": "system", "content": f"Reply in French.{padding}"},
        {"role": "user", "content": "What do tea and jam cost?"},
        {
            "role": "assistant",
            "content": "Let me look.",
            "reasoning_content": "the shop is shut",
            "tool_calls": [call(item, "price", {"item": item}) for item in prices],
        },
        *({"role": "tool", "tool_call_id": item, "content": f"{item}: {len(item)} euros"} for item in prices),
        {"role": "assistant", "content": "Both cost three euros."},
        {"role": "user", "content": "Order the tea."},
        {"role": "assistant", "content": None, "tool_calls": [order or call("o", "order", {"item": "tea"})]},
        {"role": "tool", "tool_call_id": "o", "content": '{"error": "out of stock"}'},
        {"role": "assistant", "content": "It is booked."},
        *after,
    ]
    return {"messages": messages, "tools": TOOLS}


def test_the_five_rubric_metrics_share_the_goals_and_the_trace():
    judge = ScriptedJudge()
    result = evaluate([trace()], RUBRIC_METRICS, judge=judge)
    assert [score.score for score in result.scores] == [1] * 5
    assert judge.calls == 11
    assert len({prompt.partition("</trace>")[0] for prompt in judge.judging}) == 1


def test_the_writer_sees_the_user_and_the_configuration_but_not_the_agents_work():
    judge = ScriptedJudge()
    evaluate([trace()], RUBRIC_METRICS, judge=judge)
    assert all("Order the tea." in prompt for prompt in judge.writing)
    assert sum("Reply in French." in prompt for prompt in judge.writing) == 5
    assert not any(words in prompt for prompt in judge.writing for words in ("booked", "euros", "out of stock"))


def test_a_withdrawn_goal_reaches_the_writer_as_such():
    goals = {"goals": [{"goal": "Order jam.", "status": "withdrawn"}, {"goal": "Order tea.", "status": "standing"}]}
    judge = ScriptedJudge(reply=lambda _, answer: goals if "goals" in answer else answer)
    evaluate([trace()], ["multi_turn_task_success"], judge=judge)
    assert "(withdrawn) Order jam." in judge.writing[1]


def test_the_judge_sees_results_and_never_thoughts():
    judge = ScriptedJudge()
    evaluate([trace()], [*RUBRIC_METRICS, "hallucination", "general_quality"], judge=judge)
    assert all("out of stock" in prompt and "Reply in French." in prompt for prompt in judge.judging)
    assert not any("shop is shut" in prompt or "\nNone\n" in prompt for prompt in judge.writing + judge.judging)


def test_the_order_of_parallel_calls_changes_no_question():
    judge = ScriptedJudge()
    evaluate({"a": [trace()], "b": [trace(prices=("jam", "tea"))]}, RUBRIC_METRICS, judge=judge)
    assert judge.calls == 11


@pytest.mark.parametrize("name", ["tool_use_quality", "multi_turn_tool_use_quality"])
@pytest.mark.parametrize(
    "broken", [("buy", {"item": "tea"}), ("order", {}), ("order", {"item": 7}), ("order", '{"item": [1,')]
)
def test_a_broken_call_fails_in_code_whatever_the_judge_says(name, broken):
    (score,) = evaluate([trace(order=call("o", *broken))], [name], judge=ScriptedJudge()).scores
    (failed,) = [verdict for verdict in score.rubric_verdicts if not verdict.verdict]
    assert (score.score, failed.steps) == (0.5, (3,))
    assert broken[0] in failed.reasoning


def test_a_broken_call_is_reported_beside_supplied_rubrics():
    rows = [trace(order=call("o", "buy", {}))]
    result = evaluate(rows, ["tool_use_quality"], judge=ScriptedJudge(), rubrics=["Checks prices."])
    assert any("broken call" in note for note in result.notes)
    assert "Step 3, buy" in result.scores[0].explanation


def test_calling_no_tool_can_pass():
    row = {"prompt": "Hello!", "developer_instruction": "Be kind.", "tool_declarations": [], "intermediate_events": []}
    assert evaluate([row], ["tool_use_quality"], judge=ScriptedJudge()).scores[0].score == 1


def test_a_claimed_action_is_a_standing_criterion_of_task_success():
    judge = ScriptedJudge({"borne out": {"verdict": "no", "steps": [4, 3]}})
    (score,) = evaluate([trace()], ["multi_turn_task_success"], judge=judge).scores
    assert score.score < 1
    assert [verdict.steps for verdict in score.rubric_verdicts if not verdict.verdict] == [(3, 4)]


def test_a_step_that_does_not_exist_is_not_passed_on():
    judge = ScriptedJudge({"borne out": {"steps": [40]}})
    (score,) = evaluate([trace()], ["multi_turn_task_success"], judge=judge).scores
    assert score.score is None
    assert "step 40" in score.error


def test_trajectory_rubrics_cover_each_dimension():
    (score,) = evaluate([trace()], ["multi_turn_trajectory_quality"], judge=ScriptedJudge()).scores
    types = [verdict.evaluated_rubric.type for verdict in score.rubric_verdicts]
    assert types == ["causal_validity", "efficiency", "robustness"]


@pytest.mark.parametrize(("criteria_per_call", "calls"), [(None, 1), (2, 3)])
def test_a_long_trace_gets_one_call_unless_fewer_criteria_a_call_are_asked_for(criteria_per_call, calls):
    judge = ScriptedJudge({"Rule 4": "no"})
    rubrics = [f"Rule {number}" for number in range(5)]
    rows = [trace(padding=" Be kind." * 1000)]
    (score,) = evaluate(
        rows, ["multi_turn_task_success"], judge=judge, rubrics=rubrics, criteria_per_call=criteria_per_call
    ).scores
    assert [verdict.verdict for verdict in score.rubric_verdicts] == [True, True, True, True, False]
    assert judge.calls == calls
    assert all(schema == judge.schemas[0] for schema in judge.schemas)


def test_hallucination_rests_on_tool_results():
    def reply(prompt, answer):
        slot = {"verdict": "contradictory", "passages": [], "against": [passage(prompt, "out of stock")]}
        return {"c1": answer["c1"] | slot}

    judge = ScriptedJudge(reply=reply)
    after = [{"role": "user", "content": "Thanks for booking it."}]
    (score,) = evaluate([trace(after=after)], ["hallucination"], judge=judge).scores
    (event,) = json.loads(score.explanation)
    (sentence,) = event["explanation"]
    assert (score.score, event["score"], event["response"]) == (0, 0, "It is booked.")
    assert sentence["supporting_excerpt"] is None
    assert "out of stock" in sentence["contradicting_excerpt"]
    assert (score.rubric_verdicts[0].verdict, score.rubric_verdicts[0].steps) == (False, (3, 4))
    assert "Thanks for booking" not in judge.judging[0]
    with pytest.raises(TypeError):
        passage(judge.judging[0], "Both cost three euros")


def test_intermediate_texts_and_the_disputed_label():
    judge = ScriptedJudge({"Both cost": "disputed", "Let me": "no_rad"})
    (score,) = evaluate([trace()], ["hallucination"], judge=judge, evaluate_intermediate_nl_responses=True).scores
    events = json.loads(score.explanation)
    assert ([event["score"] for event in events], score.score, judge.calls) == ([1, 0, 1], 2 / 3, 1)
    assert events[1]["explanation"][0]["supporting_excerpt"]
    assert events[1]["explanation"][0]["contradicting_excerpt"]


def test_a_trace_may_end_on_a_tool_message_if_its_last_turn_has_an_answer():
    row = trace()
    del row["messages"][-1]
    metrics = [*RUBRIC_METRICS, "hallucination"]
    assert [score.score for score in evaluate([row], metrics, judge=ScriptedJudge()).scores] == [None] * 6
    last_request = [message for message in row["messages"] if message["role"] == "user"][-1]
    row["messages"].remove(last_request)
    result = evaluate([row], metrics, judge=ScriptedJudge())
    assert [score.score for score in result.scores] == [1] * 6
    assert result.scores[-1].sentences[0].sentence == "Both cost three euros."


def test_a_missing_tool_list_is_noted_until_it_is_supplied():
    rows = [{"messages": trace()["messages"]}]
    assert any("tool" in note for note in evaluate(rows, ["tool_use_quality"], judge=ScriptedJudge()).scores[0].notes)
    assert not evaluate(rows, ["tool_use_quality"], judge=ScriptedJudge(), tools=TOOLS).scores[0].notes


def test_a_trace_with_missing_history_is_not_graded_as_whole():
    answer = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    cut = {"previous_response_id": "resp_1", "input": "Go on.", "output": [answer]}
    whole, partial = evaluate([trace(), cut], ["multi_turn_task_success"], judge=ScriptedJudge()).scores
    assert (whole.score, partial.score) == (1, None)
    with pytest.raises(UsageError, match="not whole"):
        evaluate([cut], ["multi_turn_task_success"], judge=ScriptedJudge())
