import copy
import csv
import datetime
import json
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubricate.core.errors import InputError, UsageError
from rubricate.core.text import column_key
from rubricate.data.tables import read_records
from rubricate.data.tables.records import parse_number
from rubricate.data.tables.writing import write_table

ROWS = [
    {"id": "007", "prompt": 'Say "a, b; c"', "response": "NA"},
    {"id": "8", "prompt": "Deux\nlignes, été", "response": "0"},
    {"id": "9", "prompt": "Nothing", "response": ""},
]
CSV = 'id,prompt,response\n007,"Say ""a, b; c""",NA\n8,"Deux\nlignes, été",0\n9,Nothing,\n'
SEMICOLONS = 'id;prompt;response\n007;"Say ""a, b; c""";NA\n8;"Deux\nlignes, été";0\n9;Nothing;\n'
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def values(source, **options):
    return [record.value for record in read_records(source, **options)]


@pytest.fixture
def saved(tmp_path):
    def save(name, content, encoding="utf-8"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return tmp_path / name

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(change=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        if change:
            change(book)
        book.save(tmp_path / "data.xlsx")
        return tmp_path / "data.xlsx"

    return save


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV),
        ("a.CSV", "\ufeff" + SEMICOLONS),
        ("a.csv", "sep=;\r\n" + SEMICOLONS),
        ("a.csv", 'Results, March\n"Draft" copy\nID,17\n,,\n\n' + CSV + ",,\n\n"),
        ("a.csv", "Export;;\n;;\n" + SEMICOLONS),
        ("a.csv", CSV.replace("NA\n", "NA\r").replace("0\n", "0\r\n\r\n")),
        ("a.csv", CSV.replace("NA\n", "NA,\nid,prompt,response\n")),
        ("a.csv", 'id, prompt, response\n007, "Say ""a, b; c""", NA\n8, "Deux\nlignes, été", 0\n9, Nothing,'),
        ("a.tsv", 'id\tprompt\tresponse\n007\tSay "a, b; c"\tNA\n8\t"Deux\nlignes, été"\t0\n9\tNothing\t\n'),
        ("a.txt", SEMICOLONS.encode("utf-16")),
        ("a.jsonl", LINES),
        ("a.jsonl", "\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n")),
        ("a.jsonl", json.dumps(ROWS, indent=2)),
        ("a.jsonl", "\n".join(json.dumps(row, indent=2) for row in ROWS)),
        ("a.json", LINES),
        ("a.json", json.dumps(ROWS)),
        ("a.json", json.dumps({"name": "set", "data": ROWS}, indent=0)),
        *[("a.json", pd.DataFrame(ROWS).to_json(orient=o)) for o in ("columns", "index", "split")],
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(saved, name, content):
    assert values(saved(name, content)) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,prompt,response\n1,a,b\n2,Hello, you,c\n", "row 3: it has 4 cells, and the header has 3"),
        ("a.csv", "id,prompt,response\n1,a,first line\nsecond line\n", "row 3: it has 1 cell,"),
        ("a.csv", 'id,prompt,response\n1,a,"open\n2,b,c\n', "row 2: a cell starts with a quote"),
        ("a.csv", 'id,prompt,response\n1,a,"open\n2,b,"c"\n', "row 2: a cell starts with a quote"),
        ("a.csv", "id,Response,response \n1,a,b\n", "two columns are named 'response'"),
        ("a.csv", CSV.encode("cp1252"), "not UTF-8 text.*lignes.*encoding="),
        ("a.csv", CSV.encode("utf-16-le"), "not UTF-8 text"),
        ("a.jsonl", LINES + '{"id": "cut\n', "line 4: it is not valid JSON"),
        ("a.jsonl", '{"id": 1,}\n' + LINES, "line 1: it is not valid JSON"),
        ("a.json", '[\n {"id": 1},\n {"id" 2}\n]', "line 3: it is not valid JSON"),
        ("a.jsonl", LINES + "[" * 150 + "]" * 150, "line 4: .*nested more than 100"),
        ("a.json", "[" * 100_000, "nested more than 100"),
        ("a.xlsx", CSV, "cannot be opened as a workbook"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_broken_file_is_refused_with_the_place_and_cause(saved, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        values(saved(name, content))


def test_a_missing_file_and_an_unknown_encoding_are_named(tmp_path, saved):
    with pytest.raises(InputError, match=r"none\.csv: it cannot be read"):
        values(tmp_path / "none.csv")
    with pytest.raises(UsageError, match="not a text encoding"):
        values(saved("a.csv", CSV), encoding="klingon")


def test_a_named_encoding_is_used(saved):
    assert values(saved("a.csv", CSV, "cp1252"), encoding="cp1252") == ROWS


def test_one_column_keeps_its_commas(saved):
    assert values(saved("a.csv", "response\nYes, it is\nNo\n")) == [{"response": "Yes, it is"}, {"response": "No"}]


def test_one_column_keeps_its_empty_cells(saved):
    assert values(saved("a.csv", 'response\n""\n\nNo\n')) == [{"response": ""}, {"response": "No"}]


def test_tsv_without_quoting_keeps_its_quotes(saved):
    assert values(saved("a.tsv", 'id\tresponse\n1\t"Hi," she said\n')) == [{"id": "1", "response": '"Hi," she said'}]


def test_unnamed_repeated_and_omitted_columns_lose_nothing(saved):
    assert values(saved("a.csv", ",response,note,note\n0,a,b,c\n,d\n")) == [
        {"column 1": "0", "response": "a", "note": "b", "note (2)": "c"},
        {"response": "d", "note": "", "note (2)": ""},
    ]


def test_a_huge_cell_is_read_whole(saved):
    cell = "word, word\n" * 100_000
    assert values(saved("a.csv", f'id,response\n1,"{cell}"\n')) == [{"id": "1", "response": cell}]


def test_a_row_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr("rubricate.data.tables.records.MAX_ROW", 1000)
    with pytest.raises(InputError, match=r"line 4: .*limit of 1,000"):
        values(saved("a.jsonl", LINES + json.dumps({"response": "x" * 2000})))


def test_what_python_writes_as_json_is_read(saved):
    line = json.dumps({"response": float("nan"), "prompt": "cut \ud83d"})
    assert values(saved("a.jsonl", line)) == [{"response": None, "prompt": "cut \ufffd"}]


def test_workbook_cells_are_text_and_rows_are_numbered_as_shown(workbook):
    rows = [[], [None, "Title"], [], [None, "id", "response", "day"], [None, 7, 0.5, datetime.date(2026, 1, 2)]]
    (record,) = read_records(workbook(notes=[["Read me"], ["Made in March"]], data=rows))
    assert record.value == {"id": "7", "response": "0.5", "day": "2026-01-02"}
    assert record.where.endswith("data.xlsx, row 5")


def test_a_merged_cell_belongs_to_each_of_its_rows(workbook):
    rows = [[], [None, "prompt", "response"], [None, "p", "a"], [None, None, "b"], [None, None, "c"]]
    path = workbook(lambda book: book["data"].merge_cells("B3:B4"), data=rows)
    assert [row["prompt"] for row in values(path)] == ["p", "p", ""]


def test_a_second_table_is_refused_unless_hidden(workbook):
    sheets = {"old": [["id", "response"], [1, "a"]], "new": [["id", "response"], [1, "b"]]}
    with pytest.raises(InputError, match="several sheets"):
        values(workbook(**sheets))
    path = workbook(lambda book: setattr(book["new"], "sheet_state", "hidden"), **sheets)
    assert values(path) == [{"id": "1", "response": "a"}]


@pytest.mark.parametrize(
    ("cell", "message"), [("#NAME?", "row 2.*error #NAME"), ("=1+1", "row 2.*response.*never calculated")]
)
def test_text_that_a_spreadsheet_took_for_a_formula_is_not_an_empty_response(workbook, cell, message):
    with pytest.raises(InputError, match=message):
        values(workbook(data=[["id", "response"], [1, cell]]))


def test_a_sheet_too_large_for_memory_is_refused(workbook):
    with pytest.raises(InputError, match="past the limit"):
        values(workbook(lambda book: book["data"].cell(1_000_000, 16_000, "stray"), data=[["id"], [1]]))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, iter, list])
