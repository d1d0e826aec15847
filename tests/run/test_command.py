import json
import os
import signal
import threading
import time

import pytest

CONTRACT_KEYS = {"id", "candidate", "metric", "score", "error", "status", "grade", "explanation", "rubric_verdicts"}


def table(count):
    return [{"id": n, "prompt": f"Question {n}", "response": f"Answer {n}", "context": "Facts."} for n in range(count)]


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def wait_for_requests(judge, count):
    deadline = time.monotonic() + 60
    while judge.stats()["requests"] < count:
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def criteria(tmp_path):
    path = tmp_path / "criteria.txt"
    path.write_text("Answers the question.\nIs polite.\n")
    return path


def test_json_and_out_follow_the_contract(cli, simulator, jsonl, tmp_path):
    out = tmp_path / "new folder" / "out.jsonl"
    done = cli("run", jsonl(table(3)), "-m", "grounding", "-m", "safety", *simulator().flags, "--json", "--out", out)
    printed = json.loads(done.stdout)
    assert done.exit_code == 0
    summaries = [(one["metric_name"], one["mean_score"], one["num_cases_valid"]) for one in printed["summary_metrics"]]
    assert summaries == [("grounding_v2", 1, 3), ("safety_v3", 0, 3)]
    assert (printed["usage"]["calls"], printed["usage"]["cached"], printed["usage"]["cost"]) == (6, 0, None)
    assert [line["id"] for line in lines(out)] == ["0", "0", "1", "1", "2", "2"]
    assert all(line.keys() >= CONTRACT_KEYS for line in lines(out))


def test_the_table_shows_rows_judged_and_the_worst_rows_as_text(cli, jsonl, tmp_path):
    rubrics = jsonl([{"description": "Is [bold]short[/bold].", "check": {"kind": "words", "max": 2}}], "rubrics.jsonl")
    rows = [*table(2), {"id": "long\x1b[2J", "prompt": "Q", "response": "Far too many words."}]
    shown = cli("run", jsonl(rows), "--rubrics", rubrics).stdout
    assert all(words in shown for words in ("0.667", "3 of 3", "Is [bold]short[/bold].", "words: 4"))
    assert "\x1b" not in shown


def test_the_default_judge_stops_on_a_metric_it_cannot_serve(cli, jsonl):
    done = cli("run", jsonl(table(1)), "-m", "grounding", "-m", "general_quality")
    assert (done.exit_code, done.stdout) == (2, "")
    assert "--judge openai:" in done.stderr


def test_a_misnamed_column_is_explained_and_can_be_mapped(cli, simulator, tmp_path):
    data, judge = tmp_path / "data.csv", simulator()
    data.write_text("prompt,Réponse\nQ,A\n", encoding="utf-8")
    done = cli("run", data, *judge.flags)
    assert (done.exit_code, judge.stats()["requests"]) == (2, 0)
    assert all(words in done.stderr for words in ("data.csv", "Réponse", "--column response="))
    assert cli("run", data, *judge.flags, "--column", "response=Réponse").exit_code == 0


def test_two_outputs_cannot_share_a_file(cli, jsonl, tmp_path):
    done = cli("run", jsonl(table(1)), "--out", tmp_path / "both", "--html", tmp_path / "both")
    assert (done.exit_code, "file of their own" in done.stderr) == (2, True)


def test_a_baseline_without_answers_from_another_judge_is_refused_before_any_call(cli, simulator, jsonl, tmp_path):
    judge, data, baseline = simulator(), jsonl(table(2)), tmp_path / "baseline.jsonl"
    cli("run", data, *judge.flags, "--out", baseline)
    jsonl([line | {"case": None} for line in lines(baseline)], baseline.name)
    judge.reset()
    done = cli("run", data, "--judge", "openai:other", "--base-url", judge.url, "--baseline", baseline)
    assert (done.exit_code, judge.stats()["requests"]) == (2, 0)
    assert "no answers to grade again" in done.stderr


def test_out_never_overwrites_an_input(cli, simulator, jsonl):
    data = jsonl(table(1))
    assert cli("run", data, *simulator().flags, "--out", data).exit_code == 2
    assert lines(data) == table(1)


