"""The README's first command, in a clone of its own: the RAG example's two prompts, to a decision and a report."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
WITH_SCRIPTED_JUDGE = f"""
import runpy, sys
sys.path += {[str(ROOT), str(ROOT / "tests")]}
from scripted import ScriptedJudge
from rubricate.judges import spec

judge = ScriptedJudge(dict.fromkeys(["always free", "free coffee", "picnic", "no extra charge"], "unsupported"))
spec.main_judge = lambda _: judge
runpy.run_module("rubricate", run_name="__main__")
"""


def check_first_command(clone, *python_arguments):
    shutil.copytree(ROOT / "examples/rag", clone / "examples/rag")
    shutil.copy(ROOT / ".gitignore", clone)
    subprocess.run("git init -q && git add .", shell=True, cwd=clone, check=True)
    readme = (ROOT / "README.md").read_text("utf-8").replace("\\\n", "")
    command = [sys.executable, *python_arguments, *shlex.split(re.search(r"rubricate (run .*)", readme)[1])]
    done = subprocess.run(command, cwd=clone, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^Ship: careful\n  Better on grounding", done.stdout, re.MULTILINE), done.stdout
    assert (clone / "report.html").read_text("utf-8").startswith("<!doctype html>")
    status = subprocess.run(["git", "status", "--porcelain"], cwd=clone, capture_output=True, text=True, check=True)
    assert {line[:2] for line in status.stdout.splitlines()} == {"A "}


def test_it_ships_the_careful_prompt_with_a_scripted_judge(tmp_path):
    check_first_command(tmp_path / "clone", "-c", WITH_SCRIPTED_JUDGE)


@pytest.mark.model
def test_it_ships_the_careful_prompt_with_the_default_judge(tmp_path):
    check_first_command(tmp_path / "clone", "-m", "rubricate")
