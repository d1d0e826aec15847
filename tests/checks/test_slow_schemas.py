"""A schema that would take for ever leaves its criterion undecided. None of these tests would end otherwise."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from scripted import ScriptedJudge

import rubricate
from rubricate.core.case import Case
from rubricate.core.conversation import Conversation, Step, Turn
from rubricate.metrics.checks import declarations, run_check

SLOW, LONG = "^(a|aa)+$", "a" * 80 + "!"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def doubling(keyword, last, **extra):
    levels = {f"d{n}": {keyword: [{"$ref": f"#/$defs/d{n + 1}"}] * 2, **extra} for n in range(50)}
    return {"$ref": "#/$defs/d0", "$defs": levels | {"d50": last}}


def nested(depth):
    return {"allOf": [nested(depth - 1)], "unevaluatedProperties": False} if depth else {"additionalProperties": {}}


CHAIN = {"$ref": "#/$defs/d0", "$defs": {f"d{n}": {"$ref": f"#/$defs/d{n + 1}"} for n in range(600)} | {"d600": {}}}
SLOW_TO_APPLY = {
    "pattern": {"properties": {"name": {"pattern": SLOW}}},
    "another draft": {"properties": {"name": {"$schema": DRAFT_7, "pattern": SLOW}}},
    "negated": {"properties": {"name": {"not": {"pattern": SLOW}}}},
    "propertyNames": {"propertyNames": {"pattern": SLOW}},
    "patternProperties": {"patternProperties": {SLOW: {}}},
    "additionalProperties": {"additionalProperties": False, "patternProperties": {SLOW: {}}},
    "allOf": doubling("allOf", {}),
    "anyOf": doubling("anyOf", {"type": "null"}),
    "oneOf": doubling("oneOf", {}, **{"$schema": DRAFT_7}),
    "unevaluated": nested(30),
    "a long chain": CHAIN,
}
SLOW_TO_READ = {
    "repeats": {"properties": {"name": {"pattern": "((a{1000}){1000}){1000}"}}},
    "nested repeats": {"properties": {"name": {"pattern": "(" * 40 + "a" + ")+" * 40}}},
    "unevaluated patterns": {"unevaluatedProperties": False, "patternProperties": {SLOW: {}}},
}
ARGUMENTS = {"name": LONG, LONG: 1}


def trace(schema, *calls, check=None):
    made = [
        {"id": str(n), "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for n, (name, arguments) in enumerate(calls)
    ]
    row = {
        "tools": [{"type": "function", "function": {"name": "book", "parameters": schema}}],
        "messages": [
            {"role": "user", "content": "Book"},
            {"role": "assistant", "tool_calls": made},
            *({"role": "tool", "tool_call_id": call["id"], "content": "ok"} for call in made),
            {"role": "assistant", "content": "Done."},
        ],
    }
    return row | {"rubrics": [{"description": "Valid.", "check": check}]} if check else row


def checked(schema, *calls):
    (score,) = rubricate.evaluate([trace(schema, *calls, check={"kind": "calls_valid"})], "tool_use_quality").scores
    return score


def json_row(schema, value):
    rubric = {"description": "Fits.", "check": {"kind": "json", "schema": schema}}
    return {"prompt": "Book", "response": json.dumps(value), "rubrics": [rubric]}


@pytest.mark.parametrize("name", SLOW_TO_APPLY | SLOW_TO_READ)
def test_a_slow_declaration_leaves_the_row_unjudged_with_the_cause(name):
    score = checked((SLOW_TO_APPLY | SLOW_TO_READ)[name], ("book", ARGUMENTS))
    assert (score.score, score.status) == (None, "abstained")
    assert "step 1, book: not checked: " in score.error


@pytest.mark.parametrize("name", ["pattern", "allOf"])
def test_a_slow_json_check_leaves_the_row_unjudged(name):
    (score,) = rubricate.evaluate([json_row(SLOW_TO_APPLY[name], ARGUMENTS)], "final_response_reference_free").scores
    assert score.score is None and "takes too long" in score.error


@pytest.mark.parametrize("name", SLOW_TO_READ)
def test_a_json_check_that_can_never_run_is_refused(name):
    with pytest.raises(rubricate.InputError, match=r"too large|simple patternProperties"):
        rubricate.evaluate([json_row(SLOW_TO_READ[name], {})], "final_response_reference_free")


def test_a_name_that_a_careless_pattern_rejects_is_never_passed():
    schema = {"properties": {"name": {"type": "string", "pattern": "^([A-Za-z]+ ?)+$"}}}
    assert checked(schema, ("book", {"name": "Alexandria Catherine Montgomery Smith-Jones"})).score in (0, None)
    assert checked(schema, ("book", {"name": "Alexandria Catherine Montgomery Smith"})).score == 1


def test_a_certain_fault_still_fails_beside_any_number_of_slow_calls():
    slow = [("book", {"name": f"{LONG}{n}"}) for n in range(3000)]
    score = checked(SLOW_TO_APPLY["pattern"], *slow, ("cancel", {}))
    assert score.score == 0 and "no tool of this name" in score.rubric_verdicts[0].measured


def test_the_judge_decides_what_code_gave_up_on_and_the_row_is_validated_once(monkeypatch):
    validated, violations = [], declarations.violations
    monkeypatch.setattr(declarations, "violations", lambda *given: validated.append(1) or violations(*given))
    judge, row = ScriptedJudge(), trace(SLOW_TO_APPLY["pattern"], ("book", {"name": f"{LONG} once"}))
    scores = rubricate.evaluate([row], ["tool_use_quality", "multi_turn_tool_use_quality"], judge=judge).scores
    assert len(validated) == 1
    assert not any("<faults>\n" in prompt for prompt in judge.judging)
    for score in scores:
        assert [one.measured for one in score.rubric_verdicts if one.evaluated_rubric.check] == [None]
        assert any("book in step 1 was not checked" in note for note in score.notes)


def test_large_sound_values_are_still_decided():
    schema = {"properties": {"seats": {"uniqueItems": True, "items": {"required": ["n"]}}}}
    seats = [{"n": n} for n in range(10_000)]
    assert checked(schema, ("book", {"seats": seats})).score == 1
    assert checked(schema, ("book", {"seats": [*seats, {"n": 7.0}]})).score == 0


NAMES, PATTERNS = st.sampled_from(["a", "ab", "x-1", ""]), st.sampled_from(["^a", "^x-", "^[a-z]+$"])
VALUES = st.recursive(
    st.none() | st.integers(0, 2) | NAMES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=6,
)
SCHEMAS = st.recursive(
    st.sampled_from([{}, {"type": "string"}, {"uniqueItems": True}, {"pattern": "b$"}, {"not": {}}]),
    lambda inner: st.fixed_dictionaries(
        {},
        optional={
            "properties": st.dictionaries(NAMES, inner, max_size=2),
            "patternProperties": st.dictionaries(PATTERNS, inner, max_size=2),
            "additionalProperties": st.booleans() | inner,
            "unevaluatedProperties": st.booleans(),
            "anyOf": st.lists(inner, min_size=1, max_size=2),
        },
    ),
    max_leaves=5,
)


@given(SCHEMAS, VALUES)
def test_verdicts_are_those_of_jsonschema(schema, value):
    case = Case(Conversation((Turn("Go.", (Step(json.dumps(value)),)),)))
    assert run_check({"kind": "json", "schema": schema}, case).passed is Draft202012Validator(schema).is_valid(value)