@pytest.mark.parametrize("fault", ["refusal", "filter"])
def test_refused_rows_are_errors_and_count_against_a_gate(cli, simulator, jsonl, criteria, tmp_path, fault):
    judge, out = simulator("--fault", f"{fault}=0.3"), tmp_path / "out.jsonl"
    gate = ("--gate", "general_quality>=0.95")
    done = cli("run", jsonl(table(40)), "--rubrics", criteria, *judge.flags, "--json", "--out", out, *gate)
    (summary,) = json.loads(done.stdout)["summary_metrics"]
    assert (done.exit_code, summary["mean_score"]) == (3, 1)
    assert summary["num_cases_error"] == judge.stats()["faults"][fault] > 0
    assert json.loads(done.stdout)["gates"][0]["outcome"] == "undecided"
    assert all((line["score"] is None) == bool(line["error"]) for line in lines(out))


def test_every_row_is_scored_under_mixed_faults(cli, simulator, jsonl, criteria):
    faults = [f"--fault={kind}=0.02" for kind in ("reset", "hang", "malformed", "truncated", "empty", "fenced")]
    judge = simulator("--fault", "http500=0.1", *faults)
    done = cli("run", jsonl(table(100)), "--rubrics", criteria, *judge.flags, "--timeout", 2, "--json")
    (summary,) = json.loads(done.stdout)["summary_metrics"]
    assert (done.exit_code, summary["num_cases_valid"], summary["mean_score"]) == (0, 100, 1)
    assert 100 < judge.stats()["requests"] <= 200


def test_a_failed_run_keeps_the_earlier_results(cli, simulator, jsonl, tmp_path):
    data, out = jsonl(table(3)), tmp_path / "out.jsonl"
    cli("run", data, *simulator().flags, "--out", out)
    earlier = out.read_bytes()
    done = cli("run", data, *simulator("--fault", "refusal=1").flags, "--out", out, "--no-cache")
    assert (done.exit_code, out.read_bytes()) == (3, earlier)
    assert "out.partial.jsonl" in done.stdout
    assert [line["status"] for line in lines(tmp_path / "out.partial.jsonl")] == ["failed"] * 3


def test_a_killed_run_resumes(cli, spawn, simulator, jsonl, criteria):
    judge = simulator("--latency-ms", 20, "--slots", 4)
    arguments = ("run", jsonl(table(300)), "--rubrics", criteria, *judge.flags, "--concurrency", 4)
    process = spawn(*arguments)
    wait_for_requests(judge, 150)
    process.kill()
    process.wait()
    for most in (165, 0):
        judge.reset()
        assert cli(*arguments).exit_code == 0
        assert judge.stats()["requests"] <= most


def test_ctrl_c_keeps_finished_rows_and_the_earlier_file(spawn, simulator, jsonl, criteria, tmp_path):
    judge, out = simulator("--latency-ms", 20), tmp_path / "out.jsonl"
    out.write_text("earlier")
    process = spawn("run", jsonl(table(2000)), "--rubrics", criteria, *judge.flags, "--concurrency", 2, "--out", out)
    wait_for_requests(judge, 20)
    process.send_signal(signal.SIGINT)
    _, complaint = process.communicate(timeout=30)
    assert (process.returncode, out.read_text()) == (3, "earlier")
    assert "Interrupted" in complaint
    assert "Traceback" not in complaint
    assert len(lines(tmp_path / "out.partial.jsonl")) >= 10
    assert not list(tmp_path.glob("*.draft"))


def test_a_dry_run_calls_nothing_and_foresees_the_calls(cli, simulator, jsonl, tmp_path):
    judge, out = simulator(), tmp_path / "out.jsonl"
    arguments = ("run", jsonl(table(5)), "-m", "general_quality", "-m", "grounding", *judge.flags, "--json")
    estimate = json.loads(cli(*arguments, "--dry-run", "--out", out).stdout)["estimate"]
    assert (judge.stats()["requests"], out.exists()) == (0, False)
    assert estimate["calls"] == json.loads(cli(*arguments).stdout)["usage"]["calls"] == 15


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "xlsx"])
def test_rubrics_written_apart_cost_no_second_generation(cli, simulator, jsonl, tmp_path, suffix):
    judge, saved = simulator(), tmp_path / f"rubrics.{suffix}"
    prompts = jsonl([{"prompt": row["prompt"]} for row in reversed(table(3))], "prompts.jsonl")
    assert cli("rubrics", prompts, *judge.flags, "--out", saved).exit_code == 0
    done = cli("run", jsonl(table(3)), "--rubrics", saved, *judge.flags, "--no-cache", "--json")
    assert json.loads(done.stdout)["usage"]["calls"] == 3


