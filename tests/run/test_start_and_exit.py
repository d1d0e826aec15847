"""What a process loads, and what it leaves behind."""

import subprocess
import sys

import pytest

from rubricate import evaluate

ROWS = [{"prompt": "2 + 2?", "response": "4", "reference": "4"}]


@pytest.mark.parametrize("spec", ["mine.py:noted", "mine:noted"])
def test_a_file_that_the_users_code_leaves_open_is_flushed(spec, spawn, jsonl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "log = open('log.txt', 'w')\ndef noted(instance):\n    return float(log.write('x'))\n"
    (tmp_path / "mine.py").write_text(code)
    assert spawn("run", jsonl(ROWS), "-m", spec).wait() == 0
    assert (tmp_path / "log.txt").read_text() == "x"


def test_comparing_loads_no_event_loop_and_no_readers(tmp_path):
    evaluate(ROWS, "exact_match", out=tmp_path / "a.jsonl")
    command = [sys.executable, "-X", "importtime", "-m", "rubricate", "compare", "a.jsonl", "a.jsonl"]
    imports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr.split()
    assert "rubricate.analysis.join" in imports
    assert {"asyncio", "rubricate.data.cases", "rubricate.judges.router"}.isdisjoint(imports)
