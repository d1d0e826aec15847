import pytest
from scripted import ScriptedJudge

from rubricate import InputError, evaluate


def rows(name, *prompts, **columns):
    return [{"prompt": prompt, "response": f"{name} on {prompt}", **columns} for prompt in prompts]


def with_ids(table):
    return [row | {"id": row["prompt"].lower()} for row in table]


def responses(result):
    return [(score.id, score.case and score.case.response) for score in result.scores]


def test_candidates_share_rubrics_even_from_a_judge_that_never_repeats_itself():
    def reply(_, answer):
        for criterion in answer.get("criteria", ()):
            criterion["description"] = f"Criterion {judge.calls}"
        return answer

    judge = ScriptedJudge(reply=reply)
    old, new = rows("old", "A", context="One source."), rows("new", "A", context="Another source.")
    first, second = evaluate({"old": old, "new": new}, judge=judge, cache=False).scores
    assert len(judge.writing) == 1
    assert first.fingerprint == second.fingerprint


def test_rubrics_come_from_the_instruction_that_candidates_share():
    judge = ScriptedJudge()
    old, new = rows("old", "A", system="Be kind. Use French."), rows("new", "A", system="Be kind. Be brief.")
    result = evaluate([old, new], judge=judge)
    (writing,) = judge.writing
    assert "Be kind." in writing
    assert "French" not in writing
    assert "Be brief" not in writing
    assert sum("Use French." in prompt for prompt in judge.judging) == 1
    assert any("instructions or tools differ" in note for note in result.notes)


def test_join_on_id_not_position():
    result = evaluate([with_ids(rows("old", "A", "B")), with_ids(rows("new", "B", "A"))], judge=ScriptedJudge())
    assert responses(result) == [("a", "old on A"), ("a", "new on A"), ("b", "old on B"), ("b", "new on B")]


def test_join_on_prompt_and_then_on_context():
    old = [*rows("old", "A"), *rows("old1", "Sum up", context="One."), *rows("old2", "Sum up", context="Two.")]
    new = [*rows("new2", "Sum up", context="Two."), *rows("new1", "Sum up", context="One."), *rows("new", "A")]
    found = responses(evaluate([old, new], judge=ScriptedJudge()))
    assert [text.split()[0] for _, text in found] == ["old", "new", "old1", "new1", "old2", "new2"]
    assert [row_id for row_id, _ in found[::2]] == ["row-1", "row-2", "row-3"]


def test_a_candidate_gains_nothing_by_leaving_rows_out():
    result = evaluate([with_ids(rows("old", "A", "B")), with_ids(rows("new", "A"))], judge=ScriptedJudge())
    old, new = result.summary_metrics
    assert (old.mean_score, new.mean_score, new.num_cases_missing, new.num_cases_total) == (1, 1, 1, 2)
    assert result.win_rates["general_quality_v2"] == {"win_rates": [0, 0], "tie_rate": 0.5}


def test_files_with_nothing_in_common_are_not_candidates():
    with pytest.raises(InputError, match="no prompt in common"):
        evaluate([rows("old", "A"), rows("new", "B")], judge=ScriptedJudge())


def test_duplicate_ids_are_refused_before_any_call(jsonl):
    judge = ScriptedJudge()
    with pytest.raises(InputError, match=r"data\.jsonl, \w+ 3: duplicate id '7', first used in .* 1"):
        evaluate(jsonl([*rows("x", "A", id="7"), *rows("x", "B", id="007"), *rows("x", "C", id=7)]), judge=judge)
    assert judge.calls == 0


def test_files_with_one_name_stay_apart(tmp_path, jsonl):
    for folder in ("old", "new"):
        (tmp_path / folder).mkdir()
    paths = [jsonl(rows(folder, "A"), f"{folder}/out.jsonl") for folder in ("old", "new")]
    assert len({summary.candidate for summary in evaluate(paths, judge=ScriptedJudge()).summary_metrics}) == 2