def test_a_saved_run_lends_its_rubrics(cli, simulator, jsonl, tmp_path):
    judge, baseline = simulator(), tmp_path / "baseline.jsonl"
    cli("run", jsonl(table(3)), *judge.flags, "--out", baseline)
    changed = jsonl([row | {"response": "Other.", "context": "New."} for row in table(3)], "new.jsonl")
    done = cli("run", changed, *judge.flags, "--rubrics", baseline, "--baseline", baseline, "--no-cache", "--json")
    printed = json.loads(done.stdout)
    assert (printed["usage"]["calls"], printed["comparisons"][0]["difference"]) == (3, 0)


def test_metrics_lists_the_managed_ones(cli):
    listed = json.loads(cli("metrics", "--json").stdout)["metrics"]
    assert sum(one["latest"] and one["name"][-1].isdigit() and "_v" in one["name"] for one in listed) >= 17
    assert "multi_turn_trajectory_quality" in cli("metrics").stdout


@pytest.mark.parametrize("name", ["baseline.out", "baseline", "baseline.txt"])
def test_results_serve_as_rubrics_whatever_their_name(name, cli, simulator, jsonl, tmp_path):
    arguments = ("run", jsonl(table(3)), *simulator().flags, "--out")
    cli(*arguments, tmp_path / name)
    assert cli(*arguments, tmp_path / "again.jsonl", "--rubrics", tmp_path / name).exit_code == 0
    before, after = ([line["rubric_verdicts"] for line in lines(tmp_path / one)] for one in (name, "again.jsonl"))
    assert before == after


def test_a_criterion_may_open_like_json(cli, simulator, jsonl, tmp_path):
    (tmp_path / "criteria.txt").write_text('{"ok": true} is returned\n[1] is cited\n')
    out = tmp_path / "out.jsonl"
    cli("run", jsonl(table(1)), *simulator().flags, "--rubrics", tmp_path / "criteria.txt", "--out", out)
    assert len(lines(out)[0]["rubric_verdicts"]) == 2


def test_a_gate_takes_any_name_that_its_metric_does(cli, simulator, jsonl):
    result = cli("run", jsonl(table(2)), "-m", "safety_v4", *simulator().flags, "--gate", "safety_v4<=0.1")
    assert result.exit_code == 0


def test_parquet_results_lend_their_rubrics(cli, simulator, jsonl, tmp_path):
    pytest.importorskip("pyarrow")
    arguments = ("run", jsonl(table(3)), *simulator().flags, "--no-cache", "--json")
    cli(*arguments, "--out", tmp_path / "out.parquet")
    assert json.loads(cli(*arguments, "--rubrics", tmp_path / "out.parquet").stdout)["usage"]["calls"] == 3


@pytest.mark.parametrize("text", ["Has a title, description, and price\nIs kind\n", "description,weight\nA,2\nB,1\n"])
@pytest.mark.parametrize("piped", [False, True])
def test_rubrics_with_no_telling_name_are_known_by_their_content(text, piped, cli, simulator, jsonl, tmp_path):
    path, out = tmp_path / "rubrics", tmp_path / "out.jsonl"
    if piped:
        os.mkfifo(path)
        threading.Thread(target=path.write_text, args=(text,), daemon=True).start()
    else:
        path.write_text(text)
    cli("run", jsonl(table(1)), *simulator().flags, "--rubrics", path, "--out", out)
    assert len(lines(out)[0]["rubric_verdicts"]) == 2


def test_a_misnamed_output_is_refused_before_any_call(cli, simulator, jsonl, tmp_path):
    judge, data = simulator(), jsonl(table(1))
    for flags in (("--out", tmp_path / "out.csv"), ("--out", "-"), ("--batch", data)):
        assert cli("run", data, *judge.flags, *flags).exit_code == 2
    assert judge.stats()["requests"] == 0


def test_guidelines_that_steer_nothing_are_reported(cli, simulator, jsonl):
    arguments = ("run", jsonl(table(1)), *simulator().flags, "--guidelines", "Be kind.", "-m", "safety")
    assert "guidelines were not used" in cli(*arguments).stdout
    assert "guidelines were not used" not in cli(*arguments, "-m", "general_quality").stdout
