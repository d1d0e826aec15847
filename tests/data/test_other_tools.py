"""The files of other tools, read with no options."""

import json
from pathlib import Path

import pytest

import rubricate
from rubricate import types
from rubricate.core.errors import InputError
from rubricate.data.cases import ReadOptions, read_cases
from rubricate.data.notes import ReadingNotes

SAMPLES = Path(__file__).parent / "samples"
HERB = ("Name a herb.", "Basil.", None, None)
SHUT = ("When do you shut?", "At six.", ("The shop shuts at six.",))
ASKED = [{"role": "user", "content": "Q"}]


def read(source, **options):
    notes = ReadingNotes()
    cases = list(read_cases([source] if isinstance(source, dict) else source, ReadOptions(**options), notes))
    return cases, " ".join(notes.sentences())


def inputs(case):
    return case.prompt, None if case.awaits_response else case.response, case.context, case.reference


def sample(name):
    text = (SAMPLES / name).read_text()
    return json.loads(text.splitlines()[0] if name.endswith(".jsonl") else text)


@pytest.mark.parametrize(
    ("name", "right", "note"),
    [
        ("input-output.jsonl", [("And when do you shut?", "At six.", None, "At six.")], "response from 'output'"),
        ("retrieved-contexts.jsonl", [(*SHUT, None)], "Ragas"),
        ("alpaca.json", [("Put these in order.\n\npear, apple, fig", "apple, fig, pear", None, None), HERB], "Alpaca"),
        ("source-column.jsonl", [(*SHUT[:2], None, None)], "prompt from 'question'"),
        ("double-encoded.jsonl", [HERB, HERB], "response from 'output'"),
        ("promptfoo-results.json", [HERB], "promptfoo's"),
        ("promptfoo-rows.json", [HERB], "promptfoo's"),
        ("bedrock-model.jsonl", [(*HERB[:3], "Basil.")], "Bedrock"),
        ("bedrock-rag.jsonl", [(*SHUT, "At six.")], "Bedrock"),
        ("azure-conversation.jsonl", [HERB], "Azure"),
        ("sharegpt.json", [HERB], "ShareGPT"),
        ("inspect-log.json", [("Is it raining?", "No.", None, "No")], "Inspect"),
    ],
)
def test_samples(name, right, note):
    cases, notes = read(SAMPLES / name)
    assert list(map(inputs, cases)) == right
    assert note in notes
    assert "a message has" not in notes
    assert not any(case.conversation.system or case.conversation.gaps for case in cases)


def test_a_quote_in_a_tsv_file_swallows_no_row(tmp_path):
    with pytest.raises(InputError, match="row 2: a quote joins 2 lines"):
        read(SAMPLES / "quote.tsv")
    text = (SAMPLES / "quote.tsv").read_text().replace('"To be', '"""To be"')  # as the message advises
    (tmp_path / "a.tsv").write_text(text)
    assert [case.response for case in read(tmp_path / "a.tsv")[0]] == ['"To be', 'or not"', "Quoted reply"]


@pytest.mark.parametrize(
    "row",
    [
        {"question": "Q", "answer": "A", "contexts": ["C"], "ground_truth": "R"},
        {"user_input": "Q", "response": "A", "retrieved_contexts": "['C']", "reference": "R"},
        {"input": "Q", "actualOutput": "A", "retrievalContext": ["C"], "context": ["Ideal"], "expectedOutput": "R"},
        {"input": "Q", "actual_output": "A", "retrieval_context": None, "context": ["C"], "expected_output": "R"},
        {"query": "Q", "response": "A", "context": "C", "ground_truth": "R"},
        {"inputs.query": "Q", "outputs.response": "A", "inputs.context": "C", "inputs.ground_truth": "R"},
        {"input": ASKED, "completion": "A", "context": "C", "ideal": "R"},
        {"item": {"input": "Q", "context": "C", "ideal": "R"}, "sample": {"output_text": "A"}},
        {"instruction": "Q", "context": "C", "response": "A", "reference": "R"},
        {"prompt": "Q", "response": "A", "context": "C", "reference": "R", "query": "x", "output": "x", "ideal": "x"},
    ],
)
def test_usual_names_are_read_and_stay_columns(row):
    (case,), _ = read(row)
    assert inputs(case) == ("Q", "A", ("C",), "R")
    assert case.columns.keys() >= row.keys() - {"prompt", "response", "context", "reference", "input"}