def test_rows_in_memory(frame):
    rows = [{"id": "007", "n": 1.5, "context": ["a"]}, {"id": None, "n": float("nan"), "context": []}]
    assert values(frame(rows)) == [rows[0], {"id": None, "n": None, "context": []}]


def test_objects_in_cells_become_plain_and_the_source_is_untouched():
    import numpy as np
    import pydantic

    class Part(pydantic.BaseModel):
        text: str | None = None
        data: bytes | None = None

    rows = [{"a": np.int64(3), "b": np.array(["x"]), "c": pd.NA, "d": pd.NaT, "e": [Part(data=b"hi")], "f": {"g": []}}]
    before = copy.deepcopy(rows[0]["f"])
    (row,) = values(rows)
    assert json.loads(json.dumps(row)) == {
        "a": 3,
        "b": ["x"],
        "c": None,
        "d": None,
        "e": [{"data": "aGk="}],
        "f": before,
    }
    row["f"]["g"].append(1)
    assert rows[0]["f"] == before


def test_a_named_index_is_a_column():
    assert values(pd.DataFrame(ROWS).set_index("id")) == ROWS


def test_parquet(tmp_path):
    pytest.importorskip("pyarrow")
    pl.DataFrame(ROWS).write_parquet(tmp_path / "a.parquet")
    assert values(tmp_path / "a.parquet") == ROWS


