"""A reader accounts for everything: nothing is dropped, read as empty, or graded in the answer's place."""

import json
import random
import re
from pathlib import Path

import pytest

import rubricate
from rubricate.core.errors import InputError
from rubricate.core.value import to_json
from rubricate.data.cases import ReadOptions, read_cases

SAMPLES = Path(__file__).parent / "samples"
NOT_MESSAGES = ("expected", "openinference", "otel-genai")
FILES = [
    path
    for folder in ("", "frameworks", "logs")
    for path in sorted((SAMPLES / folder).glob("*.json*"))
    if path.stem not in NOT_MESSAGES
]
MARK = "zq7mark"
KEYS = ["zebra", "sideNote", "content", "text", "value", "output", "arguments", "parameters", "result", "toolCalls"]
# The places that the manual says are passed over.
PASSED_OVER = re.compile(
    r"\.(\w*([iI]d|_ids|metadata|Metadata|usage|timestamp|[sS]ignature|_name|_reason|_url|duration|timing|_system)"
    r"|type|role|outcome|toolName|status|state|model|object|phase|name|author|provider_details|retry|lc|encrypted_content|tool_kind"
    r"|tools|rubrics|app_details|actions|session_input|node_info|nodeInfo"
    r"|model_input_messages|model_output_message|code_action|action_output)(\.|$)"
)

ASK, ANSWER = {"role": "user", "content": "When is the ferry?"}, {"role": "assistant", "content": "At 14:20."}
BOOK = {"role": "user", "content": "Book 2 seats."}
CALL = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "book", "arguments": "{}"}}]}
RESULT = {"role": "tool", "tool_call_id": "c", "content": "sold out"}


def one(row):
    [case] = read_cases([row])
    return case


def places(value, path=""):
    """Every object, where a key can be added, and every text, which can be added to."""
    if isinstance(value, dict):
        yield path, value, None
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(inner, str):
            yield f"{path}.{key}", value, key
        elif isinstance(inner, dict | list):
            yield from places(inner, f"{path}.{key}")


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_planted_string_is_never_lost(path):
    text = path.read_text(encoding="utf-8")
    text = text.splitlines()[-1] if path.suffix == ".jsonl" else text
    rng = random.Random(path.name)
    spots = [index for index, (where, *_) in enumerate(places(json.loads(text))) if not PASSED_OVER.search(where)]
    [whole] = read_cases([json.loads(text)], ReadOptions(adk_evalset="run"))
    assert not whole.conversation.gaps
    lost = set()
    for index in spots * 3:
        row = json.loads(text)
        where, holder, key = list(places(row))[index]
        if key is None:
            key = rng.choice([key for key in KEYS if key not in holder])
            where, holder[key] = f"{where}+{key}", rng.choice([MARK, [MARK], {"inner": MARK}])
        else:
            holder[key] = f"{MARK} {holder[key]}"
        try:
            cases = list(read_cases([row], ReadOptions(adk_evalset="run")))
        except InputError:
            continue
        is_shown = MARK.encode() in to_json(cases) or any(case.conversation.gaps for case in cases)
        if not is_shown and not PASSED_OVER.search(where.replace("+", ".")):
            lost.add(where)
    assert spots
    assert not lost, sorted(lost)


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        (ANSWER | {"content": [{"type": "hologram", "says": "Hi"}]}, "type 'hologram' is not understood"),
        (ANSWER | {"content": [{"type": "text", "body": "Hi"}]}, "`body`, which is not understood: Hi"),
        (ANSWER | {"content": [{"actionCall": {"name": "delete"}}]}, "`actionCall`"),
        (ANSWER | {"function_calls": [{"name": "delete"}]}, "`function_calls`"),
        ({"role": "assistant", "utterance": "Hi"}, "`utterance`"),
        ({"role": "assistant", "tool_calls": [{"name": "cancel", "payload": {"order": 99}}]}, '{"order":99}'),
        ({"role": "tool", "tool_call_id": "c", "returned": "Hi"}, "`returned`"),
        ({"type": "novelty", "says": "new"}, "an item of type 'novelty'"),
        (BOOK | {"attachments": ["a.pdf"]}, "`attachments`"),
    ],
)
def test_content_that_is_not_understood_is_a_gap(message, shown):
    [gap] = one({"messages": [ASK, message, ANSWER]}).conversation.gaps
    assert shown in gap


def test_the_advice_of_a_gap_works():
    assert not one({"messages": [ASK, ANSWER | {"metadata": {"function_calls": ["x"]}}]}).conversation.gaps


