import csv
import json

import openpyxl
import pytest
from analysis.scoring import case, save, scores
from msgspec.structs import replace

from rubricate.analysis.calibrate import calibrate
from rubricate.core.errors import UsageError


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
        (scores([1], "a") + scores([1], "b"), labels([1]), "--candidate"),
        (scores([1]) + scores([1], metric="safety_v3"), labels([1]), "--metric"),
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
