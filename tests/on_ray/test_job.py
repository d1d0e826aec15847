"""The driver and its workers, with plain processes in the place of Ray."""

import asyncio
import json
import os
import signal
import socket
import sqlite3
import ssl
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress
from functools import partial
from pathlib import Path

import pytest
from on_ray.samples import KEY, lines, rows, timeless, wait_until

import rubricate
from rubricate import types
from rubricate.core.errors import RubricateError, UsageError
from rubricate.run.history import kept_runs

pytest.importorskip("rubricate.run.ray")
from on_ray.processes import Processes

from rubricate.run.ray.tls import new_credential, tls_context
from rubricate.run.ray.worker import work

RAY = ("--ray", "local")
TONE = types.LLMMetric(name="tone", prompt_template="Rate {response}", scale=(1, 5))


@pytest.fixture(autouse=True)
def workers(monkeypatch):
    processes = Processes()
    monkeypatch.setattr("rubricate.run.ray.driver.connected", lambda address: nullcontext())
    monkeypatch.setattr("rubricate.run.ray.driver.Cluster", lambda job, rows: processes)
    return processes


@pytest.fixture
def both(cli, tmp_path):
    """Runs a command in one process and on workers, which must print and write the same. Gives the JSON."""

    def run(judge, *command):
        outcomes = []
        for ray in ((), RAY):
            judge.reset()
            result = cli("run", *command, *judge.flags, "--no-cache", "--json", "--out", tmp_path / "out.jsonl", *ray)
            outcomes.append((result.exit_code, timeless(result.stdout), timeless((tmp_path / "out.jsonl").read_text())))
        assert outcomes[1] == outcomes[0], result.stderr
        return json.loads(result.stdout)

    return run


def in_background(*arguments, **options):
    return ThreadPoolExecutor(1).submit(rubricate.evaluate, *arguments, ray="local", **options)


def logger(path):
    """A function that adds a line to the file from any process, and returns all the lines so far."""

    def log(line):
        with open(path, "a") as file:
            print(line, file=file)
        return path.read_text().splitlines()

    return log


def test_candidates_share_rubrics_and_limits_as_in_one_process(both, simulator, jsonl):
    judge = simulator("--random-values", "--latency-ms", 10)
    data = [jsonl(rows(100, name, prompts=7), f"{name}.jsonl") for name in ("old", "new")]
    summary = both(judge, *data, "--concurrency", 3, "--gate", "general_quality>=0.99")
    assert judge.stats()["requests"] == summary["usage"]["calls"] == 7 + 200  # one rubric for each prompt
    assert judge.stats()["peak_concurrency"] == 3


def test_a_standard_briefs_the_judge_as_in_one_process(both, simulator, jsonl, tmp_path):
    standard = Path(__file__).parent.parent / "stored" / "learning-1" / "standard.yaml"
    data = [jsonl(rows(8, answer, prompts=2), f"{answer}.jsonl") for answer in ("Answer", "Reply")]
    both(simulator("--random-values"), *data, "--standard", standard)
    assert all(line["fingerprint"]["standard"] for line in lines(tmp_path / "out.jsonl"))


def test_a_saved_baseline_is_kept_or_graded_again_as_in_one_process(both, cli, simulator, jsonl, tmp_path):
    judge, metrics, baseline = simulator(), ["-m", "exact_match", "-m", "safety"], tmp_path / "baseline.jsonl"
    old = [row | {"reference": row["response"]} for row in rows(100)]
    cli("run", jsonl(old, "old.jsonl"), *metrics, *judge.flags, "--no-cache", "--out", baseline)
    new = [old[0] | {"reference": "Changed."}, *(row | {"response": "Wrong."} for row in old[1:78])]
    summary = both(judge, jsonl(new[::-1], "new.jsonl"), *metrics, "--baseline", baseline, "--gate", "not worse")
    match = summary["comparisons"][0]
    assert (match["losses"], match["ties"], match["missing"]) == (77, 1, 22)
    assert summary["usage"]["calls"] == 78  # none for the baseline


def test_a_project_keeps_the_same_run_and_report(cli, simulator, jsonl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jsonl(rows(120))
    Path("rubricate.toml").write_text('data = "data.jsonl"\n')
    judge, sizes = simulator("--random-values"), []
    for ray in (RAY, ()):
        assert cli("run", *judge.flags, "--html", "report.html", *ray).exit_code == 0
        sizes.append(Path("report.html").stat().st_size)
    alone, spread = kept_runs()
    assert (spread.yardsticks, spread.means) == (alone.yardsticks, alone.means)
    assert (spread.record.usage.calls, alone.record.usage.calls) == (240, 0)  # they have one cache
    assert [line | {"run": None} for line in lines(spread.results)] == [
        line | {"run": None} for line in lines(alone.results)
    ]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.01)


