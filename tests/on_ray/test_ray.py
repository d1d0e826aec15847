import hashlib
import json
import os
import re
import signal
import socket
import threading
import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import pytest

import rubricate
from rubricate import types
from rubricate.core.errors import RubricateError, UsageError
from rubricate.data.results_file import scores_in

pytest.importorskip("ray")
import psutil  # Ray brings its own

KEY = "sk-test-0123456789abcdef"


def rows(count, answer="Answer", prompts=None):
    return [
        {"id": n, "prompt": f"Question {n % (prompts or count)}?", "response": f"{answer} {n}."} for n in range(count)
    ]


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def timeless(text):
    """Without the time in the run's record."""
    return re.sub(r'"time":"[^"]*"', "", text)


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def actors(cluster, name):
    """Only ever processes of the test's own cluster."""
    found = []
    for process in psutil.Process(cluster.pid).children(recursive=True):
        with suppress(psutil.Error):
            if " ".join(process.cmdline()).startswith(f"ray::{name}"):
                found.append(process)
    return found


def test_results_gates_and_limits_are_those_of_one_process(
    cluster, cli, spawn, simulator, jsonl, tmp_path, monkeypatch
):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    judge = simulator("--random-values", "--latency-ms", "20")
    for folder in ("old", "new"):
        (tmp_path / folder).mkdir()
        data = rows(60, folder, prompts=7)
        for shard in range(3):
            jsonl(data[shard::3], f"{folder}/part-{shard}.jsonl")
    command = ["run", f"file://{tmp_path}/old", tmp_path / "new/*.jsonl", *judge.flags, "--api-key-env", "JUDGE_KEY"]
    command += ["--no-cache", "--json", "--concurrency", 3, "--gate", "general_quality>=0.99"]

    alone = cli(*command, "--out", tmp_path / "alone.jsonl")
    judge.reset()
    run = spawn(*command, "--out", tmp_path / "ray.jsonl", "--ray", cluster.address)
    printed, errors = run.communicate()

    assert run.returncode == alone.exit_code == 1, errors
    assert timeless(printed) == timeless(alone.stdout)
    assert timeless((tmp_path / "ray.jsonl").read_text()) == timeless((tmp_path / "alone.jsonl").read_text())
    stats = judge.stats()
    assert stats["requests"] == json.loads(printed)["usage"]["calls"] == 7 + 120  # one rubric for each prompt
    assert stats["peak_concurrency"] == 3
    written = [path for folder in (cluster.folder, tmp_path) for path in folder.rglob("*") if path.is_file()]
    assert any("python-core-worker" in path.name for path in written)
    assert not [path for path in written if KEY.encode() in path.read_bytes()]


def test_a_standard_briefs_the_judge_as_in_one_process(cluster, cli, spawn, simulator, jsonl, tmp_path):
    standard = Path(__file__).parent.parent / "stored" / "learning-1" / "standard.yaml"
    data = [jsonl(rows(8, answer, prompts=2), f"{answer}.jsonl") for answer in ("Answer", "Reply")]
    judge = simulator("--random-values")
    command = ["run", *data, *judge.flags, "--no-cache", "--standard", standard]

    alone = cli(*command, "--out", tmp_path / "alone.jsonl")
    judge.reset()
    run = spawn(*command, "--out", tmp_path / "ray.jsonl", "--ray", cluster.address)
    _, errors = run.communicate()

    assert run.returncode == alone.exit_code == 0, errors
    assert timeless((tmp_path / "ray.jsonl").read_text()) == timeless((tmp_path / "alone.jsonl").read_text())
    yardsticks = [score.fingerprint for score in scores_in(tmp_path / "ray.jsonl")]
    assert all(one.standard for one in yardsticks) and sum(bool(one.precedents) for one in yardsticks) == 8


def test_a_saved_baseline_is_kept_or_graded_again_as_in_one_process(cluster, cli, spawn, simulator, jsonl, tmp_path):
    flags = ["-m", "exact_match", "-m", "safety", *simulator().flags, "--no-cache", "--json"]
    old = [row | {"reference": row["response"]} for row in rows(20)]
    cli("run", jsonl(old, "old.jsonl"), *flags, "--out", tmp_path / "baseline.jsonl")
    new = [old[0] | {"reference": "Changed."}, *(row | {"response": "Wrong."} for row in old[1:16])]
    command = ["run", jsonl(new[::-1], "new.jsonl"), *flags, "--baseline", tmp_path / "baseline.jsonl"]
    command += ["--gate", "not worse"]

    alone = cli(*command)
    run = spawn(*command, "--ray", cluster.address)
    printed, errors = run.communicate()

    assert run.returncode == alone.exit_code == 1, errors
    assert timeless(printed) == timeless(alone.stdout)
    match = json.loads(printed)["comparisons"][0]
    assert (match["losses"], match["ties"], match["missing"]) == (15, 1, 4)
    assert json.loads(printed)["usage"]["calls"] == 16  # none for the baseline


