import base64
import contextlib
import copy
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rubricate.core.conversation import Media, Step, Turn
from rubricate.core.errors import InputError, UsageError
from rubricate.core.rubric import Rubric
from rubricate.core.value import to_json
from rubricate.data.cases import ReadOptions, missing_column, read_cases

CHAT = [{"role": "user", "content": "A herb?"}, {"role": "assistant", "content": "Basil."}]
HERBS = (Turn("A herb?", (Step("Basil."),)), Turn("Another?", (Step("Thyme."),)))
PIXELS = base64.b64encode(b"pixels").decode()


def content(text, role="user"):
    return {"role": role, "parts": [{"text": text}]}


def one(source, **options):
    (case,) = read_cases([source] if isinstance(source, dict) else source, ReadOptions(**options))
    return case


def test_a_plain_row():
    case = one({" ID": 7.0, "Prompt": "Hello {prompt}", "RESPONSE ": 0, "reference": "NA", "Topic": "x"})
    assert (case.id, case.prompt, case.response, case.reference) == ("7", "Hello {prompt}", "0", "NA")
    assert (case.context, case.columns, case.where) == (None, {"Topic": "x"}, "dataset, row 1")


@pytest.mark.parametrize("empty", [None, float("nan"), "", {"parts": []}, {"role": "assistant", "content": None}])
def test_an_empty_response_is_not_a_missing_one_nor_the_previous_answer(empty):
    case = one({"history": CHAT, "prompt": "Another?", "response": empty})
    assert (case.prompt, case.response, case.awaits_response) == ("Another?", "", False)
    assert one({"history": CHAT, "prompt": "Another?"}).awaits_response


def test_an_agent_that_gave_no_answer_does_not_await_one():
    case = one({"prompt": "Hi", "response": None, "intermediate_events": []})
    assert (case.response, case.awaits_response) == ("", False)


ASKED = [*CHAT, {"role": "user", "content": "Another?"}]
COMPLETION = {"choices": [{"message": {"role": "assistant", "content": "Thyme."}}]}
CONTENTS = [content("A herb?"), content("Basil.", "model")]
DIALOGUES = [
    {"history": CHAT, "prompt": "Another?", "response": "Thyme."},
    {"conversation_history": CONTENTS, "source": content("Another?"), "response": content("Thyme.")},
    {"history": ASKED, "prompt": "Another?", "response": COMPLETION},
    {"history": ASKED, "response": "Thyme."},
    {"prompt": ASKED, "response": "Thyme."},
    {"Messages": ASKED, "Response": "Thyme."},
    {"request": {"messages": ASKED}, "response": COMPLETION},
    {
        "request": {"contents": [*CONTENTS, content("Another?")]},
        "response": {"candidates": [{"content": content("Thyme.", "model")}]},
    },
]


@pytest.mark.parametrize("row", DIALOGUES)
def test_a_dialogue_in_any_layout_and_any_container(row, tmp_path, jsonl):
    before = copy.deepcopy(row)
    spelled = {name: cell if isinstance(cell, str) else json.dumps(cell) for name, cell in row.items()}
    pd.DataFrame([spelled]).to_csv(tmp_path / "a.csv", index=False)
    for source in ([row], pd.DataFrame([row]), jsonl([row]), tmp_path / "a.csv"):
        assert one(source).conversation.turns == HERBS
    assert row == before


def test_lists_as_pandas_writes_them_to_csv(tmp_path):
    pd.DataFrame([{**DIALOGUES[0], "context": ["It's a", "b"]}]).to_csv(tmp_path / "a.csv")
    case = one(tmp_path / "a.csv")
    assert (case.conversation.turns, case.context) == (HERBS, ("It's a", "b"))


def test_googles_eval_case():
    answer = {"response": content("Thyme.", "model")}
    case = one({"evalCaseId": "e", "prompt": content("A?"), "responses": [answer], "reference": answer})
    assert (case.id, case.response, case.reference, case.columns) == ("e", "Thyme.", "Thyme.", {})


@pytest.mark.parametrize("answer", ['{"parts": ["bolt"]}', '{"text": "a", "n": 1}', json.dumps(CHAT), "'=1+1", " a "])
def test_a_response_is_kept_as_written(answer, tmp_path):
    pd.DataFrame([{"prompt": "p", "response": answer}]).to_csv(tmp_path / "a.csv", index=False)
    assert one(tmp_path / "a.csv").response == answer


