"""A message about a missing package gives a command that works in any folder."""

import importlib.metadata
import shlex
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from rubricate.core.installing import needs_extra

EXTRAS = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.mark.parametrize("extra", ["media", "text", "vertex"])
def test_a_hint_names_the_extras_own_packages(extra):
    command = shlex.split(needs_extra("This", extra, "why").split("`")[1])
    assert command[:2] == ["pip", "install"]
    assert set(map(Requirement, command[2:])) == set(map(Requirement, EXTRAS[extra]))


def test_a_hint_keeps_a_packages_platform_and_never_names_rubricate():
    hint = needs_extra("This", "test", "why")
    assert "\"uvloop; (sys_platform != 'win32')\"" in hint
    assert "rubricate" not in hint


def test_source_that_was_never_installed_still_names_the_extra(monkeypatch):
    monkeypatch.setattr(importlib.metadata.Distribution, "discover", lambda **_: iter(()))
    assert needs_extra("This", "media", "why") == 'This needs the extra "media" (why).'


def test_a_run_gives_the_hint_before_it_grades(cli, jsonl, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    done = cli("run", jsonl([{"response": "a", "reference": "a"}]), "-m", "exact_match", "--out", "results.parquet")
    assert (done.exit_code, "pip install pyarrow" in done.stderr) == (2, True)
