import json
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent


def run_in(folder, *flags):
    """In a process of its own, since each project has an app.py and a metrics.py."""
    command = [sys.executable, "-m", "rubricate", "run", "--json", *flags]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def test_a_new_project_ships_with_no_judge(cli, tmp_path):
    assert cli("init", tmp_path / "evals").exit_code == 0
    result = run_in(tmp_path / "evals")
    assert result["decisions"][0]["decision"] == "ship" and "judge" not in result["run"]["settings"]


def test_init_tells_git_to_merge_labels_and_keeps_its_other_rules(cli, tmp_path):
    (tmp_path / ".gitattributes").write_text("*.png binary")
    assert cli("init", tmp_path).exit_code == 0
    assert (tmp_path / ".gitattributes").read_text() == "*.png binary\nlabels.jsonl merge=union\n"


def test_init_writes_nothing_if_a_file_is_in_the_way(cli, tmp_path):
    (tmp_path / "metrics.py").write_text("mine")
    done = cli("init", tmp_path)
    assert done.exit_code == 2 and "metrics.py" in done.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("metrics.py", "mine")]


def test_the_rag_example_prefers_its_careful_prompt(tmp_path):
    result = run_in(shutil.copytree(ROOT / "examples/rag", tmp_path / "rag"))
    assert [(one["metric"], one["decision"]) for one in result["comparisons"]] == [
        ("has_fact", "cannot_tell"),
        ("quotes_context", "better"),
    ]


def test_the_agent_example_calls_the_right_tools_on_every_try(tmp_path):
    (summary,) = run_in(shutil.copytree(ROOT / "examples/agent", tmp_path / "agent"))["summary_metrics"]
    assert (summary["num_cases_valid"], summary["pass_every_try"]) == (30, 1)
