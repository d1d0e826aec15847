import json
import os
import re
import subprocess
import urllib.request
from collections import defaultdict
from pathlib import Path

import pytest
from scripted import ScriptedJudge
from scripted_user import user

import rubricate
from rubricate import RubricateError, UsageError

METRICS = ["multi_turn_task_success", "multi_turn_tool_use_quality", "multi_turn_trajectory_quality"]
AGENTS_PYTHON = os.environ.get("TEST_AGENTS_PYTHON")
FRAMEWORKS = Path(__file__).with_name("frameworks.py")
INSTRUCTION = "You cancel orders. Confirm first."

needs_frameworks = pytest.mark.skipif(not AGENTS_PYTHON, reason="TEST_AGENTS_PYTHON is not set; see .ci/run")


def scenarios(count=2):
    return [
        {
            "starting_prompt": "Cancel my order.",
            "conversation_plan": f"PLAN: you want order A{number} cancelled. Give its number only when you are asked.",
            "session_inputs": {"state": {"customer": f"c{number}"}},
        }
        for number in range(count)
    ]


def reply_to(said):
    if len(said) < 3:
        return {"response": ["Which order?", f"Cancel {said[-1]}?"][len(said) - 1]}
    call = {"id": "1", "type": "function", "function": {"name": "cancel", "arguments": json.dumps({"order": said[1]})}}
    steps = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "1", "content": "RESULT"}]
    return {"response": f"Done: {said[1]}", "messages": steps}


def agent(messages):
    return reply_to([message["content"] for message in messages if message["role"] == "user"])


def play(target=agent, rows=None, metrics=METRICS[0], **options):
    options = {"user": user, "judge": ScriptedJudge()} | options
    return rubricate.evaluate(rows or scenarios(), metrics, targets=target, **options)


def said(score):
    return [turn.user for turn in score.case.conversation.turns]


def completion(content):
    return {"choices": [{"message": {"content": json.dumps(content)}, "finish_reason": "stop"}]}


def answer_batch():
    path = Path("batch/requests.jsonl")
    requests = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    with open("batch/responses.jsonl", "a") as file:
        for one in requests:
            body = completion(user(one["body"]["messages"][-1]["content"]))
            print(json.dumps({"custom_id": one["custom_id"], "response": {"body": body}}), file=file)
    return len(requests)


def test_the_user_sees_no_tools_and_the_agent_no_plan():
    prompts, given = [], []
    result = play(
        lambda messages, row: given.append((messages, row)) or agent(messages),
        user=lambda prompt: prompts.append(prompt) or user(prompt),
    )
    assert [said(score) for score in result.scores] == [["Cancel my order.", f"A{n}", "Yes."] for n in (0, 1)]
    assert {score.case.stop_reason for score in result.scores} == {"user_done"}
    assert "Done: A0" in "".join(prompts) and "RESULT" not in "".join(prompts)
    assert "PLAN" not in repr(given)


def test_last_words_are_delivered():
    def hasty(prompt):
        return user(prompt) | ({"done": True, "gave_up": True} if "Cancel A0?" in prompt else {})

    [score] = play(rows=scenarios(1), user=hasty).scores
    assert (score.case.response, score.case.stop_reason) == ("Done: A0", "user_gave_up")


def test_an_agent_that_stalls_is_stopped_and_graded():
    result = play(lambda messages: "Which order?", max_turns=4, judge=ScriptedJudge({"": "no"}))
    assert {(len(said(one)), one.case.stop_reason, one.score) for one in result.scores} == {(4, "max_turns", 0)}


@pytest.mark.parametrize("message", [None, "", scenarios()[0]["conversation_plan"]])
def test_the_users_faults_are_not_the_agents(message):
    def faulty(prompt):
        return "no JSON" if message is None else user(prompt) | {"message": message}

    [score] = play(rows=scenarios(1), user=faulty).scores
    assert (score.score, score.error_kind, said(score)) == (None, "user_error", ["Cancel my order."])


