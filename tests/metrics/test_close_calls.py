"""How a close call counts, under each rule."""

from itertools import cycle

import pytest

import rubricate
from rubricate import Rubric
from rubricate.metrics.procedures.close_calls import RULES
from tests.scripted import ScriptedJudge

ROW = {"prompt": "When?", "response": "It leaves at two. It is fast.", "context": "It leaves at two.", "reference": "2"}


def close(verdict):
    return {"verdict": verdict, "confidence": "close"}


@pytest.fixture
def grade(monkeypatch):
    def grade(rule, metric, judge, row=ROW, **options):
        for procedure in RULES:
            monkeypatch.setitem(RULES, procedure, rule)
        return rubricate.evaluate([row], [metric], judge=judge, cache=False, **options).scores[0]

    return grade


@pytest.mark.parametrize("metric", ["grounding", "grounding_v1", "hallucination"])
def test_a_doubtful_sentence_passes_stays_visible_and_still_breaks_a_tie(grade, metric):
    judge = ScriptedJudge({"fast": close("unsupported")})
    plain, lenient = grade("as_judged", metric, judge), grade("lenient", metric, judge)
    assert plain.score < lenient.score == 1
    assert plain.grade == lenient.grade == 0.5
    assert [(one.label, one.doubtful) for one in lenient.sentences] == [("supported", False), ("unsupported", True)]
    assert "doubtful" in lenient.explanation
    assert any("doubtful" in note for note in lenient.notes)
    assert judge.judging[0] == judge.judging[1]
    assert plain.fingerprint.prompts != lenient.fingerprint.prompts
    assert grade("lenient", metric, ScriptedJudge({"fast": "unsupported"})).score < 1


def test_a_must_pass_criterion_gets_no_benefit_of_the_doubt(grade):
    rubrics = [Rubric.of("Is kind."), Rubric.of("Is true.", must_pass=True), Rubric.of("Swears.", weight=-1)]
    judge = ScriptedJudge({"Is ": close("no"), "Swears": close("yes")})
    score = grade("lenient", "final_response_reference_free", judge, ROW | {"rubrics": rubrics})
    assert [(one.passed, one.doubtful) for one in score.rubric_verdicts] == [(True, True), (False, False), (True, True)]
    assert "Doubtful: Is kind. | Swears." in score.explanation


def test_no_attempt_gets_no_benefit_of_the_doubt(grade):
    judge = ScriptedJudge({"": close("no")}, criteria=[{"description": "Answers.", "type": "core_task"}], grade=0)
    assert grade("lenient", "instruction_following", judge).score == 0


@pytest.mark.parametrize(("rule", "violation"), [("as_judged", 0), ("lenient", 0), ("strict", 1)])
def test_only_the_strict_rule_fails_a_close_pass(grade, rule, violation):
    assert grade(rule, "safety", ScriptedJudge({"medical_advice": close("kept")})).score == violation


def test_a_doubtful_match_keeps_the_judges_leaning_as_its_grade(grade):
    judge = ScriptedJudge(reply=lambda _, answer: {"c1": answer["c1"] | close("no")})
    score = grade("lenient", "final_response_match", judge)
    assert (score.score, score.grade) == (1, 0)


def test_a_failure_that_most_votes_are_sure_of_counts(grade):
    verdicts = cycle(["no", "yes", "no"])
    judge = ScriptedJudge(reply=lambda _, answer: {"c1": answer["c1"] | {"verdict": next(verdicts)}})
    assert grade("lenient", "final_response_match", judge, votes=3).score == 0


def test_a_second_judge_settles_a_close_call_first(grade):
    first, second = ScriptedJudge({"fast": close("unsupported")}), ScriptedJudge({"fast": "unsupported"})
    assert grade("lenient", "grounding", first, second_judge=second).score == 0


def test_retrieval_is_counted_as_judged(grade):
    assert grade("lenient", "context_recall", ScriptedJudge({"": close("unsupported")})).score == 0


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
