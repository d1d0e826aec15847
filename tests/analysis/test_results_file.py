import pytest
from analysis.scoring import case, save, scores, verdict

from rubricate.core.errors import InputError
from rubricate.data.results_file import read_results

LINE = '{"id": 7, "candidate": "a", "metric": "m", "score": 1, "error": null}\n'


def test_five_keys_are_enough_and_newer_keys_are_ignored(jsonl):
    row = {"id": 7, "candidate": "a", "metric": "m", "score": 0.5, "error": None}
    rows = [row, row | {"score": None, "error": "blocked", "format": 9, "new": [1]}, row | {"error": "cut off"}]
    found = [(one.id, one.score, one.status, one.error) for one in read_results(jsonl(rows))]
    assert found == [("7", 0.5, "scored", None), ("7", None, "failed", "blocked"), ("7", None, "failed", "cut off")]


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "r.jsonl"
    path.write_text(LINE + "\n", encoding="utf-8-sig", newline="\r\n")
    assert [one.score for one in read_results(path)] == [1]


def test_a_case_is_restored_on_the_later_lines_of_its_row(tmp_path):
    rows = scores([1], case=case(topic="tea"), rubric_verdicts=(verdict("Polite.", True),)) + scores([0], metric="m")
    path = save(tmp_path / "r.jsonl", rows)
    full, brief = list(read_results(path)), list(read_results(path, details=False))
    assert full[0] == rows[0]
    assert full[1].case == rows[0].case
    assert (brief[0].rubric_verdicts, brief[1].case.columns) == ((), {"topic": "tea"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LINE + LINE[:30], "line 2: the line is cut short"),
        (LINE.replace('"score": 1', '"score": NaN'), "line 1: NaN"),
        (LINE.replace('"score": 1', '"score": "high"'), "line 1: .*score"),
        ('{"id": 1, "prompt": "Hi", "response": "Hello"}', "line 1: .*metric"),
        (LINE.replace("null", 'null, "scale": {"high": 0}'), "line 1: the scale"),
        ("\n", "no results"),
    ],
)
def test_a_bad_file_is_named_with_its_line(tmp_path, text, cause):
    path = tmp_path / "r.jsonl"
    path.write_text(text)
    with pytest.raises(InputError, match=f"r.jsonl.*{cause}"):
        list(read_results(path))
