"""No output destroys a user's work, and none outlives the run that it was true of."""

import json

import pytest
from run.test_command import table, wait_for_requests
from scripted import ScriptedJudge

from rubricate import UsageError, evaluate

OUTPUTS = {"out": "results.jsonl", "html": "report.html", "junit": "junit.xml", "markdown": "summary.md"}
REPORTS = ("html", "junit", "markdown")
ROWS = [row | {"reference": row["response"]} for row in table(3)]
FILES = {
    "data.jsonl": "".join(json.dumps(row) + "\n" for row in ROWS),
    "second.jsonl": "".join(json.dumps(row) + "\n" for row in ROWS),
    "criteria.txt": "Is kind.\n",
    "system.md": "Be kind.\n",
    "tools.json": '[{"name": "look", "parameters": {"type": "object"}}]',
    "metric.yaml": "prompt_template: 'Rate {response}'\nscale: [1, 5]\n",
    # These are no inputs of the run.
    "other.jsonl": '{"prompt": "Q", "response": "A"}\n',
    "other.json": '[{"prompt": "Q", "response": "A"}]',
    "notes.md": "## Evaluation\n\nWhat I think of it.\n",
    "page.html": "<!doctype html><title>Mine</title>",
    "pom.xml": "<project/>",
}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("output", OUTPUTS)
def test_no_output_replaces_an_input_or_other_work(output, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    judge = ScriptedJudge()
    evaluate("data.jsonl", judge=judge, rubrics="criteria.txt", out="baseline.jsonl")
    (tmp_path / "link").symlink_to("baseline.jsonl")
    before, calls = contents(tmp_path), judge.calls
    data, metrics = ["data.jsonl", "second.jsonl"], ["general_quality", "metric.yaml"]
    inputs = {"rubrics": "criteria.txt", "tools": "tools.json", "baseline": "baseline.jsonl"}
    options = inputs | {"judge": judge, "system": tmp_path / "system.md"}
    flags = [*(f"--{name}={path}" for name, path in inputs.items()), *(f"--metric={one}" for one in metrics)]
    for name in before:
        done = cli("run", *data, *flags, "--system", "system.md", f"--{output}", name)
        assert (done.exit_code, name in done.stderr) == (2, True), done.stderr
        with pytest.raises(UsageError, match=name):
            evaluate(data, metrics, **options, **{output: name})
    with pytest.raises(UsageError, match="is an input"):
        evaluate(data, judge=judge, rubrics="baseline.jsonl", **{output: "baseline.jsonl"})
    assert judge.calls == calls

    result = evaluate(data, metrics, **options)
    for name in before:
        if output in ("out", "html"):
            with pytest.raises(UsageError, match=name):
                (result.save if output == "out" else result.save_html)(name)
        if output != "out":
            command = ["report", "link"] if output == "html" else ["compare", "link", "link"]
            assert cli(*command, f"--{output}", name).exit_code == 2
    assert contents(tmp_path) == before


def test_a_run_replaces_its_own_earlier_outputs(tmp_path):
    paths = {kind: tmp_path / name for kind, name in OUTPUTS.items()}
    evaluate(ROWS, "exact_match", **paths)
    before = contents(tmp_path)
    evaluate(ROWS[:2], "exact_match", **paths)
    assert all(text != before[name] for name, text in contents(tmp_path).items())


def test_saving_a_dry_or_failed_run_keeps_good_scores(tmp_path):
    path = tmp_path / "results.jsonl"
    evaluate(ROWS, judge=ScriptedJudge(), cache=False).save(path)
    good = path.read_bytes()
    with pytest.raises(UsageError, match="dry run"):
        evaluate(ROWS, judge=ScriptedJudge(), dry_run=True).save(path)
    failed = evaluate(ROWS, judge=ScriptedJudge(reply=lambda *_: "No."), cache=False)
    with pytest.warns(UserWarning, match=r"results\.partial\.jsonl"):
        failed.save(path)
    assert path.read_bytes() == good
    assert len((tmp_path / "results.partial.jsonl").read_text().splitlines()) == 3


@pytest.mark.parametrize(
    "mistake", [["missing.jsonl"], ["--gaet", "x"], ["--gate", "nonsense"], ["-m", "nonsense"], ["--votes", "many"]]
)
def test_no_report_outlives_a_run_that_is_refused(mistake, cli, jsonl, tmp_path):
    arguments = ["run", jsonl(ROWS), "-m", "exact_match", "--gate", "exact_match>=1"]
    reports = [f"--{kind}={tmp_path / OUTPUTS[kind]}" for kind in REPORTS]
    cli(*arguments, *reports)
    assert "Ship" in (tmp_path / "summary.md").read_text()
    assert cli(*arguments, *reports, "--dry-run").exit_code == 0
    assert len(contents(tmp_path)) == 4
    assert cli(*arguments, *mistake, *reports).exit_code == 2
    assert list(contents(tmp_path)) == ["data.jsonl"]


@pytest.mark.parametrize("mistake", [{"dataset": "missing.jsonl"}, {"gates": "nonsense"}, {"jduge": "x"}])
def test_nor_one_that_is_refused_in_python(mistake, tmp_path):
    arguments = {"dataset": ROWS, "metrics": "exact_match"} | {kind: tmp_path / OUTPUTS[kind] for kind in REPORTS}
    evaluate(**arguments)
    with pytest.raises(UsageError):
        evaluate(**arguments | mistake)
    assert not contents(tmp_path)


def test_a_jobs_summary_is_appended_to(cli, jsonl, tmp_path, monkeypatch):
    page = tmp_path / "step_summary"
    page.write_text("Built in 3 s.")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(page))
    arguments = ("run", jsonl(ROWS), "-m", "exact_match", "--markdown", page)
    assert [cli(*arguments, *more).exit_code for more in ((), ("--gaet",), ())] == [0, 2, 0]
    assert page.read_text().startswith("Built in 3 s.\n## Evaluation")
    assert page.read_text().count("## Evaluation") == 2


def test_a_killed_runs_draft_is_removed_and_a_live_runs_is_not(cli, spawn, simulator, jsonl, tmp_path):
    judge, data, out = simulator("--latency-ms", 60_000), jsonl(ROWS), tmp_path / "out.jsonl"
    process = spawn("run", data, "-m", "safety", *judge.flags, "--out", out)
    wait_for_requests(judge, 1)
    (draft,) = tmp_path.glob("*.draft")
    assert cli("run", data, "-m", "exact_match", "--out", out).exit_code == 0
    process.kill()
    process.wait()
    assert draft.exists()
    assert cli("run", data, "-m", "exact_match", "--out", out).exit_code == 0
    assert not list(tmp_path.glob("*.draft"))
