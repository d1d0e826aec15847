"""Function judges, votes, the second judge, and which judge gets which question."""

import threading
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from judges.helpers import NO, YES, Run, png, question, scripted, verdicts

from rubricate.core.conversation import Media
from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import record
from rubricate.judges.providers.function import FunctionProvider
from rubricate.judges.router import JudgeRouter
from rubricate.judges.settings import JudgeSettings


def router(**settings):
    return JudgeRouter(JudgeSettings(**settings))


def slot_words(data):
    return [(slot["verdict"], slot["confidence"]) for name, slot in data.items() if name != "grade"]


def test_a_plain_function_gets_the_schema_in_its_prompt():
    judge = scripted(verdicts("no"))
    assert Run([question("Open.", system="Be fair.")], judge=judge).data == [verdicts("no")]
    assert judge.prompts[0].startswith("Be fair.\n\nOpen.\n\nJudge.")
    assert '"enum":["yes","no"]' in judge.prompts[0]


def test_a_function_gets_the_arguments_that_it_names():
    seen = []

    async def judge(prompt, *, schema, messages, media):
        seen.append((prompt, dict(schema), messages, media))
        schema.clear()
        return YES

    asked = question("Open.", media=(Media("image/png", data=png("red")),))
    assert Run([asked], judge=judge).kinds == ["answered"]
    assert seen == [("Open.\n\nJudge.", asked.schema, [{"role": "user", "content": "Open.\n\nJudge."}], [*asked.media])]
    assert Run([asked], judge=scripted(YES)).kinds == ["unsupported"]


def test_a_blocking_function_runs_in_parallel():
    together = threading.Barrier(4, timeout=10)

    def judge(messages):
        together.wait()
        return YES

    assert Run(4, judge=judge, real_time=True).kinds == ["answered"] * 4


def test_a_blocking_function_that_hangs_times_out():
    assert Run(1, judge=lambda prompt: time.sleep(5), timeout=0.02, real_time=True).kinds == ["timeout"]


@pytest.mark.parametrize(
    ("judge", "words"),
    [
        (lambda prompt: {}["total"], "KeyError('total')"),
        (lambda prompt: next(iter(())), "StopIteration"),
        (lambda prompt: None, "returned None"),
    ],
)
def test_a_function_that_fails_is_named(judge, words):
    [error] = Run(1, judge=judge, real_time=True).results
    assert error.kind == "check_error"
    assert words in str(error)


def test_an_unnamed_function_is_not_cached_between_runs():
    first, second = Run(1, judge=scripted(YES)), Run(1, judge=scripted(NO))
    assert first.data != second.data
    assert "judge_name" in second.router.notes()[0]


def test_two_functions_under_one_name_keep_their_own_replies():
    run = Run(1, judge=scripted(verdicts("yes?")), second_judge=scripted(NO), judge_name="mine")
    assert run.data == [verdicts("no")]


def test_votes_are_cached_one_by_one():
    runs = [Run(1, judge=scripted(YES, NO, YES, NO, YES), judge_name="mine", votes=5) for _ in range(2)]
    assert [run.router.usage.calls for run in runs] == [5, 0]
    assert slot_words(runs[1].data[0]) == [("yes", "close")]
    assert len(runs[1].results[0].exchanges) == 5


def test_each_slot_has_its_own_majority_and_the_grade_is_the_median():
    ballots = verdicts("yes", "no", grade="1"), verdicts("yes", "yes", grade="9"), verdicts("yes", "yes", grade="4")
    [data] = Run([question(count=2)], judge=scripted(*ballots), votes=3).data
    assert (slot_words(data), data["grade"]) == ([("yes", "clear"), ("yes", "close")], "4")


@settings(max_examples=60)
@given(st.lists(st.sampled_from(["yes", "no"]), min_size=1, max_size=7))
def test_stopping_early_gives_the_verdict_of_a_full_vote_in_the_fewest_calls(words):
    run = Run(1, judge=scripted(*map(verdicts, words)), votes=len(words))
    lead = words.count("yes") - words.count("no")
    assert run.data[0]["c1"]["verdict"] == ("yes" if lead > 0 else "no" if lead < 0 else None)
    settled = (n for n in range(len(words)) if max(map(words[:n].count, ("yes", "no"))) > len(words) / 2)
    assert run.router.usage.calls == next(settled, len(words))


