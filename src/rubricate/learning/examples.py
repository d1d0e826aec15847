"""The labelled answers that a standard is learned from."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from rubricate.analysis.labelled_run import LabelledRow, part_passed
from rubricate.analysis.scales import scale_of
from rubricate.core.case import Case, has_no_prompt
from rubricate.core.conversation import Step
from rubricate.core.score import Score
from rubricate.core.text import one_line, shorten, shorten_middle
from rubricate.core.value import Value, to_text
from rubricate.data.labelled_response import answer_key, loose_prompt_key, prompt_key, response_key, twin_key
from rubricate.data.labels import Verdict
from rubricate.data.standard_file import Precedent
from rubricate.run.standard import RESPONSE_LENGTH

_RESULT_LENGTH = 200


class Example(Value, frozen=True):
    """One answer with its labels."""

    row: LabelledRow
    case: Case
    key: str  # the answer's
    cluster: str  # what it shares with every example that is not independent of it

    @property
    def score(self) -> Score:
        return self.row.score

    @property
    def label(self) -> Verdict | float | None:
        scale = scale_of(self.score)
        words: dict[float | None, Verdict] = {scale.best: "pass", scale.worst: "fail"}
        return words.get(self.row.value, self.row.value)


def examples_of(rows: Iterable[LabelledRow]) -> list[Example]:
    """Each answer once, or its twin would show it its label. One that no judge graded teaches nothing."""
    first: dict[str, tuple[LabelledRow, Case]] = {}
    clusters = _Clusters()
    # Rubrics may have been written anew, so an answer is taken from the run that has its labelled parts.
    for row in sorted(rows, key=_missing_parts):
        score, case = row.score, row.score.case
        if case is None or score.no_response or score.status not in ("scored", "abstained"):
            continue
        if score.fingerprint and score.fingerprint.judge:
            key = answer_key(case)
            prompts = () if has_no_prompt(prompt_key(case)) else (case.prompt_key, loose_prompt_key(case))
            clusters.join(*filter(None, (score.cluster, *prompts, key, twin_key(case))))
            first.setdefault(key, (row, case))
    return [Example(*first[key], key, clusters.find(key)) for key in sorted(first)]


def _missing_parts(row: LabelledRow) -> int:
    return sum(part_passed(row.score, part) is None for part in row.parts)


def repeat_key(row: LabelledRow) -> Hashable:
    """The same for a row that several runs have, where the later ones add nothing to the first."""
    score, case = row.score, row.score.case
    answer = case and (answer_key(case), case.prompt_key, case.answer.media)
    grading = score.status, score.no_response, bool(score.fingerprint and score.fingerprint.judge), _missing_parts(row)
    return score.row_name, score.candidate, score.cluster, answer, grading, row.value


class _Clusters:
    """Keys that were joined, directly or through others (union-find)."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}

    def find(self, key: str) -> str:
        while (parent := self._parents.get(key, key)) != key:
            key = parent
        return key

    def join(self, first: str, *others: str) -> None:
        root = self.find(first)
        for key in others:
            self._parents[self.find(key)] = root


def undisputed(rows: Sequence[LabelledRow]) -> list[LabelledRow]:
    """Without the answers that have different labels under different ids, where the order of rows would decide."""
    keys = [answer_key(row.score.case) if row.score.case else row.score.row_name for row in rows]
    values: defaultdict[str, set[float | None]] = defaultdict(set)
    for key, row in zip(keys, rows, strict=True):
        values[key].add(row.value)
    return [row for key, row in zip(keys, rows, strict=True) if len(values[key] - {None}) < 2]


def precedents_of(examples: Iterable[Example]) -> tuple[Precedent, ...]:
    """Those that answer a prompt, and that text can show."""
    found = (
        Precedent(
            id=one.score.row_name,
            prompt=shorten(one_line(one.case.prompt or ""), 80),
            response=shorten_middle(answer_text(one.case), RESPONSE_LENGTH),
            label=one.label,
            note=one.row.note,
            parts=tuple(one.row.parts),
            prompt_key=prompt_key(one.case),
            response_key=response_key(one.case),
        )
        for one in examples
        if not one.case.answer.media and not has_no_prompt(prompt_key(one.case))
    )
    return tuple(sorted(found, key=lambda one: (one.prompt_key, one.response_key)))


def answer_text(case: Case) -> str:
    """The response, after any steps that led to it."""
    steps = case.turn.steps
    return case.response if len(steps) == 1 and not steps[0].calls else "\n".join(_lines(steps))


def conversation_text(case: Case) -> str:
    turns = case.conversation.turns
    return "\n".join(line for turn in turns for line in (f"User: {turn.user or ''}", *_lines(turn.steps)))


def _lines(steps: Iterable[Step]) -> Iterator[str]:
    for step in steps:
        if step.text:
            yield f"Assistant: {step.text}"
        for call in step.calls:
            yield f"Call: {call.name} {to_text(call.arguments)} -> {shorten(to_text(call.result), _RESULT_LENGTH)}"
