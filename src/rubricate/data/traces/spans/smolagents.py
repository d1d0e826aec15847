"""The model calls of smolagents, which sends its history as prose and answers by calling `final_answer`."""

import re

from rubricate.core.json import decode_cell
from rubricate.core.value import to_text
from rubricate.data.traces.chats.messages import read_content, read_items
from rubricate.data.traces.message import Message, Result
from rubricate.data.traces.shapes import JsonObject, wrong

FINAL_ANSWER = "final_answer"
_TASK = "New task:\n"
_INTERPRETER = "python_interpreter"
_CODE = re.compile(r"<code>|```(?:py|python)\n")
_LAST_OUTPUT = "Last output from code snippet:\n"


def is_smolagents(records: list[JsonObject], raw_input: object) -> bool:
    if any(record["role"] in ("tool-call", "tool-response") for record in records):
        return True
    return isinstance(raw_input, str) and "MessageRole." in raw_input and any(map(_is_task, records))


def _is_task(record: JsonObject) -> bool:
    return record["role"] == "user" and _text(record).startswith(_TASK)


def _text(record: JsonObject) -> str:
    return read_content(record["content"])[0] or ""


def read_history(records: list[JsonObject]) -> list[Message]:
    messages: list[Message] = []
    for record in records:
        if record["role"] == "tool-call":
            messages.append(_calls(_text(record)))
        elif record["role"] == "tool-response":
            _add_observation(messages, _text(record))
        elif record["role"] == "assistant":
            messages.append(Message("assistant", thoughts=[_text(record)]))
        elif record["role"] != "user" or _is_task(record) or not _text(record):  # else it is the library's own nudge
            for message in read_items([record]):
                message.texts[:1] = [text.removeprefix(_TASK) for text in message.texts[:1]]
                messages.append(message)
    return messages


def read_step(message: Message, writes_code: bool) -> Message:
    """A reply, in which only the final answer is said to the user."""
    text = message.text or ""
    if writes_code and (start := _CODE.search(text)):
        code = text[start.end() :].strip().removesuffix("</code>").removesuffix("```").strip()
        message.call(_INTERPRETER, {"code": code}, None, built_in=True)
        text = text[: start.start()]
    message.thoughts += [text.strip()] if text.strip() else []
    answers = [call.arguments for call in message.calls if call.name == FINAL_ANSWER]
    message.texts = [to_text(a["answer"] if isinstance(a, dict) and a.keys() == {"answer"} else a) for a in answers]
    message.calls = [call for call in message.calls if call.name != FINAL_ANSWER]
    return message


def _calls(text: str) -> Message:
    calls = decode_cell(text.removeprefix("Calling tools:"))
    if not isinstance(calls, list):
        raise wrong("a `tool-call` message", "a list of calls", text)
    [message] = read_items([{"role": "assistant", "tool_calls": calls}])
    for call in message.calls:
        call.built_in = call.name == _INTERPRETER
    return read_step(message, writes_code=False)


def _add_observation(messages: list[Message], text: str) -> None:
    last = messages[-1] if messages else Message("tool")
    failed = not text.startswith("Observation:")
    text = text.removeprefix("Observation:\n")
    if last.role == "assistant" and last.texts and not last.calls and not failed:
        return  # it repeats the final answer
    results = [Result(decode_cell(text), call.id, call.name, failed) for call in last.calls]
    messages.append(Message("tool", results=results or [Result(text, is_error=failed)]))
    ran_final = any(call.built_in and f"{FINAL_ANSWER}(" in to_text(call.arguments) for call in last.calls)
    if ran_final and not failed and _LAST_OUTPUT in text:
        messages.append(Message("assistant", [text.rpartition(_LAST_OUTPUT)[2]]))
