"""In CI a skipped test fails, so that a missing tool cannot hide."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(("ci", "status", "outcome"), [("true", 1, "1 failed, 2 errors"), ("", 0, "3 skipped")])
def test_a_skip_fails_only_in_ci(ci, status, outcome, tmp_path):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_module.py").write_text("import pytest\npytest.importorskip('no_such_module')")
    (tmp_path / "test_mark.py").write_text("import pytest\n@pytest.mark.skip\ndef test(): pass")
    (tmp_path / "test_call.py").write_text("import pytest\ndef test(): pytest.skip()")
    command = [sys.executable, "-m", "pytest", "--continue-on-collection-errors", str(tmp_path)]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | {"CI": ci}, capture_output=True, text=True)
    assert (done.returncode, outcome in done.stdout) == (status, True), done.stdout
