"""Which judge a run had: its address, and the model that answered."""

import asyncio
import itertools
import json
from collections import Counter

import pytest
from judges.helpers import NO, YES, Run, question, scripted

from rubricate.core.errors import UsageError
from rubricate.judges.providers.base import Reply
from rubricate.judges.providers.hosted.openai import OpenaiProvider
from rubricate.judges.router import JudgeRouter
from rubricate.judges.settings import JudgeSettings


def router(**settings):
    return JudgeRouter(JudgeSettings(**settings))


def models(run):
    return [result.exchanges[0].model for result in run.results]


@pytest.fixture
def served(monkeypatch):
    """served(["a", "b"], 5) is a run of five questions, at one address whose replies name those models in turn."""
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")

    def run(names, questions, seconds=lambda model: 0.01, **settings):
        names = itertools.cycle(names) if isinstance(names, list) else names

        async def complete(self, question, max_tokens):
            model = next(names)
            await asyncio.sleep(seconds(model))
            return Reply(YES, model=model)

        monkeypatch.setattr(OpenaiProvider, "complete", complete)
        asked = questions if isinstance(questions, int) else map(question, questions)
        return Run(asked, **{"judge": "openai:m", "concurrency": 4} | settings)

    return run


def test_the_address_tells_servers_apart_and_holds_no_key(monkeypatch):
    urls = ["http://127.0.0.1:8001/v1", "http://127.0.0.1:8002/v1", "http://127.0.0.1:8001/b/v1"]
    routers = [router(judge="openai:m", base_url=url) for url in urls]
    assert {one.fingerprint for one in routers} == {"openai:m"}
    assert len({one.address for one in routers}) == 3
    monkeypatch.setenv("OPENAI_BASE_URL", "http://me:secret@127.0.0.1:8001/v1/?key=secret")
    assert router(judge="openai:m").address == routers[0].address
    assert router(judge="openai:m", rubric_judge="openai:m").address == routers[0].address
    for role in ("rubric_judge", "second_judge"):
        assert len({router(base_url=url, **{role: "openai:m"}).address for url in urls}) == 3


def test_the_address_of_a_function_is_its_code():
    first, same, other = (router(judge=scripted(reply)) for reply in (YES, YES, NO))
    assert first.fingerprint == other.fingerprint
    assert first.address == same.address != other.address


@pytest.mark.parametrize("judge", ["builtin", "openai:m", scripted(YES)])
def test_a_name_stands_for_any_judge(judge):
    named = router(judge=judge, judge_name="ours")
    assert (named.fingerprint, named.address) == ("ours", None)
    with pytest.raises(UsageError, match="judge_name= must be a name"):
        router(judge=judge, judge_name=" ")


def test_the_model_that_answered_is_cached_with_its_reply(simulator):
    sim = simulator("--model", "m-2026")
    live, cached = Run(2, **sim.options), Run(2, **sim.options)
    assert models(live) == models(cached) == ["m-2026"] * 2
    assert (cached.router.usage.calls, cached.router.notes()) == (0, [])


def test_the_command_line_takes_a_name(simulator, cli, jsonl, tmp_path):
    data, out = jsonl([{"prompt": "Say it.", "response": "That.", "reference": "It."}]), tmp_path / "out.jsonl"
    judge = ["--judge", "openai:m", "--base-url", simulator().url, "--judge-name", "ours"]
    assert cli("run", data, "-m", "final_response_match", *judge, "--out", out).exit_code == 0
    lines = map(json.loads, out.read_text().splitlines())
    assert [line["fingerprint"]["judge"] for line in lines if "fingerprint" in line] == ["ours"]


def test_after_a_change_the_earlier_models_replies_are_misses_in_this_and_later_runs(served):
    served(["a"], 100)
    changed = served(["b"], [*range(100, 130), 0])
    assert set(models(changed)) == {"b"}
    assert "now answered by b, not a" in changed.router.notes()[0]
    later = served(["b"], 100)
    assert (set(models(later)), later.router.usage.calls, later.router.notes()) == ({"b"}, 99, [])
    back = served(["a"], [*range(200, 230), 0])
    assert set(models(back)) == {"a"}
    assert "now answered by a, not b" in back.router.notes()[0]


