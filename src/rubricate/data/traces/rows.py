"""One row or document as a Case: finds its transcript, its configuration and the response beside it."""

from collections.abc import Container
from typing import Any

from rubricate.core.case import Case
from rubricate.core.json import decode_structure
from rubricate.core.patterns import lazy_pattern
from rubricate.data.traces.builder import Builder
from rubricate.data.traces.chats import adk, google, smolagents
from rubricate.data.traces.chats.messages import as_message, is_message, is_reply, read_content, read_items, read_reply
from rubricate.data.traces.chats.openai_responses import history_gaps
from rubricate.data.traces.message import Message, failure
from rubricate.data.traces.shapes import JsonObject, cell, get, structure, text_at, without
from rubricate.data.traces.tools import read_tools
from rubricate.data.traces.unread import other_settings, shown

# Where each format keeps its transcript, in the order in which they are tried.
TRANSCRIPT_KEYS = {
    "adk-session": "events",
    "gemini": "contents",
    "openai-chat": "messages",
    "anthropic": "messages",
    "langchain": "messages",
    "openai-responses": "input",
}
SYSTEM_KEYS = ("system", "system_instruction", "instructions")

_KEYS = (*dict.fromkeys(TRANSCRIPT_KEYS.values()), "steps")
_REQUEST_KEYS = ("request", "body", "params")
_REPLY_KEYS = ("output", "choices", "candidates")
_ALSO_COLUMNS = (*_KEYS, *_REQUEST_KEYS, *_REPLY_KEYS, "stop_reason")
_CONFIGURATION_KEYS = (*SYSTEM_KEYS, "tools", "functions", "previous_response_id", "conversation")
_STARTS_AS_MESSAGES = lazy_pattern(r"""\s*\[\s*\{\s*["'](role|parts)["']\s*:""")


def read_row(row: JsonObject, format: str | None) -> Case | None:
    builder = Builder()
    response = _reply_in(row.get("response"), row.get("format") == "observability")
    has_agent_data = any(get(row, key) for key in google.AGENT_DATA)
    reference = None
    is_transcript = False  # which may end on a user's message and still be whole
    ends_on_reply = is_reply(row)
    read = {key for key in _REPLY_KEYS if key in row and (row[key] == [] or is_reply({key: row[key]}))}
    if found := _request(row, format):
        key, request = found
        read = {key}
        builder.note(*other_settings(request, "the request", *_KEYS, *_REPLY_KEYS, *_CONFIGURATION_KEYS))
        if response is None and "output" in row:
            read.add("output")
            response = _output(builder, row["output"])
        replies = read_reply(response)
        reference = _add_body(builder, request, format, takes_reference=bool(replies))
        _add_configuration(builder, row)
        builder.extend(replies)
    elif format != "google" and not has_agent_data and (transcript := _transcript(row, format)):
        is_transcript = True
        read.add(transcript[0])
        if response in (None, "") and "output" in row and not ends_on_reply:
            read.add("output")
            _add_body(builder, row, format)
            response = _output(builder, row["output"], may_follow=transcript[0] == "input" or not builder.has_answered)
        elif ends_on_reply and _repeats(row.get("output"), transcript[1]):
            _add_body(builder, without(row, "output") | {transcript[0]: row["output"]}, format)
            ends_on_reply = False
        else:
            _add_body(builder, row, format)
        if _repeats(response, transcript[1]):
            response = response[len(transcript[1]) :] or None
        ends_on_reply |= _add_response(builder, row, response, is_transcript)
    elif format == "google" or (format is None and google.has_columns(row)):
        is_transcript = has_agent_data
        _add_configuration(builder, row)
        google.add_run(builder, row)
        ends_on_reply = _add_response(builder, row, response, is_transcript)
    elif _is_batch_output(row) or (is_reply(row) and "response" not in row):
        _add_configuration(builder, row)
        if (prompt := row.get("prompt")) is None:
            builder.note("only the response was logged, so there is no prompt")
        else:
            builder.add(as_message(prompt, "user"))
        if row.get("type") == "agent_result":
            builder.note("a saved Strands result has only the last message; save `agent.messages` for the tool calls")
        builder.extend(read_reply(row if is_reply(row) else response))
    else:
        return None
    if builder.prompt_is_open and row.get("error") and "response" in row and not is_transcript:
        builder.add(failure(row["error"]))
    google.add_configuration(builder, row)
    id = text_at(row, "custom_id") or (text_at(row, "id") if "events" in row else None)
    awaits = not builder.replied if is_transcript else builder.prompt_is_open
    if is_reply(response):
        builder.note(*other_settings(response, "the response", *_REPLY_KEYS, *_CONFIGURATION_KEYS, "error", "message"))
    return builder.case(
        is_transcript=is_transcript and not ends_on_reply,
        error=row.get("error"),
        id=id,
        reference=reference,
        awaits_response=awaits,
        columns=unread_columns(row, read),
    )


def unread_columns(row: JsonObject, read: Container[str] = ()) -> JsonObject:
    """The cells that have a trace's names and were not read as one. They are the user's own columns."""
    return {key: row[key] for key in _ALSO_COLUMNS if key in row and key not in read}


def _repeats(run: Any, given: Any) -> bool:
    """Whether a response or an `output` is the whole run, which starts with the messages given beside it."""
    if not (_holds_messages(run) and isinstance(given, list) and len(run) >= len(given)):
        return False
    first, second = (read_items(messages, "assistant") for messages in (given, run[: len(given)]))
    return [(one.role, one.text) for one in first] == [(one.role, one.text) for one in second]


