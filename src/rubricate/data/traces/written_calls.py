"""Tool calls that an open model wrote in its text, and that no server parsed out."""

from typing import Any

from msgspec.structs import replace

from rubricate.core.json import decode_cell, decode_structure, json_or_text
from rubricate.core.patterns import lazy_pattern
from rubricate.core.reasoning import text_step
from rubricate.data.traces.message import Message, Result
from rubricate.data.traces.shapes import JsonObject, get

_HARMONY_START = lazy_pattern(r"\s*+(?:<\|start\|>assistant)? ?(?:to=[\w.-]++ ?)?<\|channel\|>")
_HARMONY_END = lazy_pattern(r"<\|(?:end|call|return|start)\|>")
_RECIPIENT = lazy_pattern(r"\bto=([\w.-]+)")
_AUTHOR = lazy_pattern(r"\s*([\w.-]*)")
_UNMARKED_CALL = lazy_pattern(r"assistant(?:commentary|analysis) to=([\w.-]+)")
_OPENS, _CLOSES = "<tool_call>", "</tool_call>"
_MISTRAL = "[TOOL_CALLS]"
_NAME = lazy_pattern(r"\s*+(?:<function=([\w.-]++)>|([\w.-]++)\s*+(?=<arg_key>|\Z))")  # Qwen's coders, and GLM
_ARGUMENT = lazy_pattern(r"<parameter=([\w.-]++)>|<arg_key>([\w.-]++)</arg_key>\s*+<arg_value>")


def may_hold_calls(text: str) -> bool:
    return (
        _CLOSES in text
        or _MISTRAL in text
        or ("to=" in text and ("<|channel|>" in text or text.startswith("analysis")))
    )


def with_written_calls(message: Message, text: str) -> list[Message]:
    """The steps and results that a model's message spells out."""
    if _HARMONY_START.match(text):
        steps = _harmony(text)
        if not any(step.calls or step.gaps for step in steps):
            return [message]
        rest = replace(message, texts=[])
        kept = [] if rest.is_empty and not (rest.notes or rest.gaps) else [rest]
        return kept + [replace(step, agent=message.agent, error=message.error) for step in steps]
    if text.startswith("analysis") and (call := _UNMARKED_CALL.search(text)):
        gap = f"gpt-oss's call of {call[1]} was decoded without its special tokens. Decode with them"
        return [replace(message, gaps=[gap])]
    message = replace(message, calls=[])
    for tagged in split_tagged_calls(text_step(text).text or "")[1]:
        message.call(tagged["name"], get(tagged, "arguments", "parameters"), None)
    return [message]


def split_tagged_calls(answer: str) -> tuple[str, list[JsonObject]]:
    """What an answer says, and the calls on which it ends, in <tool_call> tags or after Mistral's marker."""
    marker, read = (_MISTRAL, _mistral_calls) if _MISTRAL in answer else (_OPENS, _tagged_calls)
    said, *blocks = answer.split(marker)
    calls = [call for block in blocks for call in read(block.strip())]
    if calls and all(isinstance(call, dict) and isinstance(call.get("name"), str) for call in calls):
        return said.rstrip(), calls
    return answer, []


def _mistral_calls(block: str) -> list[Any]:
    if isinstance(listed := decode_structure(block), list):
        return listed
    name, _, arguments = block.partition("[ARGS]")
    return [{"name": name, "arguments": arguments} if isinstance(decode_structure(arguments), dict) else None]


def _tagged_calls(block: str) -> list[Any]:
    if not block.endswith(_CLOSES):
        return [None]
    body = block.removesuffix(_CLOSES)
    if not (name := _NAME.match(body)):
        return [decode_cell(body)]
    _, *pieces = _ARGUMENT.split(body)
    arguments = {
        key or other: json_or_text(value.partition("</parameter>" if key else "</arg_value>")[0].strip("\n"))
        for key, other, value in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True)
    }
    return [{"name": name[1] or name[2], "arguments": arguments}]


def _harmony(text: str) -> list[Message]:
    """gpt-oss's messages, each a header, <|message|> and a body."""
    steps = [Message("assistant")]
    for piece in filter(str.strip, _HARMONY_END.split(text)):
        header, marker, body = piece.partition("<|message|>")
        recipient, step = _RECIPIENT.search(header), steps[-1]
        if not marker:
            if recipient:
                step.gaps.append(f"gpt-oss's call of {recipient[1]} was cut short")
            else:
                step.thoughts.append(piece)
        elif recipient and recipient[1] == "assistant":
            author = _AUTHOR.findall(header)[0].removeprefix("functions.")
            steps += [Message("tool", results=[Result(decode_structure(body), name=author)]), Message("assistant")]
        elif recipient:
            name = recipient[1].removeprefix("functions.")
            step.call(name, body, None, built_in=name == recipient[1])
        elif "<|channel|>final" in header:
            if step.calls:
                steps.append(Message("assistant"))
            steps[-1].texts.append(body)
        else:
            step.thoughts.append(body)
    return [step for step in steps if step.texts or step.gaps or not step.is_empty]
