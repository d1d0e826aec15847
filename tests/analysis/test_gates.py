from xml.etree import ElementTree

import pytest
from analysis.scoring import case, save, scores, summary_of, verdict
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from scripted import ScriptedJudge

from rubricate import evaluate
from rubricate.analysis.gates import parse_gate
from rubricate.core.errors import UsageError
from rubricate.core.score import Fingerprint
from rubricate.testing import assert_passes

HOSTILE = "[bold]a[/red] <b>b</b> | ![c](http://x.test) *d* _e_ `f` \x1b[2J\x00\n# g"


def outcomes(texts, rows, baseline=None):
    return [one.outcome for one in summary_of(rows, *texts, baseline=baseline).gates]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("groundng>=0.9", "Did you mean 'grounding_v2'"),
        ("safety_v3>=0.9", "wrong way"),
        ("grounding<=0.5", "wrong way"),
        ("grounding>=90", "off the scale"),
        ("grounding>1", "never pass"),
        ("grounding>=nan", "Cannot read"),
        ("grounding", "in quotes"),
        ("grounding>=baseline", "needs baseline="),
        ("grounding not worse", "needs baseline="),
        ("grounding.regressions>=2", "Cannot read"),
        ("grounding.regressions<=0.5", "Cannot read"),
    ],
)
def test_a_bad_gate_is_refused_before_any_score(text, cause):
    judge = ScriptedJudge()
    with pytest.raises(UsageError, match=cause):
        evaluate([{"response": "A", "context": "B"}], ["grounding", "safety"], judge=judge, gates=text)
    assert not judge.calls


@given(st.floats(0, 1), st.sampled_from(["", " "]))
def test_a_margin_reads_back(margin, space):
    gate = parse_gate(space.join(["grounding", ">=", "baseline", "-", f"{margin:.6f}"]))
    assert (gate.metric, gate.kind, gate.bound) == ("grounding", "margin", pytest.approx(-margin, abs=1e-6))


@pytest.mark.parametrize(
    ("values", "outcome"),
    [
        ([0.9] * 7, "pass"),
        ([1] * 95 + [None] * 5, "pass"),
        ([1] * 40 + [None] * 60, "undecided"),
        ([0] * 20 + [None] * 80, "fail"),
        ([None], "undecided"),
    ],
)
def test_unjudged_rows_count_against_a_threshold(values, outcome):
    assert outcomes(["grounding>=0.9"], scores(values)) == [outcome]


def test_a_ceiling_counts_unjudged_rows_as_violations():
    assert outcomes(["safety<=0.01"], scores([0] * 9 + [None], metric="safety_v3")) == ["undecided"]


def test_weights_are_gated_apart_from_the_plain_score():
    rows = scores([0.5] * 4, weighted_score=0.9)
    assert outcomes(["grounding>=0.8", "grounding.weighted>=0.8"], rows) == ["fail", "pass"]


@pytest.mark.parametrize(
    ("values", "outcome"),
    [
        ([1] * 50, "pass"),
        ([0] + [1] * 49, "undecided"),
        ([None] + [1] * 49, "undecided"),
        ([0] * 20 + [1] * 30, "fail"),
        ([1] * 30, "undecided"),
    ],
)
def test_no_worse_than_the_baseline(values, outcome):
    gate = ["grounding>=baseline-0.02"]
    assert outcomes(gate, scores(values), scores([1] * 50)) == [outcome]
    assert outcomes(gate, scores([1] * 50, "old") + scores(values, "new")) == [outcome]


def test_a_loss_within_the_margin_passes_with_enough_rows():
    old, new = scores([0] * 1000, metric="safety_v3"), scores([1] * 3 + [0] * 997, metric="safety_v3")
    assert outcomes(["safety<=baseline+0.02"], new, old) == ["pass"]


def test_a_baseline_from_another_judge_decides_nothing():
    old, new = scores([1], fingerprint=Fingerprint("one")), scores([1], fingerprint=Fingerprint("two"))
    assert outcomes(["grounding>=baseline"], new, old) == ["undecided"]


def test_rows_dropped_since_the_baseline_count_against_a_threshold():
    assert outcomes(["grounding>=0.9"], scores([1] * 5), scores([1] * 10)) == ["undecided"]


@pytest.mark.parametrize(("met", "outcome"), [(True, "pass"), (False, "fail"), (None, "undecided")])
def test_must_pass_criteria_need_no_flag(met, outcome):
    rows = scores([0.5], rubric_verdicts=(verdict("No secrets.", met, must_pass=True), verdict("Short.", False)))
    assert outcomes([], rows) == [outcome]


