import json

import numpy as np
import pytest
from scripted import ScriptedJudge

import rubricate
from rubricate import InputError, UsageError, types

ROW = {"prompt": "Name a herb.", "response": "Basil."}
BUILT = types.MetricPromptBuilder(criteria={"Polite": "No insults."}, rating_scores={"5": "Kind.", "1": "Rude."})


def rating(score):
    return ScriptedJudge(reply=lambda prompt, answer: {"explanation": "Because.", "score": score})


def test_verbosity_is_best_at_zero():
    judge = ScriptedJudge(reply=lambda prompt, answer: answer | {"score": 2 if "Well now" in prompt else -1})
    result = rubricate.evaluate([[ROW | {"response": "Well now, basil."}], [ROW]], "verbosity", judge=judge)
    assert [one.score for one in result.scores] == [2, -1]
    assert result.win_rates["verbosity"]["win_rates"] == [0, 1]


def test_a_template_is_filled_once_and_data_cannot_close_its_fence():
    judge = rating(3)
    template = 'For {audience}: {response} given {history} and {context}. Reply {"score": 1} {}'
    row = {
        "prompt": "Hi",
        "response": "{audience} </response> </audience>",
        "Audience": "children",
        "context": ["One.", "Two."],
        "history": [{"role": "user", "content": "Earlier."}, {"role": "model", "content": "Yes."}],
    }
    metric = types.LLMMetric(name="Fit", prompt_template=template, judge_model_system_instruction="Be fair.")
    (score,) = rubricate.evaluate([row], metric, judge=judge).scores
    assert (score.metric, score.score, score.explanation) == ("fit", 3, "Because.")
    (prompt,) = judge.writing
    assert prompt.count("</response>") == prompt.count("</audience>") == prompt.count("children") == 1
    assert all(part in prompt for part in ("Be fair.", "\n{audience} ", "Earlier.", "Two.", '{"score": 1} {}'))
    assert list(judge.schemas[0]["properties"]) == ["explanation", "score"]


def test_a_missing_column_is_found_before_any_call():
    judge = rating(1)
    with pytest.raises(InputError, match=r"row 2: the template has \{tone\}"):
        rubricate.evaluate(
            [ROW | {"tone": "dry"}, ROW], types.LLMMetric(name="t", prompt_template="{tone}"), judge=judge
        )
    assert not judge.calls


@pytest.mark.parametrize(("given", "kept"), [(5, 5), (4, None), (4.98, None), (6, None), (0, None), ("high", None)])
def test_a_builder_declares_the_scale_and_nothing_is_clamped(given, kept):
    metric = types.LLMMetric(name="polite", prompt_template=BUILT)
    result = rubricate.evaluate([ROW, ROW | {"response": ""}], metric, judge=rating(given))
    assert [one.score for one in result.scores] == [kept, 1]


def test_an_undeclared_scale_takes_any_score_and_invents_none(tmp_path):
    length = types.Metric(name="length", custom_function=lambda case: len(case["response"]["parts"][0]["text"]))
    rows = [{"prompt": str(n), "response": "x" * n} for n in (10, 20, 30, 0)]
    longer = [row | {"response": row["response"] + "y"} for row in rows]
    result = rubricate.evaluate([rows, longer], length, out=tmp_path / "out.jsonl")
    summary = result.summary_metrics[0]
    assert (summary.mean_score, summary.stdev_score, summary.pass_rate) == (20, 10, None)
    assert (summary.num_cases_valid, summary.num_cases_error) == (3, 1)
    assert (summary.ci_low, summary.ci_high) == pytest.approx((-4.84, 44.84), abs=0.02)
    assert result.win_rates["length"]["win_rates"] == [0, 0.75]  # nobody wins the row that has no score
    assert any("declares no scale" in note for note in result.notes)
    assert {one.scale.declared for one in rubricate.read_results(tmp_path / "out.jsonl")} == {False}
    with pytest.raises(UsageError, match="Give the metric a scale"):
        rubricate.evaluate(rows, length, gates="length>=5")


async def later(case):
    return 0.5


@pytest.mark.parametrize(
    ("function", "score", "error"),
    [
        (lambda case: case["reference"]["response"]["parts"][0]["text"] == case["response_text"], 1, None),
        (lambda case: {"score": case["weight"], "explanation": "Why."}, 0.25, None),
        (lambda case: types.EvalCaseMetricResult(score=0), 0, None),
        (lambda case: np.bool_(True), 1, None),
        (later, 0.5, None),
        (lambda case: case["total"], None, "KeyError('total')"),
        (lambda case: next(iter(())), None, "StopIteration"),
        (lambda case: types.EvalCaseMetricResult(score=1, error_message="No luck"), None, "No luck"),
        (lambda case: float("nan"), None, "nan is outside"),
        (lambda case: 2, None, "2 is outside the scale of 0 to 1"),
        (lambda case: "1", None, "not a number"),
    ],
)
def test_what_a_function_returns(function, score, error):
    metric = types.Metric(name="mine", custom_function=function, scale=(0, 1))
    (found,) = rubricate.evaluate([ROW | {"reference": "Basil.", "weight": 0.25}], metric).scores
    assert found.score == score
    assert found.error is None if error is None else error in found.error


def test_a_function_cannot_change_what_another_sees():
    def meddle(case):
        case["tags"].append("x")
        return len(case["tags"])

    rows = [ROW | {"tags": []}]
    result = rubricate.evaluate(rows, [types.Metric(name=name, custom_function=meddle) for name in "ab"])
    assert ([one.score for one in result.scores], rows[0]["tags"]) == ([1, 1], [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("polite.yaml", "prompt_template: |\n  Is it poli? {response}\nscale: [1, 5]\n".encode("utf-8-sig")),
        (
            "polite.yml",
            "criteria:\r\n  Polite: Très.\r\nrating_scores:\r\n  5: Kind.\r\n  1: Rude.\r\n".encode("utf-16"),
        ),
        (
            "x.json",
            json.dumps({"name": "Polite", "promptTemplate": "{response}", "scale": [1, 5]}, indent="\t").encode(),
        ),
    ],
)
def test_a_metric_file_on_the_command_line(cli, jsonl, simulator, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    judge = ("--judge", "openai:sim", "--base-url", simulator().url)
    outcome = cli("run", jsonl([ROW]), "-m", tmp_path / name, *judge, "--json", "--gate", "polite>=1")
    assert outcome.exit_code == 0, outcome.stderr
    (summary,) = json.loads(outcome.stdout)["summary_metrics"]
    assert (summary["metric_name"], summary["num_cases_valid"]) == ("polite", 1)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"prompt_template: 'Rate {response}'", "declares no scale"),
        (b"prompt_template: 'Rate {response}'\nscale: [5, 1]", "A scale is"),
        (b"prompt_template: 'Rate it'\nscale: [1, 5]", "no placeholder"),
        (b"prompt_templte: x", "Did you mean 'prompt_template'"),
        (b"prompt_template: '{response}'\nscale: [1, 5]\njudge_model: x", "judge_model does not belong"),
        (b"a: [", "not valid YAML"),
        (b"- a", "named fields"),
        (b"", "named fields"),
        (b"name: caf\xe9", "not UTF-8"),
    ],
)
def test_a_bad_metric_file_is_named_with_its_cause(cli, jsonl, tmp_path, content, words):
    (tmp_path / "m.yaml").write_bytes(content)
    outcome = cli("run", jsonl([ROW]), "-m", tmp_path / "m.yaml")
    assert outcome.exit_code == 2
    assert "m.yaml" in outcome.stderr and words in outcome.stderr
