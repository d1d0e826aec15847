"""Rubrics on the wire.

The SDK drops fields that it does not know, and a question about an image would be graded wrongly without its expected
answer. So that travels at the end of the description.
"""

import msgspec
from msgspec.structs import replace

from rubricate.core.question import Json
from rubricate.core.rubric import Rubric, RubricContent, RubricContentProperty
from rubricate.core.value import Value, to_text

_ANSWER_STARTS = ' {"expected":'


class _Answer(Value, frozen=True, forbid_unknown_fields=True):
    expected: str
    choices: tuple[str, ...] = ()


def write_rubric(rubric: Rubric) -> Json:
    description = rubric.description
    if rubric.expected is not None and (rubric.choices or rubric.expected != "yes"):
        description += f" {to_text(_Answer(rubric.expected, rubric.choices))}"
    fields = {"rubricId": rubric.rubric_id, "type": rubric.type, "importance": rubric.importance, "check": rubric.check}
    return {"content": {"property": {"description": description}}} | {k: v for k, v in fields.items() if v is not None}


def unfold_answer(rubric: Rubric) -> Rubric:
    if (start := rubric.description.rfind(_ANSWER_STARTS)) < 0:
        return rubric
    try:
        answer = msgspec.json.decode(rubric.description[start:], type=_Answer)
    except msgspec.DecodeError:
        return rubric
    content = RubricContent(RubricContentProperty(rubric.description[:start]))
    return replace(rubric, content=content, choices=answer.choices, expected=answer.expected)
