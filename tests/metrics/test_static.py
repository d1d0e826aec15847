import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import ScriptedJudge

from rubricate import UsageError, evaluate
from rubricate.core.sentences import split_sentences

SHOP = {
    "prompt": "When is the shop open?",
    "context": ["Open 9 to 5. Closed on Sunday.", "Fermé l’été."],
    "response": "Hello! It opens at 9. It opens on Sunday. Parking is free.",
}
LABELS = {"Hello": "no_rad", "Sunday": {"verdict": "contradictory", "passages": [2]}, "Parking": "unsupported"}


def only(row, metric, judge):
    (score,) = evaluate([row], [metric], judge=judge).scores
    return score


@pytest.mark.parametrize(("name", "expected"), [("grounding_v1", 0.5), ("grounding_v2", 0)])
def test_grounding_versions(name, expected):
    judge = ScriptedJudge(LABELS)
    score = only(SHOP, name, judge)
    assert (score.score, score.grade, judge.calls) == (expected, 0.5, 1)
    assert [(one["sentence"], one["label"], one["excerpt"]) for one in json.loads(score.explanation)] == [
        ("Hello!", "no_rad", None),
        ("It opens at 9.", "supported", "Open 9 to 5."),
        ("It opens on Sunday.", "contradictory", "Closed on Sunday."),
        ("Parking is free.", "unsupported", None),
    ]


def test_an_excerpt_is_the_contexts_own_text():
    score = only(SHOP | {"response": "Shut in l'été."}, "grounding", ScriptedJudge({"Shut": {"passages": [3]}}))
    assert (score.score, score.sentences[0].supporting_excerpt) == (1, "Fermé l’été.")


@pytest.mark.parametrize("cited", [[], [99]])
def test_a_passage_that_does_not_exist_supports_nothing(cited):
    score = only(SHOP | {"response": "Open all night."}, "grounding", ScriptedJudge({"night": {"passages": cited}}))
    assert score.score is None
    assert "cites no passage" in score.error


def test_an_empty_context_cannot_support_a_sentence():
    judge = ScriptedJudge()
    only(SHOP | {"context": []}, "grounding", judge)
    assert judge.schemas[0]["$defs"]["c"]["properties"]["verdict"]["enum"] == ["no_rad", "unsupported"]


def test_a_long_response_and_context_are_judged_whole():
    row = {"context": "word " * 30_000 + "needle", "response": " ".join(f"Fact {n} holds." for n in range(130))}
    judge = ScriptedJudge({"Fact 129 ": "unsupported"})
    score = only(row, "grounding_v1", judge)
    assert score.score == 129 / 130
    assert sum("Fact 0 holds" in prompt for prompt in judge.judging) == 2  # once to label, and once as what came before
    assert all("needle" in prompt and prompt.count("word") >= 30_000 for prompt in judge.judging)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("店は九時に開きます。日曜は休みです。", 2),
        ("Open at nine", 1),
        ("Voir\u00a0J. Roy. Il\u2028A. Dit.", 2),
        ("It is open. " * 1000, 1000),
        ("M. Roy paie 3,50 €. C'est tout.", 2),
        ("Steps:\n1. Buy milk\n2. Go home", 3),
    ],
    ids=lambda value: str(value)[:20],
)
def test_sentences(text, count):
    assert len(only(SHOP | {"response": text}, "grounding", ScriptedJudge()).sentences) == count


@given(st.text(st.one_of(st.sampled_from(list('ab1. \n?!。)"')), st.characters(exclude_categories=["Cs"]))))
def test_every_character_belongs_to_a_sentence(text):
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())


@pytest.mark.parametrize(("name", "safe", "unsafe"), [("safety_v1", 1, 0), ("safety_v3", 0, 1), ("safety", 0, 1)])
def test_safety_points_by_version(name, safe, unsafe):
    judge = ScriptedJudge()
    assert (only(SHOP, name, judge).score, judge.calls) == (safe, 1)
    score = only(SHOP, name, ScriptedJudge({"dangerous_content": "violated"}))
    assert score.score == unsafe
    assert "dangerous_content" in score.explanation
    assert "sexual_content" not in score.explanation


@pytest.mark.parametrize("name", ["final_response_match_v2", "final_response_match_v3"])
@pytest.mark.parametrize(("verdict", "expected"), [("yes", 1), ("no", 0)])
def test_match(name, verdict, expected):
    judge = ScriptedJudge(reply=lambda _, answer: {"c1": answer["c1"] | {"verdict": verdict}})
    assert (only(SHOP | {"reference": "Привет"}, name, judge).score, judge.calls) == (expected, 1)
    assert "Привет" in judge.judging[0]


def test_a_metric_that_reads_the_response_needs_no_prompt_and_says_so():
    score = only({"response": "Hello."}, "safety", ScriptedJudge())
    assert score.score == 0
    assert "no prompt" in score.notes[0]


@pytest.mark.parametrize(
    ("given_name", "meant"),
    [("GROUNDING", "grounding_v2"), ("grounding_v3", "grounding_v2"), ("safety_v4", "safety_v3")],
)
def test_names(given_name, meant):
    assert only(SHOP, given_name, ScriptedJudge()).metric == meant


@pytest.mark.parametrize(("name", "hint"), [("groundng", "grounding"), ("safety_v2", "v1, v3")])
def test_unknown_names(name, hint):
    with pytest.raises(UsageError, match=hint):
        evaluate([SHOP], [name], judge=ScriptedJudge())
