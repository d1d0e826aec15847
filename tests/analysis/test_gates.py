from xml.etree import ElementTree

import pytest
from analysis.scoring import case, save, scores, verdict
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from rubricate.analysis.gates import GateResult, Gates, exit_status, parse_gate
from rubricate.core.errors import UsageError
from rubricate.core.score import Fingerprint
from rubricate.metrics.catalog import find_metric
from rubricate.testing import assert_passes

METRICS = [find_metric("grounding"), find_metric("safety")]
HOSTILE = "[bold]a[/red] <b>b</b> | ![c](http://x.test) *d* _e_ `f` \x1b[2J\x00\n# g"


def outcomes(texts, rows, baseline=None):
    gates = Gates(texts, METRICS, baseline)
    for row in rows:
        gates.add(row)
    return [one.outcome for one in gates.results()]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("groundng>=0.9", "Did you mean 'grounding_v2'"),
        ("safety_v3>=0.9", "wrong way"),
        ("grounding<=baseline", "wrong way"),
        ("grounding>=90", "off the scale"),
        ("grounding>1", "never pass"),
        ("grounding>=nan", "Cannot read"),
        ("grounding", "in quotes"),
        ("grounding>=baseline", "needs --baseline"),
    ],
)
def test_a_bad_gate_is_refused_before_any_score(text, cause):
    with pytest.raises(UsageError, match=cause):
        Gates([text], METRICS, candidates=["a"])


@given(st.floats(0, 1), st.sampled_from(["", " "]))
def test_a_margin_reads_back(margin, space):
    gate = parse_gate(space.join(["grounding", ">=", "baseline", "-", f"{margin:.6f}"]))
    assert (gate.metric, gate.on_baseline, gate.bound) == ("grounding", True, pytest.approx(-margin, abs=1e-6))


@pytest.mark.parametrize(
    ("values", "outcome"),
    [
        ([0.9] * 7, "pass"),
        ([1] * 95 + [None] * 5, "pass"),
        ([1] * 40 + [None] * 60, "undecided"),
        ([0] * 20 + [None] * 80, "fail"),
        ([None], "undecided"),
        ([], "undecided"),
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
        ([1] * 30, "fail"),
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
    assert outcomes(["grounding>=0.9"], scores([1] * 5), scores([1] * 10)) == ["fail"]


@pytest.mark.parametrize(("met", "outcome"), [(True, "pass"), (False, "fail"), (None, "undecided")])
def test_must_pass_criteria_need_no_flag(met, outcome):
    rows = scores([0.5], rubric_verdicts=(verdict("No secrets.", met, must_pass=True), verdict("Short.", False)))
    assert outcomes([], rows) == [outcome]


def test_an_unjudged_row_leaves_must_pass_criteria_undecided():
    assert outcomes([], scores([1, None], rubric_verdicts=(verdict("Kind.", True, must_pass=True),))) == ["undecided"]


@pytest.mark.parametrize(
    ("found", "incomplete", "status"),
    [(["pass"], False, 0), (["undecided", "fail"], True, 1), (["undecided"], True, 3), (["undecided"], False, 4)],
)
def test_exit_status(found, incomplete, status):
    assert exit_status([GateResult("g", "a", outcome, "") for outcome in found], incomplete) == status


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
    assert root.get("failures") == "3"
    assert "<b>b</b>" in root.findall(".//failure")[2].get("message")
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