def test_a_rate_limit_holds_for_the_whole_job(cluster, spawn, simulator, jsonl):
    judge = simulator("--rps", 40, "--latency-ms", 50)
    run = spawn("run", jsonl(rows(250)), *judge.flags, "--ray", cluster.address)
    errors = run.communicate()[1]
    assert run.returncode == 0, errors
    statuses = judge.stats()["status"]
    assert statuses["200"] == 500
    assert statuses.get("429", 0) < 150


def test_a_killed_driver_resumes_and_a_cap_holds(cluster, cli, spawn, simulator, jsonl, tmp_path):
    judge, out = simulator("--latency-ms", "50"), tmp_path / "out.jsonl"
    command = ["run", jsonl(rows(150)), *judge.flags, "--concurrency", 4, "--out", out, "--ray", cluster.address]
    killed = spawn(*command)
    wait_until(lambda: judge.stats()["requests"] >= 100)
    killed.kill()
    killed.communicate()
    assert not out.exists()

    before = judge.stats()["requests"]
    capped = spawn(*command, "--max-calls", 30)
    capped.communicate()
    assert (capped.returncode, judge.stats()["requests"]) == (3, before + 30)

    last = spawn(*command)
    errors = last.communicate()[1]
    assert last.returncode == 0, errors
    assert [(line["id"], line["score"]) for line in lines(out)] == [(str(n), 1) for n in range(150)]
    assert judge.stats()["requests"] <= 300 + 4  # the calls that were in flight
    assert cli(*command[:-2], "--max-calls", 0).exit_code == 0  # one process finds the same replies in the cache


def test_a_function_judges_on_two_hosts_and_outlives_one(cluster, tmp_path):
    def judge(prompt):
        if not (tmp_path / "died").exists():  # a host that restarts is a new process
            (tmp_path / f"host-{os.getpid()}").touch()
        if len(list(tmp_path.glob("host-*"))) < 2:
            time.sleep(2)  # else the first host may finish before the second has started
        if "Answer 150." in prompt and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return {"explanation": "Seen.", "score": 1 + hashlib.sha256(prompt.encode()).digest()[0] % 5}

    metric = types.LLMMetric(name="tone", prompt_template="Rate {response}", scale=(1, 5))
    spread = rubricate.evaluate(rows(200), [metric], judge=judge, concurrency=4, ray=cluster.address)
    assert len(list(tmp_path.glob("host-*"))) == 2  # Ray may put both on one node
    assert (tmp_path / "died").exists()

    def same(prompt):
        return {"explanation": "Seen.", "score": 1 + hashlib.sha256(prompt.encode()).digest()[0] % 5}

    alone = rubricate.evaluate(rows(200), [metric], judge=same)
    assert [(s.id, s.score, s.case) for s in spread.scores] == [(s.id, s.score, s.case) for s in alone.scores]
    assert len({score.score for score in spread.scores}) == 5
    assert spread.usage.calls > alone.usage.calls  # the calls that died count


def test_a_row_that_kills_every_worker_ends_the_job(cluster, monkeypatch):
    def crash(row):
        os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr("rubricate.run.ray.driver.MOST_ATTEMPTS", 1)
    metric = types.Metric(name="crash", custom_function=crash, scale=(0, 1))
    with pytest.raises(RubricateError, match="Workers died 1 times while they held the rows from '0' to '0'"):
        rubricate.evaluate(rows(1), [metric], ray=cluster.address)


def test_a_missing_key_ends_the_job_and_keeps_earlier_results(cluster, spawn, simulator, jsonl, tmp_path):
    judge, out = simulator(), tmp_path / "out.jsonl"
    out.write_text("earlier")
    run = spawn("run", jsonl(rows(50)), *judge.flags, "--api-key-env", "UNSET", "--out", out, "--ray", cluster.address)
    errors = run.communicate()[1]
    assert run.returncode == 2
    assert "Error: The judge openai:sim needs a key. Set UNSET." in errors.splitlines()
    assert "Traceback" not in errors
    assert (out.read_text(), judge.stats()["requests"]) == ("earlier", 0)


