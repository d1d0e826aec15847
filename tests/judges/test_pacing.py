"""On a clock that skips waits, so these figures are the algorithm's and do not depend on the machine."""

import asyncio
import sys

import pytest
from judges.helpers import YES, Run, Server, ask_all, question, skip_waits

from rubricate.judges.calls.pacing import Pacer
from rubricate.judges.providers.function import FunctionProvider
from rubricate.judges.router import JudgeRouter
from rubricate.judges.settings import JudgeSettings


@pytest.mark.parametrize(("slots", "sigma", "rows"), [(64, 0, 3200), (64, 0.5, 3200), (4, 0.5, 400)])
def test_the_judge_is_kept_busy_with_a_short_queue(slots, sigma, rows):
    server = Server(0.2, slots, sigma)
    run = Run(rows, judge=server)
    assert server.busy / slots / run.seconds > 0.9
    assert run.router.rows_in_flight < 10 * slots + 48


@pytest.mark.parametrize(("latency", "timeout"), [(8, None), (20, None), (1, 5), (1, 30)])
def test_a_slow_server_with_one_slot_is_not_swamped(latency, timeout):
    server = Server(latency, slots=1)
    assert Run(200, judge=server, timeout=timeout).kinds == ["answered"] * 200
    assert server.requests <= (225 if timeout == 5 else 200)


def test_questions_that_become_slower_are_not_taken_for_a_queue():
    server = Server(0.1, slots=64)

    def questions():
        for number in range(3000):
            server.latency = 0.1 if number < 500 else 1
            yield question(number)

    run = Run(questions(), judge=server)
    assert server.busy / 64 / run.seconds > 0.85


@pytest.mark.parametrize(("rps", "rows", "retry_after"), [(10, 100, 1), (10, 500, 2), (50, 1000, None)])
def test_a_rate_limit_is_met_with_few_refusals(rps, rows, retry_after):
    server = Server(0.2, rps=rps, retry_after=retry_after)
    run = Run(rows, judge=server)
    assert run.kinds == ["answered"] * rows
    assert rows / run.seconds > 0.9 * rps
    assert server.refused < 6 + 0.1 * server.requests  # it takes six to show that there is a limit


def test_a_limit_that_has_gone_is_forgotten():
    server = Server(0.2, rps=5)

    def questions():
        for number in range(2000):
            server.rps = 5 if number < 100 else 0
            yield question(number)

    assert Run(questions(), judge=server).seconds < 60


def test_a_given_concurrency_is_kept():
    server = Server(0.2)
    Run(100, judge=server, concurrency=3)
    assert server.peak == 3


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX limits")
def test_the_limit_on_open_files_is_respected(monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: (128, 128))
    server = Server(0.2)
    Run(600, judge=server)
    assert 64 < server.peak < 128


def test_routers_can_share_their_pacing():
    server = Server(0.2)

    async def work(pacer, first):
        async with JudgeRouter(JudgeSettings(judge=server), pacing=lambda provider: pacer) as router:
            await ask_all(router, map(question, range(first, first + 20)))

    async def both():
        pacer = Pacer(4)
        await asyncio.gather(work(pacer, 0), work(pacer, 20))

    skip_waits(both())
    assert (server.peak, server.requests) == (4, 40)


@pytest.mark.parametrize(("length", "sent_with_first"), [(10_000, 1), (100, 4)])
def test_one_call_fills_the_providers_prompt_cache_before_its_siblings(monkeypatch, length, sent_with_first):
    monkeypatch.setattr(FunctionProvider, "vendor", "openai")
    started, seen = [], []

    async def judge(prompt):
        started.append(prompt)
        await asyncio.sleep(1)
        seen.append(len(started))
        return YES

    Run([question("x" * length, task=str(number), shares_material=True) for number in range(4)], judge=judge)
    assert seen == [sent_with_first, 4, 4, 4]
