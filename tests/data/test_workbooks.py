"""Workbooks, as their owner sees them."""

import datetime
import random
from contextlib import suppress
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter

from rubricate.core.errors import InputError
from rubricate.data.cases import read_cases
from rubricate.data.notes import ReadingNotes
from rubricate.data.tables import read_records
from rubricate.data.tables.number_formats import show

SAMPLES = Path(__file__).parent / "samples"
NOON = datetime.datetime(2024, 3, 4, 12, 5, 9)


def read(path):
    notes = ReadingNotes()
    return list(read_cases(path, notes=notes)), " ".join(notes.sentences())


@pytest.fixture
def book(tmp_path):
    """A workbook with one answer, and a function that saves and reads it."""
    workbook = openpyxl.Workbook()
    workbook.active.append(["prompt", "response"])
    workbook.active.append(["How much?", 0.256])

    def saved():
        workbook.save(tmp_path / "a.xlsx")
        return read(tmp_path / "a.xlsx")

    return workbook, saved


def test_numbers_and_dates_follow_their_formats():
    cases, notes = read(SAMPLES / "number-formats.xlsx")
    assert {case.id: case.reference for case in cases if case.reference != case.response} == {"big": "1e+21"}
    assert (len(cases), notes) == (10, "")


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (2.675, "0.00", "2.68"),
        (1234567.5, "#,##0", "1,234,568"),
        (-1234.5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "($1,234.50)"),
        (-3, "$0.00", "-$3.00"),
        (-0.001, "0.0", "0.0"),
        (0, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"_);_(@_)', "$-"),
        (12.5, "#,##0.00\\ [$€-407]", "12.50 €"),
        (0.5, "#.0#", ".5"),
        (0.12345, "0.0%", "12.3%"),
        (2500000, '0.0,,"M"', "2.5M"),
        (99960, "0.00E+00", "1.00E+05"),
        (0.00012, "0.0E+00", "1.2E-04"),
        (2.5, "# ?/?", "2 1/2"),
        (5551234567, "\\(000\\)\\ 000\\-0000", "(555) 123-4567"),
        (7, 'General" kg"', "7 kg"),
        (NOON, "[$-409]ddd, mmm d, yy h:mm AM/PM;@", "Mon, Mar 4, 24 12:05 PM"),
        (NOON, "dd/mm/yyyy hh:mm:ss", "04/03/2024 12:05:09"),
        (NOON.time(), "mm:ss", "05:09"),
    ],
)
def test_formats(value, code, shown):
    assert show(value, code) == shown


def test_any_format_is_shown_or_declined():
    draw = random.Random(1)
    pieces = [*'0#?.,%/;"\\_*[]$ -ymdhsE+@', "[h]", "AM/PM", "General", "[>1]"]
    shown = 0
    for _ in range(3000):
        code = "".join(draw.choices(pieces, k=draw.randint(1, 6)))
        with suppress(ValueError, ArithmeticError):
            shown += isinstance(show(draw.choice([0, -1.5, 1e300, NOON, datetime.timedelta(2)]), code), str)
    assert shown > 300


@pytest.mark.parametrize("code", ["[>1]0.0;0.00", ";;;"])
def test_a_format_that_is_not_followed_gives_the_value_and_a_note(book, code):
    workbook, saved = book
    workbook.active["B2"].number_format = code
    (case,), notes = saved()
    assert (case.response, code in notes) == ("0.256", True)


def test_weights_and_labels_are_not_rounded_to_their_format(book, tmp_path):
    workbook, saved = book
    workbook.active["B2"].number_format = "0"
    assert saved()[0][0].response == "0"
    assert next(read_records(tmp_path / "a.xlsx")).value["response"] == "0.256"


def test_a_stand_in_for_a_formula_is_not_an_answer():
    with pytest.raises(InputError, match=r"row 2: the 'response' cell .* never calculated, '=SUM\(A1:A3\)'"):
        read(SAMPLES / "formulas.xlsx")


def test_a_calculated_formula_gives_its_value_and_others_are_kept_as_text(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(1, 2, ["prompt", "response", "length"])
        sheet.write_row(2, 2, ["Two and two?", None, "=LEN(C3)"])
        sheet.write_formula(2, 3, "=2+2", None, 4)
    (case,), _ = read(tmp_path / "a.xlsx")
    assert (case.response, case.columns) == ("4", {"length": "=LEN(C3)"})


def test_a_last_row_of_formulas_is_not_lost(book):
    workbook, saved = book
    workbook.active.append(["=A2", "=B2"])
    with pytest.raises(InputError, match=r"row 3: .* never calculated"):
        saved()


def test_a_second_table_under_other_names_is_refused():
    with pytest.raises(InputError, match=r"several sheets hold a table \('Sheet', 'more'\)"):
        read(SAMPLES / "two-sheets.xlsx")


def test_what_is_hidden_or_passed_over_is_noted(book):
    workbook, saved = book
    workbook.active.row_dimensions[2].hidden = True
    workbook.create_sheet("Empty")
    workbook.create_sheet("Read me").append(["Made in March"])
    workbook.create_sheet("Old").sheet_state = "hidden"
    cases, notes = saved()
    assert len(cases) == 1
    assert "passed over 'Read me', 'Old' (hidden)." in notes
    assert "1 hidden row" in notes
