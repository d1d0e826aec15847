import asyncio
import json
import sqlite3
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from scripted import ScriptedJudge

import rubricate
from rubricate import RubricateError, UsageError
from rubricate.data.cases import read_cases
from rubricate.judges.settings import JudgeSettings
from rubricate.run.answering import answer_cases


def questions(count=4, **more):
    return [{"prompt": f"q{number}", "reference": f"Q{number}", **more} for number in range(count)]


def shout(prompt):
    return prompt.upper()


def run(target, rows=None, metric="exact_match", **options):
    return rubricate.evaluate(rows or questions(), metric, targets=target, **options)


def test_two_targets_from_a_file_are_decided_on(cli, jsonl):
    Path("two.py").write_text(
        "print('loading')\ndef old(q): return q\nasync def new(q):\n print('thinking')\n return q.upper()"
    )
    flags = ["--target", "two.py:old", "--target", "next=two.py:new", "--gate", "latency.p95<=5", "--out", "r.jsonl"]
    done = cli("run", jsonl(questions(20)), "-m", "exact_match", *flags, "--json")
    [decision] = json.loads(done.stdout)["decisions"]
    assert (done.exit_code, decision["candidate"], decision["decision"]) == (0, "next", "ship")
    lines = [json.loads(line) for line in Path("r.jsonl").read_text().splitlines()]
    assert {(line["candidate"], line["score"]) for line in lines} == {("old", 0), ("next", 1)}
    assert all(line["latency"] >= 0 for line in lines)


def test_a_target_sees_nothing_of_the_answer():
    seen = []

    def app(messages, row, session_id):
        seen.append((messages, row, session_id))
        return "new"

    hidden = ["reference", "response", "expected_tools", "Gold Answer", "label", "human_score", "old_response"]
    row = dict.fromkeys(hidden, "SECRET") | {"prompt": "Hi", "rubrics": ["SECRET"], "plan": "pro", "output_format": "a"}
    row |= {"metadata": {"expected": "SECRET", "lang": "fr"}, "extra": '{"answer": "SECRET", "n": 1}'}
    chat = [{"role": role, "content": text} for role, text in (("user", "Hi"), ("assistant", "SECRET"))]
    result = run(app, [row, {"messages": chat, "reference": "SECRET"}], tries=2)
    assert "SECRET" not in repr(seen)
    assert {"plan": "pro", "output_format": "a", "metadata": {"lang": "fr"}, "extra": '{"n":1}'} in [s[1] for s in seen]
    assert [messages for messages, _, _ in seen] == [chat[:1]] * 4
    assert len({session for _, _, session in seen}) == 4
    assert {row["response"] for row in result.to_rows()} == {"new"}


def test_context_and_steps_come_back():
    call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    steps = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "1", "content": "found"}]

    def app(messages):
        return {"response": "It is so.", "context": ["It is so."], "messages": messages + steps}

    history = [{"role": "user", "content": "q0"}, {"role": "assistant", "content": "Earlier."}]
    [score] = run(app, questions(1, history=history), "grounding", judge=ScriptedJudge()).scores
    assert score.case.context == ("It is so.",)
    assert [[step.text for step in turn.steps] for turn in score.case.conversation.turns] == [
        ["Earlier."],
        [None, "It is so."],
    ]
    assert score.case.turn.steps[0].calls[0].result == "found"


def test_inputs_are_checked_before_the_answer_unless_only_it_can_bring_them():
    with pytest.raises(UsageError, match="has no reference"):
        run(lambda prompt: pytest.fail("called"), [{"prompt": "Hi"}])
    result = run(shout, metric="grounding", judge=ScriptedJudge())
    assert all(score.score is None and "returned no context" in score.error for score in result.scores)


@pytest.mark.parametrize(
    ("returned", "cause"),
    [(None, "returned None"), ({"answer": "x"}, "a dict of answer"), ({"error": "full"}, "full"), (object(), "object")],
)
def test_what_is_no_answer_is_no_score(returned, cause):
    [score] = run(lambda prompt: returned, questions(1)).scores
    assert (score.score, score.error_kind) == (None, "app_error")
    assert cause in score.error


def test_only_a_transient_failure_is_asked_again():
    calls = Counter()

    async def app(prompt):
        calls[prompt] += 1
        if prompt == "q0":
            raise KeyError("order")
        if prompt == "q1" and calls[prompt] == 1:
            raise ConnectionResetError
        if prompt == "q2":
            await asyncio.sleep(60)
        if prompt == "q3":
            raise asyncio.CancelledError
        return prompt.upper()

    result = run(app, target_timeout=0.2)
    assert calls == {"q0": 1, "q1": 2, "q2": 1, "q3": 1}
    assert [score.score for score in result.scores] == [None, 1, None, None]
    assert "KeyError: 'order' (test_functions.py, line" in result.scores[0].error
    assert "no answer in 0.2 s" in result.scores[2].error
    assert result.exit_status == 3


