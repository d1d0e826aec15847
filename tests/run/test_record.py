"""What travels with a run's results."""

import asyncio
import json
import subprocess
from datetime import UTC, datetime

import pytest
from run.test_command import table
from scripted import ScriptedJudge

import rubricate
from rubricate import evaluate

SUFFIXES = pytest.mark.parametrize("suffix", ["jsonl", "parquet"])


def record_in(path):
    return list(rubricate.read_results(path))[-1].run


@SUFFIXES
def test_the_record_is_saved_with_the_results(suffix, cli, simulator, jsonl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "First"]):
        subprocess.run([*git, *command], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    out, start = tmp_path / f"out.{suffix}", datetime.now(UTC).replace(microsecond=0)
    flags = ("-m", "safety", *simulator().flags, "--tag", "v2", "--gate", "safety<=0.1", "--max-calls", 9)
    printed = json.loads(cli("run", jsonl(table(3)), *flags, "--out", out, "--json").stdout)["run"]
    record = record_in(out)
    assert start <= datetime.fromisoformat(record.time) <= datetime.now(UTC)
    assert (record.commit, record.tag, record.gates, record.usage.calls) == (commit, "v2", ("safety<=0.1",), 3)
    assert (record.finished, record.complete) == (True, True)
    assert (record.settings["judge"], record.settings["max_calls"]) == ("openai:sim", 9)
    assert (printed["time"], printed["settings"]) == (record.time, record.settings)


@SUFFIXES
def test_completeness_does_not_hang_on_a_files_name(suffix, tmp_path):
    rows = table(40)
    whole, stopped = tmp_path / f"whole.partial.{suffix}", tmp_path / f"stopped.{suffix}"
    options = {"rubrics": ["Is kind."], "judge_name": "one", "cache": False, "concurrency": 1}
    evaluate(rows, judge=ScriptedJudge(), out=whole, **options)

    async def interrupted():
        async def judge(prompt, schema):
            if "Answer 39" in prompt:
                await asyncio.sleep(0.1)  # for the earlier rows to be written
                task.cancel()
                await asyncio.Event().wait()
            return await ScriptedJudge()(prompt, schema)

        task = asyncio.create_task(rubricate.aevaluate(rows, judge=judge, out=stopped, **options))
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(interrupted())
    (tmp_path / f"stopped.partial.{suffix}").rename(stopped)
    assert not record_in(stopped).finished
    assert rubricate.compare(whole, whole).complete
    for runs in ((whole, stopped), (stopped, whole)):
        compared = rubricate.compare(*runs, gates="not worse")
        assert (compared.complete, compared.decisions[0].decision) == (False, "cannot_tell")


@SUFFIXES
def test_failed_rows_keep_their_must_pass_criteria_for_the_next_run(suffix, cli, simulator, jsonl, tmp_path):
    def criteria(n):
        check = {"kind": "excludes", "text": f"secret {n}"}
        return [{"description": "Is kind."}, {"description": f"Keeps secret {n}.", "must_pass": True, "check": check}]

    saved, rows = tmp_path / f"saved.{suffix}", table(3)
    judge = ScriptedJudge(reply=lambda prompt, answer: "No." if "Answer 1" in prompt else answer)
    first = evaluate([row | {"rubrics": criteria(row["id"])} for row in rows], judge=judge, out=saved)
    assert [score.status for score in first.scores] == ["scored", "failed", "scored"]
    rows[1]["response"] = "It is secret 1."
    done = cli("run", jsonl(rows), "--rubrics", saved, *simulator().flags, "--json")
    (gate,) = json.loads(done.stdout)["gates"]
    assert (done.exit_code, gate["reason"]) == (1, "1 failed: row 1: Keeps secret 1.")