@pytest.mark.parametrize("metric", [METRICS[0], "multi_turn_general_quality", "final_response_quality"])
def test_candidates_and_tries_share_the_scenarios_rubrics_and_are_compared(metric):
    judge = ScriptedJudge()
    targets = {"old": lambda messages: "Done nothing." if len(messages) > 1 else "Sure?", "new": agent}
    result = play(targets, scenarios(3), metric, judge=judge, tries=2)
    assert result.complete and len(result.comparisons) == 1
    assert len({(score.id, score.fingerprint.rubrics, score.prompt_key) for score in result.scores}) == 3
    assert len(judge.writing) == 3 * (2 if metric == METRICS[0] else 1)
    assert all("PLAN" in prompt and "Yes." not in prompt for prompt in judge.writing)


def test_a_saved_baseline_joins_on_the_scenario_and_rubrics_can_be_written_first(cli, jsonl, simulator):
    play(lambda messages: "Done.", scenarios(4), out="base.jsonl")
    result = play(rows=scenarios(4)[::-1], baseline="base.jsonl")
    assert [len({score.case.plan for score in row}) for row in result.joined_scores().rows] == [1] * 4
    assert cli("rubrics", jsonl(scenarios()), "-m", METRICS[0], "--out", "r.jsonl", *simulator().flags).exit_code == 0
    judge = ScriptedJudge()
    assert play(rubrics="r.jsonl", judge=judge).complete and not judge.writing


def test_a_scenario_needs_an_agent_and_a_model_to_play_it():
    with pytest.raises(UsageError, match="is a scenario, which needs an agent"):
        rubricate.evaluate(scenarios(), METRICS[0])
    with pytest.raises(UsageError, match="cannot play their user"):
        rubricate.evaluate(scenarios(), "trajectory_single_tool_use:cancel", target=agent)


def test_the_user_is_under_the_cache_caps_and_dry_run(server):
    model = server(lambda body: completion(user(body["messages"][-1]["content"])))
    options = {"metrics": "trajectory_single_tool_use:cancel", "user": None, "judge": "openai:u", "base_url": model.url}
    assert play(lambda messages: pytest.fail("called"), dry_run=True, **options).estimate.calls == 2 * 4
    assert {score.error_kind for score in play(max_calls=2, **options).scores} == {"budget"}
    assert len(model.seen) == 2
    assert play(**options).complete and play(**options).usage.calls == 0
    assert len(model.seen) == 6


BATCH = {"user": "openai:u", "batch": "batch"}


def test_a_batch_goes_on_in_the_servers_session_and_sends_no_turn_twice(server):
    sessions = defaultdict(list)

    def handle(body):
        sessions[body["session_id"]].append(body["prompt"])
        reply = reply_to(sessions[body["session_id"]])
        return reply | {"response": f"{reply['response']} #{len(app.seen)}"}  # never the same twice

    app = server(handle)
    for _ in range(3):
        assert {score.error_kind for score in play(app.url, resume=True, **BATCH).scores} == {"pending"}
        assert answer_batch() == 2
    result = play(app.url, metrics=METRICS, resume=True, **BATCH)
    assert sorted(sessions.values()) == [["Cancel my order.", f"A{n}", "Yes."] for n in (0, 1)]
    assert [score.score is None for score in result.scores] == [False] * 6
    assert result.scores[0].case.turn.steps[0].calls[0].arguments == {"order": "A0"}


MEMORY = defaultdict(list)


def stateful(prompt, session_id):
    MEMORY[session_id].append(prompt)
    return reply_to(MEMORY[session_id])


def test_a_batch_says_when_it_asks_again():
    assert any("will be again in each round" in note for note in play(**BATCH).notes)
    for _ in range(3):
        answer_batch()
        MEMORY.clear()  # as in a new process
        result = play(stateful, resume=True, **BATCH)
    assert [score.case.response for score in result.scores] == ["Done: A0", "Done: A1"]
    assert any("played again from the start: 2" in note for note in result.notes)


def test_scenarios_are_drafted_to_a_new_file_and_can_be_played(cli, simulator):
    Path("system.txt").write_text("You cancel orders.")
    flags = ["scenarios", "--system", "system.txt", "--count", 3, "--out", "s.csv", *simulator().flags]
    assert "Calls: 4," in cli(*flags, "--dry-run").stdout and not Path("s.csv").exists()
    assert cli(*flags, "--batch", "batch").exit_code == 3 and Path("batch/requests.jsonl").exists()
    assert cli(*flags).exit_code == 0
    done = {"progress": "", "message": "", "done": True, "gave_up": False}
    assert [score.case.stop_reason for score in play(rows="s.csv", user=lambda _: done).scores] == ["user_done"] * 3
    again = cli(*flags)
    assert again.exit_code == 2 and "already there" in again.stderr


