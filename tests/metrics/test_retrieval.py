"""The metrics of retrieval, and the causes that they explain."""

import json

import pytest

import rubricate
from tests.report.test_command import block
from tests.scripted import ScriptedJudge

HOURS, PARKING = "We open at nine.", "Parking is free."
ASKED = {"prompt": "When do you open?", "reference": "At nine."}
ROWS = [
    ASKED | {"id": "right", "context": [HOURS, PARKING], "response": "At nine."},
    ASKED | {"id": "erred", "context": [HOURS], "response": "At ten."},
    ASKED | {"id": "missed", "context": [PARKING], "response": "At ten."},
    ASKED | {"id": "empty", "context": [], "response": "At ten."},
]


def judge():
    def reply(prompt, answer):
        if "<sentences>" in prompt and (HOURS not in prompt or "[c1] At ten." in prompt):
            answer["c1"] |= {"verdict": "unsupported"}
        return answer

    return ScriptedJudge({"Parking": "no", "Hello": "no_rad", "Sundays": "unsupported"}, reply=reply)


@pytest.mark.parametrize(
    ("metric", "expected"), [("context_recall", [1, 1, 0, 0]), ("context_relevance", [0.5, 1, 0, 0])]
)
@pytest.mark.parametrize("response", [{}, {"response": ""}, {"response": "Zebra."}])
def test_they_grade_the_context_and_not_the_response(metric, expected, response):
    rows = [{name: cell for name, cell in row.items() if name != "response"} | response for row in ROWS]
    scripted = judge()
    assert [score.score for score in rubricate.evaluate(rows, [metric], judge=scripted).scores] == expected
    assert scripted.calls == 3
    assert not any("Zebra" in prompt for prompt in scripted.judging)


def test_an_empty_cell_is_a_bad_retrieval(tmp_path):
    (tmp_path / "rows.csv").write_text("prompt,context,reference\nWhen?,,At nine.\n")
    result = rubricate.evaluate(tmp_path / "rows.csv", ["context_recall", "context_relevance"], judge=judge())
    assert [score.score for score in result.scores] == [0, 0]


@pytest.mark.parametrize(
    ("reference", "expected"),
    [("Hello. At nine. Not on Sundays.", 0.5), (["Not on Sundays.", "At nine."], 1), ("Hello.", None)],
)
def test_recall_counts_only_claims_and_takes_the_best_reference(reference, expected):
    result = rubricate.evaluate([ROWS[0] | {"reference": reference}], ["context_recall"], judge=judge())
    assert result.scores[0].score == expected


def causes(result, metric):
    return {one.name: [example.id for example in one.examples] for one in result.causes if one.metric == metric}


def test_a_wrong_answers_cause_names_the_stage():
    result = rubricate.evaluate(ROWS, ["exact_match", "grounding", "context_recall"], judge=judge())
    assert causes(result, "exact_match") == {"Retrieval missed": ["missed", "empty"], "Generation erred": ["erred"]}
    assert causes(result, "grounding_v2") == {
        "Retrieval missed: unsupported sentence": ["missed", "empty"],
        "Generation erred: unsupported sentence": ["erred"],
    }


def test_the_terminal_json_and_the_page_name_the_stage(cli, simulator, jsonl, tmp_path):
    run = ("run", jsonl([ROWS[1], ROWS[3]]), "-m", "exact_match", "-m", "context_recall", *simulator().flags)
    named = [one["name"] for one in json.loads(cli(*run, "--json").stdout)["causes"] if one["metric"] == "exact_match"]
    assert sorted(named) == ["Generation erred", "Retrieval missed"]
    printed = cli(*run, "--html", tmp_path / "page.html").stdout
    assert all(f"exact_match: {name}" in printed for name in named)
    index = json.loads(block(tmp_path / "page.html", "index"))
    assert {one["name"]: len(one["lines"]) for one in index["causes"]}.items() >= dict.fromkeys(named, 1).items()


def test_relevance_alone_can_blame_only_retrieval():
    result = rubricate.evaluate(ROWS, ["exact_match", "context_relevance"], judge=judge())
    assert causes(result, "exact_match") == {"Retrieval missed": ["missed", "empty"]}
