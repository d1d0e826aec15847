"""The model calls of smolagents, which sends its history as prose and answers by calling `final_answer`."""

from rubricate.core.patterns import lazy_pattern
from rubricate.core.value import to_text
from rubricate.data.traces.chats.messages import read_content
from rubricate.data.traces.chats.smolagents import FINAL_ANSWER, INTERPRETER, NEW_TASK, ROLES, Memory
from rubricate.data.traces.message import Message
from rubricate.data.traces.shapes import JsonObject

_CODE = lazy_pattern(r"<code>|```(?:py|python)\n")


def is_smolagents(records: list[JsonObject], raw_input: object) -> bool:
    if any(record["role"] in ROLES for record in records):
        return True
    return isinstance(raw_input, str) and "MessageRole." in raw_input and any(map(_is_task, records))


def _is_task(record: JsonObject) -> bool:
    return record["role"] == "user" and _text(record).startswith(NEW_TASK)


def _text(record: JsonObject) -> str:
    return read_content(record["content"])[0] or ""


def read_history(records: list[JsonObject]) -> list[Message]:
    memory = Memory()
    for record in records:
        # Any other text in the user's role is the library's own, such as its request for a plan.
        if record["role"] != "user" or _is_task(record) or not _text(record):
            memory.add(record)
    return [message for message in memory.messages if message.role != "tool" or message.notes or message.gaps]


def read_step(message: Message, writes_code: bool) -> Message:
    """A reply, in which only the final answer is said to the user."""
    text = message.text or ""
    if writes_code and (start := _CODE.search(text)):
        code = text[start.end() :].strip().removesuffix("</code>").removesuffix("```").strip()
        message.call(INTERPRETER, {"code": code}, None, built_in=True)
        text = text[: start.start()]
    message.thoughts += [text.strip()] if text.strip() else []
    answers = [call.arguments for call in message.calls if call.name == FINAL_ANSWER]
    message.texts = [to_text(a["answer"] if isinstance(a, dict) and a.keys() == {"answer"} else a) for a in answers]
    message.calls = [call for call in message.calls if call.name != FINAL_ANSWER]
    return message