def test_a_function_judges_in_every_worker_and_writes_a_rubric_once(workers, tmp_path):
    log = logger(tmp_path / "log")

    def judge(prompt):
        while len({line.split()[0] for line in log(f"{os.getpid()} waits")}) < 3:
            time.sleep(0.2)
        log(f"{os.getpid()} {prompt.count('Same.')} answers")
        return {"explanation": "Seen.", "score": 1 + len(prompt) % 5}

    data = [row | {"response": "Same."} if row["id"] % 2 else row for row in rows(1000)]
    spread = rubricate.evaluate(data, [TONE], judge=judge, concurrency=200, ray="local")
    assert (tmp_path / "log").read_text().count(" 1 answers") == 1
    alone = rubricate.evaluate(data, [TONE], judge=lambda text: {"explanation": "Seen.", "score": 1 + len(text) % 5})
    assert [(s.id, s.score, s.case) for s in spread.scores] == [(s.id, s.score, s.case) for s in alone.scores]
    assert (spread.usage.calls, spread.usage.cached) == (501, 499)


def test_votes_and_a_second_judge_are_as_in_one_process(both, simulator, jsonl):
    # Votes are the same request, so the simulator's draws for them depend on the order in which they arrive.
    flags = ["--votes", 3, "--second-judge", "openai:other", "--concurrency", 1]
    summary = both(simulator("--random-values"), jsonl(rows(12)), *flags)
    assert summary["usage"]["calls"] > 12 * 3


def test_a_cached_reply_that_no_longer_fits_is_replaced(simulator, tmp_path):
    run = partial(rubricate.evaluate, rows(20), cache=tmp_path, **simulator().options)
    run()
    with closing(sqlite3.connect(tmp_path / "replies.sqlite")) as cache, cache:
        cache.execute("UPDATE replies SET reply = '{}'")
    assert [run(ray=ray).usage.calls for ray in ("local", None)] == [40, 0]


def test_an_outage_is_waited_out_even_by_workers_that_start_during_it(workers, simulator):
    judge = simulator("--outage-s", 6, "--outage-after", 50)
    running = in_background(rows(100), **judge.options)
    wait_until(lambda: "503" in judge.stats()["status"])
    for process in list(workers.running):
        process.kill()
    assert running.result(120).complete
    assert sum("the run waited" in note for note in running.result().notes) <= 1


def test_models_that_alternate_get_the_note_of_one_process(simulator):
    options = simulator("--model", "a", "--model", "b").options | {"cache": False}
    alone, spread = (rubricate.evaluate(rows(40), **options, ray=ray).notes for ray in (None, "local"))
    assert spread == alone and any("several models" in note for note in alone)


@pytest.mark.parametrize("ray", [None, "local"])
def test_a_cancelled_task_in_a_function_fails_only_its_row(ray):
    async def check(row):
        other = asyncio.create_task(asyncio.sleep(0, 1))
        if row["id"] == "1":
            other.cancel()
        return await other

    result = rubricate.evaluate(rows(3), [types.Metric(name="check", custom_function=check)], ray=ray)
    assert [score.error_kind for score in result.scores] == [None, "check_error", None]


@pytest.mark.parametrize("way", ["raises", "cancels"])
def test_a_row_that_ends_with_no_ordinary_error_ends_the_job(way):
    async def check(row):
        if way == "raises":
            raise BaseException("Stop.")
        asyncio.current_task().cancel()
        await asyncio.sleep(1)

    with pytest.raises(RubricateError, match="BaseException: Stop" if way == "raises" else "A row was cancelled"):
        in_background(rows(3), [types.Metric(name="check", custom_function=check)]).result(120)


def test_a_rate_limit_holds_for_the_whole_job(cli, simulator, jsonl):
    judge = simulator("--rps", 60, "--latency-ms", 50)
    assert cli("run", jsonl(rows(150)), *judge.flags, *RAY).exit_code == 0
    assert judge.stats()["status"]["200"] == 300
    assert judge.stats()["status"].get("429", 0) < 150


