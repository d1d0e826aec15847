"""What a run says when it is told to end."""

import signal
import time

import pytest


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_says_where_its_rows_are_and_how_to_go_on(ending, spawn, simulator, jsonl, tmp_path):
    judge, app = simulator("--latency-ms", 20), tmp_path / "app.py"
    app.write_text("def answer(prompt):\n    return prompt\n")
    data = jsonl([{"prompt": f"Question {number}?"} for number in range(2000)])
    options = ["--target", f"{app}:answer", "--concurrency", 2, "--out", tmp_path / "out.jsonl"]
    run = spawn("run", data, *judge.flags, *options)
    while judge.stats()["requests"] < 100 and run.poll() is None:
        time.sleep(0.02)
    run.send_signal(ending)
    errors = run.communicate()[1]

    assert run.returncode == 3
    assert f"The rows finished so far are in {tmp_path / 'out.partial.jsonl'}." in errors
    assert "With --resume, the app is not asked again" in errors
