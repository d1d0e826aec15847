import json
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import rubricate
from rubricate.run.history import kept_runs
from rubricate.viewer.runs import Runs

STUCK = """
import time

def stuck(case) -> bool:
    if case["id"] == "q8":
        time.sleep(60)
    return True
"""


def keep(**options):
    rubricate.evaluate(**options)
    return rubricate.runs()[0]["id"]


def broken(case) -> bool:
    raise RuntimeError


def test_runs_are_listed_newest_first_from_their_summaries_alone(project, cli):
    first, second = keep(), keep(tag="main", gates="exact_match>=1")
    for run in kept_runs():
        run.results.write_text("not results")
    listed = json.loads(cli("runs", "--json").stdout)
    assert listed == rubricate.runs()
    assert [list(one) for one in listed] == [["id", "time", "commit", "tag", "complete", "decisions"]] * 2
    assert [(one["id"], one["tag"], one["complete"]) for one in listed] == [(second, "main", True), (first, None, True)]
    assert listed[0]["decisions"][0]["decision"] == "ship" and "Ship: answers" in cli("runs").stdout


def test_the_folder_is_private_and_git_ignores_it(project):
    subprocess.run(["git", "init", "-q"], check=True)
    keep()
    assert not any(path.stat().st_mode & 0o077 for path in [Path(".rubricate"), *Path(".rubricate/runs").iterdir()])
    status = subprocess.run(["git", "status", "--porcelain", "-uall"], capture_output=True, text=True).stdout
    assert "rubricate.toml" in status and ".rubricate" not in status


def test_a_tag_names_its_newest_complete_run(project, cli):
    oldest, newest = keep(tag="main"), keep(tag="main")
    keep(tag="main", metrics=broken)
    for name, meant in (("main", newest), (oldest, oldest)):
        done = cli("run", "--baseline", name, "--gate", "not worse")
        assert done.exit_code == 0 and f"Its baseline is {meant}" in done.stdout
    assert cli("compare", oldest, "main", "--gate", "not worse").exit_code == 0
    assert cli("report", "main", "--baseline", oldest, "--html", "report.html").exit_code == 0
    assert rubricate.compare(oldest, "main")[0].rows == 12


def test_a_name_that_gives_no_complete_run_is_an_error(project, cli):
    keep(tag="main", metrics=broken)
    assert "No run with the tag 'main' is complete" in cli("run", "--baseline", "main").stderr
    done = cli("run", "--baseline", "mian")
    assert done.exit_code == 2 and "Did you mean 'main'?" in done.stderr


def test_the_key_of_a_yardstick_follows_the_measure_and_not_the_answers(project):
    def key(**options):
        keep(**options)
        return next(kept_runs()).yardsticks.popitem()[1]

    data, first = Path("answers.jsonl"), key()
    lines = data.read_text().replace('"response": "Yes."', '"response": "No."').splitlines(keepends=True)
    data.write_text("".join(reversed(lines)))
    assert key() == first
    data.write_text(data.read_text().replace('"reference": "Yes."', '"reference": "No."', 1))
    assert key() != first
    assert key(metrics=lambda case: 1) != key(metrics=lambda case: 0)


def test_pruning_spares_the_newest_and_each_tag(project, cli):
    keep(tag="main")
    named, newest = keep(tag="main"), keep(tag="main", metrics=broken)
    keep()
    last = keep()
    assert [one["id"] for one in json.loads(cli("runs", "--prune", 1, "--json").stdout)] == [last, newest, named]
    assert len(rubricate.prune_runs(0, tagged=True)) == 3
    assert list(Path(".rubricate/runs").iterdir()) == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_is_kept_as_incomplete_and_never_pruned_while_it_lives(project, spawn, cli, stop):
    Path("slow.py").write_text(STUCK)
    process, deadline = spawn("run", "-m", "slow.py:stuck", "--tag", "slow"), time.monotonic() + 60
    while not any(run.results.stat().st_size for run in kept_runs()):
        assert time.monotonic() < deadline and process.poll() is None
        time.sleep(0.02)
    beside = keep()
    assert [one["id"] for one in rubricate.prune_runs(0, tagged=True)] == [beside]
    process.send_signal(stop)
    process.wait()
    (run,) = rubricate.runs()
    assert (run["tag"], run["complete"]) == ("slow", False)
    assert "incomplete" in cli("report", run["id"], "--html", "report.html").stderr


def test_a_damaged_summary_is_incomplete(project):
    summary = Path(f".rubricate/runs/{keep()}.summary.json")
    summary.write_text("{")
    assert [one["complete"] for one in rubricate.runs()] == [False]


def test_a_run_of_a_later_release_is_listed_and_kept_but_no_older_run_stands_in_for_it(project, cli):
    older, later = keep(tag="main"), keep(tag="main")
    Path(f".rubricate/runs/{later}.summary.json").write_text('{"format": 2}')
    assert ["Upgrade" in line for line in cli("runs").stdout.splitlines()[1:]] == [True, False]
    assert [bool(run["problem"]) for run in Runs([]).history()] == [True, False]
    assert cli("report", older, "--html", "report.html").exit_code == 0
    assert "later release" in cli("report", "main", "--html", "report.html").stderr
    assert rubricate.prune_runs(0) == []


def test_a_run_that_cannot_be_kept_still_runs(project, cli):
    Path(".rubricate").write_text("")
    done = cli("run")
    assert done.exit_code == 0 and "could not be kept" in done.stdout


def test_stored_history_opens_whole(project, cli):
    shutil.copytree(Path(__file__).parent.parent / "stored/history-1", ".rubricate")
    (run,) = kept_runs()
    assert (run.record.tag, run.record.complete, run.record.decisions[0]["decision"]) == ("main", True, "ship")
    assert [(one.metric_name, one.mean_score, one.num_cases_valid) for one in run.means] == [("exact_match", 1, 12)]
    assert list(run.yardsticks) == ["exact_match"]
    assert cli("run", "--baseline", "main", "--gate", "not worse").exit_code == 0


@pytest.mark.parametrize(("name", "flag"), [("main", "--tag"), ("base.jsonl", "--out")])
def test_a_projects_first_run_makes_its_baseline_and_does_not_ship(project, cli, name, flag):
    project(f'baseline = "{name}"\ngates = ["not worse"]')
    first = cli("run", flag, name)
    assert (first.exit_code, f"There is no baseline '{name}' yet" in first.stdout) == (4, True)
    assert cli("run").exit_code == 0


def test_a_rival_does_not_stand_in_for_a_baseline_that_is_yet_to_be_made(project, cli):
    project('baseline = "main"\ngates = ["not worse"]')
    result = rubricate.evaluate(targets={"a": lambda prompt: "No.", "b": lambda prompt: "Yes."}, tag="first")
    assert [one.decision for one in result.decisions] == ["cannot_tell"] * 2
    assert [one.decision for one in rubricate.compare("first").decisions] == ["cannot_tell"] * 2


@pytest.mark.parametrize("name", ["lost.jsonl", "20260101-000000-000"])
def test_any_other_missing_baseline_is_an_error(project, cli, name):
    project(f'baseline = "{name}"')
    assert cli("run").exit_code == cli("run", "--baseline", "main").exit_code == 2
