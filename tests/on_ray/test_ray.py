"""What only Ray itself can show. The job's own logic is in test_job.py."""

import json
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from ipaddress import ip_address

import pytest
from on_ray.samples import KEY, lines, rows, timeless, wait_until

import rubricate
from rubricate.core.errors import UsageError

pytest.importorskip("rubricate.run.ray")
import psutil  # Ray brings its own


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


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


def test_under_uv_run_the_working_folder_is_not_copied(cluster, jsonl, tmp_path):
    """Ray knows `uv run` by the command line of a parent process, so Python stands in under that name."""
    (tmp_path / ".env").write_text(f"OPENAI_API_KEY={KEY}\n")
    (tmp_path / "run").write_text("import subprocess, sys\nsys.exit(subprocess.call(sys.argv[1:], timeout=120))\n")
    (tmp_path / "checks.py").write_text("import ray\ndef one(row):\n    return True\n")  # loaded before the run
    command = ["uv", "run", sys.executable, "-m", "rubricate", "run", jsonl(rows(2)), "-m", "checks.py:one"]
    ended = subprocess.run([*command, "--ray", cluster.address], executable=sys.executable, cwd=tmp_path)
    assert not list(cluster.folder.rglob(".env"))
    assert ended.returncode == 0


def test_a_killed_driver_resumes_from_the_cache(cluster, cli, spawn, simulator, jsonl, tmp_path):
    judge, out = simulator("--latency-ms", "50"), tmp_path / "out.jsonl"
    command = ["run", jsonl(rows(150)), *judge.flags, "--concurrency", 4, "--out", out, "--ray", cluster.address]
    killed = spawn(*command)
    wait_until(lambda: judge.stats()["requests"] >= 100)
    killed.kill()
    killed.communicate()
    assert not out.exists()

    last = spawn(*command)
    errors = last.communicate()[1]
    assert last.returncode == 0, errors
    assert [(line["id"], line["score"]) for line in lines(out)] == [(str(n), 1) for n in range(150)]
    assert judge.stats()["requests"] <= 300 + 3 * 4  # calls in flight, and replies on their way to the cache
    assert cli(*command[:-2], "--max-calls", 0).exit_code == 0  # one process finds the same replies in the cache


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_local_stays_on_loopback_and_ends_when_told(ending, ray_environment, spawn, simulator, jsonl):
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
    run.send_signal(ending)
    errors = run.communicate()[1]

    assert addresses and all(ip_address(address).is_loopback for address in addresses)
    assert not [word for word in commands if word.endswith("/dashboard.py")]  # it would probe metadata servers
    assert run.returncode == 3, errors
    assert "Interrupted." in errors and "Traceback" not in errors and "SIGTERM received" not in errors

    wait_until(lambda: not any(is_alive(process.pid) for process in started), 60)


def test_sigterm_while_ray_starts_is_an_interruption(ray_environment, spawn, simulator, jsonl):
    run = spawn("run", jsonl(rows(2000)), *simulator("--latency-ms", 200).flags, "--ray", "local")

    def gcs_server():
        with suppress(psutil.NoSuchProcess):
            return [one for one in psutil.Process(run.pid).children() if one.name() == "gcs_server"]

    [started] = wait_until(gcs_server)
    run.terminate()
    errors = run.communicate()[1]
    assert run.returncode == 3, errors
    assert "Interrupted." in errors and "Traceback" not in errors
    wait_until(lambda: not is_alive(started.pid), 60)


HOST = """
import os, sys
import {first}, ray, rubricate

ray.init = lambda *_, **__: sys.stdout.write("started") and 1 / 0
try:
    rubricate.evaluate([dict(prompt="Why?", response="So.", reference="So.")], ["exact_match"], ray="local")
except Exception as error:
    print(error, [name for name in os.environ if name.startswith("RAY_ENABLE") or os.environ[name] == "fatal"])
"""


@pytest.mark.parametrize(
    ("first", "printed"), [("ray", "Put `import rubricate.run.ray` before"), ("rubricate.run.ray", "started")]
)
def test_ray_is_not_started_if_it_was_imported_without_the_settings(first, printed):
    """A stand-in takes the place of ray.init, so nothing starts even if the guard fails."""
    output = subprocess.check_output([sys.executable, "-c", HOST.format(first=first)], text=True)
    assert printed in output and ("started" in output) == (first != "ray")
    assert output.endswith(" []\n")  # the program's environment is as it was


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
def test_the_built_in_judge_gives_the_same_verdicts_on_workers(cluster):
    pytest.importorskip("onnxruntime")
    context = "The shop opens at nine. It is closed on Sundays."
    answers = ["The shop opens at nine.", "The shop is open on Sundays.", "The shop opens at eleven."]
    data = [{"prompt": "When is it open?", "context": context, "response": answer} for answer in answers]
    alone, spread = (rubricate.evaluate(data, ["grounding"], cache=False, ray=ray) for ray in (None, cluster.address))
    assert [score.score for score in spread.scores] == [score.score for score in alone.scores]
    assert spread.scores[0].score > spread.scores[1].score


APP = """
import os, pathlib, sys, time

here = pathlib.Path(__file__).parent
if "--ray" not in sys.argv:
    (here / f"worker-.{os.getpid()}").touch()

def answer(prompt):
    while not (here / "go").exists():
        time.sleep(0.05)
    return prompt
"""


# Last, since it leaves the shared cluster with one node.
def test_a_killed_worker_and_a_lost_node_lose_no_row(cluster, spawn, simulator, jsonl, tmp_path):
    app, judge, out = tmp_path / "app.py", simulator("--latency-ms", 50), tmp_path / "out.jsonl"
    app.write_text(APP)
    limits = ["--concurrency", 4, "--no-cache", "--target", f"{app}:answer"]
    run = spawn("run", jsonl(rows(200)), *judge.flags, *limits, "--out", out, "--json", "--ray", cluster.address)
    wait_until(lambda: len(list(tmp_path.glob("worker-*"))) == 2 or run.poll() is not None)  # each takes a node's CPU
    psutil.Process(int(next(tmp_path.glob("worker-*")).suffix[1:])).kill()
    wait_until(lambda: len(list(tmp_path.glob("worker-*"))) == 3 or run.poll() is not None)
    cluster.kill_second_node()
    wait_until(lambda: sum(is_alive(int(path.suffix[1:])) for path in tmp_path.glob("worker-*")) <= 1)
    (tmp_path / "go").touch()
    printed, errors = run.communicate(timeout=300)

    assert run.returncode == 0, errors
    assert [(line["id"], line["score"]) for line in lines(out)] == [(str(n), 1) for n in range(200)]
    assert judge.stats()["requests"] == json.loads(printed)["usage"]["calls"] == 400
