import asyncio
import socket

import pytest
from judges.helpers import YES, Run, ask_all, now, question, scripted, skip_waits

from rubricate.core.errors import JudgeError, UsageError
from rubricate.judges.calls import breaker as stopping
from rubricate.judges.router import JudgeRouter
from rubricate.judges.settings import JudgeSettings

DOWN = JudgeError("unavailable", "Connection refused.")


def test_every_row_is_answered_through_a_mix_of_faults(simulator):
    rates = {"http500": 0.1} | dict.fromkeys(("reset", "hang", "malformed", "truncated", "empty", "fenced"), 0.03)
    sim = simulator(*(f"--fault={name}={rate}" for name, rate in rates.items()))
    run = Run(100, **sim.options, timeout=1)
    assert run.kinds == ["answered"] * 100
    assert 100 < run.router.usage.calls <= sim.stats()["requests"] <= 200


@pytest.mark.parametrize(("fault", "kind"), [("refusal", "refused"), ("filter", "blocked")])
def test_a_refusal_is_an_error_and_is_not_asked_again(simulator, fault, kind):
    sim = simulator(f"--fault={fault}=1")
    assert Run(5, **sim.options).kinds == [kind] * 5
    assert sim.stats()["requests"] == 5


def test_a_cut_off_reply_is_asked_again_with_a_higher_token_limit(simulator):
    sim = simulator("--fault=truncated=1")
    [error] = Run(1, **sim.options).results
    assert (error.kind, error.reply[:6]) == ("cut_off", '{"c1":')
    assert sim.stats()["distinct_requests"] == 4


@pytest.mark.parametrize(
    ("kind", "calls"), [("unavailable", 6), ("malformed", 5), ("timeout", 4), ("too_long", 1), ("unsupported", 1)]
)
def test_retries_are_bounded(kind, calls):
    run = Run(1, judge=scripted(JudgeError(kind, "No.")))
    assert (run.kinds, run.router.usage.calls, run.router.stopped) == ([kind], calls, None)


def hanging(on):
    """Never answers the first time that it sees one of these rows."""
    left = set(on)

    async def judge(prompt):
        row = int(prompt.split()[0])
        hangs = row in left
        left.discard(row)
        await asyncio.sleep(10**6 if hangs else 0.5)
        return YES

    return judge


def test_a_hung_call_holds_a_run_for_half_a_minute():
    run = Run(50, judge=hanging([0, 30]))
    assert run.kinds == ["answered"] * 50
    assert 30 < run.seconds < 33


def test_an_explicit_timeout_is_exact():
    assert Run(1, judge=hanging([0]), timeout=200).seconds == pytest.approx(200.5, abs=0.01)
    assert Run(1, judge=hanging([]), timeout=0.4).kinds == ["timeout"]


def test_a_bad_key_ends_the_run_without_a_request_for_each_row():
    judge = scripted(UsageError("The key is wrong."))
    with pytest.raises(UsageError, match="key is wrong"):
        Run(500, judge=judge)
    assert len(judge.prompts) <= 16


@pytest.mark.parametrize(
    "error", [JudgeError("quota", "No credit."), JudgeError("rate_limited", "HTTP 429", retry_after=3600)]
)
def test_spent_quota_stops_calls_while_the_cache_still_answers(error):
    Run([question(499)], judge=scripted(YES), judge_name="mine")
    run = Run(500, judge=scripted(error), judge_name="mine")
    assert run.kinds == [error.kind] * 499 + ["answered"]
    assert run.router.stopped.kind == error.kind
    assert run.router.usage.calls <= 16
    assert run.seconds < 1


@pytest.mark.parametrize(
    ("judge", "seconds"),
    [
        (scripted(DOWN), 5),
        (scripted(*[YES] * 100, DOWN), 605),
        (scripted(JudgeError("rate_limited", "HTTP 429", retry_after=1)), 100),
        (hanging(range(2000)), 121),
    ],
    ids=["dead", "dies", "only 429", "silent"],
)
def test_a_judge_that_does_not_answer_stops_the_run(judge, seconds):
    run = Run(2000, judge=judge)
    assert "is not answering" in str(run.router.stopped)
    assert run.seconds < seconds


def test_a_closed_port_fails_its_rows_as_unavailable(monkeypatch):
    monkeypatch.setattr(stopping, "FIRST_GRACE", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        run = Run(200, judge="openai:sim", base_url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
    assert set(run.kinds) == {"unavailable"}
    assert "is not answering" in str(run.router.stopped)


def test_each_call_has_its_whole_timeout_whenever_it_was_sent():
    lasted = []

    async def judge(prompt):
        sent = now()
        try:
            await asyncio.sleep(100 if len(lasted) < 2 else 0)
        finally:
            lasted.append(now() - sent)
        return YES

    async def ask(router, delay):
        await asyncio.sleep(delay)
        return await router.ask(question(delay))

    async def run():
        async with JudgeRouter(JudgeSettings(judge=judge, timeout=7)) as router:
            await asyncio.gather(*(ask(router, delay) for delay in (0, 0.5)))

    skip_waits(run())
    assert lasted[:2] == pytest.approx([7, 7], abs=0.01)


def test_a_few_rows_that_always_fail_do_not_stop_a_slow_judge():
    async def judge(prompt):
        if int(prompt.split()[0]) < 5:
            raise DOWN
        await asyncio.sleep(20)
        return YES

    assert Run(100, judge=judge).kinds == ["unavailable"] * 5 + ["answered"] * 95


def test_a_long_lived_router_recovers_when_the_judge_does():
    down = True

    async def judge(prompt):
        if down:
            raise JudgeError("unavailable", "Connection refused.")
        return YES

    async def serve():
        nonlocal down
        async with JudgeRouter(JudgeSettings(judge=judge)) as router:
            await ask_all(router, map(question, range(20)))
            assert router.stopped
            down = False
            await asyncio.sleep(11)
            assert (await router.ask(question())).data["grade"] == "9"
            assert router.stopped is None

    skip_waits(serve())
