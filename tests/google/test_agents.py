import json
import os
import subprocess
from pathlib import Path

import pytest
from scripted import ScriptedJudge
from scripted_user import user

import rubricate
from rubricate import Client, UsageError, types

AGENTS_PYTHON = os.environ.get("TEST_AGENTS_PYTHON")
HERE = Path(__file__).parent
METRICS = ["multi_turn_task_success", "multi_turn_tool_use_quality", "multi_turn_trajectory_quality"]
SCENARIOS = [
    {"starting_prompt": "Cancel my order.", "conversation_plan": f"PLAN: have order A{n} cancelled."} for n in range(2)
]
INFO = {"agents": {"shop": {"instruction": "RULES", "tools": [{"function_declarations": [{"name": "refund"}]}]}}}


def careful(messages):
    said = [message["content"] for message in messages if message["role"] == "user"]
    return "Which order?" if len(said) == 1 else f"Done: {said[-1]}"


def hasty(messages):
    return "Done."


@pytest.mark.skipif(not AGENTS_PYTHON, reason="TEST_AGENTS_PYTHON is not set; see .ci/run")
def test_a_real_adk_agent_gives_googles_columns_which_can_be_graded(tmp_path):
    paths = os.pathsep.join(map(str, [Path(rubricate.__file__).parents[1], HERE.parent, HERE.parent / "targets"]))
    done = subprocess.run(
        [AGENTS_PYTHON, HERE / "adk_inference.py"],
        input=json.dumps(SCENARIOS),
        env=os.environ | {"PYTHONPATH": paths, "OTEL_SDK_DISABLED": "true", "NO_GCE_CHECK": "true"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    out = json.loads(done.stdout)
    (name, (single,)), (_, played), (_, cut) = out["single"], out["played"], out["cut"]
    assert (name, single["response"], single["intermediate_events"]) == ("shop", "Which order?", [])
    assert [row["response"] for row in played] == ["Done: A0 of Ann", "Done: A1 of Ann"]
    assert [(len(row["agent_data"]["turns"]), row["scenario_stop_reason"]) for row in cut] == [(2, "max_turns")] * 2
    call, result = (types.Event(**event).content.parts[0] for event in played[0]["intermediate_events"])
    assert (call.function_call.args, result.function_response.name) == ({"order": "A0"}, "cancel")
    assert types.AgentData(**played[0]["agent_data"]).agents["shop"].instruction.startswith("You cancel")

    metrics = [*METRICS, "final_response_quality", "tool_use_quality"]
    scores = rubricate.evaluate(tmp_path / "inference_results.jsonl", metrics, judge=ScriptedJudge()).scores
    assert [score.status for score in scores] == ["scored"] * 10
    conversation = scores[0].case.conversation
    assert [turn.user for turn in conversation.turns] == ["Cancel my order.", "A0", "Yes."]
    assert [tool.name for tool in conversation.tools] == ["cancel"]
    assert "A0 of Ann" in str(conversation.turns[2].steps[0].calls[0].result)
    assert rubricate.evaluate([single], "final_response_quality", judge=ScriptedJudge()).complete

    judge = ScriptedJudge()
    Client(judge=judge).evals.generate_conversation_scenarios(agent_info=out["info"], config={"count": 1})
    assert all(words in judge.writing[0] for words in ("Confirm first", "Cancels an order"))


@pytest.mark.parametrize("rows", [SCENARIOS, [types.EvalCase(user_scenario=one) for one in SCENARIOS]])
def test_candidates_share_the_rubrics_of_a_scenario_and_its_goal(rows):
    datasets = [rubricate.run_inference(rows, agent=one, judge=user) for one in (careful, hasty)]
    judge = ScriptedJudge()
    result = rubricate.evaluate([datasets[0], datasets[1].eval_dataset_df], METRICS[0], judge=judge)
    assert [(one.status, len(one.case.conversation.turns)) for one in result.scores] == [
        ("scored", 2),
        ("scored", 1),
    ] * 2
    assert len(judge.writing) == 2 * 2  # goals and criteria, once for each scenario
    assert all("PLAN" in prompt and "Which order" not in prompt for prompt in judge.writing)


def test_a_failed_call_and_a_providers_own_stay_so_in_the_columns():
    def agent(prompt):
        calls = [{"type": "server_tool_use", "id": "1", "name": "search", "input": {}}]
        calls += [{"type": "tool_use", "id": "2", "name": "find", "input": {}}]
        failure = {"type": "tool_result", "tool_use_id": "2", "content": "No such order.", "is_error": True}
        said = [("assistant", calls), ("user", [failure]), ("assistant", "Sorry.")]
        return {"messages": [{"role": role, "content": content} for role, content in said]}

    dataset = rubricate.run_inference([{"prompt": "Find it.", "reference": "Sorry."}], agent=agent)
    (score,) = rubricate.evaluate(dataset, "exact_match").scores
    calls = [(call.name, call.built_in, call.is_error) for call in score.case.turn.steps[0].calls]
    assert (score.score, calls) == (1, [("search", True, False), ("find", False, True)])


def test_a_played_dataset_is_played_again_from_its_start():
    first = rubricate.run_inference(SCENARIOS, agent=careful, judge=user)
    again = rubricate.run_inference(first, agent=hasty, judge=user)
    assert "Which order" not in json.dumps(again.to_rows())
    assert rubricate.evaluate([first, again], METRICS[0], judge=ScriptedJudge()).complete


@pytest.mark.parametrize("kind", ["app_error", "user_error"])
def test_a_failed_conversation_is_unjudged_with_its_cause(kind, tmp_path):
    def agent(messages):
        return 1 / 0 if kind == "app_error" and messages[-1]["content"] == "A1" else careful(messages)

    def player(prompt):
        return "No." if kind == "user_error" and "A1" in prompt else user(prompt)

    with pytest.warns(UserWarning, match="1 of 2 rows got no response"):
        dataset = rubricate.run_inference(SCENARIOS, agent=agent, judge=player)
    dataset.eval_dataset_df.to_csv(tmp_path / "rows.csv", index=False)
    whole = rubricate.run_inference(SCENARIOS, agent=careful, judge=user)
    for source in (dataset, tmp_path / "rows.csv"):
        result = rubricate.evaluate({"whole": whole, "own": source}, METRICS[0], judge=ScriptedJudge())
        assert [score.error_kind for score in result.scores] == [None, None, None, kind]


def test_the_simulator_is_the_model_named_only_if_its_server_is_too(tmp_path):
    config = {"user_simulator_config": types.UserSimulatorConfig(model_name="gemini-2.5-flash")}
    with pytest.warns(UserWarning, match="gemini-2.5-flash, is not used"):
        assert not rubricate.run_inference(SCENARIOS, agent=careful, judge=user, config=config).errors
    evals = Client(judge="openai:judge", base_url="http://127.0.0.1:9/v1").evals
    config = {"user_simulator_config": {"model_name": "openai/player", "max_turn": 2}}
    with pytest.warns(UserWarning, match="No app was called|taken to last"):
        dataset = evals.run_inference(src=SCENARIOS, agent=lambda messages: 1 / 0, config=config, dry_run=True)
    assert dataset.to_rows() == SCENARIOS and dataset.estimate.calls == 2
    with pytest.warns(UserWarning, match="batch"):
        evals.run_inference(src=SCENARIOS, agent=hasty, config=config, batch=tmp_path)
    requests = map(json.loads, (tmp_path / "requests.jsonl").read_text().splitlines())
    assert [request["body"]["model"] for request in requests] == ["player"] * 2


def test_scenarios_are_drafted_from_agent_info_and_can_be_played():
    judge = ScriptedJudge()
    config = types.evals.UserScenarioGenerationConfig(count=3, generation_instruction="ANGRY", environment_data="IDS")
    dataset = Client(judge=judge).evals.generate_conversation_scenarios(agent_info=INFO, config=config)
    assert all(word in prompt for prompt in judge.writing for word in ("RULES", "refund", "ANGRY", "IDS"))
    assert list(dataset.eval_dataset_df["starting_prompt"]) == [
        c.user_scenario.starting_prompt for c in dataset.eval_cases
    ]
    done = {"progress": "", "message": "", "done": True, "gave_up": False}
    played = rubricate.run_inference(dataset, agent=hasty, judge=lambda prompt: done)
    assert [row["scenario_stop_reason"] for row in played.to_rows()] == ["user_done"] * 3


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda e: e.run_inference(src=SCENARIOS, agent="projects/1/locations/l/reasoningEngines/2"), "Google hosts"),
        (lambda e: e.run_inference(src=SCENARIOS, agent=hasty, model=hasty), "either a model"),
        (lambda e: e.run_inference(src=SCENARIOS, model=hasty), "as agent="),
        (lambda e: e.run_inference(src=SCENARIOS, agent=hasty), "cannot play their user"),
        (
            lambda e: e.run_inference(src=[{"prompt": "a"}], agent=hasty, config={"user_simulator_config": {}}),
            "needs rows",
        ),
        (lambda e: e.generate_conversation_scenarios(agent="projects/1/x", config={}), "agent_info="),
    ],
)
def test_refusals(call, words):
    with pytest.raises(UsageError, match=words):
        call(Client().evals)