def test_a_structured_answer_is_its_json():
    assert json.loads(one({"response": {"text": "a", "parts": ["b"]}}).response) == {"text": "a", "parts": ["b"]}


@pytest.mark.parametrize(
    ("cell", "passages"),
    [
        ("", ()),
        ([], ()),
        (None, None),
        ("[1] First.", ("[1] First.",)),
        ("[1, 2]", ("[1, 2]",)),
        ('["a", "b"]', ("a", "b")),
        ([{"title": "T", "text": "a"}, content("b")], ("title: T\na", "b")),
    ],
)
def test_context(cell, passages):
    assert one({"response": "r", "context": cell}).context == passages


@pytest.mark.parametrize("cell", [["A", "B"], "- A\n- B\n", '["A", {"description": "B"}]'])
def test_a_rubrics_column_is_the_default_group(cell):
    assert one({"response": "r", "rubrics": cell}).rubric_groups == {"default": (Rubric.of("A"), Rubric.of("B"))}


def test_a_renamed_column_displaces_the_usual_one():
    case = one(
        {"instruction": "Q", "Answer ": "new", "response": "old"},
        columns={"response": "answer", "prompt": "instruction"},
    )
    assert (case.prompt, case.response, case.conversation.system) == ("Q", "new", None)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"response": "Anser"}, "no column 'Anser'.*Columns found: response, Answer"),
        ({"context": "Docs"}, "no column 'Docs'"),
        ({"respnse": "Answer"}, "Did you mean 'response'"),
    ],
)
def test_a_rename_that_does_nothing_is_an_error(columns, message):
    with pytest.raises(UsageError, match=message):
        one({"response": "a", "Answer": "b"}, columns=columns)


def test_a_missing_column_is_explained():
    message = missing_column(one({"prompt": "p", "Réponse": "r"}), "response")
    assert "Columns found: prompt, Réponse" in message
    assert "columns={'response': " in message


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no rows"),
        ([{"id": "Total", "prompt": "", "response": ""}], "row 1: .*a note or a total"),
        ([{"response": "a"}, "text"], "row 2: a row is an object"),
        ([{"response": "a", "Response": "b"}], "row 1: .*same name"),
        ([{"prompt": "p", "history": '[{"role": "user", "cont'}], "row 1: its history is not a JSON list"),
        ([{"prompt": "p", "rubrics": '["cut'}], "row 1: .*not valid JSON"),
    ],
)
def test_bad_rows(rows, message):
    with pytest.raises(InputError, match=message):
        list(read_cases(rows))


def test_a_file_of_messages_is_a_conversation(jsonl):
    assert one(jsonl(CHAT)).conversation.turns == HERBS[:1]
    threads = [{**message, "session_id": name} for message in CHAT for name in "ab"]
    assert [(case.id, case.conversation.turns) for case in read_cases(threads)] == [("a", HERBS[:1]), ("b", HERBS[:1])]


def test_a_rows_own_columns_overlay_its_trace():
    case = one({"id": "007", "messages": CHAT, "context": "c", "reference": "r", "rubrics": ["A"], "label": 1})
    assert (case.id, case.context, case.reference, case.columns) == ("007", ("c",), "r", {"label": 1})
    assert case.rubric_groups == {"default": (Rubric.of("A"),)}


def test_batch_output_is_known_by_its_custom_id():
    assert one({"id": "req_9", "custom_id": "q1", "response": {"status_code": 200, "body": COMPLETION}}).id == "q1"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data" / "images").mkdir(parents=True)
    (tmp_path / "data" / "images" / "cat.PNG").write_bytes(b"pixels")
    (tmp_path / "data-private").mkdir()
    (tmp_path / "data-private" / "scan.png").write_bytes(b"pixels")
    (tmp_path / "data" / "link.png").symlink_to(tmp_path / "data-private" / "scan.png")
    return tmp_path / "data"


@pytest.mark.parametrize("name", ["images/cat.PNG", "images\\cat.PNG", " ./images/../images/cat.PNG"])
def test_media_paths_start_from_the_data_file(folder, jsonl, name):
    path = jsonl([{"prompt": "p", "image": name, "response": name}], "data/a.jsonl")
    cat = (Media("image/png", path=str(folder.resolve() / "images" / "cat.PNG")),)
    assert (one(path).turn.media, one(path).response) == (cat, name)
    assert one(path, media_response=True).answer.media == cat