def test_an_app_that_exits_fails_its_row():
    assert "lambda raised SystemExit: 0" in run(lambda prompt: sys.exit(0), questions(1)).scores[0].error


def test_an_app_that_always_fails_stops_the_run():
    calls = []
    with pytest.raises(RubricateError, match=r"first 10 questions.*ZeroDivisionError"):
        run(lambda prompt: calls.append(prompt) or 1 / 0, questions(500))
    assert len(calls) < 60


def test_latency_leaves_out_the_queue_and_concurrency_is_held():
    running, most = set(), []

    async def app(prompt):
        running.add(prompt)
        most.append(len(running))
        await asyncio.sleep(0.02)
        running.remove(prompt)
        return prompt

    started = time.perf_counter()
    scores = run(app, questions(20), target_concurrency=2).scores
    assert max(most) == 2
    assert 20 * 0.019 <= sum(score.latency for score in scores) <= 2 * (time.perf_counter() - started)


def test_grading_begins_before_answering_ends():
    judge, judged = ScriptedJudge(), []

    async def app(prompt):
        await asyncio.sleep(0.005)
        judged.append(len(judge.judging))
        return prompt

    run(app, questions(30), "general_quality", judge=judge, target_concurrency=1)
    assert judged[-1] > 0


def test_tries_give_pass_rates_and_share_rubrics():
    calls = Counter()

    async def app(prompt):
        calls[prompt] += 1
        text = "oops" if prompt == "q0" and calls[prompt] == 2 else prompt.upper()
        return {"messages": [{"role": "system", "content": f"It is {calls[prompt]} pm."}], "response": text}

    result = run(app, tries=3)
    [summary] = result.summary_metrics
    assert (summary.pass_any_try, summary.pass_every_try) == (1, 0.75)
    assert [score.attempt for score in result.scores] == [1, 2, 3] * 4
    judge = ScriptedJudge()
    assert run({"a": app, "b": shout}, metric="general_quality", judge=judge, tries=3).complete
    assert len(judge.writing) == 4


def test_a_saved_baseline_joins_without_ids_whatever_was_retrieved():
    rows = [{"prompt": "Sum up.", "reference": "A", "context": f"doc {number}"} for number in range(6)]

    def app(word):
        return lambda prompt, row: {"response": row["context"][0], "context": [word]}

    run(app("before"), rows, out="base.jsonl")
    result = run(app("after"), rows[:1:-1], baseline="base.jsonl", gates="exact_match not worse")
    pairs = [[score.case.response for score in row if score.case] for row in result.joined_scores().rows]
    assert sorted(pair for pair in pairs if len(pair) == 2) == [[f"doc {number}"] * 2 for number in range(2, 6)]
    assert result.exit_status == 0


def test_a_dry_run_calls_no_app(simulator):
    options = simulator().options | {"dry_run": True, "tries": 2}
    result = run(lambda prompt: pytest.fail("called"), metric=["general_quality", "grounding"], **options)
    assert result.estimate.calls == 4 + 8 + 8


