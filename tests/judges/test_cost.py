import json
import random

import pytest
from judges.helpers import YES, Run, question, scripted

import rubricate
from rubricate.core.errors import UsageError
from rubricate.core.question import STRING, record
from rubricate.judges.cost.prices import price
from rubricate.judges.providers.hosted import hosted_provider, openai
from rubricate.judges.router import JudgeRouter
from rubricate.judges.settings import JudgeSettings

MODEL = "openai:gpt-6.2-sol"


@pytest.fixture
def priced(simulator, monkeypatch):
    """A simulator that stands at OpenAI's own address, so that its prices apply."""

    def start(*flags):
        sim = simulator(*flags)
        monkeypatch.setattr(openai, "HOME", sim.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
        sim.options["judge"] = MODEL
        return sim

    return start


def test_a_cap_on_calls_counts_retries_and_the_run_resumes(simulator):
    sim = simulator("--latency-ms", 20, "--fault=malformed=0.2")
    run = Run(150, **sim.options, max_calls=100, concurrency=64)
    assert sim.stats()["requests"] == run.router.usage.calls == 100
    assert set(run.kinds) == {"answered", "budget"}
    assert run.router.stopped.kind == "budget"
    assert Run(150, **sim.options).router.usage.cached == run.kinds.count("answered")


def test_a_cap_that_is_just_enough_does_not_stop_the_run():
    run = Run(50, judge=scripted(YES), max_calls=50)
    assert (set(run.kinds), run.router.stopped) == ({"answered"}, None)


def test_a_cap_on_cost_is_nearly_reached_and_never_passed(priced):
    # Long replies, so that 64 calls in flight would pass the cap by far.
    sim = priced("--latency-ms", 5, "--string", "x" * 1400, "--fault=malformed=0.1")
    run = Run(300, **sim.options, max_cost=0.2, concurrency=64)
    assert 0.19 < run.router.usage.cost <= 0.2
    assert run.router.stopped.kind == "budget"
    assert sim.stats()["peak_concurrency"] > 1


def test_a_small_cap_is_spent_on_whole_rows(simulator):
    rows = [{"prompt": f"Name fruit number {number}.", "response": "Apple."} for number in range(100)]
    result = rubricate.evaluate(rows, metrics=["general_quality"], **simulator().options, max_calls=20)
    assert result.summary_metrics[0].num_cases_valid >= 8


def test_a_run_reports_what_it_spent(priced):
    from genai_prices import Usage, calc_price

    usage = Run(10, **priced().options).router.usage
    listed = calc_price(Usage(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens), "gpt-6.2-sol")
    assert usage.cost == pytest.approx(float(listed.total_price))
    assert usage.cost > 0


@pytest.mark.parametrize(("kind", "vendor"), [("openai", "openai"), ("anthropic", "anthropic"), ("gemini", "google")])
def test_every_price_is_the_listed_one_on_both_sides_of_a_tier(kind, vendor):
    from genai_prices import Usage, calc_price
    from genai_prices.data import providers

    rng, compared = random.Random(0), 0
    for model in next(one for one in providers if one.id == vendor).models:
        for taken in (0, 700, 128_000, 128_001, 200_000, 200_001, 272_000, 272_001):
            given, read, written = rng.randint(0, 9000), rng.randint(0, taken // 2), rng.randint(0, taken // 2)
            ours = price(hosted_provider(kind, model.id), question(), taken, given, read=read, written=written)
            if ours is not None:
                usage = Usage(
                    input_tokens=taken, output_tokens=given, cache_read_tokens=read, cache_write_tokens=written
                )
                assert ours == float(calc_price(usage, model.id, provider_id=vendor).total_price), model.id
                compared += 1
    assert compared > 50


def test_an_unknown_price_is_not_zero(simulator):
    sim = simulator()
    assert Run(1, **sim.options).router.usage.cost is None
    assert Run(2, **sim.options, dry_run=True).router.estimate.cost is None
    for settings in (sim.options, {"judge": "openai:no-such-model"}, {"judge": scripted(YES)}):
        with pytest.raises(UsageError, match=r"unknown.*max_calls="):
            JudgeRouter(JudgeSettings(**settings, max_cost=1))


def test_a_dry_run_calls_nothing_and_brackets_the_real_run(priced, monkeypatch):
    sim = priced()
    questions = [question(f"Row {number % 20}. " + "The shop opens at nine. " * 40, count=5) for number in range(25)]
    Run(questions[:4], **sim.options)
    sim.reset()
    with monkeypatch.context() as no_key:
        no_key.delenv("OPENAI_API_KEY")
        estimate = Run(questions, **sim.options, dry_run=True).router.estimate
    assert sim.stats()["requests"] == 0
    usage = Run(questions, **sim.options).router.usage
    assert (estimate.calls, estimate.most_calls, estimate.cached) == (usage.calls, usage.calls, usage.cached)
    assert usage.calls == 16
    for name in ("input_tokens", "output_tokens", "cost"):
        low, high = getattr(estimate, name)
        assert low < getattr(usage, name) < high


def test_a_dry_run_gives_a_range_for_votes_and_close_calls():
    estimate = Run(10, judge=scripted(YES), second_judge=scripted(YES), votes=5, dry_run=True).router.estimate
    assert (estimate.calls, estimate.most_calls) == (30, 60)


def test_a_dry_run_answers_so_that_later_steps_can_be_counted():
    def verify(data):
        raise ValueError("a placeholder cites nothing real")

    asked = question(kind="write_criteria", schema=record(criteria={"type": "array", "items": STRING}), verify=verify)
    [data] = Run([asked], judge=scripted(json.dumps({})), dry_run=True).data
    assert len(set(data["criteria"])) == 5