def test_a_rating_takes_the_median_and_writing_takes_no_vote():
    rating = question(kind="rate", schema=record(score={"type": "number"}))
    assert Run([rating], judge=scripted({"score": 5}, {"score": 1}, {"score": 2}), votes=3).data == [{"score": 2}]
    writing = [question(kind="write_criteria"), question(kind="generate", schema=None)]
    assert Run(writing, judge=scripted(YES), votes=3).router.usage.calls == 2


def test_the_second_judge_decides_only_close_calls():
    second = scripted(verdicts("no", "no", grade="2"))
    asked = [question(count=2)]
    assert Run(asked, judge=scripted(verdicts("yes", "yes")), second_judge=second).data == [verdicts("yes", "yes")]
    assert not second.prompts
    run = Run(asked, judge=scripted(verdicts("yes", "yes?")), second_judge=second)
    assert run.data == [verdicts("yes", "no", grade="2")]
    assert len(run.results[0].exchanges) == 2


def test_the_second_judge_decides_abstentions(monkeypatch):
    monkeypatch.setattr(FunctionProvider, "can_abstain", True)
    assert Run(1, judge=scripted(YES.replace('"yes"', "null")), second_judge=scripted(NO)).data == [verdicts("no")]


def test_a_second_judge_that_fails_fails_the_question():
    second = scripted(JudgeError("refused", "No."))
    assert Run(1, judge=scripted(verdicts("yes?")), second_judge=second).kinds == ["refused"]


def test_rubrics_go_to_the_rubric_judge():
    run = Run([question(kind="write_criteria"), question()], judge=scripted(YES), rubric_judge=scripted(NO))
    assert run.data == [verdicts("no"), verdicts("yes")]


def test_the_built_in_judge_says_how_to_name_another():
    with pytest.raises(UsageError, match=r"cannot serve safety_v1(?s:.*)judge='openai:"):
        router().require("safety_v1", {"policies_kept"})
    assert Run([question(kind="policies_kept")], second_judge=scripted(NO)).data == [verdicts("no")]


def test_an_address_and_a_key_reach_only_their_own_kind(simulator, monkeypatch):
    sim = simulator()
    monkeypatch.setenv("MY_KEY", "secret")
    with pytest.raises(UsageError, match="ANTHROPIC_API_KEY"):
        Run([question(kind="write_criteria")], **sim.options, api_key_env="MY_KEY", rubric_judge="anthropic:claude")
    assert sim.stats()["requests"] == 0
    Run([question(kind="write_criteria")], **sim.options, rubric_judge="openai:writer")
    Run(1, judge=scripted(verdicts("no?")), second_judge="openai:sim", base_url=sim.url)
    assert sim.stats()["requests"] == 2


def test_the_fingerprint_names_the_judges_and_no_secret_or_local_port(monkeypatch):
    monkeypatch.setenv("RUBRICATE_JUDGE", "openai:a")
    assert router(base_url="http://127.0.0.1:8123/v1").fingerprint == "openai:a"
    full = router(
        base_url="https://judge.example/v1?key=secret", rubric_judge="openai:b", second_judge="gemini", votes=3
    )
    assert full.fingerprint == "openai:a, rubrics by openai:b, second judge gemini, 3 votes, at judge.example"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"judge": "gpt-6-luna"}, "does not name a judge"),
        ({"judge": 7}, "or a function"),
        ({"judge": lambda: YES}, r"f\(prompt\)"),
        ({"votes": 0}, "votes="),
        ({"concurrency": 0}, "concurrency="),
        ({"timeout": 0}, "timeout="),
        ({"max_calls": -1}, "max_calls="),
        ({"max_cost": float("nan")}, "max_cost="),
        ({"base_url": "http://127.0.0.1:1/v1"}, "judge='openai:"),
        ({"judge": "openai:a", "base_url": "http://[::1"}, "URL|address"),
        ({"judge": "openai:a", "second_judge": "openai:a"}, "votes="),
        ({"batch": "folder"}, "judge='openai:"),
        ({"judge": "openai:a", "batch_submit": True}, "batch='DIR'"),
    ],
)
def test_a_bad_setting_is_explained(settings, words):
    with pytest.raises(UsageError, match=words):
        router(**settings)
