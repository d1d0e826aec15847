"""A result keeps its scores in a temporary file, and reads as if they were in memory."""

import copy
import os
import pickle
import random
import tracemalloc

import pytest

import rubricate
from rubricate import result as result_module
from rubricate.core.case import Case
from rubricate.core.conversation import Conversation
from rubricate.core.rubric import Rubric
from rubricate.run import kept_scores
from rubricate.storage.spool import Spool, SpoolFile
from rubricate.testing import assert_passes


def rows(numbers, response="yes"):
    return [{"id": f"q{n}", "prompt": f"Is {n} é?", "response": response, "reference": "yes"} for n in numbers]


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(result_module, "SCORES_LISTED", 5)
    monkeypatch.setattr(kept_scores, "_BYTES_IN_MEMORY", 1)


def test_a_long_result_reads_as_its_file_did(large, tmp_path):
    baseline = rubricate.evaluate(rows(range(220), "no"), "exact_match")
    out = tmp_path / "out.jsonl"
    result = rubricate.evaluate(rows(range(3, 200)), ["exact_match", "rouge_1"], baseline=baseline, out=out)
    written, text = list(rubricate.read_results(out)), out.read_bytes()
    out.unlink()
    scores = result.scores
    assert not isinstance(scores, list)
    assert scores == written and written == scores and scores != written[:-1]
    assert len(scores) == 394 and [scores[n] for n in range(-394, 394)] == written * 2
    assert scores[5:90:7] == written[5:90:7] and scores + written == written + scores
    assert scores[-1].run == result.record
    with pytest.raises(IndexError):
        scores[394]
    result.save(out)
    assert out.read_bytes() == text
    assert pickle.loads(pickle.dumps(result)).scores == copy.deepcopy(result).scores == written
    assert len(result.to_rows()) == 2 * len(result.eval_case_results) == 394
    assert rubricate.compare(baseline, result)[0].wins == 197
    result.save_html(tmp_path / "report.html")
    assert_passes(rubricate.evaluate(rows(range(9)), "exact_match"))


def test_a_result_does_not_hold_its_rows(large):
    def held(count):
        tracemalloc.start()
        result = rubricate.evaluate(
            ({"response": f"{n}" * 9000, "reference": "a"} for n in range(count)), "exact_match"
        )
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert len(result.scores) == count
        return size

    rubricate.evaluate(rows([1]), "exact_match")  # loads what a run needs
    assert held(200) < 1_000_000  # the responses come to 4 MB


@pytest.mark.parametrize("seed", range(10))
def test_a_spool_gives_back_what_it_was_given(seed):
    draw = random.Random(seed)
    cells = [None, 1.5, 2**70, "é" * 30_000, (1, 2), [{"a": [1]}], {1, 2}, b"\x80"]
    checks = [None, {"kind": "words", "max": 3}, lambda response: True]
    cases = [
        Case(
            Conversation(),
            columns={"cell": draw.choice(cells)},
            rubric_groups={"default": (Rubric.of("Short.", check=draw.choice(checks)),)},
        )
        for _ in range(40)
    ]
    file = SpoolFile()
    spools = Spool(Case, file), Spool(Case, file)
    for case in cases:
        for spool in spools:
            spool.append(case)
    for spool in spools:
        assert list(spool) == [spool.at(place) for place in range(len(cases))] == cases


def test_forked_processes_read_one_spool_at_once():
    spool = Spool(str, SpoolFile(1))
    for number in range(300):
        spool.append(f"{number:04}" * 2000)
    expected = list(enumerate(spool))

    def reads_right():
        return all(spool.at(place) == text for place, text in random.Random().choices(expected, k=20_000))

    children = []
    for _ in range(3):
        if not (child := os.fork()):
            status = 1
            try:
                status = int(not reads_right())
            finally:
                os._exit(status)
        children.append(child)
    assert [os.waitpid(child, 0)[1] for child in children] == [0, 0, 0]
