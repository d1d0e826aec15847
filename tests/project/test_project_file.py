import json
from pathlib import Path

import pytest

import rubricate
from rubricate.run.project import read_project

PRIVATE = 'judge = "openai:ours"\nbase_url = "http://127.0.0.1:9/v1"\napi_key_env = "OUR_KEY"\njudge_name = "ours"\n'


def test_a_run_needs_no_arguments_and_says_that_it_used_the_file(project, cli):
    project('format = 1\ngates = ["exact_match>=1"]\njunit = "junit.xml"')
    done = cli("run", "--json")
    assert done.exit_code == 0 and "used rubricate.toml" in done.stderr and Path("junit.xml").exists()
    assert [one["decision"] for one in json.loads(done.stdout)["decisions"]] == ["ship"]
    assert rubricate.evaluate().decisions[0].decision == "ship"


def test_flags_that_were_left_out_change_nothing_and_those_given_win(project, cli):
    project('tag = "file"\nslices = ["topic"]\ndry_run = true\n[columns]\nresponse = "Said"')
    Path("answers.jsonl").write_text('{"prompt": "a", "Said": "b", "reference": "b", "topic": "t"}\n')
    assert "Dry run" in cli("run").stdout
    assert rubricate.runs() == []
    result = rubricate.evaluate(dry_run=False, tag="given", slices=None)
    assert (result.record.tag, result.record.slices, result.scores[0].score) == ("given", ("topic",), 1)


def test_data_and_metrics_on_the_command_line_replace_the_files(project, cli, jsonl):
    other = jsonl([{"prompt": "a", "response": "b", "reference": "b"}], "other.jsonl")
    (summary,) = json.loads(cli("run", other, "-m", "rouge_1", "--json").stdout)["summary_metrics"]
    assert (summary["candidate"], summary["metric_name"]) == ("other", "rouge_1")


def test_targets_are_chosen_by_their_names_in_the_file(project, cli):
    project('[targets]\na = "app.py:answer"\nb = "app.py:answer"\nc = "app.py:answer"')
    Path("answers.jsonl").write_text('{"prompt": "Well?", "reference": "Yes."}\n')
    Path("app.py").write_text("def answer(prompt): return 'Yes.'")
    done = cli("run", "--target", "c", "--target", "a", "--json")
    assert json.loads(done.stdout)["run"]["settings"]["candidates"] == ["c", "a"]


def test_headers_stay_with_the_files_judge(project):
    project('judge = "openai:ours"\nheaders = {Team = "a"}\nheader_env = {Token = "TOKEN"}')
    assert read_project().overridden_by({}).keys() >= {"headers", "header_env"}
    assert read_project().overridden_by({"judge": "openai:other"}).keys().isdisjoint({"headers", "header_env"})


def test_a_program_that_gives_a_dataset_knows_of_no_project(project):
    project("misspelt = 1")
    assert rubricate.evaluate("answers.jsonl", "exact_match").notes == []
    assert not Path(".rubricate").exists()


def test_with_no_project_data_is_needed(project, cli):
    Path("rubricate.toml").unlink()
    assert cli("run").exit_code == 2
    with pytest.raises(rubricate.UsageError, match=r"rubricate\.toml"):
        rubricate.evaluate()
    assert cli("run", "answers.jsonl", "-m", "exact_match").exit_code == 0
    assert not Path(".rubricate").exists()


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('gate = "x>=1"', "unknown key 'gate'. Did you mean 'gates'?"),
        ("max-cost = 1", "Did you mean 'max_cost'?"),
        ('votes = "3"', "votes must be a whole number"),
        ("dry_run = 1", "dry_run must be true or false"),
        ("gates = [1]", "gates must be"),
        ('baseline = ["a"]', "baseline must be text"),
        ("rubrics = 5", "rubrics must be"),
        ('[targets]\nbot = "app.py:answer"\njudge = "openai:x"', "judge stands below [targets]"),
        ("targets = 5", "targets must be"),
        ('[targets.bot]\nmodel = "openai:x"\ntemprature = 0', "temprature"),
        ("format = 2", "its format is 2"),
        ("tag = ", "not valid TOML"),
        ('base_url = "http://127.0.0.1:9"', "base_url needs its judge"),
    ],
)
def test_a_mistake_names_the_file_and_the_key_and_leaves_no_old_report(project, cli, line, said):
    project('junit = "junit.xml"')
    cli("run")
    project(f'junit = "junit.xml"\n{line}')
    done = cli("run")
    assert done.exit_code == 2 and "rubricate.toml" in done.stderr and said in done.stderr
    assert Path("junit.xml").exists() == ("TOML" in said)


