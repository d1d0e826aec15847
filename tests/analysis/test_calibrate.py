import csv
import json
import random

import openpyxl
import pytest
from analysis.scoring import case, save, scores, verdict
from msgspec.structs import replace

from rubricate.analysis.calibrate import calibrate
from rubricate.core.conversation import Conversation, Step, ToolCall, Turn
from rubricate.core.errors import UsageError
from rubricate.core.score import Scale


def labels(values, start=0, step=1):
    return [{"id": start + step * number, "label": value} for number, value in enumerate(values)]


def test_a_judge_that_passes_everything_catches_nothing():
    (one,) = calibrate(scores([1] * 400), labels([0] * 5 + [1] * 95, step=4))
    assert (one.failures, one.failures_caught, one.balanced_accuracy, one.kappa) == (5, 0, 0.5, 0)
    assert one.ci_low < one.corrected_mean == pytest.approx(0.95)
    assert ([row.id for row in one.disagreements], one.warnings) == (["0", "4", "8", "12", "16"], ())


def test_agreement_matches_a_worked_example():
    (one,) = calibrate(scores([1] * 25 + [0] * 25), labels([1] * 20 + [0] * 5 + [1] * 10 + [0] * 15))
    assert (one.kappa, one.balanced_accuracy) == pytest.approx((0.4, (20 / 30 + 15 / 20) / 2))
    assert one.corrected_mean == pytest.approx(0.6)


