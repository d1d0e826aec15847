import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner
from hypothesis import settings

from rubricate.cli import main
from tools.simulator import Simulator

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")

JUDGE_VARIABLES = ("RUBRICATE_", "OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "AZURE_", "OLLAMA_")


def fail_if_skipped_in_ci(report):
    """CI provides every tool, so a skip there would hide one that went missing."""
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"No test may skip in CI. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))


@pytest.fixture(autouse=True)
def private_environment(tmp_path, monkeypatch):
    """No test sees the developer's keys, judge or cache."""
    for name in list(os.environ):
        if name.startswith(JUDGE_VARIABLES):
            monkeypatch.delenv(name)
    monkeypatch.setenv("RUBRICATE_CACHE", str(tmp_path / "user-cache"))


@pytest.fixture
def simulator():
    """simulator("--rps", "10") starts a simulated judge on loopback."""
    started = []

    def start(*flags):
        started.append(Simulator(*flags))
        return started[-1]

    yield start
    for one in started:
        one.stop()


@pytest.fixture
def cli():
    """cli("run", path, "--json") runs a command in this process: .exit_code, .stdout, .stderr."""

    def run(*arguments):
        result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
        assert "Traceback (most recent call last)" not in result.stderr, result.stderr
        return result

    return run


@pytest.fixture
def spawn():
    """The same in a process of its own, which is ended with the test."""
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "rubricate", *map(str, arguments)]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def jsonl(tmp_path):
    """jsonl(rows) writes a data file and returns its path."""

    def write(rows, name="data.jsonl"):
        path = tmp_path / name
        path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        return path

    return write
