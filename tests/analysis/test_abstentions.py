"""What is said of rows that the judge abstained on."""

import json
import random
from itertools import product

import pytest
from analysis.scoring import save, scores, summary_of
from msgspec.structs import replace

import rubricate
from rubricate.core.score import Scale


def judged(values, candidate="a", **fields):
    """None is an abstention."""
    rows = scores(values, candidate, **fields)
    return [replace(row, status="abstained", error="Not sure.") if row.score is None else row for row in rows]


def decide(before, after, *gates):
    (decision,) = summary_of(judged(after, "b"), *gates, baseline=judged(before)).decisions
    return decision


def test_the_range_has_the_unjudged_rows_at_each_end_of_the_scale():
    rows = [replace(row, metric="stars", scale=Scale(1, 5, 5)) for row in judged([5, 4, None, None, 3])]
    rows[-1] = replace(rows[-1], score=None, status="not_applicable")
    assert summary_of(rows).summary_metrics[0].mean_range == (11 / 4, 19 / 4)
    assert summary_of(judged([1, 0])).summary_metrics[0].mean_range is None
    assert summary_of(judged([None])).summary_metrics[0].mean_range == (0, 1)


def test_the_command_gives_the_range_and_names_a_judge(cli, tmp_path):
    before = save(tmp_path / "a.jsonl", judged([1, 0, None, None]))
    after = save(tmp_path / "b.jsonl", judged([1, 1, 1, None], "b"))
    markdown = tmp_path / "summary.md"
    terminal = cli("compare", before, after, "--markdown", markdown).stdout
    for text in (terminal, markdown.read_text("utf-8")):
        assert "could be 0.250 to 0.750 for a (baseline), and 0.750 to 1.000 for b." in text
        assert text.count("--second-judge") == 1
    assert json.loads(cli("compare", before, after, "--json").stdout)["summary_metrics"][0]["mean_range"] == [0.75, 1]


def test_python_gives_the_range(capsys):
    rubrics = [{"description": "Is French.", "check": {"kind": "language", "text": "fr"}}]
    answers = ["Taxi", "Le basilic est une herbe que nous aimons beaucoup dans la cuisine du midi."]
    result = rubricate.evaluate(
        [{"prompt": "?", "response": one} for one in answers], ["general_quality"], rubrics=rubrics
    )
    assert result.summary_metrics[0].mean_range == (0.5, 1)
    result.show()
    assert "could be 0.500 to 1.000." in capsys.readouterr().out


def test_a_few_abstentions_need_no_range(cli, tmp_path):
    path = save(tmp_path / "a.jsonl", judged([1] * 19 + [None]))
    terminal = cli("compare", path, save(tmp_path / "b.jsonl", judged([1] * 20, "b"))).stdout
    assert "fair sample" not in terminal and "--second-judge" in terminal


def test_a_clear_gain_ships_despite_abstentions_on_both_sides():
    decision = decide([0] * 30 + [None] * 6 + [1] * 4, [1] * 33 + [None] * 7)
    assert decision.decision == "ship"
    assert decision.reasons[0].endswith("however the 10 unjudged rows would have gone.")


@pytest.mark.parametrize("gains", [2, 8])
def test_a_gain_that_abstentions_could_undo_asks_for_no_more_rows(gains):
    before, after = [0] * gains + [1] * (36 - gains) + [None] * 4, [1] * 36 + [None] * 4
    decision = decide(before, after)
    assert decision.decision == "cannot_tell"
    assert decision.reasons[0].endswith(
        "4 of 40 rows went unjudged on grounding_v2, and could undo the gain on the others."
    )


@pytest.mark.parametrize("gates", [(), ("not worse",), ("grounding>=baseline-0.2",), ("grounding.regressions<=3",)])
def test_a_decision_holds_however_the_abstained_rows_would_have_gone(gates):
    rng, seen = random.Random(0), set()
    for _ in range(25):
        sides = [[int(rng.random() < chance) for _ in range(30)] for chance in (rng.random(), rng.random())]
        gaps = [(side, row) for side in (0, 1) for row in rng.sample(range(5), 2)]

        def decision_with(values, sides=sides, gaps=gaps):
            for (side, row), value in zip(gaps, values, strict=True):
                sides[side][row] = value
            return decide(*sides, *gates).decision

        if (decision := decision_with([None] * 4)) != "cannot_tell":
            seen.add(decision)
            assert {decision_with(values) for values in product((0, 1), repeat=4)} == {decision}
    assert seen == {"ship", "dont_ship"}
