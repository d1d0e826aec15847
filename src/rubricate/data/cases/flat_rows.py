"""A row of prompt, response and history, as a conversation."""

from typing import Any

from msgspec.structs import replace

from rubricate.core.conversation import Conversation, Step, Turn
from rubricate.core.json import decode_cell
from rubricate.data import traces
from rubricate.data.cases.cells import is_content, is_dialogue, read_images, read_text, structured, text_and_media
from rubricate.data.cases.media_paths import MediaFolders, is_data_url
from rubricate.data.tables.records import is_blank
from rubricate.data.traces.builder import Builder
from rubricate.data.traces.chats.messages import is_reply, read_reply
from rubricate.data.traces.tools import read_tools

_NO_HISTORY = Conversation()
_NO_ANSWER = (Step(""),)


def flat_conversation(
    fields: dict[str, Any], columns: dict[str, Any], folders: MediaFolders, media_response: bool
) -> tuple[Conversation, bool]:
    """The conversation, and whether it still awaits a response."""
    if "response" not in fields and _is_lone_candidate(columns.get("responses")):
        fields["response"] = columns.pop("responses")[0]["response"]
    earlier = _history(fields["history"]) if "history" in fields else _NO_HISTORY
    prompt = structured(fields.get("prompt"))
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
    steps = _answer(fields["response"], folders, media_response) if "response" in fields else last.steps
    if not (last.user or media or turns) and steps == _NO_ANSWER and "prompt" in fields:
        raise ValueError("both its prompt and its response are empty. If it is a note or a total, delete the row")

    tools = earlier.tools
    if not is_blank(fields.get("tools")):
        tools = read_tools(decode_cell(fields["tools"]))
    system = _both(read_text(fields.get("system")), earlier.system)
    turns = (*turns, Turn(last.user, steps, media))
    return Conversation(turns, system, tools, earlier.agents, (), earlier.gaps), not steps


def _is_lone_candidate(responses: Any) -> bool:
    """Google's EvalCase lists a response for each candidate."""
    return type(responses) is list and len(responses) == 1 and type(responses[0]) is dict and "response" in responses[0]


def _history(cell: Any) -> Conversation:
    messages = decode_cell(cell)
    if is_blank(messages) or messages == []:
        return _NO_HISTORY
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
    return replace(second, turns=first.turns + second.turns, system=system, gaps=first.gaps + second.gaps)


def _both(first: str | None, second: str | None) -> str | None:
    return f"{first}\n\n{second}" if first and second and first != second else first or second


def _answer(cell: Any, folders: MediaFolders, is_path: bool) -> tuple[Step, ...]:
    value = _spelled_reply(cell) if isinstance(cell, str) else cell
    if isinstance(value, str):
        if is_data_url(value) or (is_path and not is_blank(value)):
            return (Step(media=(folders.named(value),)),)
        return (Step(value),)
    if value is None:
        return _NO_ANSWER
    if not (is_content(value) or is_dialogue(value) or is_reply(value)):
        return (Step(text_and_media(value)[0]),)
    steps = tuple(replace(step, media=tuple(map(folders.localised, step.media))) for step in _reply_steps(value))
    # Without this, an earlier turn's answer would be graded in its place.
    return steps if any(step.text is not None or step.media for step in steps) else steps + _NO_ANSWER


def _spelled_reply(text: str) -> Any:
    """A Content or a provider's whole reply, saved as text. Other JSON, even a dialogue, is the model's own answer."""
    if not text.startswith("{"):
        return text
    if '"choices"' in text or '"candidates"' in text:
        return reply if is_reply(reply := decode_cell(text)) else text
    return structured(text)


def _reply_steps(value: Any) -> tuple[Step, ...]:
    if isinstance(value, dict) and "parts" in value:
        value = {**value, "role": "model"}  # Google's SDK gives a Content the role "user" unless told otherwise
    builder = Builder()
    builder.extend(read_reply(value))
    turns = builder.conversation().turns
    if any(turn.user for turn in turns):
        raise ValueError("its response holds messages from the user. Put a whole conversation in a 'messages' column")
    return tuple(step for turn in turns for step in turn.steps)
