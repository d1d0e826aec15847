"""`rubricate rubrics --out` replaces only its own unedited work."""

import openpyxl
import pytest


@pytest.fixture
def judge(simulator):
    return simulator()


@pytest.fixture
def write(cli, jsonl, judge):
    def run(out, prompts, *flags):
        data = jsonl([{"id": prompt, "prompt": f"Describe {prompt}."} for prompt in prompts])
        return cli("rubrics", data, *judge.flags, "--out", out, *flags)

    return run


def delete_second_row(path):
    if path.suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        book.active.delete_rows(2)
        book.save(path)
    else:
        first, _, *rest = path.read_bytes().splitlines(keepends=True)
        path.write_bytes(b"".join([first, *rest]))


@pytest.mark.parametrize("name", ["r.jsonl", "r.csv", "r.xlsx"])
def test_a_file_is_replaced_until_it_is_edited(write, judge, tmp_path, name):
    out = tmp_path / name
    assert [write(out, prompts).exit_code for prompts in ("a", "abc", "abc")] == [0, 0, 0]
    delete_second_row(out)
    edited = out.read_bytes()
    judge.reset()
    result = write(out, "xyz")
    assert (result.exit_code, judge.stats()["requests"], out.read_bytes()) == (2, 0, edited)
    assert "unedited rubric file" in result.stderr


@pytest.mark.parametrize(("flag", "text"), [(None, '{"prompt": "Hi"}\n'), ("--system", "Be kind."), ("--system", "")])
def test_other_files_are_kept(write, judge, tmp_path, flag, text):
    out = tmp_path / "other.jsonl"
    out.write_text(text)
    assert write(out, "a", *([flag, out] if flag else [])).exit_code == 2
    assert (out.read_text(), judge.stats()["requests"]) == (text, 0)


def test_an_unfinished_run_resumes_and_keeps_an_edited_part(write, tmp_path):
    out, partial, batch = tmp_path / "r.csv", tmp_path / "r.partial.csv", ("--batch", tmp_path / "batch")
    assert write(out, "a").exit_code == 0
    whole = out.read_bytes()
    assert [write(out, "ab", *batch).exit_code for _ in range(2)] == [3, 3]
    assert out.read_bytes() == whole
    unedited = partial.read_bytes()
    delete_second_row(partial)
    assert write(out, "ab", *batch).exit_code == 2
    partial.write_bytes(unedited)
    assert write(out, "ab").exit_code == 0
    assert b"Describe b." in out.read_bytes()
