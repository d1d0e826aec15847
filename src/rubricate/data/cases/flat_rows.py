"""A row of prompt, response and history, as a conversation."""

from typing import Any

from msgspec.structs import replace

from rubricate.core.conversation import Conversation, Step, Turn
from rubricate.core.json import decode_cell
from rubricate.core.reasoning import text_step
from rubricate.core.value import to_text
from rubricate.data import traces
from rubricate.data.cases.cells import (
    is_content,
    is_dialogue,
    is_json_answer,
    read_images,
    read_text,
    structured,
    text_and_media,
)
from rubricate.data.media_paths import MediaFolders, is_data_url
from rubricate.data.tables.records import is_blank
from rubricate.data.traces.builder import NO_TOOL_LIST, Builder
from rubricate.data.traces.chats.messages import is_reply, read_reply
from rubricate.data.traces.tools import read_tools
from rubricate.data.traces.written_calls import may_hold_calls

_NOTHING = Conversation()
_NO_ANSWER = (Step(""),)
_BESIDE_PROMPT = ("history", "image", "tools", "system")


def flat_conversation(
    fields: dict[str, Any], columns: dict[str, Any], folders: MediaFolders, media_response: bool
) -> tuple[Conversation, bool]:
    """The conversation, and whether it still awaits a response."""
    if "response" not in fields and _is_lone_candidate(columns.get("responses")):
        fields["response"] = columns.pop("responses")[0]["response"]
    prompt, response = structured(fields.get("prompt")), fields.get("response")
    if type(prompt) is type(response) is str and prompt.strip() and fields.keys().isdisjoint(_BESIDE_PROMPT):
        steps, reply = _answer(response, folders, media_response)  # most rows are just this
        return Conversation((Turn(prompt, steps),), notes=reply.notes and _notes(reply), gaps=reply.gaps), False

    earlier = _history(fields["history"]) if "history" in fields else _NOTHING
    if is_dialogue(prompt):
        earlier, prompt = _joined(earlier, traces.read_messages(prompt)), None

    text, media = text_and_media(prompt)
    text = None if is_blank(text) else text
    turns = earlier.turns
    if text is None and not media and turns and (not turns[-1].steps or "response" not in fields):
        turns, last = turns[:-1], turns[-1]
    else:
        last = Turn(text, (), media)
        if turns and turns[-1] == last:  # a history that already ends with the prompt
            turns = turns[:-1]
    media = tuple(map(folders.localised, last.media)) if last.media else ()
    if "image" in fields:
        media += read_images(fields["image"], folders)
    steps = last.steps
    if "response" in fields:
        steps, reply = _answer(fields["response"], folders, media_response)
        if reply.notes or reply.gaps:
            earlier = replace(earlier, notes=earlier.notes + reply.notes, gaps=earlier.gaps + reply.gaps)
    if not (last.user or media or turns) and steps == _NO_ANSWER and "prompt" in fields:
        raise ValueError("both its prompt and its response are empty. If it is a note or a total, delete the row")

    tools = earlier.tools
    if "tools" in fields and not is_blank(fields["tools"]):
        tools = read_tools(decode_cell(fields["tools"]))
    system = _both(read_text(fields["system"]), earlier.system) if "system" in fields else earlier.system
    turns = (*turns, Turn(last.user, steps, media))
    return Conversation(turns, system, tools, earlier.agents, _notes(earlier), earlier.gaps), not steps


def _notes(conversation: Conversation) -> tuple[str, ...]:
    """A flat row is graded on its answer, so it needs no list of tools."""
    return tuple(note for note in conversation.notes if note != NO_TOOL_LIST)


def _is_lone_candidate(responses: Any) -> bool:
    """Google's EvalCase lists a response for each candidate."""
    return type(responses) is list and len(responses) == 1 and type(responses[0]) is dict and "response" in responses[0]


def _history(cell: Any) -> Conversation:
    messages = decode_cell(cell)
    if is_blank(messages) or messages == []:
        return _NOTHING
    if isinstance(messages, str):
        raise ValueError(
            'its history is not a JSON list of messages, such as [{"role": "user", "content": "Hi"}]. '
            f"It starts {messages[:40]!r}"
        )
    try:
        return traces.read_messages(messages)
    except ValueError as error:
        raise ValueError(f"in its history, {error}") from None


def _joined(first: Conversation, second: Conversation) -> Conversation:
    system = _both(first.system, second.system)
    notes, gaps = first.notes + second.notes, first.gaps + second.gaps
    return replace(second, turns=first.turns + second.turns, system=system, notes=notes, gaps=gaps)


def _both(first: str | None, second: str | None) -> str | None:
    return f"{first}\n\n{second}" if first and second and first != second else first or second


def _answer(cell: Any, folders: MediaFolders, is_path: bool) -> tuple[tuple[Step, ...], Conversation]:
    """The answer's steps, and the reply that they came from, for its notes and gaps."""
    value = _spelled_reply(cell) if isinstance(cell, str) else cell
    if isinstance(value, str):
        if is_data_url(value) or (is_path and not is_blank(value)):
            return (Step(media=(folders.named(value),)),), _NOTHING
        if not may_hold_calls(value):
            return (text_step(value),), _NOTHING
        value = {"role": "assistant", "content": value}
    if value is None:
        return _NO_ANSWER, _NOTHING
    if is_json_answer(value):
        return (Step(to_text(value)),), _NOTHING
    if not (is_content(value) or is_dialogue(value) or is_reply(value)):
        return (Step(text_and_media(value)[0]),), _NOTHING
    reply = _reply(value)
    steps = tuple(replace(step, media=tuple(map(folders.localised, step.media))) for _, step in reply.numbered_steps())
    # Without this, an earlier turn's answer would be graded in its place.
    return steps if any(step.answers for step in steps) else steps + _NO_ANSWER, reply


def _spelled_reply(text: str) -> Any:
    """A Content or a provider's whole reply, saved as text. Other JSON, even a dialogue, is the model's own answer."""
    if not text.startswith("{"):
        return text
    if '"choices"' in text or '"candidates"' in text:
        return reply if is_reply(reply := decode_cell(text)) else text
    return structured(text)


def _reply(value: Any) -> Conversation:
    if isinstance(value, dict) and "parts" in value:
        value = {**value, "role": "model"}  # Google's SDK gives a Content the role "user" unless told otherwise
    builder = Builder()
    builder.extend(read_reply(value))
    reply = builder.conversation()
    if any(turn.user for turn in reply.turns):
        raise ValueError("its response holds messages from the user. Put a whole conversation in a 'messages' column")
    return reply
