"""Runs the Python and shell examples of a Markdown page, in order, against the simulated judge."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(r"^(?:<!-- (not run|exit): (.*?) -->\n+)?```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page):
    """Each example's mark ("not run", "exit" or none), the mark's value, its language and its code."""
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def examples(page):
    return [block for block in blocks(page) if block[0] != "not run"]


def run_examples(page, examples_folder, judge, tmp_path, monkeypatch):
    """Returns what each shell example printed, by its code."""
    shutil.copytree(examples_folder, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RUBRICATE_JUDGE", "openai:sim")
    monkeypatch.setenv("OPENAI_BASE_URL", judge.url)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("COLUMNS", "120")
    names, printed = {"__name__": "example"}, {}
    for _, status, language, code in examples(page):
        if language == "sh":
            done = subprocess.run(["bash", "-eo", "pipefail", "-c", code], capture_output=True, text=True)
            assert done.returncode == int(status or 0), f"{code}\n{done.stdout}\n{done.stderr}"
            printed[code] = done.stdout
            continue
        known = set(names)
        exec(compile(code, page.name, "exec"), names)
        for name in sorted(names.keys() - known):
            if name.startswith("test_"):
                names[name]()
    return printed