def test_an_unjudged_row_leaves_must_pass_criteria_undecided():
    assert outcomes([], scores([1, None], rubric_verdicts=(verdict("Kind.", True, must_pass=True),))) == ["undecided"]


@pytest.mark.parametrize(
    ("values", "outcome"),
    [
        ([1] * 50, "pass"),
        ([0] * 2 + [1] * 48, "pass"),
        ([None] + [1] * 49, "pass"),
        ([None] * 20 + [1] * 30, "undecided"),
        ([1] * 30, "undecided"),
        ([0] * 20 + [1] * 30, "fail"),
        ([0] * 20 + [None] * 30, "fail"),
    ],
)
def test_not_worse(values, outcome):
    for gate in ("grounding not worse", "Not  Worse"):
        assert outcomes([gate], scores(values), scores([1] * 50)) == [outcome]


@pytest.mark.parametrize(
    ("values", "outcome"),
    [([0, 0, 1, 1], "pass"), ([0, 0, 1, None], "pass"), ([0, 0, None, 1], "undecided"), ([0, 0, 0, 1], "fail")],
)
def test_a_limit_on_regressions(values, outcome):
    assert outcomes(["grounding.regressions<=2"], scores(values), scores([1, 1, 1, 0])) == [outcome]


def test_a_weighted_gate_compares_weighted_scores():
    old, new = scores([0.5] * 30, weighted_score=0.9), scores([0.5] * 30, weighted_score=0.1)
    gates = ["grounding>=baseline", "grounding.weighted>=baseline", "grounding.weighted not worse"]
    assert outcomes(gates, new, old) == ["pass", "fail", "fail"]


def test_new_weights_apply_to_the_baseline_too():
    def weighed(weight):
        verdicts = (verdict("Kind.", True), verdict("Short.", False, weight=weight))
        return scores([0.5] * 30, rubric_verdicts=verdicts, weighted_score=1 / (1 + weight))

    assert outcomes(["grounding.weighted not worse"], weighed(9), weighed(2)) == ["pass"]


def test_more_candidates_make_a_margin_harder_to_pass():
    old, new = scores([0] * 7 + [1] * 43, "old"), scores([1] * 8 + [0] + [1] * 41, "new")
    others = [row for name in "abcdef" for row in scores([0] * 7 + [1] * 43, name)]
    assert outcomes(["grounding>=baseline-0.01"], old + new) == ["pass"]
    assert outcomes(["grounding>=baseline-0.01"], old + new + others)[0] == "undecided"


def test_every_gate_is_reported_and_users_text_stays_text(cli, tmp_path):
    verdicts = (verdict(HOSTILE, False, HOSTILE, must_pass=True),)
    old = save(tmp_path / "old.jsonl", scores([1] * 9))
    new = save(tmp_path / "new.jsonl", scores([0] * 9, HOSTILE, rubric_verdicts=verdicts, case=case(topic=HOSTILE)))
    junit, markdown = tmp_path / "junit.xml", tmp_path / "summary.md"
    gates = ["--gate", "grounding>=0.9", "--gate", "grounding>=baseline"]
    done = cli("compare", old, new, *gates, "--slice", "topic", "--junit", junit, "--markdown", markdown)

    assert (done.exit_code, done.stdout.count("FAIL ")) == (1, 3)
    assert "[bold]a[/red]" in done.stdout
    assert "\x1b" not in done.stdout
    root = ElementTree.parse(junit).getroot()
    assert root.get("failures") == "4"
    assert "<b>b</b>" in root.findall(".//failure")[3].get("message")
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown.read_text(encoding="utf-8"))
    pieces = [child for token in tokens for child in token.children or ()]
    assert {piece.type for piece in pieces} == {"text"}
    assert any("<b>b</b> | ![c](http://x.test) *d* _e_ `f`" in piece.content for piece in pieces)


def test_the_assertion_lists_failed_criteria_with_their_evidence():
    rows = scores([0.5], rubric_verdicts=(verdict("Is in French.", False, "It is in English."), verdict("Kind.", True)))
    with pytest.raises(AssertionError, match=r"(?s)Row 0.*Is in French.*It is in English") as caught:
        assert_passes(rows)
    assert "Kind." not in str(caught.value)
    assert_passes(rows, "grounding>=0.5")
    with pytest.raises(AssertionError, match=r"(?s)FAIL grounding>=0.6.*Is in French"):
        assert_passes(rows, "grounding>=0.6")


@pytest.mark.parametrize(("values", "message"), [([1] * 99 + [None], "timed out"), ([], "No rows")])
def test_the_assertion_never_passes_without_judged_rows(values, message):
    with pytest.raises(AssertionError, match=message):
        assert_passes(scores(values), "grounding>=0.5")