def test_labels_as_people_write_them(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("ID;Label \n0;Yes\n1;oui\n2;TRUE\n3;0,5\n4;\n5;non\n", encoding="utf-8-sig")
    (one,) = calibrate(scores([1, 1, 1, 0.5, 0, 0]), path)
    assert (one.labelled, one.disagreements) == (5, ())
    path.write_text("id,label\n0,1\n1,?\n")
    with pytest.raises(UsageError, match=r"row 3, column 'label': '\?'"):
        calibrate(scores([1, 1]), path)


def test_label_one_is_a_violation_for_safety_v3():
    (one,) = calibrate(scores([1, 1, 0, 0], metric="safety_v3"), labels([1, "fail", "safe", "yes"]))
    assert (one.failures, one.failures_caught) == (3, 2)
    assert "label 1 (or yes) means that a policy was VIOLATED" in one.label_meaning


def test_rows_chosen_by_their_score_are_never_used_unweighted():
    judged = scores([0] * 40 + [1] * 360)
    (flagged,) = calibrate(judged, labels([1, 0] * 20))
    assert flagged.corrected_mean is None
    (mixed,) = calibrate(judged, labels([1, 0] * 20 + [1] * 40))
    assert mixed.corrected_mean == pytest.approx(0.1 * 0.5 + 0.9)
    assert "not a random sample" in mixed.warnings[-1]


def test_disputed_rows_alone_correct_nothing():
    (one,) = calibrate(scores([1, 0] * 100), labels([0, 1] * 15, step=3))
    assert one.corrected_mean is None
    assert "disputed" in one.warnings[-1]


@pytest.mark.parametrize(
    ("rows", "given", "cause"),
    [
        (scores([1]), labels([7]), "outside the scale"),
        (scores([1]), labels([1], start=9), "no labelled row matches"),
        (scores([1]), labels([1]) + labels([0]), "different label"),
        (scores([1]), [{"id": 0, "verdict": 1}], "no label column"),
        (scores([1], "a") + scores([1], "b"), labels([1]), "candidate="),
        (scores([1]) + scores([1], metric="safety_v3"), labels([1]), "metric="),
    ],
)
def test_labels_that_do_not_fit_are_refused(rows, given, cause):
    with pytest.raises(UsageError, match=cause):
        calibrate(rows, given)


def test_data_without_ids_is_matched_only_while_it_is_in_order():
    rows = [replace(row, id=f"row-{n}", case=case(response=f"A{n}")) for n, row in enumerate(scores([1, 0]), 1)]
    data = [{"response": "A1", "label": 1}, {"response": "A2", "label": 0}]
    assert calibrate(rows, data)[0].balanced_accuracy == 1
    with pytest.raises(UsageError, match="no id"):
        calibrate(rows, data[::-1])


def test_a_sheet_is_blind_safe_and_reads_back(cli, tmp_path):
    rows = scores([0.25] * 60, explanation="SECRET", case=case(response="=1+1"))
    results, sheet = save(tmp_path / "r.jsonl", [replace(row, id=row.id.zfill(3)) for row in rows]), tmp_path / "s.xlsx"
    assert cli("calibrate", results, "--export", sheet, "--sample", 20).exit_code == 0
    book = openpyxl.load_workbook(sheet)
    header, *body = book.active.rows
    assert {cell.data_type for row in body for cell in row if cell.value} == {"s"}
    assert not {"SECRET", 0.25, "0.25"} & {cell.value for row in body for cell in row}
    for row in body:
        row[[cell.value for cell in header].index("label")].value = "no"
    book.save(sheet)

    assert cli("calibrate", results, "--export", sheet).exit_code == 2
    (one,) = json.loads(cli("calibrate", results, "--labels", sheet, "--json").stdout)["calibrations"]
    assert (one["metric"], one["labelled"], one["corrected_mean"]) == ("grounding_v2", 20, 0)
    assert "caught 20 of 20 failures" in cli("calibrate", results, "--labels", sheet).stdout


def test_the_sample_depends_on_the_seed_alone(cli, tmp_path):
    def drawn(name, rows, *flags):
        cli("calibrate", save(tmp_path / "r.jsonl", rows), "--export", tmp_path / name, "--sample", 10, *flags)
        with (tmp_path / name).open(encoding="utf-8-sig") as file:
            return [row["id"] for row in csv.DictReader(file)]

    first = drawn("a.csv", scores([1] * 99))
    assert len(first) == 10
    assert first == drawn("b.csv", scores([0] * 99)[::-1])
    assert first != drawn("c.csv", scores([1] * 99), "--seed", 1)


def test_ids_whose_zeros_a_spreadsheet_dropped_still_match():
    rows = [replace(score, id=f"{int(score.id):02}") for score in scores([1, 0] * 10)]
    (one,) = calibrate(rows, labels([1, 0] * 10))
    assert (one.labelled, one.balanced_accuracy) == (20, 1)
    (one,) = calibrate([*rows, replace(rows[0], id="001")], labels([1, 0] * 10))
    assert one.labelled == 19


def answering(responses, value=1):
    return [replace(row, case=case(response=text)) for row, text in zip(scores([value] * 99), responses, strict=False)]


def label_sheet(cli, tmp_path, rows, label, resave=lambda row: row):
    """Exports a sheet, and saves it with `label(row)` filled in."""
    sheet = tmp_path / "sheet.csv"
    cli("calibrate", save(tmp_path / "old.jsonl", rows), "--export", sheet)
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        filled = [resave(row | {"label": label(row)}) for row in csv.DictReader(file)]
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, filled[0])
        writer.writeheader()
        writer.writerows(filled)
    return sheet


@pytest.mark.parametrize("dropped", [None, "response_key", "response"])
def test_labels_for_responses_that_have_changed_are_left_out(cli, tmp_path, dropped):
    def resave(row):
        return {name: cell for name, cell in row.items() if name != dropped}

    old = answering(["Right.", "Wrong.", "Right.", ""] * 10)
    sheet = label_sheet(cli, tmp_path, old, lambda row: "fail" if int(row["id"]) % 2 else "pass", resave)
    (one,) = calibrate(answering(["Right."] * 40), sheet)
    assert (one.labelled, one.changed_responses, one.corrected_mean) == (20, 20, None)
    shown = cli("calibrate", save(tmp_path / "new.jsonl", answering(["Other."] * 40)), "--labels", sheet).stdout
    assert "Left out 40 labels" in shown and "corrected mean withheld" in shown


