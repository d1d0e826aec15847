"""Sides that are read in step give the rows that an index does, and duplicates are found however far apart."""

import json
import random

import pytest

import rubricate
from rubricate import InputError
from rubricate.analysis import join
from rubricate.analysis.sides import join_results
from rubricate.core.score import Score


@pytest.fixture(autouse=True)
def few_keys_in_memory(monkeypatch):
    monkeypatch.setattr(join, "_KEYS_IN_MEMORY", 4)


def run(prompts, draw, *, numbered):
    return [
        Score(id=f"row-{place}" if numbered else prompt, metric=metric, score=draw.random(), prompt_key=prompt)
        for place, prompt in enumerate(prompts, 1)
        for metric in "ab"
    ]


@pytest.mark.parametrize("seed", range(40))
def test_each_row_meets_its_own_baseline(seed):
    draw = random.Random(seed)
    prompts, numbered = [f"p{number}" for number in range(draw.randint(4, 20))], draw.random() < 0.5
    theirs = prompts[:]
    for _ in range(draw.randint(0, 1)):
        at = draw.randrange(len(theirs) - 1)
        theirs[at : at + 2] = draw.choice([theirs[at : at + 2][::-1], theirs[at : at + 1]])
    new, old = run(prompts, draw, numbered=numbered), run(theirs, draw, numbered=numbered)
    if draw.random() < 0.3:
        old.sort(key=lambda score: score.metric)
    found = [[score.score for score in row] for row in join_results(new, old).rows]
    assert found == [[score.score for score in old + new if score.prompt_key == prompt] for prompt in prompts]


@pytest.mark.parametrize("place", [1, 2, 9, 22])
def test_a_duplicate_is_refused_wherever_it_lies(place):
    scores = run([f"p{number}" for number in range(11)], random.Random(0), numbered=False)
    scores.insert(place, scores[0])
    with pytest.raises(InputError, match="'p0' has a duplicate a result"):
        join_results(scores)


@pytest.mark.parametrize("reorder", [reversed, lambda lines: lines[1::2] + lines[::2]])
def test_a_repeated_prompt_is_told_apart_whichever_line_holds_its_case(reorder, jsonl, tmp_path):
    rows = [{"prompt": "Name it.", "reference": f"r{n}", "response": f"r{n}" if n % 2 else "no"} for n in range(12)]
    metrics, saved = ["exact_match", "rouge_1"], tmp_path / "saved.jsonl"
    rubricate.evaluate(rows, metrics, out=saved)
    baseline = jsonl(reorder([json.loads(line) for line in saved.read_text().splitlines()]))
    for found in (
        rubricate.evaluate(rows[::-1], metrics, baseline=baseline).comparisons,
        rubricate.compare(baseline, saved),
    ):
        assert [(one.rows, one.ties) for one in found] == [(12, 12)] * 2
