"""Find the verdict in what a judge wrote."""

import json
import math
from typing import Any, cast

from rubricate.core.errors import FailureKind, JudgeError
from rubricate.core.patterns import lazy_pattern
from rubricate.core.question import Json, Question
from rubricate.core.reasoning import CLOSES, OPENS, text_step
from rubricate.core.text import shorten
from rubricate.core.value import to_plain
from rubricate.judges.providers.base import Reply
from rubricate.judges.schemas import Conflict, conform

_LANDMARK = lazy_pattern(rf'(?P<opens>{OPENS})|(?P<closes>{CLOSES})|\{{\s*["}}]')
_CLOSES = lazy_pattern(CLOSES)
_ONLY_FENCE = lazy_pattern(r"\s*+(?:```\w*+)?\s*+")
_LAYOUT = lazy_pattern(r"[\s\\]+")
_MOST_OBJECTS = 500  # each false start costs a pass over the reply

_FAILURES = {
    "refused": "The judge refused to answer",
    "blocked": "The provider's filter blocked the call",
    "cut_off": "The judge's reply was cut off at its token limit",
    "malformed": "The judge's reply cannot be used",
}


def _object(pairs: list[tuple[str, Any]]) -> Json:
    data = dict(pairs)
    if len(data) < len(pairs):
        for key, value in pairs:
            if data[key] != value:
                data[key] = Conflict()
    return data


_decode = json.JSONDecoder(object_pairs_hook=_object, strict=False).raw_decode


def read_reply(reply: Reply, question: Question, *, can_abstain: bool = False) -> Json:
    """The answer's data. Raises JudgeError, with the raw reply, for anything less."""
    # A model under test that reaches the user's own limit has given the answer that this setting allows.
    at_own_limit = reply.failure == "cut_off" and reply.output_tokens >= (question.token_limit or math.inf)
    if reply.failure and not at_own_limit:
        detail = f": {shorten(reply.text, 300)}" if reply.text and reply.failure != "cut_off" else "."
        message = _FAILURES.get(reply.failure, "The call failed") + detail
        raise JudgeError(cast(FailureKind, reply.failure), message, reply=reply.text)
    try:
        if question.schema is None:
            data: Json = to_plain(text_step(reply.text))
        else:
            data = _verdict(reply.text, question, question.schema, can_abstain)
        if question.verify:
            question.verify(data)
    except (ValueError, RecursionError) as error:
        raise JudgeError("malformed", f"{_FAILURES['malformed']}: {error}", reply=reply.text) from None
    return data


def _verdict(text: str, question: Question, schema: Json, can_abstain: bool) -> Json:
    found, begins = _objects(text)
    if len(found) == 1:
        value, start, end = found[0]
        if _ONLY_FENCE.fullmatch(text, begins, start) and _ONLY_FENCE.fullmatch(text, end):
            return conform(value, schema, can_abstain=can_abstain)

    # Among prose, an object that the question itself holds is a quotation.
    asked = _LAYOUT.sub("", question.prompt)
    verdicts = [
        conform(value, schema, can_abstain=can_abstain)
        for value, start, end in found
        if not value.keys().isdisjoint(schema["properties"]) and _LAYOUT.sub("", text[start:end]) not in asked
    ]
    if not verdicts:
        raise ValueError("it holds no answer in the JSON form that was asked for" if text.strip() else "it is empty")
    if any(verdict != verdicts[0] for verdict in verdicts):
        raise ValueError("it holds several answers that differ")
    return verdicts[0]


def _objects(text: str) -> tuple[list[tuple[Json, int, int]], int]:
    """The outermost JSON objects after the judge's thinking, each with its span, and where that thinking ends."""
    found: list[tuple[Json, int, int]] = []
    position = begins = 0
    for _ in range(_MOST_OBJECTS):
        if not (mark := _LANDMARK.search(text, position)):
            return found, begins
        position = mark.end()
        if mark["opens"]:
            if not (closing := _CLOSES.search(text, position)):
                return found, begins
            position = closing.end()
            begins = begins if found else position
        elif mark["closes"]:  # some chat templates open the block themselves
            found, begins = [], position
        else:
            try:
                value, position = _decode(text, mark.start())
            except ValueError:
                continue
            found.append((value, mark.start(), position))
    raise ValueError(f"it holds more than {_MOST_OBJECTS} pieces of JSON")
