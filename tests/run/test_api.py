import asyncio
import copy
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pandas
import polars
import pytest
from scripted import ScriptedJudge

import rubricate
from rubricate import InputError, UsageError, evaluate

ROWS = [{"id": f"00{n}", "prompt": f"Question {n}", "response": f"Answer {n}"} for n in range(4)]


@pytest.mark.parametrize("shape", [list, iter, pandas.DataFrame, polars.DataFrame])
def test_any_table_gives_the_same_result_and_is_left_unchanged(shape):
    table = copy.deepcopy(ROWS)
    result = evaluate(shape(table), judge=ScriptedJudge())
    assert table == ROWS
    assert list(result.to_pandas()["id"]) == ["000", "001", "002", "003"]
    (candidate,) = result.eval_case_results[2].response_candidate_results
    assert candidate.metric_results["general_quality_v2"].case.response == "Answer 2"


def test_results_stay_with_their_rows_when_later_ones_finish_first():
    scripted = ScriptedJudge()

    async def judge(prompt, schema):
        number = int(prompt.partition("Answer ")[2][0])
        await asyncio.sleep(0.01 * (3 - number))
        answer = await scripted(prompt, schema)
        answer["c1"]["evidence"] = f"About {number}"
        return "No." if number == 1 else answer

    result = evaluate(ROWS, judge=judge, rubrics=["Is right."])
    reasons = [[verdict.reasoning for verdict in score.rubric_verdicts] for score in result.scores]
    assert reasons == [["About 0"], [], ["About 2"], ["About 3"]]
    (summary,) = result.summary_metrics
    assert (summary.num_cases_valid, summary.num_cases_error, result.complete, result.exit_status) == (3, 1, False, 3)


def test_the_blocking_call_works_twice_inside_a_running_loop():
    async def notebook():
        blocking = [evaluate(ROWS, judge=ScriptedJudge()) for _ in range(2)]
        return [*blocking, await rubricate.aevaluate(ROWS, judge=ScriptedJudge())]

    assert [result.summary_metrics[0].mean_score for result in asyncio.run(notebook())] == [1, 1, 1]


