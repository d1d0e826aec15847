"""Outages and stray 429s, on a clock that skips waits."""

import asyncio
import io
import random
from copy import copy

import pytest
from judges.helpers import YES, Run, Server, ask_all, now, question, scripted, skip_waits
from rich.progress import Progress

from rubricate.core.errors import JudgeError
from rubricate.google.server.judges import Judges
from rubricate.judges.providers.base import LoadingError
from rubricate.judges.settings import JudgeSettings
from rubricate.report.progress import progress_bar

DOWN = JudgeError("unavailable", "HTTP 503: [/] Overloaded.")


def down_between(start, end, error=DOWN, latency=0.2):
    """With no error, calls hang."""
    server = Server(latency, slots=16)

    async def judge(prompt):
        if not start <= now() < end:
            return await server(prompt)
        judge.failed += 1
        await asyncio.sleep(0.01 if error else 10**6)
        raise copy(error)

    judge.failed, judge.server = 0, server
    return judge


@pytest.mark.parametrize(
    ("error", "seconds"),
    [
        (DOWN, 20),
        (DOWN, 500),
        (None, 60),
        (JudgeError("rate_limited", "HTTP 429"), 300),
        (JudgeError("unavailable", "HTTP 503", retry_after=200), 200),
    ],
    ids=["short", "long", "silent", "only 429", "long retry-after"],
)
def test_no_row_is_lost_to_an_outage(error, seconds):
    judge = down_between(2, 2 + seconds, error)
    run = Run(400, judge=judge)
    assert run.kinds == ["answered"] * 400
    assert run.seconds < seconds + 45
    assert judge.failed < 400
    assert judge.server.requests <= 402
    assert "the run waited" in run.router.notes()[-1]


@pytest.mark.parametrize(("rows", "latency", "concurrency"), [(2, 0.2, 1), (40, 20, None)], ids=["last row", "slow"])
def test_an_outage_is_found_before_any_row_has_spent_its_tries(rows, latency, concurrency):
    run = Run(rows, judge=down_between(latency / 2, 200, latency=latency), concurrency=concurrency)
    assert run.kinds == ["answered"] * rows


def test_a_model_that_is_loading_is_waited_for_and_a_dead_judge_is_not():
    assert Run(50, judge=down_between(0, 90, LoadingError("unavailable", "Loading model"))).kinds == ["answered"] * 50
    dead = Run(50, judge=down_between(0, 90))
    assert dead.seconds < 10
    assert "check-judge" in str(dead.router.stopped)


@pytest.mark.parametrize("wait", [0, 30])
def test_the_wait_has_a_limit(wait):
    run = Run(400, judge=down_between(1, 10**6), outage_wait=wait)
    assert wait < run.seconds < wait + 10
    assert set(run.kinds) == {"answered", "unavailable"}
    assert ("outage_wait" in str(run.router.stopped)) == bool(wait)


@pytest.mark.parametrize(
    "error",
    [
        JudgeError("unavailable", "HTTP 500"),
        JudgeError("unavailable", "HTTP 503", retry_after=300),
        JudgeError("rate_limited", "HTTP 429", retry_after=300),
        LoadingError("unavailable", "Error loading model input."),
    ],
)
def test_a_row_that_always_fails_is_no_outage(error):
    async def judge(prompt):
        await asyncio.sleep(0.1)
        if prompt.startswith("9"):
            raise copy(error)
        return YES

    run = Run(10, judge=judge)
    assert run.kinds == ["answered"] * 9 + [error.kind]
    assert run.seconds < 15
    assert "waited" not in str(run.router.notes())


def test_a_row_that_brings_the_server_down_does_not_hold_the_run_for_ever():
    up_at = 0

    async def judge(prompt):
        nonlocal up_at
        await asyncio.sleep(0.11 if prompt.startswith("9") else 0.1)  # timers that tie fire in any order
        if now() >= up_at and prompt.startswith("9"):
            up_at = now() + 30
        if now() < up_at:
            raise JudgeError("unavailable", "Connection refused.")
        return YES

    assert Run(10, judge=judge).kinds == ["answered"] * 9 + ["unavailable"]


def test_probes_keep_to_the_cap_on_calls():
    run = Run(5, judge=scripted(YES, JudgeError("unavailable", "Down.")), max_calls=30, concurrency=1)
    assert (run.router.usage.calls, run.router.stopped.kind) == (30, "budget")


def test_the_server_does_not_keep_its_clients_waiting():
    served = Judges(JudgeSettings(judge=down_between(1, 10**6))).default

    async def serve():
        async with served:
            await ask_all(served, map(question, range(400)))
        return now()

    assert skip_waits(serve()) < 12


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_says_what_it_waits_for(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr("rich.progress.Progress.update", refreshing(Progress.update))
    with progress_bar(200):
        Run(200, judge=down_between(1, 20))
    assert "Waiting for" in stream.getvalue()
    assert "of 600 s. HTTP 503: [/] Overloaded." in stream.getvalue()


def refreshing(update):
    """The bar is redrawn by the real clock, which hardly moves here."""
    return lambda *arguments, **fields: update(*arguments, **fields | {"refresh": True})


def with_strays(server, share, retry_after):
    draws = random.Random(0)

    async def judge(prompt):
        if draws.random() < share:
            await asyncio.sleep(0.002)
            raise JudgeError("rate_limited", "HTTP 429", retry_after=retry_after)
        return await server(prompt)

    return judge


@pytest.mark.parametrize("retry_after", [None, 1])
def test_stray_429s_slow_only_their_own_calls(retry_after):
    clean = Run(2000, judge=Server(0.2, 32))
    run = Run(2000, judge=with_strays(Server(0.2, 32), 0.05, retry_after))
    assert run.kinds == ["answered"] * 2000
    assert run.seconds < 1.25 * clean.seconds


def test_a_real_limit_is_used_among_strays():
    run = Run(1500, judge=with_strays(Server(0.2, rps=20), 0.05, None))
    assert run.kinds == ["answered"] * 1500
    assert 1500 / run.seconds > 0.9 * 20


def test_a_slow_question_is_abandoned_only_once():
    async def judge(prompt):
        await asyncio.sleep(200 if prompt.startswith("0") else 1)
        return YES

    run = Run(60, judge=judge, concurrency=2)
    assert (run.kinds, run.router.usage.calls) == (["answered"] * 60, 61)