def test_a_function_still_finds_a_column_by_its_own_name():
    def same(instance):
        return float(instance["ground_truth"] == instance["answer"] and instance["question"] == "Q")

    result = rubricate.evaluate([{"question": "Q", "answer": "A", "ground_truth": "A"}], [same])
    assert [score.score for score in result.scores] == [1]
    assert "older Ragas" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("row", "advice"),
    [
        ({"question": "Q", "answer": "A"}, "question, answer"),
        ({"prompt": "Q", "output": "A", "completion": "B"}, "output, completion"),
        ({"prompt": "Q", "output": {"answer": "A", "ms": 3}}, "will do too: output.answer"),
        ({"prompt": "Q", "modelResponses": [{"response": "A"}, {"response": "B"}]}, r"modelResponses\[0\].response"),
    ],
)
def test_an_unclear_response_is_not_guessed(row, advice):
    with pytest.raises(InputError, match=f"it has no response.*{advice}"):
        rubricate.evaluate([row], ["fluency"], judge=lambda prompt: "")


def test_an_unclear_prompt_is_not_guessed():
    (case,), notes = read({"question": "Q", "query": "q", "response": "A"})
    assert (case.prompt, "'question' or 'query' may be the prompt" in notes) == (None, True)


def test_options_and_our_own_names_come_first():
    (case,), notes = read(
        {"instruction": "I", "input": "Q", "output": "R"}, columns={"prompt": "input", "reference": "output"}
    )
    assert (inputs(case), case.conversation.system, notes) == (("Q", None, None, "R"), "I", "")


@pytest.mark.parametrize("rest", [{"history": ASKED}, {"source": "Q"}, {"contents": ASKED}, {"question": "Q"}])
def test_an_instruction_beside_a_question_is_the_systems(rest):
    (case,), _ = read({"instruction": "I", "response": "A", **rest})
    assert (case.conversation.system, case.prompt, case.response) == ("I", "Q", "A")


def test_a_template_still_finds_a_column_by_its_own_name():
    seen = []

    def judge(prompt):
        seen.append(prompt)
        return '{"explanation": "Fine.", "score": 1}'

    metric = types.LLMMetric(name="follows", prompt_template="Rate {response} against {instruction} and {input}.")
    rubricate.evaluate(
        [{"instruction": "Sort these.", "input": "pear, fig", "output": "fig, pear"}], [metric], judge=judge
    )
    assert all(text in seen[0] for text in ("Sort these.", "pear, fig", "fig, pear"))


def test_a_plan_for_a_conversation_is_kept_as_it_is():
    row = {"starting_prompt": "Hi", "conversation_plan": "Book a seat.", "session_inputs": {"state": {"a": 1}}}
    (case,), notes = read(row)
    assert (case.columns, case.awaits_response, notes) == (row, True, "")


def test_a_short_row_under_other_names_is_not_an_empty_answer(tmp_path):
    (tmp_path / "a.csv").write_text("input,actual_output\nQ,first line\nsecond line\n")
    with pytest.raises(InputError, match="row 3: it has 1 cell"):
        read(tmp_path / "a.csv")


def test_paths_lead_into_nested_data_and_json_text():
    row = {"in": '{"Text": "Q"}', "output": {"choices": [{"text": "A"}]}, "docs": [{"body": "C"}, {"body": "D"}]}
    paths = {"prompt": "in.text", "response": "output.choices[0].text", "context": "docs[*].body"}
    (case,), _ = read(row, columns=paths | {"reference": "docs[-1].body"})
    assert inputs(case) == ("Q", "A", ("C", "D"), "D")
    assert case.columns == row
    with pytest.raises(InputError, match=r"no column 'output.text'.*output.choices\[0\].text"):
        read(row, columns={"response": "output.text"})


def promptfoo(provider="a", test=0, prompt=0, **fields):
    row = sample("promptfoo-rows.json")[0]
    return row | {"provider": {"id": provider, "label": ""}, "testIdx": test, "promptIdx": prompt} | fields