def test_caps_are_reached_and_never_passed(simulator, monkeypatch):
    judge = simulator("--latency-ms", 10)
    monkeypatch.setattr("rubricate.judges.providers.hosted.openai.HOME", judge.url)  # so that it has a price
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    run = partial(rubricate.evaluate, rows(300), judge="openai:gpt-6-luna", cache=False)

    capped = run(max_calls=101, ray="local")
    assert judge.stats()["requests"] == capped.usage.calls == 101
    assert Counter(score.error_kind for score in capped.scores).keys() == {None, "budget"}
    # Of 50 at best. At worst two workers stall, each with rubrics and no verdicts for its third of those rows.
    assert sum(score.score is not None for score in capped.scores) >= 30
    alone, spread = (run(max_cost=0.03, ray=ray).usage for ray in (None, "local"))
    assert 0.95 * alone.cost < spread.cost <= 0.03 and spread.calls < 600


def test_a_missing_key_ends_the_job_and_keeps_earlier_results(cli, simulator, jsonl, tmp_path):
    judge, out = simulator(), tmp_path / "out.jsonl"
    out.write_text("")
    result = cli("run", jsonl(rows(50)), *judge.flags, "--api-key-env", "UNSET", "--out", out, *RAY)
    assert result.exit_code == 2
    assert "Error: The judge openai:sim needs a key. Set UNSET." in result.stderr.splitlines()
    assert (out.read_text(), judge.stats()["requests"]) == ("", 0)


def test_one_workers_spent_quota_stops_the_others(tmp_path):
    log = logger(tmp_path / "log")

    def judge(prompt):
        from rubricate.core.errors import JudgeError

        if len(log("call")) == 60:
            raise JudgeError("quota", "The credit is spent.")
        return {"explanation": "Seen.", "score": 3}

    result = rubricate.evaluate(rows(600), [TONE], judge=judge, concurrency=1, ray="local")
    assert result.usage.calls == 60
    assert Counter(score.error_kind for score in result.scores) == {None: 59, "quota": 541}


def test_workers_get_only_the_keys_that_the_job_names(simulator, monkeypatch):
    for name in ("JUDGE_KEY", "TEAM", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, KEY)

    def keys(row):
        return [name for name, value in os.environ.items() if value == KEY] == ["JUDGE_KEY", "TEAM"]

    metrics = ["general_quality", types.Metric(name="keys", custom_function=keys, scale=(0, 1))]
    options = simulator().options | {"api_key_env": "JUDGE_KEY", "header_env": {"X-Team": "TEAM"}}
    assert [score.score for score in rubricate.evaluate(rows(1), metrics, ray="local", **options).scores] == [1, 1]


def test_a_batch_holds_the_same_requests(cli, jsonl, tmp_path):
    for folder, ray in (("alone", ()), ("spread", RAY)):
        result = cli(
            "run", jsonl(rows(40, prompts=9)), "--judge", "openai:gpt-6-luna", "--batch", tmp_path / folder, *ray
        )
        assert result.exit_code == 3
    alone, spread = ((tmp_path / name / "requests.jsonl").read_text().splitlines() for name in ("alone", "spread"))
    assert sorted(spread) == sorted(alone) and len(alone) == 9


def test_a_worker_needs_no_access_to_media_files(workers, simulator, jsonl, tmp_path):
    pytest.importorskip("PIL.Image").new("RGB", (8, 8), "red").save(tmp_path / "red.png")
    data = jsonl([{"prompt": "What colour?", "response": "Red.", "image": "red.png"}])

    run = partial(rubricate.evaluate, data, **simulator().options)
    workers.cannot_see = str(tmp_path / "red.png")
    assert run(ray="local").scores[0].score == 1
    assert run().usage.cached == 2


def test_killed_workers_lose_no_row_and_few_calls(workers, simulator):
    judge = simulator("--latency-ms", 10)
    # Each of six deaths may waste the calls in flight, but not the many reservations that wait for a turn.
    result = in_background(rows(200), **judge.options, concurrency=2, max_calls=400 + 6 * 2, cache=False)
    for calls in (40, 200):
        wait_until(lambda calls=calls: judge.stats()["requests"] >= calls)
        for process in list(workers.running):
            process.kill()
    assert [(score.id, score.score) for score in result.result(120).scores] == [(str(n), 1) for n in range(200)]
    assert 400 <= judge.stats()["requests"] <= result.result().usage.calls <= 412