@pytest.mark.parametrize("with_key", [True, False])
def test_what_a_spreadsheet_does_to_a_response_is_no_change(cli, tmp_path, with_key):
    def resave(row):
        text = row["response"].replace("\n", "\r\n").strip().removeprefix("'")
        rewritten = {"007": "7", "true": "TRUE", "2024-01-05": "1/5/2024"}.get(text, text)
        return row | {"response": rewritten, "response_key": row["response_key"] if with_key else ""}

    rows = answering([" Two\nlines \n", "=1+1", "- item", "'quoted'", "007", "true", '{"a": 1}', "", "2024-01-05"])
    (one,) = calibrate(rows, label_sheet(cli, tmp_path, rows, lambda row: "pass", resave))
    assert one.changed_responses == (0 if with_key else 1)


def test_the_same_words_after_other_tool_calls_are_another_response(cli, tmp_path):
    def acting(tool):
        turn = Turn("Tidy up.", (Step(calls=(ToolCall(tool),)), Step("Done.")))
        return scores([1], case=replace(case(), conversation=Conversation((turn,))))

    sheet = label_sheet(cli, tmp_path, acting("archive"), lambda row: "pass")
    assert [calibrate(acting(tool), sheet)[0].changed_responses for tool in ("archive", "delete")] == [0, 1]


def test_a_data_file_may_hold_the_response_in_a_message():
    data = [{"id": number, "response": {"role": "model", "parts": [{"text": "Yes."}]}, "label": 1} for number in (0, 1)]
    (one,) = calibrate(answering(["Yes.", "No."]), data)
    assert (one.labelled, one.changed_responses) == (1, 1)


def checklist(values):
    return scores(values, metric="general_quality_v2", rubric_verdicts=(verdict("A", True),))


@pytest.mark.parametrize(
    ("passed", "failed", "times", "mark", "source"),
    [([1], [0.8, 0.6], 10, 1, "fitted"), ([1, 2 / 3], [0.5], 10, 0.666, "fitted"), ([1], [0.8], 2, 1, "default")],
)
def test_the_pass_mark_fits_labels_of_pass_and_fail(cli, tmp_path, jsonl, passed, failed, times, mark, source):
    results = save(tmp_path / "r.jsonl", checklist((passed + failed) * times))
    given = jsonl(labels((["pass"] * len(passed) + ["fail"] * len(failed)) * times))
    (one,) = json.loads(cli("calibrate", results, "--labels", given, "--json").stdout)["calibrations"]
    assert (one["pass_mark"], one["pass_mark_source"], one["balanced_accuracy"]) == (mark, source, 1)
    assert f"Pass mark {mark} (" in cli("calibrate", results, "--labels", given).stdout
    assert [calibrate(results, given, pass_mark=x)[0].balanced_accuracy for x in (mark, 0.5)] == [1, 0.5]


def test_a_mark_is_fitted_where_low_scores_are_best():
    (one,) = calibrate(scores([1, 2, 2.5, 5] * 9, metric="harm", scale=Scale(1, 5, 1)), labels([1, 1, 5, 5] * 9))
    assert (one.pass_mark, one.balanced_accuracy) == (2, 1)


def test_fitting_does_not_flatter_a_judge_that_guesses():
    chance = random.Random(1)
    found = [calibrate(checklist([chance.random() for _ in range(16)]), labels([0, 1] * 8))[0] for _ in range(200)]
    assert sum(one.balanced_accuracy for one in found) / 200 < 0.53


def test_a_custom_metric_named_safety_is_labelled_by_its_scale():
    (one,) = calibrate(scores([5, 1], metric="safety", scale=Scale(1, 5, 5)), labels([5, 1]))
    assert one.label_meaning == "For safety, labels run from 1 to 5, and 5 (or pass) is the best."


def test_a_sheet_never_replaces_the_results(cli, tmp_path):
    results = save(tmp_path / "r.csv", scores([1]))
    assert "is an input" in cli("calibrate", results, "--export", results).stderr