def test_no_app_is_asked_once_the_cap_is_reached(simulator):
    calls = []
    options = simulator().options | {"max_calls": 4}
    result = run(lambda prompt: calls.append(prompt) or "Hi", questions(300), "general_quality", **options)
    assert len(calls) < 100
    assert result.scores[-1].error_kind == "budget"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tries": 2}, "needs an app to run"),
        ({"gates": "latency<=2"}, "needs an app to time"),
        ({"target": shout, "tries": 0}, "1 or more"),
        ({"target": shout, "resume": True, "cache": False}, "needs the cache"),
        ({"target": "gpt"}, "A target is FILE.py:NAME"),
        ({"target": "json:decoder"}, "must be a function or an ADK agent"),
        ({"target": lambda: 1}, "called as f"),
        ({"targets": ["a=json:dumps", "a=json:loads"]}, "a name of its own"),
        ({"target": {"url": "http://127.0.0.1", "header": {}}}, "Did you mean 'headers'"),
        ({"targets": {"m": {"model": "openai:x", "temperature": "hot"}}}, "the target m: temperature must be a number"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        rubricate.evaluate(questions(response="x"), "exact_match", **options)


KILLED_APP = """
import os, signal
def answer(prompt):
    with open("calls", "a") as log:
        log.write(prompt + " ")
    if prompt == "q20" and os.path.exists("kill"):
        os.remove("kill")
        os.kill(os.getpid(), signal.SIGKILL)
    return {!r}
"""


def test_resume_after_a_kill_repeats_only_what_was_in_flight(spawn, jsonl):
    flags = ["run", jsonl(questions(40)), "-m", "exact_match", "--target", "app.py:answer", "--out", "r.jsonl"]

    def go(version, *more):
        Path("app.py").write_text(KILLED_APP.format(version))
        Path("calls").write_text("")
        status = spawn(*flags, "--target-concurrency", 2, *more).wait()
        return status, set(Path("calls").read_text().split())

    def responses():
        return Counter(score.case.response for score in rubricate.read_results("r.jsonl"))

    assert go("first")[0] == 0
    Path("kill").touch()
    status, before = go("the second")
    assert status == -9
    status, after = go("the second", "--resume")
    assert (status, len(before | after)) == (0, 40)
    assert "q20" in before & after and len(before & after) <= 2
    assert responses() == {"the second": 40}  # nothing of the first run
    assert len(go("a third version")[1]) == 40
    assert responses() == {"a third version": 40}


def test_resume_takes_nothing_from_another_app_or_other_questions():
    def saying(text):
        return lambda prompt: text

    def said(text, rows):
        return {score.case.response for score in run({"app": saying(text)}, rows, resume=True).scores}

    assert said("a", questions()) == {"a"}
    assert said("b", questions()) == {"b"}
    assert {score.case.response for score in run(shout, questions(1), resume=True).scores} == {"Q0"}
    assert {score.case.response for score in run(shout, [{"prompt": "x", "reference": "y"}], resume=True).scores} == {
        "X"
    }


def test_a_store_of_a_later_release_is_refused(tmp_path):
    run(shout, cache=tmp_path)
    database = sqlite3.connect(tmp_path / "answers.sqlite")
    assert database.execute("PRAGMA user_version").fetchone() == (1,)
    database.execute("PRAGMA user_version = 99")
    database.close()
    with pytest.raises(UsageError, match="later release"):
        run(shout, cache=tmp_path)


def test_cases_can_be_answered_without_grading():
    answers = asyncio.run(answer_cases(read_cases(questions(2)), shout, JudgeSettings()))
    assert (answers.name, [case.response for case in answers.cases]) == ("shout", ["Q0", "Q1"])


async def blocking(prompt):
    time.sleep(0.15)
    return prompt.upper()


def test_a_plain_functions_latency_leaves_out_the_wait_for_a_busy_loop():
    result = run([shout, blocking])
    assert max(one.latency for one in result.scores if one.candidate == "shout") < 0.15


def test_under_a_latency_gate_no_target_runs_during_a_rivals_call():
    running, overlaps = Counter(), set()

    def app(name):
        async def answer(prompt):
            running[name] += 1
            overlaps.add((len(+running), running[name] > 1))
            await asyncio.sleep(0.001)
            running[name] -= 1
            return prompt.upper()

        return answer

    result = run({"old": app("old"), "new": app("new")}, questions(40), gates="latency<=60")
    assert (overlaps, result.decisions[0].decision) == ({(1, False), (1, True)}, "ship")


def test_json_stays_valid_when_the_apps_child_process_prints(spawn, jsonl, tmp_path):
    app = tmp_path / "loud.py"
    app.write_text("import os\ndef answer(prompt):\n    os.system('echo noise')\n    return prompt.upper()\n")
    process = spawn("run", jsonl(questions()), "-m", "exact_match", "--target", f"{app}:answer", "--json")
    stdout, stderr = process.communicate()
    assert json.loads(stdout)["summary_metrics"][0]["mean_score"] == 1
    assert stderr.count("noise") == 4


def test_a_null_response_is_named_and_a_rows_assertions_are_withheld():
    seen = []

    def silent(prompt, row):
        seen.append(row)
        return {"response": None}

    (score,) = run(silent, questions(1, assertions="Q0", checks="Q0", correct="Q0", shop="Leeds")).scores
    assert (seen, score.error) == ([{"shop": "Leeds"}], "silent returned no answer: its `response` is null.")


@pytest.mark.parametrize("reply", [{"response": (word for word in "ab")}, {"response": "Q0", "context": [object()]}])
def test_an_objects_repr_is_not_graded(reply):
    (score,) = run(lambda prompt: reply, questions(1)).scores
    assert (score.score, score.error_kind) == (None, "app_error")
    assert "where text belongs" in score.error


def test_what_an_app_says_on_catching_its_timeout_is_not_graded():
    async def apologetic(prompt):
        try:
            await asyncio.sleep(60)
        except BaseException:
            return "Sorry."

    (score,) = run(apologetic, questions(1), target_timeout=0.01).scores
    assert (score.score, "gave no answer in" in score.error) == (None, True)


def test_files_go_where_they_were_named_though_the_app_changes_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "elsewhere").mkdir()
    run(lambda prompt: monkeypatch.chdir(tmp_path / "elsewhere") or "Q0", out="out.jsonl", markdown="out.md")
    assert {path.name for path in tmp_path.glob("out*")} == {"out.jsonl", "out.md"}
