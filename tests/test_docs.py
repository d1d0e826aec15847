"""Every Python and shell example in the README and docs/ runs, in order, against the simulated judge."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- (not run|exit): (.*?) -->\n+)?```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    return [block for block in BLOCK.findall(page.read_text(encoding="utf-8")) if block[0] != "not run"]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, simulator, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RUBRICATE_JUDGE", "openai:sim")
    monkeypatch.setenv("OPENAI_BASE_URL", simulator().url)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {"__name__": "example"}
    for _, status, language, code in examples(page):
        if language == "sh":
            done = subprocess.run(["bash", "-eo", "pipefail", "-c", code], capture_output=True, text=True)
            assert done.returncode == int(status or 0), f"{code}\n{done.stdout}\n{done.stderr}"
            continue
        known = set(names)
        exec(compile(code, page.name, "exec"), names)
        for name in sorted(names.keys() - known):
            if name.startswith("test_"):
                names[name]()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
