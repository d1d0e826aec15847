"""The labelled answers that a standard is learned from."""

from collections.abc import Iterable, Iterator

from rubricate.analysis.labelled_run import LabelledRow, part_passed
from rubricate.analysis.scales import scale_of
from rubricate.core.case import Case, has_no_prompt
from rubricate.core.conversation import Step
from rubricate.core.score import Score
from rubricate.core.text import one_line, shorten, shorten_middle
from rubricate.core.value import Value, to_text
from rubricate.data.labelled_response import answer_key, prompt_key, response_key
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
    examples: dict[str, Example] = {}
    clusters: dict[str, str] = {}
    # Rubrics may have been written anew, so an answer is taken from the run that has its labelled parts.
    for row in sorted(rows, key=lambda row: sum(part_passed(row.score, part) is None for part in row.parts)):
        score, case = row.score, row.score.case
        if case is None or score.no_response or score.status not in ("scored", "abstained"):
            continue
        if score.fingerprint and score.fingerprint.judge:
            key, prompt = answer_key(case), prompt_key(case)
            shared = key if has_no_prompt(prompt) else clusters.setdefault(prompt, score.cluster or case.prompt_key)
            examples.setdefault(key, Example(row, case, key, shared))
    return [examples[key] for key in sorted(examples)]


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
