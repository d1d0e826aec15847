"""Shards, fsspec addresses and Parquet results. None of this needs Ray."""

import json
import zipfile

import pytest

import rubricate
from rubricate.core.errors import InputError, UsageError

fsspec = pytest.importorskip("fsspec")
pyarrow = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")


def rows(*ids):
    return [{"id": n, "prompt": f"Question {n}?", "response": f"Answer {n}.", "extra": [n, {}] * n} for n in ids]


def text(*ids):
    return "".join(json.dumps(row) + "\n" for row in rows(*ids)).encode()


SHARDS = {"day=2/b.jsonl": text(3), "a.jsonl": text(1, 2), "empty.jsonl": b"", "_SUCCESS": b"", ".a.jsonl.crc": b"x"}


@pytest.fixture
def memory():
    files = fsspec.filesystem("memory")
    yield files
    files.store.clear()
    files.pseudo_dirs[:] = [""]


@pytest.fixture
def grade(simulator):
    judge = simulator("--random-values")
    return lambda data, **options: rubricate.evaluate(data, **judge.options, **options)


@pytest.fixture
def folder(tmp_path):
    for name, content in SHARDS.items():
        (tmp_path / "new" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "new" / name).write_bytes(content)
    return tmp_path / "new"


def test_a_folder_or_a_pattern_is_one_candidate_wherever_it_lies(grade, memory, folder, tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, content in SHARDS.items():
            memory.pipe(f"/bucket/new/{name}", content)
            archive.writestr(f"new/{name}", content)
    for root in (str(folder), f"file://{folder}", "memory://bucket/new", "zip://new"):
        for ending in ("", "/", "/**/*.jsonl"):
            source = root + ending + f"::{tmp_path}/all.zip" * root.startswith("zip")
            scores = grade(source).scores
            assert [(score.candidate, score.id) for score in scores] == [("new", "1"), ("new", "2"), ("new", "3")]
            assert scores[2].case.where.endswith("new/day=2/b.jsonl, line 1")


def test_parquet_shards(grade, memory):
    for n in (1, 2):
        with memory.open(f"/in/{n}.parquet", "wb") as file:
            parquet.write_table(pyarrow.table({"prompt": [f"Question {n}?"], "response": ["Yes."]}), file)
    assert [score.case.prompt for score in grade("memory://in/*.parquet").scores] == ["Question 1?", "Question 2?"]


@pytest.mark.parametrize(
    ("files", "source", "message"),
    [
        ({"a.jsonl": text(1), "b.jsonl": text(2) + b"{oops"}, "in", "in/b.jsonl, line 2: it is not valid JSON"),
        (
            {"a.jsonl": text(1), "b.jsonl": text(1)},
            "in",
            "in/b.jsonl, line 1: duplicate id '1', first used in .*a.jsonl",
        ),
        ({"a.jsonl": text(1), "b.jsonl.gz": b"x"}, "in", "several kinds"),
        ({"a.png": b"x"}, "in", "no data files"),
        ({"a.jsonl": text(1)}, "in/*.csv", "no file matches"),
        ({}, "in/a.jsonl", "No such file"),
    ],
)
def test_a_bad_shard_is_named(memory, files, source, message):
    for name, content in files.items():
        memory.pipe(f"/in/{name}", content)
    with pytest.raises(InputError, match=f"^memory://.*{message}"):
        rubricate.evaluate(f"memory://{source}", judge=lambda prompt: pytest.fail("The judge was called."))


def test_a_file_whose_name_looks_like_a_pattern(grade, jsonl):
    assert [score.candidate for score in grade(jsonl(rows(1), "run[2].jsonl")).scores] == ["run[2]"]


@pytest.mark.parametrize(
    "out", ["{tmp}/r.parquet", "file://{tmp}/r.jsonl", "memory://o/r.jsonl", "memory://o/r.parquet"]
)
def test_results_read_back_whole_and_outlast_a_failed_run(grade, memory, tmp_path, out):
    out = out.format(tmp=tmp_path)
    result = grade(rows(1, 2, 3), metrics=["general_quality", "fluency"], out=out)
    assert list(rubricate.read_results(out)) == result.scores

    failed = grade(rows(4), out=out, max_calls=0)
    assert list(rubricate.read_results(out)) == result.scores
    assert list(rubricate.read_results(out.replace("/r.", "/r.partial."))) == failed.scores
    assert not [name for name in (*memory.find("/"), *map(str, tmp_path.iterdir())) if name.endswith(".draft")]


def test_the_command_takes_addresses(cli, simulator, memory, tmp_path):
    memory.pipe("/in/a.jsonl", text(1, 2))
    command = ["run", "memory://in", *simulator().flags]
    assert cli(*command, "--out", "memory://o/base.parquet").exit_code == 0
    again = cli(*command, "--baseline", "memory://o/base.parquet", "--json", "--html", tmp_path / "report.html")
    assert json.loads(again.stdout)["comparisons"][0]["difference"] == 0
    with memory.open("/o/base.parquet") as file:
        assert parquet.read_table(file, columns=["id", "score"]).to_pydict() == {"id": ["1", "2"], "score": [1.0, 1.0]}


def test_results_never_land_among_the_shards(grade, memory, folder):
    memory.pipe("/in/a.jsonl", text(1))
    for source, out in (
        (folder, folder / "a.jsonl"),
        (folder, folder / "results.jsonl"),
        (folder / "*.jsonl", folder / "results.jsonl"),
        (folder / "**/*.jsonl", folder / "day=2/b.jsonl"),
        ("memory://in/a.jsonl", "memory://in/a.jsonl"),
        ("memory://in", "memory:///in/results.parquet"),
    ):
        with pytest.raises(UsageError, match="Name another file"):
            grade(source, out=out)
    with pytest.raises(UsageError, match="it cannot be read: Protocol not known"):
        grade(folder, out="nonesuch://o/r.jsonl")