@pytest.mark.parametrize(
    "name", ["../data-private/scan.png", "link.png", "{private}/scan.png", "file://{private}/scan.png"]
)
@pytest.mark.parametrize("column", ["response", "image", "prompt"])
def test_media_outside_the_folder_needs_permission(folder, jsonl, name, column):
    private = folder.resolve().with_name("data-private")
    name = name.format(private=private)
    cell = {"parts": [{"file_data": {"file_uri": name}}]} if column == "prompt" else name
    path = jsonl([{column: cell}], "data/a.jsonl")
    with pytest.raises(InputError, match=r"line 1: .*outside.*allow_media="):
        one(path, media_response=True)
    case = one(path, media_response=True, allow_media=(str(private),))
    assert [media.path for media in case.turn.media + case.answer.media] == [str(private / "scan.png")]


def test_rows_in_memory_read_media_from_the_working_directory(folder, monkeypatch):
    monkeypatch.chdir(folder / "images")
    assert one({"image": "cat.PNG"}).turn.media[0].path
    with pytest.raises(InputError, match="no image or video file"):
        one({"image": "dog.png"})
    with pytest.raises(InputError, match="outside"):
        one({"image": "../link.png"})


@pytest.mark.parametrize(
    "cell",
    [f"data:image/png;base64,{PIXELS}", {"parts": [{"inline_data": {"mime_type": "image/png", "data": PIXELS}}]}],
)
def test_inline_data_is_always_media(cell):
    assert one({"prompt": "p", "response": cell}).answer.media == (Media("image/png", b"pixels"),)


def test_inspect_json_with_every_option(cli, tmp_path):
    (tmp_path / "a.csv").write_bytes("Question;Réponse\nQuand ?;L'été\n".encode("cp1252"))
    (tmp_path / "system.txt").write_text("Be brief.\n")
    (tmp_path / "tools.json").write_text(json.dumps([{"name": "clock"}]))
    result = cli(
        *("inspect", tmp_path / "a.csv", "--json", "--encoding", "cp1252"),
        *("--column", "prompt=question", "--column", "response=Réponse"),
        *("--system", tmp_path / "system.txt", "--tools", tmp_path / "tools.json"),
    )
    assert json.loads(result.stdout) == {
        "id": "row-1",
        "prompt": "Quand ?",
        "response": "L'été",
        "context": None,
        "reference": None,
        "system": "Be brief.",
        "tools": [{"name": "clock", "description": "", "parameters": None}],
        "turns": [{"user": "Quand ?", "steps": [{"reasoning": None, "text": "L'été", "calls": []}]}],
        "notes": [],
        "gaps": [],
        "rubric_groups": {},
        "columns": {},
    }


def test_inspect_is_short_and_safe_for_a_terminal(cli, jsonl):
    output = cli("inspect", jsonl([{"prompt": "Hi", "response": "\x1b]0;title\x07" + "x" * 999}] * 12)).stdout
    assert "12 cases" in output
    assert "\x1b" not in output
    assert len(output) < 4000


def test_inspect_exits_2_on_bad_input(cli, jsonl):
    assert cli("inspect", jsonl([])).exit_code == 2
    assert cli("inspect", jsonl([{"prompt": "p"}]), "--column", "response").exit_code == 2


names = st.sampled_from(
    [
        "id",
        "prompt",
        "response",
        "responses",
        "reference",
        "context",
        "history",
        "system",
        "tools",
        "image",
        "rubrics",
        "rubric_groups",
        "messages",
        "role",
        "parts",
        "content",
        "text",
        "type",
        "choices",
        "message",
        "candidates",
        "description",
        "weight",
        "check",
        "property",
        "inline_data",
        "data",
    ]
)
scalars = st.sampled_from([None, True, 1, 0.5, "", "user", "assistant", "text", "a", "[", "{}", '["a"]', "\0"])
anything = st.recursive(
    scalars, lambda v: st.lists(v, max_size=2) | st.dictionaries(names, v, max_size=3), max_leaves=8
)


@given(st.dictionaries(names, anything, max_size=3))
def test_any_row_gives_a_case_that_can_be_stored_or_an_input_error(row):
    with contextlib.suppress(InputError):
        assert to_json(list(read_cases([row])))
