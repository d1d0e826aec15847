"""Which parts of a row a metric reads, and what follows from that."""

import json

import pytest
from scripted import ScriptedJudge

import rubricate
from rubricate import types
from rubricate.metrics.checks import check_identity

ROW = {"prompt": "Name a herb.", "response": "Basil."}
EMPTY = ROW | {"response": "", "latency": 0.75}
FULL = ROW | {
    "context": ["From the garden book."],
    "reference": "Thyme.",
    "system_instruction": "Be a cook.",
    "history": [{"role": "user", "content": "Hello there."}, {"role": "model", "content": "Good day."}],
}
PARTS = {"criteria": {"Right": "It is right."}, "rating_scores": {"0": "Wrong.", "1": "Right."}}
AS_GOOGLE_WRITES_IT = (
    "# Instruction\nRate it.\n\n\n# Evaluation\n## Criteria\nRight: It is right.\n\n## Rating Scores\n0: Wrong.\n"
    "1: Right.\n\n## Evaluation Steps\nStep 1: Read.\n\n\n\n# User Inputs and AI-generated Response\n## User Prompt\n"
    "<prompt>{prompt}</prompt>\n\n\n## AI-generated Response\n<response>{response}</response>"
)


def rating(score):
    return ScriptedJudge(reply=lambda prompt, answer: {"explanation": "Because.", "score": score})


def only(row, metric, **options):
    (score,) = rubricate.evaluate([row], metric, **options).scores
    return score


def template(text, scale=(0, 1)):
    return types.LLMMetric(name="mine", prompt_template=text, scale=scale)


def function(code, scale=(0, 1)):
    return types.Metric(name="mine", custom_function=code, scale=scale)


@pytest.fixture(params=["builder", "file", "text"])
def built(request, tmp_path):
    path = tmp_path / "right.json"
    path.write_text(json.dumps(PARTS))
    text = AS_GOOGLE_WRITES_IT if request.param == "text" else types.MetricPromptBuilder(**PARTS)
    return path if request.param == "file" else template(text, scale=None)


def test_a_builder_sees_the_parts_that_a_row_has(built):
    judge = rating(1)
    assert [only(row, built, judge=judge).score for row in (FULL, ROW)] == [1, 1]
    full, bare = judge.writing
    assert all(full.count(words) == 1 for words in ("garden book", "Thyme.", "Be a cook.", "Hello there."))
    assert not any(tag in bare for tag in ("<context>", "<reference>", "<instruction>", "<history>"))


def test_a_builder_gives_only_a_listed_rating(built):
    judge = rating(0.98)
    assert only(ROW, built, judge=judge).score is None
    assert judge.schemas[0]["properties"]["score"]["enum"] == ["1", "0"]


def test_a_builder_with_ranges_gives_any_rating_in_them():
    builder = types.MetricPromptBuilder(**PARTS | {"rating_scores": {"1-3": "Poor.", "4": "Fair.", "5": "Good."}})
    assert only(ROW, template(builder, scale=None), judge=rating(2)).score == 2


def test_a_plain_template_sees_only_what_it_names():
    judge = rating(1)
    only(FULL, template("Rate {response}"), judge=judge)
    assert "Thyme" not in judge.writing[0] and "garden" not in judge.writing[0]


@pytest.mark.parametrize(
    ("metric", "score"),
    [
        (template("Is this clear? {prompt}"), 0.5),
        (template("Is this right? {prompt} {response}"), None),
        (template("Did it go well? {trace}"), None),
        (function(lambda case: case["latency"]), 0.75),
        (function(lambda case: case.get("prompt_text") is not None and "response" in case), 1),
        (function(lambda case: len(case["response_text"]) < 20), None),
        (function(lambda case: 1 / len(case.get("response")["parts"][0]["text"])), None),
        (function(lambda case: bool(case["agent_data"])), None),
        (function(lambda case: "sorry" not in json.dumps(case)), None),
        (function(lambda case: "sorry" not in str(case)), None),
        (function(lambda case: "sorry" not in case.copy()["response_text"]), None),
        (function(lambda case: "sorry" not in "{response_text}".format(**case)), None),
        ("trajectory_exact_match", 1),
        ("trajectory_single_tool_use:search", 1),
        ("tool_name_match", 1),
        ("exact_match", None),
    ],
)
def test_an_empty_response_is_the_worst_only_for_a_metric_that_reads_it(metric, score):
    calls = [{"tool_name": "search", "tool_input": {}}]
    row = EMPTY | {"predicted_trajectory": calls, "reference_trajectory": calls, "reference": '{"tool_calls": []}'}
    found = only(row, metric, judge=rating(0.5))
    assert (found.score, found.no_response) == ((0, True) if score is None else (score, False))