def test_importing_has_no_side_effects(tmp_path):
    (tmp_path / ".env").write_text("LOADED=1")
    program = """
import logging, os, sys, threading
events = []
sys.addaudithook(lambda name, _: events.append(name) if name.startswith(("socket.", "sqlite3.", "os.mkdir")) else None)
state = lambda: (dict(os.environ), list(logging.root.handlers), threading.active_count())
before = state()
from rubricate import evaluate
assert state() == before and not events, events
assert not {"aiohttp", "torch", "numpy", "pandas", "rich"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-B", "-c", program], cwd=tmp_path, check=True)


def test_a_saved_result_reads_back(tmp_path):
    result = evaluate(ROWS, ["general_quality", "safety"], judge=ScriptedJudge())
    result.save(tmp_path / "saved.jsonl")
    assert list(rubricate.read_results(tmp_path / "saved.jsonl")) == result.scores


def test_a_bad_last_row_is_found_before_any_call():
    judge = ScriptedJudge()
    with pytest.raises(InputError, match=r"row 5: .*no reference"):
        rows = [row | {"reference": "R"} for row in ROWS] + [{"prompt": "Q", "response": "A", "reference": " "}]
        evaluate(rows, ["final_response_match"], judge=judge)
    assert judge.calls == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dataset": []}, "no rows"),
        ({"metrics": []}, "at least one metric"),
        ({"vote": 3}, "Did you mean 'votes'"),
        ({"votes": 0}, "votes"),
        ({"gates": ["general_qualty>=0.5"]}, "general_quality"),
        ({"metrics": ["safety"], "rubrics": ["Is kind."]}, "none of the metrics"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(UsageError, match=message):
        evaluate(**{"dataset": ROWS, "judge": ScriptedJudge()} | arguments)


def test_a_dict_of_columns_is_a_table():
    columns = {name: [row[name] for row in ROWS] for name in ROWS[0]}
    result = evaluate(columns, judge=ScriptedJudge())
    assert [(score.id, score.case.response) for score in result.scores] == [(r["id"], r["response"]) for r in ROWS]
    with pytest.raises(InputError, match="prompt has 1"):
        evaluate(columns | {"prompt": ["One"]}, judge=ScriptedJudge())


def test_an_earlier_result_supplies_its_rubrics():
    earlier = evaluate(ROWS, judge=ScriptedJudge(criteria=["Is the first."]))
    judge = ScriptedJudge(criteria=["Is the second."])
    again = evaluate(ROWS[::-1], judge=judge, rubrics=earlier, gates=None, slices=None)
    assert not judge.writing
    assert again.scores[-1].rubric_verdicts == earlier.scores[0].rubric_verdicts


def test_allow_media_may_be_one_folder(tmp_path):
    assert evaluate(ROWS, judge=ScriptedJudge(), allow_media=str(tmp_path)).complete


@pytest.mark.parametrize("option", [{"max_cost": "1"}, {"batch": True}, {"columns": ["a"]}, {"guidelines": ["Short."]}])
def test_an_option_of_the_wrong_type_is_named(option):
    with pytest.raises(UsageError, match=f"{next(iter(option))} must be"):
        evaluate(ROWS, judge=ScriptedJudge(), **option)


def test_the_coroutine_reads_data_while_the_callers_loop_goes_on():
    reading, loop_ran = threading.Event(), threading.Event()

    def slow_rows():
        reading.set()
        assert loop_ran.wait(10)
        yield from ROWS

    async def main():
        task = asyncio.create_task(rubricate.aevaluate(slow_rows(), judge=ScriptedJudge()))
        await asyncio.to_thread(reading.wait, 10)
        loop_ran.set()
        return await task

    assert len(asyncio.run(main()).scores) == 4


def marked_frame(**columns):
    """Its column `right` says what exact_match gives."""
    cells = {"prompt": list("PQRS"), "response": list("abab"), "reference": list("aaaa"), "right": [1, 0, 1, 0]}
    return pandas.DataFrame(cells | columns)


@pytest.mark.parametrize("ids", [[30, 10, 20, 0], ["007", "7", "b", "a"]])
def test_scores_merge_back_on_id(ids):
    frame = marked_frame(id=ids)
    merged = frame.merge(evaluate(frame, "exact_match").to_pandas()[["id", "score"]], on="id", validate="1:1")
    assert list(merged["score"]) == list(frame["right"])


@pytest.mark.parametrize("columns", [{}, {"id": [3, 1, 2, 0]}])
@pytest.mark.parametrize("index", [[0, 1, 2, 3], [2, 0, 3, 1], list("wxyz")])
def test_scores_join_back_on_the_index(index, columns):
    frame = marked_frame(**columns).set_axis(index)
    scores = evaluate(frame, "exact_match").to_pandas()
    assert list(frame.join(scores["score"])["score"]) == list(scores["right"]) == list(frame["right"])


def test_a_column_named_score_is_kept_apart():
    scores = evaluate(marked_frame(score=[5, 6, 7, 8]), "exact_match").to_pandas()
    assert (list(scores["score"]), list(scores["data_score"])) == ([1, 0, 1, 0], [5, 6, 7, 8])


def test_scores_of_a_csv_file_merge_onto_what_pandas_reads(tmp_path):
    path = tmp_path / "data.csv"
    marked_frame(id=[30, 10, 20, 0], topic=list("ttcc")).to_csv(path, index=False)
    merged = pandas.read_csv(path).merge(evaluate(path, "exact_match").to_pandas(), on=["id", "topic"])
    assert list(merged["score"]) == [1, 0, 1, 0]


def test_mypy_knows_the_options(tmp_path):
    pytest.importorskip("mypy")
    program = tmp_path / "program.py"
    program.write_text(
        "import rubricate\n"
        "result = rubricate.evaluate('data.csv', ['safety'], judge='openai:m', gates='not worse', votes=3)\n"
        "decision: rubricate.Decision = result.decisions[0]\n"
        "rubricate.evaluate('data.csv', jduge='openai:m')\n"
        "rubricate.evaluate('data.csv', votes='3')\n"
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "--no-site-packages", str(program)]
    source = Path(rubricate.__file__).parents[1]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"MYPYPATH": str(source)}, capture_output=True, text=True
    )
    assert re.findall(r"program\.py:(\d+): error", done.stdout) == ["4", "5"], done.stdout
    assert '"jduge"' in done.stdout
