import json
import sys

import pytest

ROWS = [{"id": f"q{n}", "prompt": f"Question {n}?", "response": "Yes.", "reference": "Yes."} for n in range(12)]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """project('tag = "a"') makes the working directory a project that grades answers.jsonl by exact match."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "answers.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))

    def write(more="", metrics="exact_match"):
        (tmp_path / "rubricate.toml").write_text(f'data = "answers.jsonl"\nmetrics = ["{metrics}"]\n{more}\n')

    write()
    yield write
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]
