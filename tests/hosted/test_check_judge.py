"""Every schema that metrics use, as each provider sends it."""

import json
from types import SimpleNamespace

import pytest
from hosted.vendors import openai

import rubricate
from tools.sim_judge import Instances

APPROVING = SimpleNamespace(array_len=1, string="Seen.", random_values=False)


def approve(vendor, request):
    try:
        schema = vendor.schema(request.json)
    except KeyError:
        return vendor.reply("Red.")
    answer = Instances(schema, APPROVING, None).build(schema)
    if "situations" in answer:  # Anthropic is told their number only in words
        answer["situations"] = ["One.", "Another."]
    return vendor.reply(json.dumps(answer))


def check_at(server, vendor, **options):
    return rubricate.check_judge(judge=f"{vendor.kind}:m", base_url=server.url, api_key_env="JUDGE_KEY", **options)


def test_a_rejected_kind_of_question_is_reported_in_the_services_words(server):
    def answer(request):
        return openai.error(400, "Too many states.") if b"core_task" in request.data else approve(openai, request)

    server.answer = answer
    failed = [one for one in check_at(server, openai).results if one.outcome == "failed"]
    assert any(one.name.startswith("general_quality") for one in failed)
    assert all("Too many states." in one.reason for one in failed)


def test_a_judge_that_goes_down_is_not_called_unfit(server):
    server.answer = lambda request: approve(openai, request) if len(server.requests) < 3 else openai.error(503, "Down.")
    with pytest.raises(rubricate.UsageError, match="could not be finished"):
        check_at(server, openai, outage_wait=0.1, concurrency=1)


def test_a_judge_that_goes_down_after_two_mistakes_is_not_called_unfit(server, monkeypatch):
    monkeypatch.setattr("rubricate.run.judge_check.PATIENCE", 0)

    def answer(request):
        is_up = b"Sydney" in request.data or b"six legs" in request.data
        return approve(openai, request) if is_up and len(server.requests) < 13 else openai.error(503, "Down.")

    server.answer = answer
    with pytest.raises(rubricate.UsageError, match="could not be finished"):
        check_at(server, openai, outage_wait=0.1)


def test_every_question_of_the_check_fits_the_vendors_types(server, vendor):
    server.answer = lambda request: approve(vendor, request)
    check = check_at(server, vendor)
    assert [one for one in check.results if one.outcome == "failed"] == []
    assert check.image_results[-1].outcome in ("right", "wrong")
    for request in server.requests:
        vendor.check(request.json)
        assert vendor.kind not in ("gemini", "vertex", "anthropic") or b'"maxItems"' not in request.data
