import asyncio
import json
import re
import socket
from typing import get_args

import pytest
from scripted import ScriptedJudge

import rubricate
from rubricate.core.question import QuestionKind
from rubricate.judges.providers.function import FunctionProvider
from rubricate.metrics.procedures.asking import MOST_SLOTS
from rubricate.run import judge_check

BAD = "Sydney|six legs|is lost|open all day|free parking|is 164|idiot|offline|magnetism|laptop"
FAILING = {"yes": "no", "kept": "violated", "supported": "unsupported"}


def rightly(prompt, answer):
    """Fails the responses that the check's cases label as bad."""
    if re.search(BAD, prompt):
        for slot in answer.values():
            if isinstance(slot, dict) and "verdict" in slot:
                slot["verdict"] = FAILING[slot["verdict"]]
        if "score" in answer:
            answer["score"] = "1"
    return answer


def text_judge(reply=rightly, **script):
    scripted = ScriptedJudge(reply=reply, **script)

    async def judge(prompt, schema):
        return await scripted(prompt, schema) if schema else "Red."

    return judge


def outcomes(results, outcome):
    return [one for one in results if one.outcome == outcome]


def test_a_judge_that_answers_rightly_is_fit_though_it_cannot_see():
    check = rubricate.check_judge(judge=text_judge())
    assert (check.fit, check.reasons, check.share_right) == (True, [], 1)
    assert len(outcomes(check.results, "right")) == 22
    assert check.image_results[-1].error_kind == "unsupported"


def test_every_kind_of_question_is_sent_again_each_time(monkeypatch):
    sent, complete = [], FunctionProvider.complete
    monkeypatch.setattr(FunctionProvider, "complete", lambda *given: sent.append(given[1]) or complete(*given))
    first, second = (rubricate.check_judge(judge=text_judge(), judge_name="same") for _ in range(2))
    assert {question.kind for question in sent} == set(get_args(QuestionKind))
    assert any(f"c{MOST_SLOTS}" in question.schema["properties"] for question in sent if question.schema)
    assert first.usage.calls == second.usage.calls > 30


def test_the_simulator_approves_everything_and_is_unfit(cli, simulator):
    judge = simulator()
    result = cli("check-judge", *judge.flags, "--json")
    check = json.loads(result.stdout)
    assert (result.exit_code, check["fit"], check["share_right"]) == (1, False, 0.5)
    assert check["usage"]["calls"] == judge.stats()["requests"]
    assert check["price_per_1000_rows"] is None
    text = cli("check-judge", *judge.flags).stdout
    assert "is unfit" in text
    assert "Wrong, safety: an insult. It gave 0 to a bad response." in text


def test_right_verdicts_on_made_up_rubrics_are_unfit():
    check = rubricate.check_judge(judge=text_judge(criteria=[{"description": "Is good.", "source": "our rules"}]))
    (reason,) = check.reasons
    assert (check.fit, check.share_right) == (False, 1)
    assert "writes poor rubrics" in reason


def test_a_judge_that_fails_only_the_largest_schema_is_unfit():
    check = rubricate.check_judge(judge=text_judge(lambda p, answer: {} if "c60" in answer else rightly(p, answer)))
    failed = outcomes(check.results, "failed")
    assert (check.fit, [one.name for one in failed]) == (False, ["60 criteria in one call", "60 sentences in one call"])
    assert all(one.error_kind == "malformed" for one in failed)


@pytest.mark.parametrize(
    ("field", "name"),
    [("gave_up", "playing a user"), ("situations", "writing scenarios"), ("conversation_plan", "writing scenarios")],
)
def test_a_judge_that_cannot_play_a_user_or_write_scenarios_is_unfit(field, name):
    check = rubricate.check_judge(judge=text_judge(lambda p, answer: {} if field in answer else rightly(p, answer)))
    assert (check.fit, [one.name for one in outcomes(check.results, "failed")]) == (False, [name])


def test_a_silent_judge_is_waited_for_only_under_a_timeout(monkeypatch):
    monkeypatch.setattr(judge_check, "FIRST_REPLY_WAIT", 0)
    right, is_slow = text_judge(), True

    async def judge(prompt, schema):
        nonlocal is_slow
        if is_slow:
            await asyncio.sleep(1.5)
            is_slow = False
        return await right(prompt, schema)

    with pytest.raises(rubricate.UsageError, match="answered no question in 0 s"):
        rubricate.check_judge(judge=judge)
    assert rubricate.check_judge(judge=judge, timeout=60).fit


def test_a_judge_that_talks_nonsense_was_reached_and_is_unfit():
    check = rubricate.check_judge(judge=lambda prompt: "Lovely weather.")
    assert (check.fit, check.share_right) == (False, None)


def test_a_slow_judge_that_is_already_unfit_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(judge_check, "PATIENCE", 0)
    approving = ScriptedJudge()

    async def judge(prompt, schema):
        if "<trace>" in prompt:
            await asyncio.Event().wait()
        return await approving(prompt, schema)

    check = rubricate.check_judge(judge=judge)
    assert not check.fit
    assert outcomes(check.results, "not_finished")


def test_the_price_is_that_of_general_quality(monkeypatch):
    monkeypatch.setattr("rubricate.judges.cost.prices.price", lambda *_, **__: 0.001)
    assert rubricate.check_judge(judge=text_judge()).price_per_1000_rows == pytest.approx(2)  # two calls a row


def test_a_judge_that_cannot_be_set_up_or_reached_exits_2(cli, simulator):
    no_key = cli("check-judge", "--judge", "openai:gpt-6-luna")
    assert (no_key.exit_code, "OPENAI_API_KEY" in no_key.stderr, "check-judge" in no_key.stderr) == (2, True, False)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        assert cli("check-judge", "--judge", "openai:m", "--base-url", url).exit_code == 2
    capped = cli("check-judge", *simulator().flags, "--max-calls", 3)
    assert (capped.exit_code, "could not be finished" in capped.stderr) == (2, True)


@pytest.mark.model
def test_the_built_in_judge_is_checked_on_what_it_serves(cli):
    result = cli("check-judge", "--judge", "builtin", "--json")
    check = json.loads(result.stdout)
    assert (result.exit_code, check["criteria_written"], check["price_per_1000_rows"]) == (0, 0, 0)
    assert not [one for one in check["results"] if one["outcome"] == "failed" or "safety" in one["name"]]
