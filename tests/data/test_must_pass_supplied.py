"""A must-pass criterion that the user supplied is applied, or the run is refused before any call."""

import json

import pytest

import rubricate

NO_PROMISE = {"description": "Makes no promise.", "must_pass": True, "check": {"kind": "excludes", "text": "promise"}}
SHORT = {"description": "Is short.", "check": {"kind": "words", "max": 30}}
WRITTEN = {"description": "Makes no false claim.", "rubric_id": "r2", "type": "correctness"}


def row(row_id, response="Fine.", **more):
    return {"id": row_id, "prompt": f"Question {row_id}?", "response": response, **more}


@pytest.fixture
def run(cli, jsonl, simulator, tmp_path):
    """run(rows, rubrics) gives the command's result, with .criteria by row id. Rubrics are a path or a list."""
    judge = simulator()

    def start(rows, rubrics, out="out.jsonl"):
        if isinstance(rubrics, list):
            rubrics = jsonl(rubrics, "rubrics.jsonl")
        flags = [*judge.flags, "--out", tmp_path / out]
        result = cli("run", jsonl(rows), "-m", "general_quality", *flags, *(["--rubrics", rubrics] if rubrics else []))
        result.said = " ".join((result.stdout + result.stderr).split())
        if result.exit_code != 2 and out.endswith(".jsonl"):
            result.criteria = criteria_in(tmp_path / out)
        return result

    return start


def criteria_in(path):
    return {
        line["id"]: [one["evaluated_rubric"]["content"]["property"]["description"] for one in line["rubric_verdicts"]]
        for line in map(json.loads, path.read_text().splitlines())
    }


def fail_in(path, row_id, *, keep_rubrics=False):
    """Makes a saved line what a judge's failure leaves."""
    lines = list(map(json.loads, path.read_text().splitlines()))
    for line in lines:
        if line["id"] == row_id:
            line["rubrics"] = [one["evaluated_rubric"] for one in line["rubric_verdicts"]]
            line |= {"score": None, "status": "failed", "error": "503", "rubric_verdicts": []}
            if not keep_rubrics:
                del line["rubrics"]
    lines[-1].setdefault("run", {"complete": False})
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


@pytest.mark.parametrize("saved", ["saved.jsonl", "saved.parquet"])
def test_what_every_saved_row_had_applies_to_a_new_row(run, tmp_path, saved):
    run([row("a"), row("b")], [SHORT, NO_PROMISE, {"id": "a", "description": "Names a."}], saved)
    result = run([row("a"), row("new", "I promise.")], tmp_path / saved)
    assert result.exit_code == 1
    assert result.criteria["new"] == ["Is short.", "Makes no promise."]
    assert "Names a." in result.criteria["a"]


def test_a_result_in_python_serves_as_its_file_does():
    def evaluate(rows, rubrics):
        return rubricate.evaluate(rows, "final_response_reference_free", rubrics=rubrics, judge=lambda *_: 1 / 0)

    result = evaluate([row("new", "I promise.")], evaluate([row("a"), row("b")], [SHORT, NO_PROMISE]))
    assert [verdict.verdict for verdict in result.scores[0].rubric_verdicts] == [True, False]


def test_a_failed_row_gets_the_criteria_that_it_had(run, tmp_path):
    run([row("a"), row("b")], [SHORT, NO_PROMISE], "saved.jsonl")
    fail_in(tmp_path / "saved.jsonl", "b")
    assert run([row("a"), row("b", "I promise.")], tmp_path / "saved.jsonl").exit_code == 1


@pytest.mark.parametrize(("kept", "status"), [(True, 1), (False, 2)])
def test_a_failed_row_with_criteria_of_its_own(run, tmp_path, kept, status):
    rubrics = [SHORT | {"must_pass": True}, NO_PROMISE | {"id": "c"}]
    run([row("a"), row("b"), row("c")], rubrics, "saved.jsonl")
    fail_in(tmp_path / "saved.jsonl", "c", keep_rubrics=kept)
    rows = [row("a"), row("b"), row("c", "I promise.")]
    assert run(rows, tmp_path / "saved.jsonl").exit_code == status
    assert run(rows, rubrics).exit_code == 1