def test_drafting_shows_the_agent_and_asks_for_different_kinds():
    judge = ScriptedJudge()
    rows = rubricate.scenarios(system="RULES", tools=[{"name": "refund"}], guidelines="IDS", count=4, judge=judge)
    assert [list(row) for row in rows] == [["id", "title", "starting_prompt", "conversation_plan"]] * 4
    assert all(word in prompt for prompt in judge.writing for word in ("RULES", "refund", "IDS"))
    assert len({re.search(r"Situation \d \((.*?)\)", prompt)[1] for prompt in judge.writing[1:]}) == 4
    with pytest.raises(UsageError, match="Describe the agent"):
        rubricate.scenarios(judge=judge)
    with pytest.raises(RubricateError, match="No scenarios were written"):
        rubricate.scenarios(system="RULES", judge=lambda prompt: "No.", out="s.jsonl")
    assert not Path("s.jsonl").exists()


def with_frameworks(*arguments):
    quiet = {"OTEL_SDK_DISABLED": "true", "NO_GCE_CHECK": "true", "PYDANTIC_AI_NO_BANNER": "1"}
    environment = os.environ | quiet | {"PYTHONPATH": str(Path(rubricate.__file__).parents[1])}
    command = [AGENTS_PYTHON, "-m", "rubricate", *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@needs_frameworks
def test_real_agents_go_through_three_turns_and_the_three_metrics(server, simulator, jsonl):
    judge = simulator()

    def model(body):
        if body["model"] == "user":
            return completion(user(body["messages"][-1]["content"]))
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"{judge.url}/chat/completions", json.dumps(body).encode()
        ) as response:
            return json.load(response)

    app = server(lambda body: agent(body["messages"]))
    targets = [f"{FRAMEWORKS}:adk_agent", f"{FRAMEWORKS}:pydantic_agent", f"http={app.url}"]
    flags = [*(f"--target={one}" for one in targets), *(f"--metric={one}" for one in METRICS), "--out", "r.jsonl"]
    models = ["--judge", "openai:sim", "--user", "openai:user", "--base-url", server(model).url]
    done = with_frameworks("run", jsonl(scenarios()), *flags, *models, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(json.loads(done.stdout)["comparisons"]) == 2 * 3
    scores = list(rubricate.read_results("r.jsonl"))
    assert [score.status for score in scores] == ["scored"] * 2 * 3 * 3
    for score in scores:
        number, case = int(score.id[-1]) - 1, score.case
        assert said(score) == ["Cancel my order.", f"A{number}", "Yes."]
        assert [len(turn.steps) for turn in case.conversation.turns] == [1, 1, 2]
        assert case.turn.steps[0].calls[0].arguments == {"order": f"A{number}"}
        if score.candidate != "http":
            assert (case.response, case.conversation.system) == (f"Done: A{number} of c{number}", INSTRUCTION)
    [tool] = scores[0].case.conversation.tools
    assert (tool.name, tool.parameters["properties"]["order"]["type"]) == ("cancel", "string")


@needs_frameworks
def test_an_adk_session_outlives_the_rounds_of_a_batch_and_takes_a_history(jsonl):
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Which order?"}]
    data = jsonl([*scenarios(1), {"history": history, "prompt": "B7"}])
    flags = ["-m", "trajectory_single_tool_use:cancel", "--user", "openai:u", "--max-turns", 3, "--out", "r.jsonl"]
    for status in (3, 3, 0):
        done = with_frameworks("run", data, f"--target={FRAMEWORKS}:adk_agent", *flags, "--batch", "batch", "--resume")
        assert done.returncode == status, done.stdout + done.stderr
        answer_batch()
    assert [score.case.response for score in rubricate.read_results("r.jsonl")] == ["Done: A0 of c0", "Cancel B7?"]
    assert Path("cancelled").read_text() == "A0\n"


@needs_frameworks
def test_scenarios_are_drafted_from_an_adk_agent():
    done = with_frameworks("scenarios", f"--target={FRAMEWORKS}:adk_agent", "--judge", "openai:m", "--batch", "batch")
    assert done.returncode == 3, done.stderr
    assert all(words in Path("batch/requests.jsonl").read_text() for words in (INSTRUCTION, "Cancels an order."))
