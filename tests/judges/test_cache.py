import asyncio
import sqlite3
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest
from judges.helpers import NO, YES, Run, png, question, scripted, skip_waits

from rubricate.core.conversation import Media
from rubricate.core.errors import UsageError
from rubricate.judges.calls import cache
from rubricate.judges.router import JudgeRouter
from rubricate.judges.settings import JudgeSettings


def start(sim, folder, rows, prelude=""):
    """A run in another process. It prints how many were answered, then why it stopped or the answers."""
    settings = sim.options | {"cache": str(folder), "concurrency": 8}
    script = f"from judges.helpers import Run\n{prelude}\nrun = Run({rows}, **{settings})\n"
    script += "print(run.kinds.count('answered'), run.router.stopped or run.data)"
    return subprocess.Popen(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True
    )


def test_a_second_run_sends_nothing_and_can_still_be_audited():
    judge = scripted(YES)
    first, second = (Run(3, judge=judge, judge_name="mine") for _ in range(2))
    assert len(judge.prompts) == 3
    assert [one.data for one in second.results] == [one.data for one in first.results]
    assert (second.router.usage.calls, second.router.usage.cached) == (0, 3)
    [exchange] = second.results[1].exchanges
    assert (exchange.judge, exchange.material, exchange.task, exchange.reply) == ("function:mine", "1", "Judge.", YES)


def test_any_change_to_the_request_or_the_judge_is_a_miss(simulator):
    one, other = simulator(), simulator()
    questions = [question(), question("Other."), question(task="Look."), question(count=2), question(system="Hi.")]
    assert Run(questions, **one.options).router.usage.calls == 5
    assert Run(questions, **one.options).router.usage.calls == 0
    assert Run(questions, **other.options).router.usage.calls == 5
    assert Run(questions, judge="openai:other", base_url=one.url).router.usage.calls == 5


def test_the_bytes_behind_a_path_are_in_the_key(tmp_path):
    async def judge(prompt, media):
        return YES

    image = tmp_path / "cat.png"
    asked = [question(media=(Media("image/png", path=str(image)),))]
    calls = []
    for content in map(png, ("red", "red", "blue")):
        image.write_bytes(content)
        calls.append(Run(asked, judge=judge, judge_name="eyes").router.usage.calls)
    assert calls == [1, 0, 1]
    image.unlink()
    assert Run(asked, judge=judge).kinds == ["bad_input"]


def test_a_failure_is_not_stored():
    assert Run(1, judge=scripted("No."), judge_name="mine").kinds == ["malformed"]
    assert Run(1, judge=scripted(YES), judge_name="mine").kinds == ["answered"]


def test_a_stored_reply_that_no_longer_passes_is_replaced():
    def verify(data):
        if data["c1"]["verdict"] == "yes":
            raise ValueError("not that")

    Run([question()], judge=scripted(YES), judge_name="mine")
    runs = [Run([question(verify=verify)], judge=scripted(NO), judge_name="mine") for _ in range(2)]
    assert [run.router.usage.calls for run in runs] == [1, 0]


def test_with_no_cache_identical_questions_still_share_a_call_and_nothing_is_kept(tmp_path):
    judge = scripted(YES)
    run = Run([question(number % 2) for number in range(200)], judge=judge, judge_name="mine", cache=False)
    assert (len(judge.prompts), run.router.usage.cached) == (2, 198)
    assert not list(tmp_path.iterdir())


def test_a_scratch_cache_forgets_its_oldest_replies(monkeypatch):
    monkeypatch.setattr(cache, "SCRATCH_REPLIES", 5)
    run = Run([question(number) for number in (*range(100), 0)], judge=scripted(YES), cache=False, concurrency=1)
    assert run.router.usage.calls == 101