def test_local_stays_on_loopback_and_ends_with_ctrl_c(ray_environment, spawn, simulator, jsonl):
    judge = simulator("--latency-ms", "200")
    run = spawn("run", jsonl(rows(2000)), *judge.flags, "--concurrency", 2, "--ray", "local")
    wait_until(lambda: judge.stats()["requests"] or run.poll() is not None)
    started = psutil.Process(run.pid).children(recursive=True)
    addresses, commands = set(), []
    for process in (psutil.Process(run.pid), *started):
        with suppress(psutil.NoSuchProcess):
            sockets = getattr(process, "net_connections", None) or process.connections
            addresses |= {end.ip.removeprefix("::ffff:") for one in sockets() for end in (one.laddr, one.raddr) if end}
            commands += process.cmdline()
    run.send_signal(signal.SIGINT)
    errors = run.communicate()[1]

    assert addresses and all(ip_address(address).is_loopback for address in addresses)
    assert not [word for word in commands if word.endswith("/dashboard.py")]  # it would probe metadata servers
    assert run.returncode == 3, errors
    assert "Interrupted." in errors and "Traceback" not in errors

    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    wait_until(lambda: not any(map(alive, started)), 60)


def test_mistakes_are_found_before_ray_starts(cli, simulator, jsonl, monkeypatch):
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was started."))
    judge, good = simulator(), jsonl(rows(3))
    bad = jsonl([*rows(3), {"id": 3, "prompt": "Why?"}], "bad.jsonl")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for arguments, message in (
            ([bad, *judge.flags, "--ray", "local"], "bad.jsonl, line 4"),
            ([good, "--ray", "local"], "cannot serve"),
            ([good, *judge.flags, "--ray", "lokal"], "takes local, auto"),
            ([good, *judge.flags, "--ray", f"127.0.0.1:{deaf.getsockname()[1]}"], "No Ray cluster answers"),
        ):
            result = cli("run", *arguments)
            assert result.exit_code == 2
            assert message in result.stderr
    assert cli("run", good, *judge.flags, "--ray", "local", "--dry-run").exit_code == 0
    lock = threading.Lock()
    with pytest.raises(UsageError, match="cannot be sent to Ray's workers"):
        rubricate.evaluate(rows(3), judge=lambda prompt: str(lock), ray="local")
    assert judge.stats()["requests"] == 0


@pytest.mark.model
def test_the_built_in_judge_gives_the_same_verdicts_as_a_fleet(cluster):
    pytest.importorskip("transformers")
    context = "The shop opens at nine. It is closed on Sundays."
    answers = ["The shop opens at nine.", "The shop is open on Sundays.", "The shop opens at eleven."]
    data = [{"prompt": "When is it open?", "context": context, "response": answer} for answer in answers]
    alone, spread = (rubricate.evaluate(data, ["grounding"], cache=False, ray=ray) for ray in (None, cluster.address))
    assert [score.score for score in spread.scores] == [score.score for score in alone.scores]
    assert spread.scores[0].score > spread.scores[1].score


# Last, since it leaves the shared cluster with one node.
def test_killed_workers_lose_no_row_and_no_reservation(cluster, spawn, simulator, jsonl, tmp_path):
    judge, out = simulator("--latency-ms", "100"), tmp_path / "out.jsonl"
    # The cap is exactly what the job needs, so one call repeated or one reservation lost would fail a row.
    limits = ["--max-calls", 400, "--concurrency", 4, "--no-cache"]
    run = spawn("run", jsonl(rows(200)), *judge.flags, *limits, "--out", out, "--json", "--ray", cluster.address)
    for name, calls in (("MapWorker", 40), ("Relay", 120)):
        wait_until(lambda calls=calls: judge.stats()["requests"] >= calls)
        actors(cluster, name)[0].kill()
    wait_until(lambda: judge.stats()["requests"] >= 220)
    cluster.kill_second_node()
    printed, errors = run.communicate(timeout=300)

    assert run.returncode == 0, errors
    assert [(line["id"], line["score"]) for line in lines(out)] == [(str(n), 1) for n in range(200)]
    assert judge.stats()["requests"] == json.loads(printed)["usage"]["calls"] == 400