def test_a_node_that_vanishes_gives_up_its_rows(workers, tmp_path, monkeypatch):
    monkeypatch.setattr("rubricate.run.ray.driver._WAIT", 0.1)
    frozen = tmp_path / "frozen"

    def freeze(row):
        if row["id"] == "5" and not frozen.exists():
            frozen.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGSTOP)
        return 1

    result = in_background(rows(100), [types.Metric(name="freeze", custom_function=freeze, scale=(0, 1))])
    workers.lost = {wait_until(lambda: frozen.exists() and frozen.read_text())}
    assert [score.id for score in result.result(120).scores] == [str(n) for n in range(100)]


def test_a_row_that_kills_every_worker_ends_the_job():
    def crash(row):
        os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(RubricateError, match="Workers died 6 times while they held the rows from '0' to '0'"):
        rubricate.evaluate(rows(1), [types.Metric(name="crash", custom_function=crash, scale=(0, 1))], ray="local")


def test_the_rows_that_are_named_include_the_one_that_kills(workers):
    workers.workers = 1

    async def crash(row):
        if "Question 0?" in str(row["prompt"]):
            await asyncio.sleep(0.3)  # by now its worker has taken further shards
            os.kill(os.getpid(), signal.SIGKILL)
        await asyncio.sleep(600)

    with pytest.raises(RubricateError, match="while they held the rows from '0' to"):
        rubricate.evaluate(rows(40), [types.Metric(name="crash", custom_function=crash, scale=(0, 1))], ray="local")


def test_code_that_kills_every_worker_on_loading_ends_the_job(workers, tmp_path):
    code = f"import os\nif os.getpid() != {os.getpid()}:\n    os.kill(os.getpid(), 9)\ndef one(row):\n    return 1\n"
    (tmp_path / "fatal.py").write_text(code)
    workers.workers = 1
    with pytest.raises(RubricateError, match="Workers keep dying"):
        rubricate.evaluate(rows(1), [f"{tmp_path}/fatal.py:one"], ray="local")


@pytest.mark.parametrize("shows", ["no TLS", "no certificate", "another run's"])
def test_the_driver_tells_nothing_to_a_peer_without_the_credential(shows, workers, simulator):
    judge = simulator("--latency-ms", 200)
    result = in_background(rows(8), **judge.options, concurrency=2)
    wait_until(lambda: judge.stats()["requests"])
    tls = tls_context(new_credential()) if shows == "another run's" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    peer = socket.create_connection(("127.0.0.1", workers.port))
    with peer if shows == "no TLS" else tls.wrap_socket(peer) as peer, suppress(ConnectionError, ssl.SSLError):
        peer.sendall(b"the name of a node\n")
        assert peer.recv(1) == b""
    assert len(result.result(120).scores) == 8


def test_a_worker_takes_nothing_from_another_runs_driver():
    async def meet():
        tls = tls_context(new_credential(), serves=True)
        tls.verify_mode = ssl.CERT_NONE
        async with await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0, ssl=tls) as server:
            await work(*server.sockets[0].getsockname(), new_credential(), "node")

    with pytest.raises(ssl.SSLCertVerificationError):
        asyncio.run(meet())


