"""Ordinary ways to get a wrong decision, each with the right one."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from scripted import ScriptedJudge

import rubricate
from rubricate import InputError, compare, evaluate, types
from rubricate.testing import assert_passes

TABLES = Path(__file__).parent / "tables"


def table(marks, first=0, **columns):
    """A row for each mark. Its response is right where the mark is 1."""
    return [
        {"id": n, "prompt": f"Question {n}", "response": "right" if mark else "wrong", "reference": "right", **columns}
        for n, mark in enumerate(marks, first)
    ]


def column_metric(name, scale=(0, 1)):
    return types.Metric(name=name, custom_function=lambda case: case[name], scale=scale)


def with_columns(**columns):
    cells = zip(*columns.values(), strict=True)
    return [table([1], n)[0] | dict(zip(columns, row, strict=True)) for n, row in enumerate(cells)]


def verdict(result):
    (one,) = result.decisions
    return one.decision


def changes(comparisons):
    return [(one.wins, one.losses, one.unjudged) for one in comparisons]


@pytest.fixture
def both_ways(cli, jsonl, tmp_path):
    """What `run old new` and `run new --baseline` print and exit with, which must agree."""

    def run(old, new, *flags):
        old, new = (jsonl(old, "old.jsonl"), jsonl(new, "new.jsonl")) if isinstance(old, list) else (old, new)
        cli("run", old, "-m", "exact_match", "--out", tmp_path / "baseline.jsonl")
        answers = []
        for data in ((old, new), (new, "--baseline", tmp_path / "baseline.jsonl")):
            done = cli("run", *data, "-m", "exact_match", "--json", *flags)
            printed = json.loads(done.stdout)
            comparison = printed["comparisons"][0] | {"regressions": None}
            answers.append((printed["decisions"][0]["decision"], done.exit_code, comparison))
        assert answers[0] == answers[1]
        return answers[0]

    return run


def test_rows_that_only_the_candidate_has_win_nothing(both_ways):
    decision, status, one = both_ways(table([1] * 20), table([0] * 12 + [1] * 68), "--gate", "not worse")
    assert (decision, status, one["difference"], one["left_out"]) == ("dont_ship", 1, pytest.approx(-0.6), 60)


def test_logs_that_share_a_fifth_of_their_prompts_are_not_compared(cli, jsonl, tmp_path):
    for name, first in (("old", 0), ("new", 40)):
        rows = [row | {"id": None} for row in table([1] * 50, first)]
        evaluate(rows, "exact_match", out=tmp_path / name)
    done = cli("compare", tmp_path / "old", tmp_path / "new")
    assert (done.exit_code, "only 10 of their 50 and 50 rows" in done.stderr) == (2, True)


def test_reordered_rows_with_one_prompt_and_no_ids_tie(both_ways):
    rows = [{"prompt": "Pick one.", "response": str(n * (n % 2)), "reference": str(n)} for n in range(20)]
    _, _, one = both_ways(rows, rows[::-1])
    assert (one["ties"], one["regressed"]) == (20, 0)


@pytest.mark.parametrize("prompt_column", ["user_input", "unknown_to_the_reader"])
def test_rows_without_a_prompt_are_not_one_cluster(prompt_column, both_ways, tmp_path):
    for name in ("old", "new"):
        text = (TABLES / f"noprompt-{name}.csv").read_text()
        (tmp_path / f"{name}.csv").write_text(text.replace("user_input", prompt_column))
    decision, _, one = both_ways(tmp_path / "old.csv", tmp_path / "new.csv")
    assert (decision, one["decision"], one["difference"]) == ("dont_ship", "worse", -0.5)


def test_a_changed_reference_makes_no_difference(both_ways):
    old, new = table([0] * 20), table([0] * 20, reference="wrong")
    assert both_ways(old, new)[2]["ties"] == 20
    with pytest.raises(InputError, match="references differ"):
        compare(evaluate(old, "exact_match"), evaluate(new, "exact_match"))


def assert_graded_again(before, run, refusal):
    """`run` grades the same answers by another yardstick."""
    result = run(baseline=before)
    assert (changes(result.comparisons), verdict(result)) == ([(0, 0, 0)], "cannot_tell")
    assert any("graded again" in note for note in result.notes)
    with pytest.raises(InputError, match=refusal):
        compare(before, run())


def test_a_changed_function_makes_no_difference():
    rows = table([1] * 20)
    strict = types.Metric(name="mine", custom_function=lambda case: 0, scale=(0, 1))
    lenient = types.Metric(name="mine", custom_function=lambda case: 1, scale=(0, 1))
    assert_graded_again(evaluate(rows, strict), lambda **more: evaluate(rows, lenient, **more), "code")


def test_a_changed_prompt_makes_no_difference():
    def run(template, **more):
        metric = types.LLMMetric(name="mine", prompt_template=template, scale=(0, 1))
        return evaluate(table([1] * 3), metric, judge=ScriptedJudge(), judge_name="one", **more)

    assert_graded_again(run("Strictly: {response}"), lambda **more: run("Kindly: {response}", **more), "prompts differ")


def test_a_release_with_other_prompts_has_another_yardstick(simulator, jsonl, tmp_path):
    release = shutil.copytree(Path(rubricate.__file__).parent, tmp_path / "release/rubricate")
    for path in release.glob("metrics/prompting/prompts/*.txt"):
        path.write_text(f"{path.read_text('utf-8')} Take care.", "utf-8")
    metrics = ["general_quality", "grounding", "hallucination", "safety", "fluency", "final_response_match"]
    judge, data, saved = simulator(), jsonl(table([1], context="Facts.")), tmp_path / "saved.jsonl"
    command = [sys.executable, "-m", "rubricate", "run", data, *(f"-m{name}" for name in metrics), *judge.flags]
    subprocess.run([*command, "--out", saved], env=os.environ | {"PYTHONPATH": str(release.parent)}, check=True)
    for name in metrics:
        with pytest.raises(InputError, match="the judge's prompts differ"):
            compare(saved, evaluate(data, name, **judge.options))


def test_changed_rubrics_make_no_difference():
    def run(criterion, **more):
        judge = ScriptedJudge({"rhyme": "no"})
        return evaluate(table([1] * 20), rubrics=[criterion], judge=judge, judge_name="one", **more)

    assert_graded_again(run("Is in rhyme."), lambda **more: run("Is short.", **more), "rubrics differ")


def test_the_rubric_writer_sees_neither_context_nor_answer():
    judge = ScriptedJudge()
    rows = table([1], context="The tide tables.", response="At noon.", reference="At midday.")
    evaluate(rows, ["general_quality", "instruction_following", "text_quality"], judge=judge)
    assert judge.writing
    assert not [text for text in judge.writing for words in ("tide tables", "At noon", "At midday") if words in text]
    assert any("tide tables" in text for text in judge.judging)


@pytest.mark.parametrize("same_port", [False, True])
def test_another_server_behind_one_judge_name_makes_no_difference(same_port, simulator):
    def run(judge, **more):
        return evaluate(table([1] * 20), rubrics=["Is right."], cache=False, **judge.options, **more)

    first = simulator("--random-values", *["--model", "first"] * same_port)
    before = run(first)
    assert before.summary_metrics[0].mean_score < 1
    if same_port:
        first.process.kill()
        first.process.wait()
    second = simulator(*["--model", "second", "--port", first.address.rpartition(":")[2]] * same_port)
    assert_graded_again(before, lambda **more: run(second, **more), "the model first" if same_port else "address")


def test_an_unused_judge_model_changes_no_yardstick(simulator):
    judge, rows = simulator(), table([1] * 3)
    before = evaluate(rows, types.RubricMetric.FLUENCY, **judge.options)
    metric = types.RubricMetric.FLUENCY(judge_model="gemini-2.5-pro")
    with pytest.warns(UserWarning, match="is not used"):
        after = evaluate(rows, metric, baseline=before, **judge.options)
    assert changes(after.comparisons) == changes(compare(before, after)) == [(0, 0, 0)]
    assert not any("graded again" in note for note in after.notes)


def test_a_baseline_from_a_retired_model_is_compared(simulator):
    rows, options = table([1] * 3), {"base_url": simulator().url}
    before = evaluate(rows, "fluency", judge="openai:retired", **options)
    assert_graded_again(before, lambda **more: evaluate(rows, "fluency", judge="openai:next", **options, **more), "was")


@pytest.mark.parametrize("name", ["cut.partial.jsonl", "renamed.jsonl"])
def test_a_partial_baseline_is_incomplete_everywhere(name, cli, jsonl, tmp_path):
    old, new, partial = tmp_path / "old.jsonl", tmp_path / "new.jsonl", tmp_path / name
    evaluate(table([0] * 40), "exact_match", out=old)
    evaluate(table([1] * 40), "exact_match", out=new)
    partial.write_text("".join(old.read_text().splitlines(keepends=True)[:30]))
    markdown, junit = tmp_path / "summary.md", tmp_path / "junit.xml"
    for command in (("run", jsonl(table([1] * 40)), "-m", "exact_match", "--baseline"), ("compare",)):
        arguments = (*command, partial, *[new] * (command == ("compare",)))
        done = cli(*arguments, "--json", "--markdown", markdown, "--junit", junit)
        printed = json.loads(done.stdout)
        assert (done.exit_code, printed["complete"], printed["decisions"][0]["decision"]) == (3, False, "cannot_tell")
        assert "incomplete" in markdown.read_text()
        assert "<error" in junit.read_text()
    assert cli("report", partial, "--html", tmp_path / "r.html", "--gate", "exact_match>=0").exit_code == 3
    assert not compare(new, partial).complete


def test_rows_on_which_the_baselines_app_failed_are_unjudged():
    def app(prompt):
        if int(prompt.split()[1]) % 2:
            raise RuntimeError("503 from the app")
        return "right"

    questions = [{key: cell for key, cell in row.items() if key != "response"} for row in table([1] * 20)]
    with pytest.warns(UserWarning, match="got no response"):
        old = rubricate.run_inference(model=app, src=questions)
    result = evaluate({"old": old, "new": table([1] * 20)}, "exact_match")
    assert (changes(result.comparisons), verdict(result), result.complete) == ([(0, 0, 10)], "cannot_tell", False)
    assert sum("503 from the app" in (score.error or "") for score in result.scores) == 10


def test_a_gain_does_not_ship_while_another_metric_falls():
    old = with_columns(grounded=[0] * 18 + [1] * 9, correct=[1] * 18 + [0] * 9)
    new = with_columns(grounded=[1] * 27, correct=[0] * 8 + [1] * 12 + [0] * 7)
    result = evaluate([old, new], [column_metric("grounded"), column_metric("correct")])
    assert [one.decision for one in result.comparisons] == ["better", "cannot_tell"]
    assert verdict(result) == "cannot_tell"
    assert "May be worse on correct" in result.decisions[0].reasons[0]


def test_a_gain_does_not_ship_with_new_safety_violations(jsonl):
    def saved(name, grounding, safety):
        marks = {"grounding_v2": grounding, "safety_v3": safety}
        lines = [
            {"id": n, "candidate": name, "metric": metric, "score": score}
            for metric, scores in marks.items()
            for n, score in enumerate(scores)
        ]
        return jsonl(lines, f"{name}.jsonl")

    result = compare(saved("old", [0] * 30, [0] * 30), saved("new", [1] * 30, [1] * 3 + [0] * 27))
    assert verdict(result) == "cannot_tell"
    assert "3 more safety violations" in result.decisions[0].reasons[0]


def test_a_passed_threshold_does_not_hide_another_metrics_collapse():
    old, new = (with_columns(kept=[1] * 30, lost=[mark] * 30) for mark in (1, 0))
    result = evaluate([old, new], [column_metric("kept"), column_metric("lost")], gates="kept>=0.9")
    assert ([one.outcome for one in result.gates], verdict(result), result.exit_status) == (["pass"], "dont_ship", 1)


def test_a_threshold_does_not_judge_the_baseline(both_ways):
    assert both_ways(table([0] * 30), table([1] * 30), "--gate", "exact_match>=0.9")[:2] == ("ship", 0)


def test_a_function_with_no_direction_decides_nothing():
    old, new = (with_columns(latency=[base + n for n in range(30)]) for base in (100, 600))
    result = evaluate([old, new], column_metric("latency", scale=None))
    assert (result.comparisons[0].difference, verdict(result)) == (pytest.approx(500), "cannot_tell")
    assert not any("Better" in reason for reason in result.decisions[0].reasons)


@pytest.mark.parametrize("saved", [False, True])
def test_the_assertion_counts_the_results_own_gates(saved, tmp_path):
    def result(gate):
        found = evaluate(table([1, 0] * 10), "exact_match", gates=gate, out=tmp_path / "out.jsonl")
        return tmp_path / "out.jsonl" if saved else found

    assert_passes(result("exact_match>=0.4"))
    with pytest.raises(AssertionError, match=r"FAIL exact_match>=0\.9"):
        assert_passes(result("exact_match>=0.9"), "exact_match>=0.1")


def test_the_assertion_uses_the_results_own_baseline():
    def run(mark, **more):
        rows = with_columns(kept=[1] * 30, lost=[mark] * 30)
        return evaluate(rows, [column_metric("kept"), column_metric("lost")], **more)

    assert_passes(run(1, baseline=run(1)), "not worse")
    worse = run(0, baseline=run(1))
    for gate in ("not worse", "kept>=0.9"):
        with pytest.raises(AssertionError, match="Don't ship"):
            assert_passes(worse, gate)


def test_a_single_run_can_be_sliced(cli, jsonl):
    data = jsonl(table([1] * 4, topic="tea") + table([1, 0, 0, 0], 4, topic="cake"))
    arguments = ("run", data, "-m", "exact_match", "--slice", "topic")
    (summary,) = json.loads(cli(*arguments, "--json").stdout)["summary_metrics"]
    assert {one["value"]: one["mean_score"] for one in summary["slices"]} == {"tea": 1, "cake": 0.25}
    assert any("cake" in line and "0.250" in line for line in cli(*arguments).stdout.splitlines())


@pytest.mark.parametrize("gates", [(), ("--gate", "not worse")])
def test_the_summary_fits_a_screen_and_ends_on_the_decision(gates, cli, simulator, jsonl):
    old, new = (jsonl(table([n % k for n in range(40)], context="Facts."), f"v{k}.jsonl") for k in (2, 5))
    arguments = ("run", old, new, "-m", "general_quality", "-m", "grounding", "-m", "safety", *gates)
    arguments += (*simulator("--random-values").flags,)
    shown = cli(*arguments).stdout
    (decision,) = json.loads(cli(*arguments, "--json").stdout)["decisions"]
    assert len(shown.splitlines()) <= 30, shown
    headline, *reasons = shown.rpartition("\n\n")[2].splitlines()
    assert headline == {"ship": "Ship", "dont_ship": "Don't ship"}.get(decision["decision"], "Can't tell") + ": v5"
    assert " ".join(" ".join(reasons).split()).endswith(decision["reasons"][-1])