def test_the_worst_score_follows_the_scale_and_an_error_stays_an_error():
    assert only(EMPTY, function(lambda case: len(case["response_text"]), scale=(0, 9, 0))).score == 9
    assert only(EMPTY, function(lambda case: len(case["response_text"]), scale=None)).score is None
    assert only(EMPTY, function(lambda case: case["latency"], scale=None)).score == 0.75
    assert only(EMPTY, function(lambda case: case["cost"])).error_kind == "check_error"


@pytest.mark.parametrize(
    ("metric", "reads"),
    [
        ("exact_match", True),
        ("tool_name_match", True),
        ("trajectory_recall", True),
        ("trajectory_single_tool_use", True),
        ("trajectory_single_tool_use:search", False),
        ("fluency", False),
        (template("{prompt} {response}"), False),
        (template("{reference} {response}"), True),
        (template("{expected} {response}"), True),
        (template(AS_GOOGLE_WRITES_IT), True),
        (function(len), True),
    ],
)
def test_which_metrics_depend_on_expected_answers(metric, reads):
    found = rubricate.metric(metric)
    assert found.procedure.reads_reference(found) is reads


def test_a_functions_code_is_in_its_fingerprint():
    codes = (lambda case: 1, lambda case: 1, lambda case: 0)
    first, same, other = (only(ROW, function(code)).fingerprint.prompts for code in codes)
    assert first == same != other


def test_a_checks_identity_follows_its_code_and_the_values_that_it_reads():
    assert check_identity({"kind": "words", "max": 3}) == {"kind": "words", "max": 3}
    assert check_identity(lambda text: "a" in text) == check_identity(lambda text: "a" in text)
    assert check_identity(lambda text: "a" in text) != check_identity(lambda text: "b" in text)
    limit = 3

    def short(text):
        return len(text) < limit

    before, limit = check_identity(short), 4
    assert check_identity(short) != before


def test_tools_that_differ_in_case_are_two_metrics():
    names = ["trajectory_single_tool_use:getWeather", "Trajectory_Single_Tool_Use:getweather"]
    scores = rubricate.evaluate([ROW | {"predicted_trajectory": [{"tool_name": "getWeather"}]}], names).scores
    assert [(one.metric.partition(":")[2], one.score) for one in scores] == [("getWeather", 1), ("getweather", 0)]


@pytest.mark.parametrize("name", ["general_quality", "instruction_following", "final_response_quality"])
def test_the_rubric_writer_never_sees_the_context_and_the_judge_does(name):
    judge = ScriptedJudge()
    only(FULL, name, judge=judge)
    assert judge.writing and not any("garden book" in prompt for prompt in judge.writing)
    assert all("garden book" in prompt for prompt in judge.judging)


@pytest.fixture
def grouped(tmp_path):
    """A metric file that names a rubric group, and a row with two groups."""
    path = tmp_path / "mine.yaml"
    path.write_text("prompt_template: '{response} {rubrics}'\nscale: [0, 1]\nrubric_group_name: second\n")
    return path, ROW | {"rubric_groups": {"first": ["Is long."], "second": ["Is green."]}}


@pytest.mark.parametrize("door", [str, rubricate.metric, types.LLMMetric.load])
def test_a_files_rubric_group_in_python(grouped, door):
    (path, row), judge = grouped, rating(1)
    assert only(row, door(path), judge=judge).score == 1
    assert "Is green." in judge.writing[0] and "Is long." not in judge.writing[0]


def test_a_files_rubric_group_on_the_command_line(grouped, cli, jsonl, simulator, tmp_path):
    path, row = grouped
    outcome = cli("run", jsonl([row]), "-m", path, *simulator().flags, "--out", tmp_path / "out.jsonl")
    assert outcome.exit_code == 0, outcome.stderr
    (score,) = rubricate.read_results(tmp_path / "out.jsonl")
    assert "Is green." in score.exchanges[0].material and "Is long." not in score.exchanges[0].material