def test_replies_that_arrive_together_share_a_commit(monkeypatch):
    statements, connect = [], sqlite3.connect

    def traced(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_trace_callback(statements.append)
        return database

    monkeypatch.setattr(sqlite3, "connect", traced)
    first, second = (Run(200, judge=scripted(YES), judge_name="mine", concurrency=50) for _ in range(2))
    assert (first.router.usage.calls, second.router.usage.cached) == (200, 200)
    assert 0 < statements.count("COMMIT") < 20


def test_one_asker_giving_up_does_not_fail_the_others():
    async def run():
        async with JudgeRouter(JudgeSettings(judge=scripted(YES), concurrency=1)) as router:
            first, second = (asyncio.create_task(router.ask(question())) for _ in range(2))
            await asyncio.sleep(0.005)
            first.cancel()
            return await second

    assert skip_waits(run()).data["c1"]["verdict"] == "yes"


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_the_cache_is_private(tmp_path):
    Run(1, judge=scripted(YES), judge_name="mine", cache=tmp_path / "new")
    assert stat.S_IMODE((tmp_path / "new").stat().st_mode) == 0o700
    assert stat.S_IMODE((tmp_path / "new/replies.sqlite").stat().st_mode) == 0o600


def test_after_kill_9_a_run_resumes(simulator, tmp_path):
    sim = simulator("--latency-ms", 20)
    process = start(sim, tmp_path, 400)
    while sim.stats()["requests"] < 200 and process.poll() is None:
        time.sleep(0.01)
    process.kill()
    process.communicate()
    second, third = (Run(400, **sim.options, cache=tmp_path) for _ in range(2))
    assert second.router.usage.calls <= 220
    assert third.router.usage.calls == 0
    assert sim.stats()["repeated_answers"] <= 8


def test_two_processes_agree_on_every_reply(simulator, tmp_path):
    sim = simulator("--random-values", "--latency-ms", 5)
    processes = [start(sim, tmp_path, 200) for _ in range(2)]
    first, second = (process.communicate()[0] for process in processes)
    assert first == second
    assert first.startswith("200 ")


@pytest.mark.skipif(sys.platform == "win32", reason="limits file size with setrlimit")
def test_a_full_disk_stops_the_spending_and_keeps_what_was_paid_for(simulator, tmp_path):
    sim = simulator()
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))"
    answered, message = start(sim, tmp_path, 300, limit).communicate()[0].split(" ", 1)
    assert 0 < int(answered) == sim.stats()["requests"] < 300
    assert "disk has space" in message
    # Lost are the eight calls in flight, and one that is let through before the failed commit.
    assert Run(300, **sim.options, cache=tmp_path).router.usage.cached >= int(answered) - 9


def test_a_damaged_cache_is_named_before_any_call(tmp_path):
    (tmp_path / "replies.sqlite").write_bytes(b"not a database" * 100)
    judge = scripted(YES)
    with pytest.raises(UsageError, match=r"replies\.sqlite is damaged.*Delete it"):
        Run(3, judge=judge, judge_name="mine", cache=tmp_path)
    assert not judge.prompts


def test_damage_deep_in_the_cache_stops_the_run_and_keeps_its_other_rows(tmp_path):
    Run(300, judge=scripted(YES), judge_name="mine", cache=tmp_path)
    database = sqlite3.connect(tmp_path / "replies.sqlite")
    [(pages,)] = database.execute("PRAGMA page_count")
    database.close()
    with open(tmp_path / "replies.sqlite", "r+b") as file:
        file.seek((pages - 1) * 4096)
        file.write(b"\xff" * 4096)
    run = Run(300, judge=scripted(YES), judge_name="mine", cache=tmp_path)
    assert set(run.kinds) == {"answered", "interrupted"}
    assert "is damaged" in str(run.router.stopped)


def test_a_cache_from_a_later_release_is_left_alone(tmp_path):
    database = sqlite3.connect(tmp_path / "replies.sqlite")
    database.execute("PRAGMA user_version = 99")
    database.close()
    with pytest.raises(UsageError, match="later release"):
        Run(1, judge=scripted(YES), judge_name="mine", cache=tmp_path)