def _output(builder: Builder, output: Any, *, may_follow: bool = True) -> Any:
    """An `output` as the response. It is a gap where it may as well be an envelope, a label or the reference."""
    output = _reply_in(output, observability=False)
    if isinstance(output, dict) and _holds_messages(output.get("messages")):  # LangGraph's state, and the like
        builder.note(*other_settings(output, "`output`", "messages"))
        return output["messages"]
    if is_message(output) or is_reply(output) or (may_follow and not isinstance(output, dict)):
        return output
    if output not in (None, "") and not builder.ends_with(as_message(output, "assistant")):
        builder.gap(
            f"it is not clear what the `output` beside the messages is: {shown(output)}. "
            "Give the answer to grade as `response`, or rename `output` to `reference` or to a name of your own"
        )
    return None


def _is_batch_output(row: JsonObject) -> bool:
    response = row.get("response")
    return "custom_id" in row and (
        (isinstance(response, dict) and "body" in response) or (response is None and isinstance(row.get("error"), dict))
    )


def _request(row: JsonObject, format: str | None) -> tuple[str, JsonObject] | None:
    """The key and value of the request that a log, a batch or an observability export keeps beside its response."""
    for key in _REQUEST_KEYS:
        request = cell(row.get(key))
        if isinstance(request, dict) and isinstance(request.get("body"), dict):
            request = request["body"]
        if isinstance(request, dict) and isinstance(request.get("input"), str) and "model" in request:
            request = request | {"input": [{"role": "user", "content": request["input"]}]}
        if isinstance(request, dict) and _transcript(request, format):
            return key, request
        if key == "request" and (
            row.get("format") == "observability" or _holds_messages(request) or is_message(request)
        ):
            request = structure(request, "`request`")
            messages = request if isinstance(request, list) else [request]
            return key, {TRANSCRIPT_KEYS.get(format or "", "messages"): messages}
    return None


def _holds_messages(value: Any) -> bool:
    return isinstance(value, list | tuple) and any(map(is_message, value))


def _transcript(body: JsonObject, format: str | None) -> tuple[str, Any] | None:
    forced = TRANSCRIPT_KEYS.get(format or "")
    for key in (forced,) if forced else _KEYS:
        if (value := body.get(key)) is None:
            continue
        value = cell(value)
        if key == "steps" and not (isinstance(value, list) and any(map(smolagents.is_step, value))):
            continue
        if isinstance(value, str) and _STARTS_AS_MESSAGES.match(value):
            structure(value, f"`{key}`")
        if key in ("contents", "input") and is_message(value):
            value = [value]
        if key in ("contents", "input") and isinstance(value, str) and (forced or _has_reply(body)):
            return key, [{"role": "user", "content": value}]
        if forced or _holds_messages(value) or (key == "messages" and _names_roles(value)):
            return key, value
    return None


def _names_roles(value: Any) -> bool:
    """Close enough to a chat that it is a broken one, and not a column of something else."""
    return isinstance(value, list) and any(isinstance(item, dict) and "role" in item for item in value)


def _has_reply(body: JsonObject) -> bool:
    """Whether a provider's response is logged in the same object as its request."""
    return is_reply(body) or is_reply(body.get("response"))


def _reply_in(response: Any, observability: bool) -> Any:
    """A response cell may hold a provider's reply as JSON text. Any other JSON is the model's own answer."""
    parsed = cell(response) if observability else decode_structure(response)
    if isinstance(response, str) and not observability and is_message(parsed) and "role" not in parsed:
        return response
    return parsed if is_reply(parsed) or is_message(parsed) or (observability and _holds_messages(parsed)) else response


def _add_configuration(builder: Builder, body: JsonObject) -> None:
    for holder in (body, body.get("config"), get(body, "tool_config")):
        if not isinstance(holder, dict):
            continue
        system = get(holder, *SYSTEM_KEYS)
        if body.get("format") == "observability":
            system = cell(system)
        builder.instruct(read_content(system)[0])
        if isinstance(system, dict | list):
            builder.note(*as_message(system, "system").notes)
        if (tools := get(holder, "tools", "functions")) not in (None, ""):
            builder.declare(read_tools(tools))
    for gap in history_gaps(body):
        builder.gap(gap)


def _add_body(builder: Builder, body: JsonObject, format: str | None, takes_reference: bool = False) -> str | None:
    """Returns the reference: the model's message that ends a request whose response is given too."""
    _add_configuration(builder, body)
    key, transcript = _transcript(body, format) or ("messages", None)
    if key == "events":
        adk.add_session(builder, transcript)
        return None
    messages = read_items(transcript)
    if not messages:
        raise ValueError(f"`{key}` holds no messages")
    last = messages[-1]
    reference = messages.pop().text if takes_reference and last.role == "assistant" and not last.calls else None
    prompt = body.get("prompt")
    user_spoke = any(message.role == "user" and (message.texts or not message.results) for message in messages)
    if isinstance(prompt, str) and prompt and not user_spoke:
        builder.add(Message("user", [prompt]))
    builder.extend(messages)
    if is_reply(body):
        builder.extend(read_reply(body))
    return reference


def _add_response(builder: Builder, row: JsonObject, response: Any, after_transcript: bool) -> bool:
    """The row's `response`, which often only repeats how the transcript ends. True if it added a single reply."""
    replies = read_reply(response)
    if not replies or builder.just_said(answer := replies[-1]):
        return False
    if after_transcript and builder.replied and not answer.calls and not is_reply(response):
        if not (answer.text or answer.media) or builder.ends_with(answer):
            return False
        prompt = row.get("prompt")
        if isinstance(prompt, str) and prompt.strip() and not builder.asked(prompt):
            builder.add(as_message(prompt, "user"))  # the transcript was only the history
    builder.extend(replies)
    return not any(reply.results for reply in replies)