def test_the_environment_stands_between_the_file_and_flags(project, cli, simulator, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", simulator().url)
    monkeypatch.delenv("RUBRICATE_CACHE")
    project('judge = "openai:file"\ncache = "file-cache"\nsample = 1', "fluency")

    def used(*flags):
        judge = json.loads(cli("run", "--json", *flags).stdout)["run"]["settings"]["judge"]
        return judge, sorted(path.name for path in Path().glob("*-cache"))

    assert used("--no-cache") == ("openai:file", [])
    assert used() == ("openai:file", ["file-cache"])
    monkeypatch.setenv("RUBRICATE_JUDGE", "openai:env")
    monkeypatch.setenv("RUBRICATE_CACHE", "env-cache")
    assert used("--judge", "openai:flag", "--cache", "flag-cache") == ("openai:flag", ["file-cache", "flag-cache"])
    assert used() == ("openai:env", ["env-cache", "file-cache", "flag-cache"])


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ({}, {"base_url", "api_key_env", "judge_name"}),
        ({"judge": "openai:ours"}, {"base_url", "api_key_env", "judge_name"}),
        ({"second_judge": "anthropic:other"}, {"base_url", "api_key_env"}),
        ({"judge": "openai:other"}, set()),
        ({"judge": "builtin"}, set()),
        ({"base_url": "http://127.0.0.1:8/v1"}, set()),
    ],
)
def test_the_files_address_and_key_go_to_its_own_judge_alone(project, given, kept):
    project(PRIVATE)
    assert read_project().overridden_by(given).keys() - given.keys() - {"data", "metrics", "judge", "cache"} == kept


def test_a_judge_from_the_environment_is_asked_at_its_own_address(project, cli, simulator, monkeypatch):
    project(f"{PRIVATE}sample = 1", "fluency")
    monkeypatch.setenv("RUBRICATE_JUDGE", "openai:sim")
    monkeypatch.setenv("OPENAI_BASE_URL", simulator().url)
    assert cli("run").exit_code == 0


@pytest.mark.parametrize(
    ("more", "flags"),
    [
        ('[targets]\nbot = "openai:bot"', ["--judge", "builtin"]),
        ("", ["--user", "openai:other"]),
        ("", ["--second-judge", "openai:other"]),
        ('second_judge = "openai:also"', ["--judge", "anthropic:other"]),
    ],
)
def test_judges_that_cannot_share_the_address_are_refused(project, cli, more, flags):
    project(PRIVATE + more)
    done = cli("run", *flags)
    assert done.exit_code == 2 and "rubricate.toml has base_url for openai:" in done.stderr


def test_other_commands_take_the_files_judge_and_reading_options(project, cli, simulator):
    project(f'judge = "openai:sim"\nbase_url = "{simulator().url}"\nout = "r.jsonl"\n[columns]\nprompt = "Asked"')
    Path("asked.jsonl").write_text('{"Asked": "Name a colour."}\n')
    assert json.loads(cli("inspect", "asked.jsonl", "--json").stdout)["prompt"] == "Name a colour."
    done = cli("rubrics", "asked.jsonl", "--out", "rubrics.jsonl")
    assert done.exit_code == 0 and done.stderr.count("rubricate.toml") == 1
    assert Path("rubrics.jsonl").exists() and not Path("r.jsonl").exists()