def test_bookkeeping_is_passed_over_and_another_key_is_a_note():
    kept = {"id": "m", "createdAt": "today", "weight": 0, "usage": {"tokens": 3}, "response_metadata": {"a": "b"}}
    conversation = one({"messages": [ASK, ANSWER | kept | {"mood": "calm", "refusal": None}]}).conversation
    assert (conversation.gaps, conversation.notes) == ((), ("a message has `mood`, which no judge is shown: calm",))


def test_a_key_in_a_logged_request_reaches_no_note():
    request = {"messages": [ASK], "api_key": "sk-1", "client": {"api_key": "sk-1"}, "extra_headers": {"a": "sk-1"}}
    assert b"sk-1" not in to_json(one({"request": request, "response": "At 14:20."}))


@pytest.mark.parametrize(
    "output",
    [
        "Done.",
        ANSWER | {"content": "Done."},
        [ANSWER | {"content": "Done."}],
        [ASK, ANSWER, BOOK, ANSWER | {"content": "Done."}],
        {"messages": [ASK, ANSWER, BOOK, ANSWER | {"content": "Done."}]},
        {"message": {"role": "assistant", "content": [{"text": "Done."}]}},
    ],
)
def test_an_output_beside_the_messages_is_the_answer(output):
    case = one({"messages": [ASK, ANSWER, BOOK], "output": output})
    assert (case.prompt, case.response, len(case.history), case.app_error) == ("Book 2 seats.", "Done.", 1, None)


def test_an_output_that_is_not_read_is_a_gap_or_a_column():
    assert "generations" in one({"messages": [ASK], "output": {"generations": ["Hi"]}}).conversation.gaps[0]
    assert "`output`" in one({"messages": [ASK, ANSWER], "output": "Hello"}).conversation.gaps[0]
    assert not one({"messages": [ASK, ANSWER], "output": "At 14:20."}).conversation.gaps
    assert one({"messages": [ASK], "response": "Hi", "output": "Hello"}).columns == {"output": "Hello"}


@pytest.mark.parametrize(
    ("row", "why"),
    [
        ({"messages": [ASK, ANSWER, BOOK]}, "has no answer"),
        ({"messages": [ASK, ANSWER, BOOK | {"content": "Thanks. Now book 2 seats."}]}, "has no answer"),
        ({"messages": [ASK, ANSWER, BOOK | {"content": "Thanks! Is it full?"}]}, "has no answer"),
        ({"messages": [ASK, ANSWER, BOOK, CALL]}, "stops after calling book"),
        ({"messages": [ASK, ANSWER, BOOK, CALL, RESULT]}, "stops after calling book"),
        ({"messages": [BOOK, CALL, RESULT], "error": "Timeout"}, "Timeout"),
        ({"request": {"messages": [ASK, ANSWER, BOOK]}, "response": None, "error": {"message": "boom"}}, "boom"),
    ],
)
def test_a_request_with_no_answer_is_unjudged(row, why):
    case = one(row)
    assert case.response == ""
    assert why in case.app_error


def test_a_run_scores_neither_a_crash_nor_a_gap():
    odd = ANSWER | {"function_calls": [{"name": "delete"}]}
    chats = [[ASK, ANSWER], [ASK, ANSWER, BOOK], [ASK, ANSWER, BOOK, CALL, RESULT], [ASK, odd]]
    result = rubricate.evaluate([{"messages": chat, "reference": "At 14:20."} for chat in chats], ["exact_match"])
    assert result.to_pandas().filter(like="score").iloc[:, 0].fillna(-1).tolist() == [1, -1, -1, -1]


@pytest.mark.parametrize(
    "said", ["Thanks!", "Great, thank you so much.", "ok", "No, that's all.", "Merci", "I will wait. ###STOP###", ""]
)
def test_a_transcript_that_ends_on_a_goodbye_is_graded(said):
    case = one({"messages": [ASK, ANSWER, BOOK | {"content": said}]})
    assert (case.response, case.app_error, case.awaits_response) == ("At 14:20.", None, False)


def test_a_call_that_closes_the_conversation_is_no_crash():
    close = {"role": "assistant", "tool_calls": [{"id": "c", "name": "transfer_to_human_agents"}]}
    case = one({"messages": [ASK, ANSWER, BOOK, close, RESULT]})
    assert (case.response, case.app_error) == ("At 14:20.", None)


def test_an_unanswered_request_is_still_a_question():
    case = one({"messages": [ASK, ANSWER, BOOK]})
    assert (case.prompt, case.awaits_response) == ("Book 2 seats.", True)


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [ASK, ANSWER, BOOK, CALL], "tools": [{"name": "book"}]},
        {"messages": [ASK, ANSWER, BOOK], "response": CALL},
        {"messages": [BOOK, CALL]},
    ],
)
def test_a_call_can_be_the_reply(row):
    case = one(row)
    assert (case.prompt, case.response, case.app_error, len(case.turn.steps)) == ("Book 2 seats.", "", None, 1)
