"""The labelled sets that the built-in judge is fitted and measured on, and its model's readings, kept on disk."""

import hashlib
import json
from functools import cached_property
from typing import NamedTuple

from rubricate.judges.providers.local.builtin import model
from rubricate.judges.providers.local.builtin.finding import Reading

# By kind of question.
SETS = {
    "sentences_supported": ("ragtruth", "qags", "begin_wow"),
    "answer_matches": ("nq_answer_match",),
    "criteria_met": ("realsumm_rubrics",),
}


def half(folder, name, *, fitting):
    """A case for each row, or for each of its criteria. All the cases of a document are in the same half."""
    for row in map(json.loads, (folder / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()):
        document = hashlib.blake2b((row.get("context") or row["prompt"]).encode(), digest_size=8).digest()
        if (document[0] % 2 == 0) == fitting:
            for criterion in row.get("constraint_labels", [{}]):
                yield row | criterion | {"document": document.hex()}


class KeptReadings:
    """Stands in for the model, and loads it only for a pair that the file does not have."""

    def __init__(self, path):
        self._path, self._load = path, model.EntailmentModel
        lines = map(json.loads, path.read_text().splitlines() if path.exists() else [])
        self._kept = {(source, claim): Reading(*odds) for at, source, claim, *odds in lines if at == model.REVISION}

    @cached_property
    def _model(self):
        return self._load()

    def read(self, source, claim):
        if (source, claim) not in self._kept:
            reading = self._kept[source, claim] = self._model.read(source, claim)
            with self._path.open("a") as file:
                print(json.dumps([model.REVISION, source, claim, reading.support, reading.conflict]), file=file)
        return self._kept[source, claim]


class Tally(NamedTuple):
    """Shares: of cases decided, of those that are right, and of good cases that are failed."""

    decided: float
    right: float
    good_failed: float

    @classmethod
    def of(cls, verdicts, labels):
        """A verdict is 1, 0 or None."""
        decided = [(verdict, label) for verdict, label in zip(verdicts, labels, strict=True) if verdict is not None]
        right = sum(verdict == label for verdict, label in decided)
        return cls(len(decided) / len(labels), right / max(1, len(decided)), decided.count((0, 1)) / sum(labels))
