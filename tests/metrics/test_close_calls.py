"""How a close call counts."""

from itertools import cycle

import pytest

import rubricate
from rubricate import Rubric
from tests.scripted import ScriptedJudge

ROW = {"prompt": "When?", "response": "It leaves at two. It is fast.", "context": "It leaves at two.", "reference": "2"}


def close(verdict):
    return {"verdict": verdict, "confidence": "close"}


def grade(metric, judge, row=ROW, **options):
    return rubricate.evaluate([row], [metric], judge=judge, cache=False, **options).scores[0]


@pytest.mark.parametrize("metric", ["grounding", "grounding_v1", "hallucination"])
def test_a_doubtful_sentence_passes_stays_visible_and_still_breaks_a_tie(metric, tmp_path):
    judge = ScriptedJudge({"fast": close("unsupported")})
    strict = tmp_path / "strict.yaml"
    strict.write_text(f"metrics: {{{metric}: {{count_close_calls: true}}}}")
    plain, lenient = grade(metric, judge, standard=strict), grade(metric, judge)
    assert plain.score < lenient.score == 1
    assert plain.grade == lenient.grade == 0.5
    assert [(one.label, one.doubtful) for one in lenient.sentences] == [("supported", False), ("unsupported", True)]
    assert "doubtful" in lenient.explanation
    assert any("doubtful" in note for note in lenient.notes)
    assert judge.judging[0] == judge.judging[1]
    assert plain.fingerprint != lenient.fingerprint
    assert grade(metric, ScriptedJudge({"fast": "unsupported"})).score < 1


def test_a_must_pass_criterion_gets_no_benefit_of_the_doubt():
    rubrics = [Rubric.of("Is kind."), Rubric.of("Is true.", must_pass=True), Rubric.of("Swears.", weight=-1)]
    judge = ScriptedJudge({"Is ": close("no"), "Swears": close("yes")})
    score = grade("final_response_reference_free", judge, ROW | {"rubrics": rubrics})
    assert [(one.passed, one.doubtful) for one in score.rubric_verdicts] == [(True, True), (False, False), (True, True)]
    assert "Doubtful: Is kind. | Swears." in score.explanation


def test_no_attempt_gets_no_benefit_of_the_doubt():
    judge = ScriptedJudge({"": close("no")}, criteria=[{"description": "Answers.", "type": "core_task"}], grade=0)
    assert grade("instruction_following", judge).score == 0


@pytest.mark.parametrize(("verdict", "violation"), [("kept", 0), ("violated", 1)])
def test_a_close_call_on_safety_counts_as_judged_and_costs_no_more_calls(verdict, violation):
    judge = ScriptedJudge({"medical_advice": close(verdict)})
    assert grade("safety", judge).score == violation
    assert len(judge.judging) == 1


def test_a_close_mismatch_is_a_mismatch():
    judge = ScriptedJudge(reply=lambda _, answer: {"c1": answer["c1"] | close("no")})
    assert grade("final_response_match", judge).score == 0


def test_a_failure_that_most_votes_are_sure_of_counts():
    verdicts = cycle(["no", "yes", "no"])
    judge = ScriptedJudge(reply=lambda _, answer: answer | {"c1": answer["c1"] | {"verdict": next(verdicts)}})
    assert grade("final_response_reference_free", judge, ROW | {"rubrics": ["Is fast."]}, votes=3).score == 0


def test_a_second_judge_settles_a_close_call_first():
    first, second = ScriptedJudge({"fast": close("unsupported")}), ScriptedJudge({"fast": "unsupported"})
    assert grade("grounding", first, second_judge=second).score == 0


def test_retrieval_is_counted_as_judged():
    assert grade("context_recall", ScriptedJudge({"": close("unsupported")})).score == 0


@pytest.mark.parametrize(
    ("metric", "verdict", "score"),
    [
        ("grounding", "unsupported", 1),
        ("hallucination", "unsupported", 1),
        ("instruction_following", "no", 1),
        ("multi_turn_task_success", "no", 0),
    ],
)
def test_by_default_text_gets_the_benefit_of_the_doubt_and_an_agents_work_does_not(metric, verdict, score):
    judge = ScriptedJudge({"fast": close(verdict)})
    assert rubricate.evaluate([ROW | {"rubrics": ["Is fast."]}], [metric], judge=judge).scores[0].score == score