@pytest.mark.parametrize("name", [" Rubric Groups ", "rubricGroups", "RUBRIC_GROUPS", "rubric-groups\u00a0"])
def test_column_key(name):
    assert column_key(name) == "rubric_groups"


@pytest.mark.parametrize(("text", "number"), [("0,5", 0.5), (" 2 ", 2), ("50 %", 0.5), ("0,125", 0.125), (3, 3)])
def test_numbers(text, number):
    assert parse_number(text) == number


@pytest.mark.parametrize("text", ["1,000", "nan", "1e999", "", "1_0", "high", True])
def test_unclear_numbers_are_refused(text):
    with pytest.raises(ValueError, match=r"not a number|could mean"):
        parse_number(text)


awkward = st.lists(st.sampled_from([*"=+-@'\" ,;\t\r\n|a1é\x01", "<r>", "</r>", "_x000D_"]), max_size=6).map("".join)
tables = st.lists(st.tuples(awkward | st.text(), awkward), min_size=1, max_size=5)


@given(cells=tables, separator=st.sampled_from(",;\t"))
def test_any_quoted_csv_reads_back(tmp_path_factory, cells, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    rows = [[str(number), *pair] for number, pair in enumerate(cells)]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([["id", "prompt", "response"], *rows])
    assert [list(row.values()) for row in values(path, verbatim=True)] == rows


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@settings(max_examples=40)
@given(cells=tables)
def test_what_we_write_reads_back_and_is_never_a_formula(tmp_path_factory, suffix, cells):
    path = tmp_path_factory.getbasetemp() / f"written{suffix}"
    rows = [[f"00{number}", *pair] for number, pair in enumerate(cells)]
    write_table(path, ["id", "prompt", "response"], rows)
    assert [list(row.values()) for row in values(path)] == rows
    if suffix == ".xlsx":
        assert b"<f>" not in zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")
    else:
        with path.open(newline="", encoding="utf-8-sig") as file:
            risky = [cell for row in csv.reader(file) for cell in row if cell.startswith(tuple("=+-@\t\r"))]
        assert all(cell[0] == "-" and cell[1:].isdigit() for cell in risky)


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "out" / "a.xlsx"
    path.parent.mkdir()
    write_table(path, ["id"], [{"id": 1}])
    with pytest.raises(UsageError, match="at most 32,767"):
        write_table(path, ["id"], [["x" * 40_000]])
    assert values(path) == [{"id": "1"}]
    assert list(path.parent.iterdir()) == [path]
