"""Builders of consecutive shards, merged, give the summary of one builder."""

import json
import pickle
import random
from itertools import pairwise

import pytest

from rubricate.analysis.gates import parse_gate
from rubricate.analysis.sides import Sides
from rubricate.analysis.stats import cluster_sums
from rubricate.analysis.summary import SummaryBuilder
from rubricate.core.score import UNDECLARED, Fingerprint, Scale, Score
from rubricate.core.value import to_json
from rubricate.metrics.catalog import find_metric
from tests.analysis.scoring import case, verdict

SAFETY = find_metric("safety")
SCALES = {"quality": Scale(), "length": Scale(-2, 2, 0), "free": UNDECLARED, SAFETY.full_name: SAFETY.scale}
GATES = ["quality not worse", "quality.weighted>=baseline-0.1", "quality.regressions<=2", "latency.p95<=0.5"]


def random_score(draw, metric, **row):
    scale = SCALES[metric]
    row |= {"metric": metric, "scale": scale, "notes": tuple(draw.sample("abcd", draw.randint(0, 1)))}
    if draw.random() < 0.15:
        status = draw.choice(["failed", "abstained", "not_applicable"])
        return Score(**row, status=status, error=f"Error {draw.random()}", error_kind=draw.choice([None, "timeout"]))
    verdicts = tuple(
        verdict(text, draw.random() < 0.6, type=text[0], must_pass=text == "aa", weight=2.0, quoted=draw.random() < 0.4)
        for text in draw.sample(["aa", "ab", "ba", "ca", f"d{draw.randrange(40)}"], 2 * (metric == "quality"))
    )
    value = scale.low + draw.randint(0, 4) / 4 * (scale.high - scale.low) if scale.declared else draw.randint(0, 9)
    return Score(**row, score=value, rubric_verdicts=verdicts, no_response=scale.declared and draw.random() < 0.05)


def random_rows(draw, sides):
    tries, clusters, judges = draw.choice([1, 1, 4]), draw.random() < 0.3, draw.choice([1, 1, 1, 2])
    for number in range(draw.randint(1, 40)):
        shared = {
            "id": f"q{number}",
            "prompt_key": f"p{draw.randrange(30)}",
            "cluster": f"c{draw.randrange(6)}" if clusters else None,
            "case": case(topic=draw.choice("xyz")),
        }
        for attempt in range(1, draw.randint(1, tries) + 1):
            present = [side for side in sides.all if draw.random() < 0.85]
            yield [
                random_score(
                    draw,
                    metric,
                    **shared,
                    candidate=side,
                    attempt=attempt if tries > 1 else None,
                    latency=draw.random(),
                    fingerprint=Fingerprint(f"judge{draw.randrange(judges)}"),
                )
                for side in present
                for metric in SCALES
            ]


def builder_of(sides, rows, **options):
    builder = SummaryBuilder(sides, SCALES, ["topic"], map(parse_gate, GATES), ["topic"], **options)
    for row in rows:
        builder.add(row)
    return builder


def figures(builder, parse_float=float):
    """Through a pickle, after which JSON spells out the floats that are at their default."""
    return json.loads(to_json(pickle.loads(pickle.dumps(builder.finish()))), parse_float=parse_float)


@pytest.mark.parametrize("seed", range(60))
def test_merged_shards_give_the_summary_of_one_builder(seed, monkeypatch):
    draw = random.Random(seed)
    if seed % 5 == 0:
        monkeypatch.setattr(cluster_sums, "CLUSTERS_IN_MEMORY", 7)
    saved = Sides(own=["a", "b"], saved=["old"], baselines={"a": "old", "b": "old"}, retires=draw.random() < 0.5)
    sides = draw.choice([saved, Sides.of(["a", "b", "c"])])
    rows = list(random_rows(draw, sides))
    cuts = sorted(draw.choices(range(len(rows) + 1), k=draw.randint(1, 8)))
    shards = [builder_of(sides, rows[start:end]) for start, end in pairwise([0, *cuts, len(rows)])]
    while len(shards) > 1:  # neighbours, in any grouping
        at = draw.randrange(len(shards) - 1)
        shards[at].merge(pickle.loads(pickle.dumps(shards.pop(at + 1))))
    assert figures(shards[0]) == figures(builder_of(sides, rows), lambda text: pytest.approx(float(text), abs=1e-9))


@pytest.mark.parametrize("seed", range(20))
def test_builders_for_merging_change_no_last_digit(seed):
    draw = random.Random(seed)
    sides = Sides.of(["a", "b", "c"])
    rows, total = list(random_rows(draw, sides)), builder_of(sides, [])
    for start, end in pairwise([0, *sorted(draw.choices(range(len(rows) + 1), k=6)), len(rows)]):
        total.merge(pickle.loads(pickle.dumps(builder_of(sides, rows[start:end], for_merging=True))))
    assert figures(total) == figures(builder_of(sides, rows))
