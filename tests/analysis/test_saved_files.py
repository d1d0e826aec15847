"""A comparison of saved files comes to the same as one of scores in memory."""

import os
import threading

import pytest
from analysis.scoring import case, save, scores
from msgspec.structs import replace

from rubricate import InputError, compare
from rubricate.core.conversation import Media, Step
from rubricate.core.score import Fingerprint


def run(prompts, values, *, ids="row-", numbered=True, **fields):
    """Each answer tells its score, and each prompt has a topic."""
    rows = []
    for number, (score, prompt) in enumerate(zip(scores(values, metric="exact_match", **fields), prompts, strict=True)):
        own = replace(case(prompt, f"Worth {score.score}.", topic=prompt), numbered=numbered, reference="Yes.")
        rows.append(replace(score, id=f"{ids}{number}", case=own, prompt_key=own.prompt_key))
    return rows


def without_columns(rows):
    return [replace(score, case=replace(score.case, columns={})) for score in rows]


def files(folder, *runs):
    return [save(folder / f"{number}.jsonl", rows) for number, rows in enumerate(runs)]


@pytest.mark.parametrize(
    ("old", "new", "losses"),
    [
        pytest.param(run("abc", [1, 0, 1]), run("cb", [1, 0]), 0, id="by prompt"),
        pytest.param(run("aab", [1, 0, 1]), run("aab", [0, 1, 1]), 0, id="by answer, as a prompt repeats"),
        pytest.param(
            run("ab", [1, 0], ids="x", numbered=False), run("ba", [0, 1], ids="y", numbered=False), 0, id="other ids"
        ),
        pytest.param(run("ab", [1, 0], numbered=False), run("ba", [0, 1], numbered=False), 1, id="own ids like ours"),
    ],
)
def test_rows_of_files_are_joined_as_any_others(tmp_path, old, new, losses):
    found = compare(*files(tmp_path, without_columns(old), without_columns(new)))
    assert found == compare(old, new)
    assert found[0].losses == losses


@pytest.mark.parametrize("options", [{"slices": "topic"}, {"cluster": "prompt"}])
def test_files_are_sliced_and_clustered(tmp_path, options):
    runs = [run("aabb", values, ids="q", numbered=False) for values in ([1, 1, 0, 0], [0, 0, 0, 1])]
    assert compare(*files(tmp_path, *runs), **options) == compare(*runs, **options) != compare(*runs)


def test_format_1_is_compared_only_on_the_same_references(tmp_path):
    old = without_columns(run("ab", [1, 0], format=1))
    new = [replace(score, case=replace(score.case, reference="No.")) for score in old]
    with pytest.raises(InputError, match="the references differ"):
        compare(*files(tmp_path, old, new))


def test_a_refusal_tells_of_the_files_in_an_answer(tmp_path):
    picture = case().with_answer(Step(media=(Media("image/png", b"x"),)))
    runs = [scores([1], case=picture, fingerprint=Fingerprint(judge=judge)) for judge in "ab"]
    with pytest.raises(InputError, match="a folder of its own"):
        compare(*files(tmp_path, *runs))


def test_the_worst_rows_have_their_prompts_where_nothing_is_compared(tmp_path, cli):
    new = run(["Why is the sky blue?"], [0])
    old = [replace(score, score=None, status="not_applicable") for score in new]
    assert "Why is the sky blue?" in cli("compare", *files(tmp_path, old, new)).stdout


def test_a_broken_case_is_refused_though_a_comparison_would_not_read_it(tmp_path):
    old, new = files(tmp_path, run("a", [1]), run("a", [1]))
    new.write_text(new.read_text().replace('"user":"a"', '"user":5'))
    with pytest.raises(InputError, match=r"line 1: .*turns\[0\]\.user"):
        compare(old, new)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="There are no named pipes here.")
def test_a_pipe_is_read_once_even_where_prompts_repeat(tmp_path):
    old, new = run("aab", [1, 0, 1]), run("aab", [0, 1, 1])
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=save, args=(pipe, old), daemon=True).start()
    assert compare(pipe, *files(tmp_path, new)) == compare(old, new)


def test_ids_that_differ_only_after_a_nul_are_different_rows():
    old = [replace(score, id=f"q\0{score.id}") for score in scores([1, 0, 1])]
    (found,) = compare(old, old[::-1])
    assert (found.rows, found.ties) == (3, 3)
