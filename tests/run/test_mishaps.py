"""A closed pipe, a full disk, a signal or an old code page: none may read as a failed gate, or lose results."""

import os
import signal
import subprocess
import sys
import time

import pytest

import rubricate

resource = pytest.importorskip("resource")


def table(count, words=1):
    return [{"id": n, "prompt": f"店 {n}", "response": "word " * words, "reference": "x"} for n in range(count)]


def command(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run([sys.executable, "-m", "rubricate", *map(str, arguments)], timeout=60, check=False, **options)


def small_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))


@pytest.mark.parametrize(("flags", "status"), [((), 0), (("--json",), 141)])
def test_a_closed_pipe_still_leaves_the_report(flags, status, jsonl, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    done = command("run", jsonl(table(3)), "-m", "exact_match", "--html", tmp_path / "r.html", *flags, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr, (tmp_path / "r.html").exists()) == (status, "", True)


def test_a_full_disk_names_the_file_and_keeps_the_whole_lines(jsonl, tmp_path):
    out = tmp_path / "out.jsonl"
    done = command("run", jsonl(table(300)), "-m", "exact_match", "--no-cache", "--out", out, preexec_fn=small_disk)
    assert done.returncode == 3
    assert f"Error: {out}: " in done.stderr
    assert 20 < len(list(rubricate.read_results(tmp_path / "out.partial.jsonl"))) < 300


def test_a_full_temporary_folder_is_explained(jsonl):
    done = command("run", jsonl(table(200, words=8000)), "-m", "exact_match", "--no-cache", preexec_fn=small_disk)
    assert done.returncode == 3
    assert done.stderr.startswith("Error: Cannot set the rows aside")


def test_text_that_the_code_page_lacks_is_escaped(jsonl):
    done = command("run", jsonl(table(2)), "-m", "exact_match", env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (done.returncode, done.stderr) == (0, "")
    assert "\\u5e97" in done.stdout


def test_sigterm_keeps_the_finished_rows(spawn, simulator, jsonl, tmp_path):
    judge = simulator("--latency-ms", 50)
    flags = ("-m", "safety", *judge.flags, "--concurrency", 1, "--out", tmp_path / "out.jsonl")
    process = spawn("run", jsonl(table(500)), *flags)
    while judge.stats()["requests"] < 5 and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 3
    assert len(list(rubricate.read_results(tmp_path / "out.partial.jsonl"))) >= 3
    assert not list(tmp_path.glob("*.draft"))
