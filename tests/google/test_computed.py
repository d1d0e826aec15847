import json
import random

import pytest
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

import rubricate
from rubricate import InputError

TEXT = ["exact_match", "bleu", "rouge_1", "rouge_2", "rouge_l", "rouge_l_sum"]
TOOL = ["tool_call_valid", "tool_name_match", "tool_parameter_key_match", "tool_parameter_kv_match"]
PATH = [f"trajectory_{name}" for name in ("exact_match", "in_order_match", "any_order_match", "precision", "recall")]


def scores(row, metrics):
    return [one.score for one in rubricate.evaluate([row], metrics).scores]


def test_english_scores_are_those_of_the_libraries():
    response, reference = (
        "The cat sat on a mat.\nIt didn't move, at 3.5 kg.",
        "It didn't stir.\nThe cat sat on the mat.",
    )
    rouge = RougeScorer(["rouge1", "rouge2", "rougeL", "rougeLsum"]).score(reference, response)
    expected = [0, sacrebleu.sentence_bleu(response, [reference]).score / 100, *(r.fmeasure for r in rouge.values())]
    assert scores({"response": response, "reference": reference}, TEXT) == pytest.approx(expected)


def test_rouge_is_that_of_rouge_score_on_texts_full_of_ties():
    rng, kinds = random.Random(0), ["rouge1", "rouge2", "rougeL", "rougeLsum"]

    def text():
        words = [*"abcdefgh"[: rng.randint(1, 8)] * rng.randint(1, 4), "\n", "?"]
        return " ".join([*rng.choices(words, k=rng.randint(0, 70)), "."])

    rows = [{"response": text(), "reference": text()} for _ in range(300)]
    expected = [RougeScorer(kinds).score(row["reference"], row["response"]) for row in rows]
    found = [score.score for score in rubricate.evaluate(rows, TEXT[2:]).scores]
    assert found == [one[kind].fmeasure for one in expected for kind in kinds]


@pytest.mark.parametrize(
    ("text", "near"),
    [
        ("Магазин открывается в девять", "Магазин открывается в десять"),
        ("店は九時に開きます。", "店は十時に開きます。"),
        ("ร้านเปิดเก้าโมง", "ร้านเปิดสิบโมง"),
        ("दुकान नौ बजे खुलती है।", "दुकान दस बजे खुलती है।"),
        ("يفتح المتجر في التاسعة", "يفتح المتجر في العاشرة"),
    ],
)
def test_other_scripts(text, near):
    assert scores({"response": text, "reference": text}, TEXT) == [1] * 6
    assert all(0.3 < score < 1 for score in scores({"response": near, "reference": text}, TEXT[1:]))


def calls(*made):
    return json.dumps({"content": "", "tool_calls": [{"name": name, "arguments": given} for name, given in made]})


BOOK = ("book", {"film": "Up", "seats": 2})


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (calls(("book", {"seats": 2.0, "film": "Up"})), [1, 1, 1, 1]),
        (calls(("book", '{"film": "Up", "seats": 3}')), [1, 1, 1, 0.5]),
        (calls(("book", BOOK[1] | {"a": 1, "b": 2})), [1, 1, 0.5, 0.5]),
        (calls(("cancel", BOOK[1])), [1, 0, 0, 0]),
        (calls(BOOK, BOOK), [1, 0, 0.5, 0.5]),
        (calls(("book", '{"film": ')), [0, 1, 0, 0]),
        (calls(BOOK)[:-5], [0, 0, 0, 0]),
        ("I would rather not.", [0, 0, 0, 0]),
        ({"role": "model", "parts": [{"function_call": {"name": "book", "args": BOOK[1]}}]}, [1, 1, 1, 1]),
    ],
)
def test_tool_calls(response, expected):
    assert scores({"prompt": "Book it.", "response": response, "reference": calls(BOOK)}, TOOL) == expected


def test_a_reference_may_list_calls_as_openai_does():
    function = {"name": "book", "arguments": json.dumps(BOOK[1])}
    assert scores({"response": calls(BOOK), "reference": [{"id": "1", "function": function}]}, TOOL) == [1] * 4


def path(names):
    return [{"tool_name": name, "tool_input": {"x": 1}} for name in names]


@pytest.mark.parametrize(
    ("made", "wanted", "expected"),
    [
        ("ab", "ab", [1, 1, 1, 1, 1]),
        ("acxb", "ab", [0, 1, 1, 0.5, 1]),
        ("ba", "ab", [0, 0, 1, 1, 1]),
        ("aa", "ab", [0, 0, 0, 0.5, 0.5]),
        ("", "a", [0, 0, 0, 0, 0]),
        ("", "", [1, 1, 1, 1, 1]),
    ],
)
def test_trajectories(made, wanted, expected):
    assert scores({"predicted_trajectory": path(made), "reference_trajectory": path(wanted)}, PATH) == expected


@settings(max_examples=25)
@given(st.text("abc", max_size=4), st.text("abc", max_size=4))
def test_each_match_implies_the_looser_ones(made, wanted):
    row = {"predicted_trajectory": path(made), "reference_trajectory": path(wanted)}
    exact, in_order, any_order, _, recall = scores(row, PATH)
    assert exact == (made == wanted)
    assert exact <= in_order <= any_order == (recall == 1)


def test_a_trace_is_its_own_trajectory_and_parallel_calls_have_no_order():
    made = [{"id": name, "function": {"name": name, "arguments": '{"x": 1}'}} for name in "ba"]
    messages = [{"role": "user", "content": "Go."}, {"role": "assistant", "tool_calls": made}]
    used = ["trajectory_single_tool_use:a", "trajectory_single_tool_use:z"]
    assert scores({"messages": messages, "reference_trajectory": path("ab")}, [*PATH, *used]) == [1] * 6 + [0]


@pytest.mark.parametrize(
    ("row", "metric", "words"),
    [
        ({"response": "a"}, "bleu", "no reference"),
        ({"response": "a", "reference": "book it"}, "tool_name_match", "the reference is not JSON"),
        (
            {"response": "a", "trajectory": [], "reference_trajectory": []},
            "trajectory_recall",
            "predicted_trajectory is missing",
        ),
        ({"predicted_trajectory": []}, "trajectory_single_tool_use", "name the tool"),
    ],
)
def test_a_missing_input_is_named(row, metric, words):
    with pytest.raises(InputError, match=words):
        scores(row, metric)


def test_an_agent_that_called_nothing_is_scored():
    messages = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": "No."}]
    (score,) = rubricate.evaluate(
        [{"messages": messages, "reference_trajectory": path("a")}], "trajectory_recall"
    ).scores
    assert score.score == 0
    assert "no tool call" in score.notes[0]


def test_the_command_line_needs_no_judge(cli, jsonl):
    outcome = cli("run", jsonl([{"response": "a b", "reference": "a c"}]), "-m", "rouge_1", "--json")
    assert json.loads(outcome.stdout)["summary_metrics"][0]["mean_score"] == 0.5
    assert "verbosity" in cli("metrics").stdout
