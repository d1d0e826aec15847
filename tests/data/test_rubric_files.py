import json

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubricate.core.errors import InputError
from rubricate.core.rubric import Rubric, RubricVerdict
from rubricate.core.score import Score
from rubricate.core.value import to_json
from rubricate.data.rubric_files.book import RubricBook, RubricEntry
from rubricate.data.rubric_files.columns import FIELD_NAMES
from rubricate.data.rubric_files.criteria import read_rubric, read_rubric_groups
from rubricate.data.rubric_files.writing import write_rubrics

METRIC = "general_quality_v2"


def found(book, row_id=None, key=None, metric=METRIC):
    rubrics = book.lookup(metric, row_id, key)
    return rubrics and [rubric.description for rubric in rubrics]


def entry(row_id, key, *descriptions, metric=METRIC):
    return RubricEntry(row_id, metric, key, "A prompt", tuple(map(Rubric.of, descriptions)))


@pytest.fixture
def load(tmp_path):
    def save_and_load(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return RubricBook.load(tmp_path / name)

    return save_and_load


@pytest.mark.parametrize(
    "value",
    [
        {"description": "Is kind", "rubric_id": "k"},
        {"Criterion": "Is kind", "id": "k", "notes": "mine"},
        {"rubricId": "k", "content": {"property": {"description": "Is kind"}}},
        {"rubric_id": "k", "rubric_content": {"text_property": "Is kind"}, "description": "About the rubric"},
        Rubric.of("Is kind", rubric_id="k"),
    ],
)
def test_the_shapes_of_a_rubric(value):
    assert read_rubric(value) == Rubric.of("Is kind", rubric_id="k")


def test_a_function_is_a_check():
    def is_short(response):
        return len(response) < 9

    def documented(response):
        """Has a total.

        More words.
        """

    assert read_rubric(is_short) == Rubric.of("is_short", check=is_short)
    assert RubricBook.load([documented]).lookup(METRIC, "1", "k") == (Rubric.of("Has a total.", check=documented),)


def test_groups():
    groups = {"a": {"groupId": "a", "rubrics": ["One"]}, "b": [Rubric.of("Two")], "empty": []}
    assert read_rubric_groups(groups) == {"a": (Rubric.of("One"),), "b": (Rubric.of("Two"),)}
    assert read_rubric_groups('{"a": ["One"]}') == {"a": (Rubric.of("One"),)}


def test_plain_text_applies_to_every_row_and_metric(load):
    book = load("r.txt", '\ufeff# Tone\r\n\r\n- Is kind, and brief\r\n2. Returns {"ok": true}\r-5 is the answer')
    assert book.for_every_row
    assert found(book, "1", "k", "text_quality_v1") == [
        "Is kind, and brief",
        'Returns {"ok": true}',
        "-5 is the answer",
    ]


def test_a_sheet_saved_in_french(load):
    book = load("r.csv", '\ufeffGrille;;\r\nDescription ;Weight;Must pass\r\n"Poli,\nbref";0,5;VRAI\r\nJuste;;\r\n')
    assert book.lookup(METRIC, "1", None) == (Rubric.of("Poli,\nbref", weight=0.5, must_pass=True), Rubric.of("Juste"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("r.txt", "\n# nothing\n", "holds no rubrics"),
        ("r.csv", "description,weight\nA,1\nB,heavy\n", "row 3: the weight 'heavy' is not a number"),
        ("r.csv", "description,weight\nA,1\nTotal,1\n", "row 3: it is a total"),
        ("r.csv", "description,weight,points\nA,1,-1\n", "differ"),
        ("r.csv", "description,wieght\nA,2\n", "Rename it to 'weight'"),
        ("r.csv", "description,must_pass\nA,maybe\n", "yes or no"),
        ("r.csv", "description,check\nA,{kind\n", "a check is a JSON object"),
        ("r.csv", "id,description\n1,\n", "row 2: a rubric has no description"),
        ("r.csv", "prompt,description\nWhy?,A\n", "a prompt but no id"),
        ("r.jsonl", '{"rubrics": ["A"], "rubrics_format": 2}', "newer rubricate"),
        ("r.yaml", "rubrics:\n- A\n", "plain text, JSON"),
    ],
)
def test_a_bad_rubric_file_names_the_cause(load, name, text, message):
    with pytest.raises(InputError, match=message):
        load(name, text)


def test_entries_for_a_row_a_metric_and_everything_add_up(load):
    book = load("r.csv", "id,metric,description\n007,,Own\n,,All\n007,General_Quality,Versionless\n7,safety_v1,Other\n")
    assert found(book, "007", "k") == ["Versionless", "Own", "All"]
    assert found(book, "7", "k") == ["All"]
    assert book.metrics == ("general_quality", "safety_v1")


def test_ids_that_pandas_made_floats_match_and_others_are_reported(load):
    book = load("r.csv", "id,description\n7.0,Own\n,All\nc1,Lost\n")
    assert found(book, "7", "k") == ["Own", "All"]
    assert book.unmatched_ids == ["c1"]


def test_rubrics_follow_their_prompt_not_the_row_number():
    book = RubricBook.load([entry("row-1", "ka", "A"), entry("row-2", "kb", "B"), {"id": "row-1", "description": "A2"}])
    assert found(book, "row-1", "new") is None
    assert not book.matched
    assert found(book, "row-1", "kb") == ["B"]
    assert found(book, "row-9", "ka") == found(book, "row-1") == ["A", "A2"]
    assert found(book, "row-2", "kb", "general_quality_v1") == ["B"]
    assert found(book, "row-2", "kb", "text_quality_v2") is None


def test_ids_choose_among_rows_with_one_prompt():
    book = RubricBook.load([entry("1", "k", "A"), entry("2", "k", "B")])
    assert [found(book, row_id, "k") for row_id in "123"] == [["A"], ["B"], None]


def test_saved_results_give_each_rubric_once(load):
    rubrics = (Rubric.of("A", weight=2), Rubric.of("B"))
    verdicts = tuple(RubricVerdict(rubric, True) for rubric in rubrics)
    scores = [Score(id="1", candidate=c, metric=METRIC, prompt_key="k", rubric_verdicts=verdicts) for c in "ab"]
    scores.append(Score(id="2", metric=METRIC, status="failed"))
    book = load("results.jsonl", "\n".join(to_json(score).decode() for score in scores))
    assert book.lookup(METRIC, "1", "k") == rubrics
    assert found(book, "2", "other") is None


def test_rows_added_to_a_sheet_join_their_neighbours(tmp_path):
    path = tmp_path / "r.xlsx"
    write_rubrics(path, [entry("1", "ka", "A"), entry("1", "ka", "T", metric="text_quality_v2"), entry("2", "kb", "B")])
    edited = openpyxl.load_workbook(path)
    for row, row_id, description in [(3, 1, "Below"), (5, 2, "Above")]:
        edited.active.insert_rows(row)
        edited.active.cell(row, 1, row_id)
        edited.active.cell(row, 4, description)
    edited.save(path)
    book = RubricBook.load(path)
    assert found(book, "1", "ka") == ["A", "Below"]
    assert found(book, "1", "ka", "text_quality_v2") == ["T"]
    assert found(book, "2", "kb") == ["Above", "B"]


words = (st.text(min_size=1) | st.text("=-'a\n,", min_size=1)).filter(str.strip)
any_rubric = st.builds(
    Rubric.of,
    words,
    **dict.fromkeys(["rubric_id", "type", "importance", "source", "expected"], st.none() | words),
    weight=st.floats(0, 1e6),
    must_pass=st.booleans(),
    check=st.none() | st.fixed_dictionaries({"kind": words, "most": st.integers(0, 99)}),
    choices=st.lists(words, max_size=2).map(tuple),
)


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".xlsx"])
@settings(max_examples=20)
@given(rubrics=st.lists(any_rubric, min_size=1, max_size=3, unique_by=to_json).map(tuple))
def test_every_field_survives_the_round_trip(tmp_path_factory, suffix, rubrics):
    path = tmp_path_factory.getbasetemp() / f"rubrics{suffix}"
    write_rubrics(path, [RubricEntry("007", METRIC, "12e45", "=long" * 9000, rubrics)])
    assert RubricBook.load(path).lookup(METRIC, "other", "12e45") == rubrics


@pytest.mark.parametrize("document", [["A", "B"], {"rubrics": ["A", {"description": "B"}]}, {"criteria": ["A", "B"]}])
def test_json_documents(load, document):
    assert found(load("r.json", json.dumps(document, indent=1))) == ["A", "B"]


_ODD = st.sampled_from(["", " ", "text", None, True, 0, 2.5, -1, ["a"], [1], {"kind": "words", "max": 3}])
_TEXTS = st.sampled_from(["Is polite.", " ", 7])
_WORDING = st.one_of(
    st.builds(lambda text: {"description": text}, _TEXTS),
    st.builds(lambda text: {"content": {"property": {"description": text}}}, _TEXTS),
)


@settings(max_examples=500)
@given(_WORDING, st.dictionaries(st.sampled_from([*FIELD_NAMES, "id", "Weight"]), _ODD, max_size=2))
def test_a_rubric_in_a_rows_list_reads_as_it_does_alone(wording, fields):
    def listed():
        return RubricBook.load([{"id": "a", "rubrics": [wording | fields]}]).lookup("any", "a", None)

    try:
        alone = read_rubric(wording | fields)
    except ValueError:
        with pytest.raises(InputError):
            listed()
    else:
        assert listed() == (alone,)