def test_a_reply_that_was_on_its_way_does_not_undo_a_change(served):
    served(["a"], 1)
    names = itertools.chain(["a"], itertools.repeat("b"))
    run = served(names, range(1, 9), seconds=lambda model: 5 if model == "a" else 0.01)
    assert models(run) == ["a"] + ["b"] * 7
    assert "now answered by b" in run.router.notes()[0]
    assert served(["b"], 9).router.usage.calls == 2


@pytest.mark.parametrize("names", [["a", "b"], ["a", "a", "a", "b"], list("abcdefgh"), list(map(str, range(500)))])
def test_a_server_that_alternates_is_not_asked_again(served, names):
    first = served(names, [*range(200), *range(200)])
    assert first.router.usage.calls == 200
    assert "judge_name" in first.router.notes()[0]
    again = served(names, 210)
    assert again.router.usage.calls == 10
    assert "several models" in again.router.notes()[0]


def test_a_model_that_joins_the_others_costs_few_calls(served):
    served(["a", "b"], 500)
    assert served(["c", "a", "b"], [*range(500, 504), *range(500)]).router.usage.calls < 50


def test_under_a_name_every_cached_reply_stands(served):
    served(["a"], 50)
    named = served(["b"], [*range(50, 80), *range(50)], judge_name="ours")
    assert (set(models(named)), named.router.usage.calls, named.router.notes()) == ({None}, 30, [])
    assert set(models(served(["b"], 50))) == {"b"}


def test_a_reply_whose_model_is_unknown_stays_a_hit(served):
    served([None], 10)
    served(["a"], [10])
    served(["b"], [11])
    assert served(["b"], 10).router.usage.calls == 0


def test_a_batch_reply_names_its_model_and_is_requested_again_after_a_change(served, tmp_path):
    def answer(model):
        [request] = map(json.loads, (tmp_path / "requests.jsonl").read_text().splitlines())
        body = {"model": model, "choices": [{"message": {"content": YES}, "finish_reason": "stop"}]}
        line = {"custom_id": request["custom_id"], "response": {"body": body}}
        (tmp_path / "responses.jsonl").write_text(json.dumps(line))

    served([], 1, batch=tmp_path)
    answer("a")
    assert models(served([], 1, batch=tmp_path)) == ["a"]
    served(["b"], [1])
    assert served([], 1, batch=tmp_path).kinds == ["pending"]
    answer("b")
    assert models(served([], 1, batch=tmp_path)) == ["b"]


@pytest.mark.parametrize("strangers", [3, 2], ids=["every vote", "all but the last vote"])
def test_batch_replies_of_another_model_give_no_comparison(cli, jsonl, tmp_path, strangers):
    rows = [{"id": number, "prompt": f"Question {number}?", "reference": "Yes"} for number in range(3)]
    sides = [jsonl([row | {"response": f"SIDE-{side}"} for row in rows], f"{side}.jsonl") for side in "ab"]
    folder = tmp_path / "batch"
    flags = ["-m", "final_response_match", "--judge", "openai:m", "--base-url", "http://127.0.0.1:1/v1"]
    asked = Counter()
    while True:
        result = cli("run", *sides, *flags, "--votes", 3, "--batch", folder)
        if not (folder / "requests.jsonl").exists():
            break
        with (folder / "responses.jsonl").open("w") as file:
            for request in map(json.loads, (folder / "requests.jsonl").read_text().splitlines()):
                asked[prompt := str(request["body"]["messages"])] += 1
                model = "other" if "SIDE-b" in prompt and asked[prompt] <= strangers else "m"
                choice = {"message": {"content": NO if asked[prompt] == 2 else YES}, "finish_reason": "stop"}
                response = {"body": {"model": model, "choices": [choice]}}
                print(json.dumps({"custom_id": request["custom_id"], "response": response}), file=file)
    assert "Cannot compare" in result.output