@pytest.mark.parametrize(
    ("row", "error"),
    [
        (promptfoo(response={"error": "Timed out"}), "Timed out"),
        (promptfoo(response=None, error="Timed out", failureReason=2), "Timed out"),
        (promptfoo(error="Expected mint", failureReason=1), None),
        (sample("inspect-log.json")["samples"][0] | {"error": {"message": "Timed out"}}, "Timed out"),
        ({"input": "Q", "output": None, "error": "Timed out"}, "Timed out"),
        ({"input": ASKED, "output": None, "error": "Timed out"}, "Timed out"),
        ({"input": "Q", "output": "", "error": ""}, None),
    ],
)
def test_a_failed_row_is_an_app_error(row, error):
    assert read(row)[0][0].app_error == error


def test_several_candidates_are_read_one_at_a_time(cli, jsonl):
    path = jsonl([promptfoo(name, test, index) for test in (0, 1) for index, name in enumerate(["a", "a", "b"])])
    refused = cli("inspect", path)
    assert refused.exit_code == 2
    assert "a#0, a#1, b#2. Read one at a time, as in --select a#0" in refused.stderr
    for name, candidate in (("a#1", "a#1"), ("b", "b#2")):
        cases, _ = read(path, select=name)
        assert [(case.id, case.columns["candidate"]) for case in cases] == [("0", candidate), ("1", candidate)]
    with pytest.raises(InputError, match="2 candidates"):
        read(path, select="a")
    with pytest.raises(InputError, match="no candidate 'c'"):
        read(path, select="c")


def calls(case):
    steps = case.conversation.numbered_steps()
    return [(call.name, call.arguments, call.result, call.is_error) for _, step in steps for call in step.calls]


def test_inspect_calls_errors_attachments_and_epochs():
    (first,) = sample("inspect-log.json")["samples"]
    second = json.loads(json.dumps(first)) | {"epoch": 2, "attachments": {"k": "No idea."}, "events": [{"event": "x"}]}
    second["output"] = {"model": "m", "choices": []}
    second["messages"][2] |= {"content": "", "error": {"type": "timeout", "message": "Too slow"}}
    second["messages"][3]["content"] = "attachment://k"
    cases, _ = read([first, second])
    assert not cases[1].conversation.gaps
    assert [(case.id, case.response, calls(case)) for case in cases] == [
        ("1", "No.", [("weather", {"town": "Orsa"}, "dry", False)]),
        ("1#2", "No idea.", [("weather", {"town": "Orsa"}, "Too slow", True)]),
    ]


def test_sharegpt_calls():
    call = '{"name": "weather", "arguments": {"town": "Orsa"}}'
    turns = {"system": "Be brief.", "human": "Rain?", "function_call": call, "observation": '{"rain": 0}', "gpt": "No."}
    (case,), _ = read({"conversations": [{"from": name, "value": text} for name, text in turns.items()]})
    assert (case.conversation.system, case.response) == ("Be brief.", "No.")
    assert [call[:2] for call in calls(case)] == [("weather", {"town": "Orsa"})]
    assert not case.conversation.gaps


def test_an_azure_answer_has_the_passages_of_its_own_turn():
    turns = [[*ASKED, {"role": "assistant", "content": "A", "context": text}] for text in ("Earlier", "Now")]
    (case,), _ = read({"conversation": {"context": "Always", "messages": turns[0] + turns[1]}})
    assert (case.context, case.conversation.notes) == (("Always", "Now"), ())


def test_a_chat_history_is_read_if_it_is_messages():
    earlier = [*ASKED, {"role": "assistant", "content": "A"}]
    (case,), _ = read({"query": "Q2", "response": "A2", "chat_history": earlier})
    assert [turn.user for turn in case.history] == ["Q"]
    (case,), notes = read({"query": "Q2", "response": "A2", "chat_history": "User: Q"})
    assert (case.history, "not read as the history" in notes) == ((), True)


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [("a.eval", "PK", "inspect log convert"), ("a.jsonl", "version https://git-lfs.github.com/spec/v1\n", "lfs pull")],
)
def test_a_file_that_needs_a_step_first_says_which(name, text, advice, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=advice):
        read(tmp_path / name)


