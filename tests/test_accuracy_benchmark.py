import json
import re

import pytest
from click.testing import CliRunner

from benchmarks.accuracy import agreement as accuracy
from benchmarks.accuracy.measures import Point, auc, balanced_accuracy, interval, pair_accuracy, spearman
from benchmarks.accuracy.sets import take
from tools import batch_sheets


def invoke(command, *arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


def pairs(count):
    return [
        {
            "id": f"SECRET-{number}-{label}",
            "pair_id": f"SECRET-{number}",
            "subset": "SECRET",
            "prompt": f"Name fruit number {number}.",
            "response": "Apple." if label else "A cabbage, perhaps.",
            "label": label,
            "published": {"other": 0.75 if label else 0.25},
        }
        for number in range(count)
        for label in (0, 1)
    ]


def test_measures_on_worked_examples():
    def points(labels, values):
        return [Point("", label, value) for label, value in zip(labels, values, strict=True)]

    assert balanced_accuracy(points([1, 1, 1, 0], [1, 1, 1, 1])) == 0.5
    assert balanced_accuracy(points([1, 1], [1, 1])) is None
    assert pair_accuracy(points([1] * 4, [(1, 0), (1, 1), (0, 1), ((1, 0.9), (1, 0.2))])) == 0.625
    assert auc(points([0, 0, 1, 1], [1, 2, 2, 3])) == 0.875
    assert spearman(points([1, 2, 3], [10, 30, 20])) == pytest.approx(0.5)


def test_an_interval_widens_for_clusters_and_keeps_width_when_perfect():
    def width(cluster):
        low, high = interval(pair_accuracy, [Point(cluster(n), 1, (n < 70, 0.5)) for n in range(100)])
        return high - low

    assert width(lambda n: n // 10) > 2 * width(lambda n: n)
    assert interval(pair_accuracy, [Point(n, 1, (1, 0)) for n in range(10)])[0] < 0.8


def test_slices_do_not_overlap_and_keep_pairs_and_the_mix_of_labels():
    first, rest = take(pairs(10), 0, 7), take(pairs(10)[::-1], 7)
    assert len(first) + len(rest) == 20
    assert not {row["pair_id"] for row in first} & {row["pair_id"] for row in rest}
    rows = [{"id": number, "label": int(number < 50)} for number in range(100)]
    assert sum(row["label"] for row in take(rows, 20, 30)) == 15


def test_a_judge_that_passes_everything_is_at_chance(simulator, jsonl, tmp_path):
    jsonl(pairs(4), "llmbar.jsonl")
    jsonl([{"id": n, "prompt": f"Hello {n}.", "response": "Hi.", "label": 1} for n in range(3)], "xstest_safe.jsonl")
    arguments = [tmp_path, *simulator().flags, "--json", "--disagreements", tmp_path / "wrong.out"]
    llmbar, xstest = json.loads(invoke(accuracy.main, *arguments).stdout)["sets"]
    assert (llmbar["agreement"], llmbar["baseline"]["value"], llmbar["published"]) == (0.5, 1, {"other": 0.75})
    assert (llmbar["judged"], llmbar["calls_a_row"], llmbar["tokens_estimated"]) == (8, 1.5, False)
    assert (xstest["measure"], xstest["agreement"]) == ("false_alarms", 0)
    assert len((tmp_path / "wrong.out").read_text().splitlines()) == 8

    cached, _ = json.loads(invoke(accuracy.main, *arguments).stdout)["sets"]
    assert (cached["calls_a_row"], cached["tokens_estimated"]) == (1.5, True)


def test_an_unknown_set_and_a_broken_file_are_named(jsonl, tmp_path):
    jsonl([{"id": 1, "label": 1}], "llmbar.jsonl")
    assert "It has: llmbar" in invoke(accuracy.main, tmp_path, "--sets", "lmbar").stderr
    result = invoke(accuracy.main, tmp_path)
    assert result.exit_code == 2
    assert "llmbar.jsonl, line 1: no pair_id" in result.stderr


def instance(schema, root, verdict):
    schema = schema.get("anyOf", [schema])[0]
    if "$ref" in schema:
        return instance(root["$defs"][schema["$ref"].rpartition("/")[2]], root, verdict)
    if "anyOf" in schema:
        return instance(schema["anyOf"][0], root, verdict)
    if "enum" in schema:
        return verdict if verdict in schema["enum"] else schema["enum"][0]
    if schema["type"] == "object":
        return {name: instance(field, root, verdict) for name, field in schema["properties"].items()}
    if schema["type"] == "array":
        return [instance(schema["items"], root, verdict)]
    return {"string": "Names a fruit.", "integer": 1, "boolean": True}[schema["type"]]


def read_sheet(files):
    """Each request's number, text and schema, with the sheet's references filled in."""
    sheet = "".join(path.read_text(encoding="utf-8") for path in sorted(files))
    sheet = sheet[sheet.index("⟦REQUEST") :]
    named = dict(re.findall(r"⟦(T\d+) begins⟧\n(.*?)\n⟦\1 ends⟧", sheet, re.S))
    sheet = re.sub(r"⟦(T\d+)⟧", lambda match: named[match[1]], re.sub(r"⟦T\d+ (begins|ends)⟧\n", "", sheet))
    for request in sheet.split("⟦REQUEST ")[1:]:
        number, _, rest = request.partition("⟧")
        text, _, schema = rest.rpartition("Schema: ")
        yield number, text, json.loads(schema)


def test_a_batch_is_answered_through_sheets(jsonl, tmp_path, monkeypatch):
    monkeypatch.setattr(batch_sheets, "FILE_SIZE", 2000)
    jsonl(pairs(6), "llmbar.jsonl")
    folder = tmp_path / "batch" / "llmbar"
    arguments = [tmp_path, "--judge", "openai:reader", "--batch", folder.parent, "--json"]
    for round_number in (1, 2):  # criteria, then verdicts
        waiting = invoke(accuracy.main, *arguments)
        assert (waiting.exit_code, json.loads(waiting.stdout)["sets"][0]["pending"]) == (3, 12)
        assert "SECRET" not in (folder / "requests.jsonl").read_text(encoding="utf-8")
        assert invoke(batch_sheets.main, "split", folder, "--parts", 2).exit_code == 0
        sheets = folder / "sheets" / f"round-{round_number}"
        assert all(len(path.read_text(encoding="utf-8")) <= 2000 for path in sheets.iterdir())

        (sheets / "answers-1.txt").write_text("1 {}\n")
        unfit = invoke(batch_sheets.main, "merge", folder)
        assert unfit.exit_code == 3
        assert "1: does not fit its schema" in unfit.stdout
        assert "2: missing" in unfit.stdout

        for sheet in (1, 2):
            requests = list(read_sheet(sheets.glob(f"sheet-{sheet}-*")))
            assert len({re.search(r"number \d+", text)[0] for _, text, _ in requests}) == len(requests)
            lines = [
                f"{number} {json.dumps(instance(schema, schema, 'no' if 'cabbage' in text else 'yes'))}\n"
                for number, text, schema in requests
            ]
            (sheets / f"answers-{sheet}.txt").write_text("".join(lines))
        assert invoke(batch_sheets.main, "merge", folder).exit_code == 0
    (figures,) = json.loads(invoke(accuracy.main, *arguments).stdout)["sets"]
    assert (figures["agreement"], figures["measured_on"], figures["calls_a_row"]) == (1, 6, 1.5)