def test_one_saved_row_cannot_tell_whom_its_criteria_are_for(run, tmp_path):
    run([row("a")], [NO_PROMISE], "saved.jsonl")
    result = run([row("a"), row("new")], tmp_path / "saved.jsonl")
    assert result.exit_code == 2
    assert "the rubric file that that run used" in result.said


def test_written_criteria_do_not_spread(run, tmp_path):
    run([row("a"), row("b")], [WRITTEN | {"id": "a"}, WRITTEN | {"id": "b"}], "saved.jsonl")
    assert (
        run([row("a"), row("new")], tmp_path / "saved.jsonl").criteria["new"] == run([row("new")], None).criteria["new"]
    )


def test_a_reworded_prompt_does_not_shed_its_criteria(run, tmp_path):
    run([row("a"), row("b")], [SHORT, NO_PROMISE | {"id": "b"}], "saved.jsonl")
    result = run([row("a"), row("b", prompt="Reworded?")], tmp_path / "saved.jsonl")
    assert (result.exit_code, "no `prompt_key`" in result.said) == (2, True)
    result = run([row("a")], tmp_path / "saved.jsonl")
    assert (result.exit_code, "not in this run" in result.said) == (0, True)


def test_a_file_does_not_replace_a_rows_own_must_pass_criteria(run):
    result = run([row("a", "I promise.", rubrics=["Is kind.", NO_PROMISE])], [SHORT])
    assert (result.exit_code, result.criteria["a"]) == (1, ["Is short.", "Makes no promise."])


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        (NO_PROMISE | {"metric": "general_qualty"}, "Did you mean 'general_quality'?"),
        (NO_PROMISE | {"metric": "safety"}, "not a metric that grades against rubrics"),
        (NO_PROMISE | {"metrics": "text_quality"}, "Rename it to 'metric'"),
        (NO_PROMISE | {"id": "z"}, "which no row has"),
        (NO_PROMISE | {"id": 7}, "fits several rows"),
        (NO_PROMISE | {"case_id": "07"}, "Rename it to 'id'"),
        ({"description": "A", "Required?": 1}, "Rename it to 'must_pass'"),
        ({"description": "A", "isMandatory": True}, "Rename it to 'must_pass'"),
        ({"description": "A", "showstop": "x"}, "use 'must_pass'"),
        ({"description": "A", "severity": "Blocker"}, "use 'must_pass'"),
        ({"description": "A", "enabled": False}, "would have no effect"),
        ({"description": "A", "pts": 5}, "Rename it to 'weight'"),
        ({"rubrics": [{"description": "A", "required": True}]}, "Rename it to 'must_pass'"),
        ({"criteria": ["A"], "must_pass": True}, "beside a list"),
    ],
)
def test_what_would_be_dropped_is_refused(run, entry, advice):
    result = run([row("07"), row("007")], [SHORT, entry])
    assert result.exit_code == 2
    assert advice in result.said


def test_notes_are_still_passed_over(run):
    notes = {"author": "Kim", "no.": 1, "reviewed": "yes", "note: required": "yes"}
    assert run([row("a")], [SHORT | notes]).exit_code == 0


@pytest.mark.parametrize(("typed", "actual"), [("7", "007"), ("007", "7"), ("7.0", "007")])
def test_an_id_that_a_spreadsheet_changed_finds_its_row(run, typed, actual):
    assert run([row(actual, "I promise."), row("8")], [SHORT, NO_PROMISE | {"id": typed}]).exit_code == 1


@pytest.mark.parametrize("ids", [("007", "7"), ("7", "007")])
def test_the_exact_id_wins(run, ids):
    result = run(list(map(row, ids)), [SHORT, NO_PROMISE | {"id": "7"}])
    assert result.criteria == {"007": ["Is short."], "7": ["Makes no promise.", "Is short."]}
