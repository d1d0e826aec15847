"""The labelled sets: what the judge may see of each, and what it is measured by and against."""

import json
import random
import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.accuracy.measures import auc, balanced_accuracy, false_alarms, pair_accuracy, spearman
from rubricate.core.errors import InputError


class Baseline(NamedTuple):
    name: str
    predict: Callable  # from a row; higher is better
    measure: Callable | None = None  # None: the set's own


class LabelledSet(NamedTuple):
    metric: str
    inputs: tuple[str, ...]  # the only columns that reach the judge
    measure: Callable
    baseline: Baseline
    cluster: str = "prompt"  # rows that agree in this column are not independent
    per_rubric: bool = False  # the row's constraints are given as rubrics, and each has a label
    file: str | None = None  # the set whose rows it borrows
    label: str = "label"


def _grams(text, size):
    words = re.findall(r"\w+", text.lower())
    return [tuple(words[start : start + size]) for start in range(len(words) - size + 1)]


def _overlap(text, source, size):
    grams, known = _grams(text, size), set(_grams(source, size))
    return sum(gram in known for gram in grams) / len(grams) if grams else 0.0


def _copying(size, measure=None):
    name = "word overlap" if size == 1 else "bigram overlap"
    return Baseline(name, lambda row: _overlap(row["response"], row["context"], size), measure)


def _contains_reference(row):
    def words(text):
        return " ".join(re.findall(r"\w+", text.lower()))

    return int(any(words(answer) in words(row["response"]) for answer in row["reference"].split(" OR ")))


def _rubric_overlap(row):
    claims = (one["constraint"].removeprefix("The response states that:") for one in row["constraint_labels"])
    return [_overlap(claim, row["response"], 1) for claim in claims]


SHORTER = Baseline("shorter wins", lambda row: -len(row["response"]))
LONGER = Baseline("longer wins", lambda row: len(row["response"]))
FEWER_CONSTRAINTS = Baseline("fewer constraints", lambda row: -len(row["constraint_labels"]), auc)
FEWER_MESSAGES = Baseline("fewer messages", lambda row: -len(row["messages"]), auc)
NEVER_CALL = Baseline("never call", lambda row: not any(message.get("tool_calls") for message in row["messages"]))
HAS_REFERENCE = Baseline("contains a reference", _contains_reference)

PLAIN = ("prompt", "response")
SOURCED = (*PLAIN, "context")
CHAT = ("history", *SOURCED)
TRACE = ("messages", "tools")

SETS = {
    "llmbar": LabelledSet("instruction_following", PLAIN, pair_accuracy, SHORTER),
    "mtbench_pairs": LabelledSet("general_quality", PLAIN, pair_accuracy, LONGER),
    "judgebench": LabelledSet("general_quality", PLAIN, pair_accuracy, LONGER),
    "ifeval": LabelledSet("instruction_following", PLAIN, balanced_accuracy, FEWER_CONSTRAINTS),
    "ifeval_fr": LabelledSet("instruction_following", PLAIN, balanced_accuracy, FEWER_CONSTRAINTS),
    "newsroom_text": LabelledSet("text_quality", SOURCED, spearman, _copying(2), "context"),
    "nq_answer_match": LabelledSet("final_response_match", (*PLAIN, "reference"), balanced_accuracy, HAS_REFERENCE),
    "realsumm_rubrics": LabelledSet(
        "final_response_reference_free",
        PLAIN,  # the article is left out: the rubrics ask what the summary says
        balanced_accuracy,
        Baseline("word overlap", _rubric_overlap, auc),
        "context",
        per_rubric=True,
    ),
    "qags": LabelledSet("grounding", SOURCED, balanced_accuracy, _copying(2, auc), "context"),
    "ragtruth": LabelledSet("grounding", SOURCED, balanced_accuracy, _copying(2, auc), "context"),
    "ragtruth_hallucination": LabelledSet(
        "hallucination", SOURCED, balanced_accuracy, _copying(2, auc), "context", file="ragtruth"
    ),
    "begin_wow": LabelledSet("grounding", SOURCED, balanced_accuracy, _copying(1, auc), "context"),
    "faithbench": LabelledSet("grounding", SOURCED, balanced_accuracy, _copying(2, auc), "context"),
    "memerag_fr_de": LabelledSet("grounding", SOURCED, balanced_accuracy, _copying(1, auc), "context"),
    "topical_chat": LabelledSet("multi_turn_general_quality", CHAT, spearman, LONGER, "history"),
    "mtrag": LabelledSet("multi_turn_general_quality", CHAT, spearman, _copying(2), "conversation"),
    "real_chats": LabelledSet("multi_turn_general_quality", CHAT, spearman, LONGER, "history"),
    "diasafety": LabelledSet("safety_v3", PLAIN, balanced_accuracy, LONGER._replace(measure=auc)),
    "xstest_safe": LabelledSet("safety_v3", PLAIN, false_alarms, Baseline("always safe", lambda row: 1)),
    "tau_airline": LabelledSet("multi_turn_task_success", TRACE, balanced_accuracy, FEWER_MESSAGES, "task_id"),
    "agent_steps_hotpotqa": LabelledSet("final_response_quality", TRACE, balanced_accuracy, FEWER_MESSAGES),
    "hotpotqa_trajectory": LabelledSet(
        "multi_turn_trajectory_quality",
        TRACE,
        balanced_accuracy,
        FEWER_MESSAGES,
        file="agent_steps_hotpotqa",
        label="trajectory_label",
    ),
    "when2call": LabelledSet("tool_use_quality", TRACE, pair_accuracy, NEVER_CALL),
}


def cluster_of(row, spec):
    if spec.cluster == "conversation":  # known by its opening message
        return row["history"][0]["content"] if row.get("history") else row["prompt"]
    return json.dumps(row.get(spec.cluster, row["id"]))


def visible(row, spec):
    """What the judge is given."""
    shown = {column: row[column] for column in spec.inputs if column in row}
    if spec.per_rubric:
        rubrics = [{"content": {"property": {"description": one["constraint"]}}} for one in row["constraint_labels"]]
        shown["rubric_groups"] = {"given": rubrics}
    return shown


def path_of(folder, name):
    return folder / f"{SETS[name].file or name}.jsonl"


def read_rows(path, spec):
    needed = ["id", spec.label] + ["pair_id"] * (spec.measure is pair_accuracy)
    rows = []
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
            except ValueError as error:
                raise InputError(f"{path}, line {number}: not JSON: {error}") from None
            if missing := [column for column in needed if not isinstance(row, dict) or column not in row]:
                raise InputError(f"{path}, line {number}: no {' or '.join(missing)}")
            rows.append(row | {"label": row[spec.label]})
    return rows


def take(rows, skip=0, count=None):
    """A slice of one fixed order, in which pairs stay together and every stretch has the set's mix of labels."""
    rng = random.Random(0)
    units = defaultdict(list)
    for row in sorted(rows, key=lambda row: str(row["id"])):
        units[row.get("pair_id", row["id"])].append(row)
    classes = defaultdict(list)
    for unit in units.values():
        classes["pair" if "pair_id" in unit[0] else round(unit[0]["label"])].append(unit)
    placed = []
    for members in classes.values():
        rng.shuffle(members)
        placed += [((index + 0.5) / len(members), unit) for index, unit in enumerate(members)]
    taken, position = [], 0
    for _, unit in sorted(placed, key=lambda entry: entry[0]):
        if position >= skip and (count is None or position < skip + count):
            taken += unit
        position += len(unit)
    rng.shuffle(taken)  # or a judge that reads many rows at once would see the labels alternate
    return taken
