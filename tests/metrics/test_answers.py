"""Answers and references as models and data sets write them."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import rubricate
from rubricate.core.conversation import Conversation, Step, Turn
from rubricate.core.errors import InputError
from rubricate.core.reasoning import text_step
from rubricate.core.value import to_json
from rubricate.data.cases import read_cases
from rubricate.google import types
from tests.scripted import ScriptedJudge

ANSWERS = Path(__file__).parent / "answers"


def scores(data, metric, **options):
    source = ANSWERS / data if isinstance(data, str) else data
    return [score.score for score in rubricate.evaluate(source, [metric], **options).scores]


@pytest.mark.parametrize(
    ("name", "metric", "expected"),
    [
        ("think.jsonl", "exact_match", [1, 1, 1, 1]),
        ("json-equal.jsonl", "exact_match", [1, 1]),
        ("json-equal.jsonl", "bleu", [1, 1]),
        ("call-arguments.jsonl", "trajectory_exact_match", [0, 0]),
        ("names-only.jsonl", "trajectory_exact_match", [1]),
        ("trajectory-pandas.csv", "trajectory_exact_match", [1]),
    ],
)
def test_files(name, metric, expected):
    assert scores(name, metric) == expected


@pytest.mark.parametrize(
    "text",
    [
        "<think>\nHm.\n</think>\n\nFriday",
        "Hm.</think>Friday",
        "Hm. </think>\nFriday",
        "<think></think><think>Hm.</think> Friday",
        "[THINK]Hm.[/THINK]Friday",
        "◁think▷Hm.◁/think▷Friday",
        "<seed:think>Hm.</seed:think>Friday",
        "<|channel>thought\nHm.<channel|>Friday",
        "<thought>Hm.</thought>Friday",
        "<think>Hm.</think>\n<answer>\nFriday\n</answer>",
        "<|START_THINKING|>Hm.<|END_THINKING|><|START_RESPONSE|>Friday<|END_RESPONSE|>",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Friday<|return|>",
        "analysisHm.assistantfinalFriday",
    ],
)
def test_reasoning_is_kept_apart_in_a_column_and_in_a_message(text):
    messages = [{"role": "user", "content": "When?"}, {"role": "assistant", "content": text}]
    for case in read_cases([{"prompt": "When?", "response": text}, {"messages": messages}]):
        assert (case.response, case.answer.reasoning) == ("Friday", "Hm.")


TAGGED = "<think>Secret.</think>\n<answer>Friday</answer>"


@pytest.mark.parametrize("metric", ["instruction_following", "final_response_quality", "coherence"])
@pytest.mark.parametrize("system", ["End with <answer>…</answer>.", "Reason in think tags.", "Think, then answer."])
def test_the_judge_sees_the_markers_that_the_request_names_and_never_the_reasoning(metric, system):
    messages = [{"role": "user", "content": "When?"}, {"role": "assistant", "content": TAGGED}]
    for row in ({"prompt": "When?", "response": TAGGED}, {"messages": messages}):
        judge = ScriptedJudge()
        rubricate.evaluate([row | {"system": system}], [metric], judge=judge, cache=False)
        (shown,) = judge.judging or judge.writing
        assert ("</think>\n<answer>Friday</answer>" in shown) == (system != "Think, then answer.")
        assert "Secret" not in shown


def test_only_a_check_that_names_a_marker_sees_it():
    rubrics = [
        {"description": "Has its tags.", "check": {"kind": "contains", "text": "<answer>"}},
        {"description": "Is one word.", "check": {"kind": "words", "max": 1}},
    ]
    row = {"prompt": "When? Use <answer> tags.", "response": TAGGED, "reference": "Friday", "rubrics": rubrics}
    scores = rubricate.evaluate([row], ["final_response_reference_free", "exact_match"]).scores
    assert [score.score for score in scores] == [1, 1]


def test_reasoning_that_never_ends_is_no_answer():
    (score,) = rubricate.evaluate([{"response": "<think>Friday", "reference": "Friday"}], ["rouge_1"]).scores
    assert (score.score, score.no_response, score.case.answer.reasoning) == (0, True, "Friday")


@pytest.mark.parametrize(
    "text",
    [
        "Qwen puts its reasoning between <think> and </think>.",
        "<think> and </think> are its markers.",
        "<think>...</think> is the format.",
        "<think> wraps the reasoning.",
        "Split on `</think>` and keep the rest.",
        'Split on "</think>" first.',
        "It ends with </think>\nThen it answers.",
        "Like this:\n```\nHm.\n</think>\nFriday\n```",
        "It ends with:\n</think>\nThen it answers.",
        '{"raw": "Hm.</think>Friday"}',
        "<reasoning>It is cheap.</reasoning>",
        "</think>",
        "analysis is hard",
    ],
)
def test_talk_of_markers_is_an_answer(text):
    assert text_step(text) == Step(text)


@given(st.lists(st.sampled_from(["<think>", "</think>", "[THINK]", "[/THINK]", "7", " ", "\n", "`", "."])).map("".join))
def test_splitting_loses_only_markers(text):
    step = text_step(text)
    assert (step.text + (step.reasoning or "")).count("7") == text.count("7")


def test_a_saved_answer_that_was_graded_with_its_reasoning_is_graded_again(tmp_path):
    rows = [{"id": "a", "prompt": "When?", "response": "Friday", "reference": "Friday"}]
    (saved,) = rubricate.evaluate(rows, ["exact_match"]).scores
    as_read = Conversation((Turn("When?", (Step("<think>Hm.</think>Friday"),)),))
    saved.score, saved.case = 0.0, replace(saved.case, conversation=as_read)
    (tmp_path / "old.jsonl").write_bytes(to_json(saved) + b"\n")
    (compared,) = rubricate.evaluate(rows, ["exact_match"], baseline=tmp_path / "old.jsonl").comparisons
    assert (compared.ties, compared.wins) == (1, 0)


@pytest.mark.parametrize("metric", ["exact_match", "bleu", "rouge_1", "rouge_l"])
def test_a_list_of_references_means_any_of_them(metric):
    assert scores("reference-list.jsonl", metric) == [1, 1]
    rows = [{"response": text, "reference": "['Oslo', 'Christiania']"} for text in ("Christiania", "Bergen")]
    assert scores(rows, metric) == [1, 0]


@pytest.mark.parametrize(
    ("response", "reference", "expected"),
    [
        ('["a", "b"]', ["a", "b"], 1),
        ('["b", "a"]', ["a", "b"], 0),
        ('["a"]', ["a", "b"], 0),
        ("1", [1, 2], 0),
        ("[1, 2]", [1, 2], 1),
        ('{"b": 1, "a": 2}', ["none", '{"a":2,"b":1}'], 1),
        ('{"a": true}', {"a": 1}, 0),
        ("1.10", "1.1", 0),
    ],
)
def test_json_compares_as_json(response, reference, expected):
    assert scores([{"response": response, "reference": reference}], "exact_match") == [expected]


def test_judges_and_functions_learn_that_any_reference_will_do():
    rows = [{"prompt": "Capital?", "response": "Oslo", "reference": ["Christiania", "Oslo"]}]
    judge = ScriptedJudge()
    template = types.LLMMetric(name="mine", prompt_template="{response} {reference}")
    function = types.Metric(
        name="any", custom_function=lambda row: float(row["response_text"] in row["reference_texts"])
    )
    result = rubricate.evaluate(rows, ["final_response_match", template, function], judge=judge)
    assert sum("Any one of these" in prompt for prompt in judge.judging + judge.writing) == 2
    assert result.scores[2].score == 1


def test_a_json_answer_is_graded_as_its_json():
    rows = map(json.loads, (ANSWERS / "structured.jsonl").read_text().splitlines())
    for row, case in zip(rows, read_cases(ANSWERS / "structured.jsonl"), strict=True):
        assert json.loads(case.response) == row["response"]
        assert scores([row | {"reference": row["response"]}], "exact_match") == [1]


def path(made, expected):
    return [{"predicted_trajectory": made, "reference_trajectory": expected}]


@pytest.mark.parametrize("key", ["inputParameters", "input", "parameters", "kwargs", "toolInput"])
def test_arguments_are_read_under_their_usual_names(key):
    expected = [{"name": "refund", "arguments": {"order": 7}}]
    made = ([{"name": "refund", key: {"order": order}, "seconds": 2}] for order in (7, 99))
    assert [scores(path(calls, expected), "trajectory_recall") for calls in made] == [[1], [0]]


@pytest.mark.parametrize("call", [{"payload": {"order": 7}}, {"order": 7}, {"args": {}, "payload": {"order": 7}}])
def test_a_key_that_may_hold_arguments_is_refused(call):
    with pytest.raises(InputError, match=r"row 1.*refund with the key '(payload|order)'"):
        scores(path([{"name": "refund", **call}], ["refund"]), "trajectory_recall")


def test_a_bare_name_takes_any_call_that_is_left():
    made = [{"name": "refund", "args": {"order": order}} for order in (7, 8)]
    assert scores(path(made, ["refund", made[0]]), "trajectory_any_order_match") == [1]
    assert scores(path(made, ["refund", made[0]]), "trajectory_in_order_match") == [0]
    assert scores(path(made, ["refund"] * 4), "trajectory_recall") == [0.5]