def test_neither_keys_nor_rows_can_be_read_on_the_way_to_a_worker(workers, simulator, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    passed = []

    def copy(source, sink):
        passed.append(seen := bytearray())
        with source, suppress(OSError):
            while data := source.recv(1 << 16):
                seen += data
                sink.sendall(data)

    def relay(port):
        worker, driver = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
        threading.Thread(target=copy, args=(worker, driver), daemon=True).start()
        copy(driver, worker)

    def route(port):
        threading.Thread(target=relay, args=(port,), daemon=True).start()
        return listener.getsockname()[1]

    workers.workers, workers.route = 1, route
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = rubricate.evaluate(rows(5), **simulator().options, api_key_env="JUDGE_KEY", ray="local")
    assert result.complete  # so the worker got the key
    assert len(passed) == 2 and all(passed)
    assert not [text for text in (KEY, "Question 1?") for seen in passed if text.encode() in seen]


def test_what_cannot_be_sent_is_named():
    lock = threading.Lock()
    with pytest.raises(UsageError, match="cannot be sent to Ray's workers"):
        rubricate.evaluate(rows(3), target=lambda prompt: str(lock), metrics=[TONE], judge=str, ray="local")


APP = """
import os, signal, threading, time

lock = threading.Lock()  # so it can only be loaded from this file

def answer(prompt, messages):
    with open({log!r}, "a") as file:
        print("in", prompt, file=file, flush=True)
        time.sleep(0.01)
        print("out", file=file, flush=True)
    return f"{{prompt}} It is turn {{len(messages)}}."

def crash(row):
    if row["id"] == "20" and not os.path.exists({log!r} + ".died"):
        open({log!r} + ".died", "w").close()
        os.kill(os.getpid(), signal.SIGKILL)
    return True
"""


@pytest.fixture
def app(tmp_path):
    """The file, and a function that gives the prompts that it has got and the most that it had at once."""
    path, log = tmp_path / "my-app.py", tmp_path / "app.log"
    path.write_text(APP.format(log=str(log)))

    def calls():
        events, open_now, most = log.read_text().splitlines(), 0, 0
        for event in events:
            open_now += -1 if event == "out" else 1
            most = max(most, open_now)
        return [event[3:] for event in events if event != "out"], most

    return path, calls


def questions(count):
    return [{"id": n, "prompt": f"Question {n}?"} for n in range(count)]


def test_targets_keep_their_tries_their_limit_and_their_answers(app, simulator):
    (path, calls), judge = app, simulator("--random-values")
    options = judge.options | {"targets": {"app": f"{path}:answer", "model": "openai:sim"}, "tries": 3}
    spread = rubricate.evaluate(questions(30), **options, target_concurrency=2, ray="local")
    assert (len(calls()[0]), calls()[1]) == (90, 2)
    for ray in (None, "local"):
        resumed = rubricate.evaluate(questions(30), **options, resume=True, ray=ray)
        assert [(s.row_name, s.candidate, s.score, s.case) for s in resumed.scores] == [
            (s.row_name, s.candidate, s.score, s.case) for s in spread.scores
        ]
        assert "Reused 90 answers from the last run of the same questions, and asked the app 0 times." in resumed.notes
        assert (resumed.usage.calls, len(calls()[0])) == (0, 90)


def test_an_address_gets_the_variables_of_its_headers(simulator, monkeypatch):
    monkeypatch.setenv("APP_TOKEN", KEY)
    judge = simulator("--text", "Hello.")
    target = {
        "url": f"{judge.url}/chat/completions",
        "headers": {"Authorization": "Bearer ${APP_TOKEN}"},
        "body": {"model": "sim", "messages": "{messages}"},
        "response": "choices.0.message.content",
    }
    result = rubricate.evaluate(questions(5), target=target, **judge.options, ray="local")
    assert [score.case.response for score in result.scores] == ["Hello."] * 5


def test_a_simulated_user_plays_as_in_one_process(app):
    def user(prompt):
        return {"progress": "Some.", "message": "And then?", "done": False, "gave_up": False}

    scenarios = [{"starting_prompt": f"Hello {n}.", "conversation_plan": "Ask for more."} for n in range(12)]
    turns = types.Metric(name="long", custom_function=lambda row: "turn 5" in str(row), scale=(0, 1))
    options = {"target": f"{app[0]}:answer", "user": user, "max_turns": 3}
    alone, spread = (rubricate.evaluate(scenarios, [turns], **options, ray=ray) for ray in (None, "local"))
    assert [(s.id, s.score, s.case.conversation) for s in spread.scores] == [
        (s.id, 1, s.case.conversation) for s in alone.scores
    ]
    assert spread.notes == alone.notes and any("12 conversations" in note for note in spread.notes)


def test_an_app_is_not_asked_again_for_what_it_told_a_dead_worker(app):
    path, calls = app
    options = {"target": f"{path}:answer", "target_concurrency": 1, "cache": False}
    result = rubricate.evaluate(questions(60), [f"{path}:crash"], **options, ray="local")
    assert [(score.id, score.score) for score in result.scores] == [(str(n), 1) for n in range(60)]
    assert Path(f"{path.with_name('app.log')}.died").exists()
    assert calls()[0].count("Question 20?") == 1 and len(calls()[0]) <= 61  # one call may have been in flight


def test_only_an_app_that_fails_from_the_start_ends_the_job():
    def answer(prompt, broken):
        if int(prompt.split()[1][:-1]) in broken:
            raise ValueError("No.")
        return "Yes."

    run = partial(rubricate.evaluate, questions(300), [types.Metric(name="one", custom_function=bool)], ray="local")
    with pytest.raises(RubricateError, match="failed on each of its first 10 questions"):
        run(target=lambda prompt: answer(prompt, range(300)))
    result = run(target=lambda prompt: answer(prompt, range(200, 300)))
    assert Counter(score.error_kind for score in result.scores) == {None: 200, "app_error": 100}
