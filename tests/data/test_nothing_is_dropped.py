"""A mark planted anywhere in a table reaches the case, a kept column, a note or an error."""

import copy
import csv
import json
import random
from pathlib import Path

import openpyxl
import pytest

from rubricate.core.errors import InputError
from rubricate.core.value import to_json
from rubricate.data.cases import read_cases
from rubricate.data.cases.columns import FIELDS
from rubricate.data.cases.other_names import FIELD_OF
from rubricate.data.notes import ReadingNotes

SAMPLES = Path(__file__).parent / "samples"
MARK = "zqmarkzq"
NAMES = sorted({*FIELDS, *FIELD_OF, "unknown", "error", "request", "body", "params", "candidate", "item", "turns"})
FLAT = [
    {"id": "1", "prompt": "Q", "response": "A", "reference": "R", "topic": {"name": "herbs"}},
    {"prompt": "Q", "response": {"herb": "Basil"}, "context": ["C", {"text": "D", "title": "T"}]},
    {"question": "Q", "answer": "A", "contexts": ["C"], "ground_truth": "R"},
    {"input": "Q", "actual_output": "A", "retrieval_context": ["C"], "context": ["Ideal"]},
    {"item": {"query": "Q", "ideal": "R"}, "sample": {"output_text": "A"}},
]
FILES = ["alpaca.json", "azure-conversation.jsonl", "bedrock-model.jsonl", "bedrock-rag.jsonl", "promptfoo-rows.json"]
FILES += ["retrieved-contexts.jsonl", "sharegpt.json", "source-column.jsonl"]


def is_accounted_for(source):
    notes = ReadingNotes()
    try:
        cases = list(read_cases(source, notes=notes))
    except InputError:
        return None
    return MARK in to_json([cases, notes.sentences()]).decode()


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


def planted(row, draw):
    row = copy.deepcopy(row)
    holder = draw.choice([row, *containers(row)])
    if isinstance(holder, list):
        holder.insert(draw.randint(0, len(holder)), MARK)
    else:
        holder[draw.choice(draw.choice([NAMES, list(holder)]))] = draw.choice([MARK, [MARK], {"unknown": MARK}])
    return row


def check(outcomes):
    assert [where for where, outcome in outcomes if outcome is False] == []
    assert sum(outcome is True for _, outcome in outcomes) > len(outcomes) / 2  # refusing everything is no way to pass


@pytest.mark.parametrize("row", [*FLAT, *FILES], ids=str)
def test_in_a_row(row):
    if isinstance(row, str):
        row = json.loads((SAMPLES / row).read_text())
        row = row[0] if isinstance(row, list) else row
    draw = random.Random(13)
    rows = [planted(row, draw) for _ in range(300)]
    check([(one, is_accounted_for([one])) for one in rows])


def test_beside_the_rows_of_a_document():
    assert is_accounted_for({"data": FLAT[:1], MARK: "anything"})
    assert is_accounted_for({"results": {"results": FLAT[:1], MARK: "anything"}})


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_in_a_grid(suffix, tmp_path):
    draw, outcomes, path = random.Random(13), [], tmp_path / f"a{suffix}"
    for _ in range(60):
        header = draw.choice([["id", "prompt", "response"], ["id", "input", "actual_output"]])
        grid = [["Title"], [], header, ["1", "Q", "A"], [], ["2", "Q", "A"], []]
        row, column = draw.choice(grid), draw.randrange(5)
        row += [""] * (column + 1 - len(row))
        row[column] = MARK if row is not header else f"{MARK} name"
        if row is header and column > 2:
            grid[3] += ["x"] * (column - 2)  # a column with no cells holds nothing to lose
        if suffix == ".xlsx":
            book = openpyxl.Workbook()
            for cells in grid:
                book.active.append(cells)
            book.save(path)
        else:
            with path.open("w", newline="") as file:
                csv.writer(file, delimiter="," if suffix == ".csv" else "\t").writerows(grid)
        outcomes.append((grid, is_accounted_for(path)))
    check(outcomes)