def test_an_example_in_the_input_is_not_graded_as_the_answer():
    examples = [*ASKED, {"role": "assistant", "content": "A"}]
    (case,), _ = read({"input": [*examples, {"role": "user", "content": "Q2"}], "ideal": "R"})
    assert (case.prompt, case.awaits_response, case.conversation.gaps, case.app_error) == ("Q2", True, (), None)


def test_what_stands_beside_a_transcript_is_kept():
    messages = [*ASKED, {"role": "assistant", "content": "A"}]
    (case,), _ = read({"messages": messages, "prompt": "Other", "history": ASKED})
    assert case.response == "A"
    assert case.columns == {"original_prompt": "Other", "original_history": ASKED}


def test_alpaca_history():
    (case,), _ = read({"instruction": "Q2", "input": "", "output": "A2", "history": [["Q1", "A1"]]})
    assert [(turn.user, turn.steps[0].text) for turn in case.conversation.turns] == [("Q1", "A1"), ("Q2", "A2")]


def test_fastchat():
    asked = {"question_id": 81, "turns": ["Q1", "Q2"], "reference": ["R1", "R2"]}
    said = {"question_id": 81, "choices": [{"index": 0, "turns": ["A1", "A2"]}]}
    cases, notes = read([asked, said, asked | said])
    assert list(map(inputs, cases)) == [("Q1", None, None, "R1"), (None, "A1", None, None), ("Q2", "A2", None, "R2")]
    assert ([case.id for case in cases], len(cases[2].history)) == (["81"] * 3, 1)
    assert "only the first" in notes


def test_a_conversational_golden_is_a_scenario():
    golden = {"scenario": "Wants a refund.", "expected_outcome": "Gets one.", "user_description": "Curt."}
    (unplayed, played), _ = read(
        [golden | {"turns": ASKED}, golden | {"turns": [*ASKED, {"role": "model", "content": "A"}]}]
    )
    assert unplayed.columns["conversation_plan"] == "Wants a refund.\n\nCurt."
    assert (unplayed.columns["starting_prompt"], "scenario" in unplayed.columns) == ("Q", False)
    assert (played.response, "conversation_plan" in played.columns) == ("A", False)


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("Frage,Antwort,Typ\nWas?,Das,response\nWo?,Da,x\n", ["Frage", "Antwort", "Typ"], 2),
        ("Q,A,kind\nWhat?,That,x\nDefine,context,\nWho?,Me,z\n", ["Q", "A", "kind"], 3),
        (",Q,A\n0,What?,That\n1,Who?,Me\n", ["column 1", "Q", "A"], 2),
    ],
)
def test_a_row_of_data_is_not_taken_for_the_header(tmp_path, text, names, rows):
    (tmp_path / "data.csv").write_text(text)
    cases, notes = read(tmp_path / "data.csv")
    assert (list(cases[0].columns), len(cases), notes) == (names, rows, "")


@pytest.mark.parametrize(
    ("name", "place"),
    [("langsmith-root-runs.jsonl", None), ("mlflow-trace-to-json.jsonl", "info"), ("langfuse-download.json", "trace")],
)
def test_what_people_attached_to_a_trace_is_kept(name, place):
    row = sample(f"../../traces/samples/agent_spans/{name}")
    attached = {"tags": ["beta"], "scores": [{"name": "thumbs", "value": 0}], "metadata": {"plan": "pro"}}
    (row[place] if place else row).update(attached)
    (case,), _ = read(row)
    assert {key: case.columns[key] for key in attached} == attached


def test_arrays_that_pandas_wrote_to_csv_are_lists(tmp_path):
    import numpy as np
    import pandas as pd

    passages = ["It's on\ntwo lines.", 'A "long" one. ' * 9, "a' 'b"]
    arrays = {"contexts": np.array(passages, dtype=object), "ground_truths": np.array(["A", "B"], dtype=object)}
    pd.DataFrame([{"question": "Q", "answer": "A"} | arrays]).to_csv(tmp_path / "data.csv")
    (case,), _ = read(tmp_path / "data.csv")
    assert (case.context, case.references) == (tuple(passages), ("A", "B"))
