"""Message lists: OpenAI, Anthropic, Gemini and LangChain."""

import base64
import json

import pytest

from rubricate.core.conversation import Media, Tool, ToolCall
from rubricate.data.traces import read_messages, read_trace
from rubricate.data.traces.chats.messages import is_message, read_content
from rubricate.data.traces.tools import read_tools

PICTURE = b"\xfb\xff\xfe picture"


def one(value, **options):
    [case] = read_trace(value, **options)
    return case


def steps(case):
    return [step for _, step in case.conversation.numbered_steps()]


def calls(case):
    return [call for step in steps(case) for call in step.calls]


def user(content="Hi"):
    return {"role": "user", "content": content}


def said(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def calling(*wanted):
    listed = [{"id": id, "type": "function", "function": {"name": "price", "arguments": text}} for id, text in wanted]
    return said(None, tool_calls=listed)


def returned(id, content):
    return {"role": "tool", "tool_call_id": id, "content": content}


def test_the_system_instruction_is_kept_without_any_tool_call():
    case = one(
        [{"role": "system", "content": "Reply in French."}, {"role": "developer", "content": "Be brief."}, user()]
    )
    assert case.conversation.system == "Reply in French.\n\nBe brief."
    assert case.awaits_response


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ('{"ids": [1, 2], "filter": {"open": true}}', {"ids": [1, 2], "filter": {"open": True}}),
        ('{"ids": [1,', '{"ids": [1,'),
        ("[1, 2]", "[1, 2]"),
        ("", {}),
    ],
)
def test_null_content_keeps_the_call_and_broken_arguments_stay_as_written(written, read):
    case = one([user(), calling(("a", written))])
    assert steps(case)[0].text is None
    assert calls(case) == [ToolCall("price", read, "a", answered=False)]
    assert not case.awaits_response


def test_results_pair_by_id_whatever_their_order():
    case = one(
        [user(), calling(("a", '{"of": "tea"}'), ("b", '{"of": "jam"}')), returned("b", "4"), returned("a", "007")]
    )
    assert [(call.arguments["of"], call.result) for call in calls(case)] == [("tea", "007"), ("jam", "4")]


def test_a_reused_id_pairs_with_the_latest_call():
    asked = calling(("a", "{}"))
    case = one([user(), asked, returned("a", "1"), asked, user("Well?"), asked, returned("a", "3")])
    assert [(call.result, call.answered) for call in calls(case)] == [("1", True), (None, False), ("3", True)]


def test_a_result_with_no_call_is_kept():
    case = one([user(), calling(("a", "{}")), returned("z", "stray"), said("Done.")])
    assert [(call.result, call.answered) for call in calls(case)] == [(None, False), ("stray", True)]
    assert "no matching call" in case.conversation.notes[0]


def test_custom_calls_and_the_old_function_call():
    custom = said(None, tool_calls=[{"id": "a", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}])
    old = said(None, function_call={"name": "price", "arguments": "{}"})
    case = one([user(), custom, returned("a", "1"), old, {"role": "function", "name": "price", "content": "2"}])
    assert [(c.name, c.arguments, c.result) for c in calls(case)] == [("sql", "SELECT 1", "1"), ("price", {}, "2")]


@pytest.mark.parametrize(
    "message",
    [
        said("Open.", reasoning_content="the shop is shut"),
        said("Open.", reasoning="the shop is shut"),
        said("<think>the shop is shut</think>\nOpen."),
        said([{"type": "thinking", "thinking": "the shop is shut"}, {"type": "text", "text": "Open."}]),
        {"role": "model", "parts": [{"text": "the shop is shut", "thought": True}, {"text": "Open."}]},
        {"role": "assistant", "parts": [{"type": "reasoning", "content": "the shop is shut"}, {"text": "Open."}]},
    ],
)
def test_a_thought_is_neither_answer_nor_evidence(message):
    case = one([user(), message])
    assert (case.response, case.answer.reasoning, calls(case)) == ("Open.", "the shop is shut", [])


def test_a_refusal_is_the_answer_and_an_empty_answer_is_not_a_missing_one():
    assert one([user(), said(None, refusal="No.")]).response == "No."
    assert one([user(), said([{"type": "refusal", "refusal": "No."}])]).response == "No."
    assert one([user(), said("Hello."), user("And?"), said("")]).prompt == "And?"


def test_a_trace_may_end_on_a_user_or_tool_message():
    start = [user(), said("Hello.")]
    assert one([*start, user("Bye")]).response == "Hello."
    assert one([*start, calling(("a", "{}")), returned("a", "1")]).response == "Hello."


def test_attachments():
    text = base64.b64encode(PICTURE).decode()
    parts = [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{text}"}},
        {"type": "input_image", "image_url": "https://example.com/a.jpg?size=2"},
        {"type": "input_audio", "input_audio": {"data": text, "format": "wav"}},
        {"type": "file", "file": {"file_data": text, "filename": "a.pdf"}},
        {"type": "image", "source": {"type": "base64", "media_type": "image/gif", "data": text}},
        {"inlineData": {"mimeType": "image/png", "data": base64.urlsafe_b64encode(PICTURE).decode().rstrip("=")}},
        {"file_data": {"mime_type": "video/mp4", "file_uri": "file:///etc/a.mp4"}},
        {"type": "blob", "modality": "image", "content": text},
    ]
    assert one([user(parts)]).turn.media == (
        Media("image/png", PICTURE),
        Media("image/jpeg", uri="https://example.com/a.jpg?size=2"),
        Media("audio/wav", PICTURE),
        Media("application/pdf", PICTURE),
        Media("image/gif", PICTURE),
        Media("image/png", PICTURE),
        Media("video/mp4", uri="file:///etc/a.mp4"),
        Media("image/*", PICTURE),
    )
    assert one([user([{"type": "image_url", "image_url": {"url": "__REDACTED__"}}])]).conversation.gaps
    with pytest.raises(ValueError, match="message 1: inline data should be base64"):
        one([user([{"inlineData": {"data": "not base64!"}}])])


def test_a_tools_own_typed_data_is_not_taken_for_content_parts():
    listing = [{"type": "file", "name": "a.txt"}, {"type": "text", "text": "b", "author": "Ana"}]
    assert calls(one([user(), calling(("a", "{}")), returned("a", listing)]))[0].result == listing


def test_responses_items():
    items = [
        {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "abc"},
        {"type": "function_call", "id": "b", "call_id": "a", "namespace": "shop", "name": "price", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "a", "output": [{"type": "input_text", "text": "4"}]},
        {
            "type": "file_search_call",
            "id": "f",
            "status": "completed",
            "queries": ["tea"],
            "results": [{"text": "Tea"}],
        },
        {"type": "mcp_call", "id": "m", "name": "stock", "arguments": '{"of": "tea"}', "error": "down"},
        {"type": "shell_call", "call_id": "s", "action": {"commands": ["ls"]}},
        {"type": "shell_call_output", "call_id": "s", "output": [{"stdout": "tea"}]},
        said([{"type": "output_text", "text": "Checking."}], type="message", phase="commentary"),
        said([{"type": "output_text", "text": "4."}], type="message", phase="final_answer"),
    ]
    tools = [{"type": "namespace", "name": "shop", "tools": [{"type": "function", "name": "price"}]}]
    case = one({"instructions": "Sell.", "input": "Tea?", "output": items, "tools": tools})
    assert [(c.name, c.result, c.built_in, c.is_error) for c in calls(case)] == [
        ("shop.price", "4", False, False),
        ("file_search", [{"text": "Tea"}], True, False),
        ("stock", {"error": "down"}, True, True),
        ("shell", [{"stdout": "tea"}], True, False),
    ]
    assert (case.prompt, case.response, case.conversation.system) == ("Tea?", "4.", "Sell.")
    assert case.conversation.tools == (Tool("shop.price"),)
    assert not case.conversation.gaps


@pytest.mark.parametrize(
    "body",
    [
        {"previous_response_id": "resp_1", "input": [user(), said("Yes.")]},
        {"conversation": "conv_1", "input": [user(), said("Yes.")]},
        {"input": [{"type": "item_reference", "id": "msg_1"}, user(), said("Yes.")]},
        {"input": [{"type": "compaction", "encrypted_content": "abc"}, user(), said("Yes.")]},
    ],
)
def test_history_held_by_the_provider_is_a_gap(body):
    assert "held by the provider" in one(body).conversation.gaps[0]


def test_anthropic_results_and_text_can_share_a_message():
    use = said(
        [{"type": "redacted_thinking", "data": "abc"}, {"type": "tool_use", "id": "a", "name": "price", "input": {}}]
    )
    running = {"type": "tool_result", "tool_use_id": "a", "status": "running"}
    failed = {"type": "tool_result", "tool_use_id": "a", "status": "failed", "content": "no"}
    case = one([user(), use, user([running]), user([failed, {"type": "text", "text": "Stop."}]), said("Stopped.")])
    assert [turn.user for turn in case.conversation.turns] == ["Hi", "Stop."]
    assert calls(case) == [ToolCall("price", {}, "a", "no", is_error=True)]
    assert not case.conversation.gaps


def test_anthropic_search_and_documents_are_evidence():
    hit = {"type": "web_search_result", "url": "https://example.com", "title": "Hours"}
    cited = {"type": "web_search_result_location", "url": "https://example.com", "cited_text": "Open at 9."}
    blocks = [
        {"type": "text", "text": "I will search."},
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "hours"}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": [hit | {"encrypted_content": "abc"}]},
        {"type": "text", "text": "It opens at "},
        {"type": "text", "text": "nine.", "citations": [cited]},
    ]
    asked = user(
        [
            {"type": "document", "source": {"type": "text", "data": "Shut on Sunday."}},
            {"type": "search_result", "source": "wiki", "content": [{"type": "text", "text": "Shut in May."}]},
            {"type": "text", "text": "When?"},
        ]
    )
    case = one([asked, said(blocks)])
    assert (case.prompt, case.response, case.context) == (
        "When?",
        "It opens at nine.",
        ("Shut on Sunday.", "Shut in May."),
    )
    assert [call.name for call in calls(case)] == ["document", "search_result", "web_search", "web_search_citation"]
    assert all(call.built_in and call.answered for call in calls(case))
    assert calls(case)[2].result == [hit]
    assert calls(case)[3].result["cited_text"] == "Open at 9."
    assert one([asked]).awaits_response


def test_gemini_python_dumps_pair_by_name_then_order_and_keep_the_users_keys():
    nulls = dict.fromkeys(["text", "thought", "inline_data", "function_call", "function_response"])

    def call(name, **args):
        return nulls | {"function_call": {"id": None, "name": name, "args": args}, "thought_signature": "abc"}

    def result(name, **response):
        return nulls | {"function_response": {"id": None, "name": name, "response": response}}

    contents = [
        {"role": "user", "parts": [nulls | {"text": "Hi"}]},
        {"role": "model", "parts": [call("price", itemName="tea"), call("stock"), call("price", item_name="jam")]},
        {
            "role": "user",
            "parts": [result("stock", error="down"), result("price", output=3), result("price", inCents=4)],
        },
        {"role": "model", "parts": [{"text": "Done.", "thought": False, "thoughtSignature": "abc"}]},
    ]
    case = one({"contents": contents, "config": {"system_instruction": "Sell."}})
    assert [(c.arguments, c.result, c.is_error) for c in calls(case)] == [
        ({"itemName": "tea"}, 3, False),
        ({}, {"error": "down"}, True),
        ({"item_name": "jam"}, {"inCents": 4}, False),
    ]
    assert (case.response, case.answer.reasoning, case.conversation.system) == ("Done.", None, "Sell.")
    assert len(case.conversation.turns) == 1


def test_gemini_grounding_and_code_are_evidence():
    chunk = {"retrievedContext": {"text": "Open at 9."}}
    parts = [
        {"executableCode": {"code": "print(9)"}},
        {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "9"}},
        {"text": "At nine."},
    ]
    metadata = {
        "webSearchQueries": ["hours"],
        "groundingChunks": [chunk],
        "groundingSupports": [{"segment": "At nine."}],
    }
    response = {"candidates": [{"content": {"parts": parts}, "groundingMetadata": metadata}]}
    case = one({"request": {"contents": [{"parts": [{"text": "When?"}]}]}, "response": response})
    assert [(c.name, c.result, c.built_in) for c in calls(case)] == [
        ("code_execution", "9", True),
        ("google_search", [chunk], True),
    ]
    assert case.response == "At nine."


def test_langchain_dumpd_counts_each_call_once_and_leaves_out_artifacts():
    def dumped(name, **fields):
        return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", name], "kwargs": fields}

    ai = dumped(
        "AIMessageChunk",
        content=[{"type": "tool_use", "id": "a", "name": "price", "input": {"of": "tea"}}],
        tool_calls=[{"id": "a", "name": "price", "args": {"of": "tea"}, "type": "tool_call"}],
        invalid_tool_calls=[{"id": "b", "name": "price", "args": '{"of":', "error": "bad"}],
        additional_kwargs={"tool_calls": calling(("a", '{"of": "tea"}'), ("b", '{"of":'))["tool_calls"]},
    )
    tool = dumped("ToolMessage", content="gone", tool_call_id="a", status="error", artifact="secret")
    case = one([dumped("HumanMessage", content="Hi"), ai, tool])
    assert calls(case) == [
        ToolCall("price", {"of": "tea"}, "a", "gone", is_error=True),
        ToolCall("price", '{"of":', "b", answered=False),
    ]


def test_histories():
    history = [
        {"turn_id": "0", "author": "user", "content": {"parts": [{"text": "A herb?"}]}},
        {"role": "model", "content": "Basil."},
        {"role": "user", "parts": [{"text": "Another?"}]},
        {"type": "ai", "content": "Thyme."},
    ]
    assert all(map(is_message, history))
    for value in (history, json.dumps(history), repr(history)):
        turns = read_messages(value).turns
        assert [(turn.user, turn.steps[0].text) for turn in turns] == [("A herb?", "Basil."), ("Another?", "Thyme.")]
    with pytest.raises(ValueError, match="message 2: unknown role 'wizard'"):
        read_messages([user(), {"role": "wizard", "content": "Hi"}])


@pytest.mark.parametrize(
    "value", ["Hi", {"role": "chef", "prompt": "Hi"}, {"type": "reasoning", "question": "Why?"}, {"type": "phone_call"}]
)
def test_rows_that_are_not_messages(value):
    assert not is_message(value)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, None),
        ("", ""),
        ({"role": "model", "parts": [{"text": "hm", "thought": True}, {"text": "Y"}, {"text": "es"}]}, "Yes"),
        ([{"type": "text", "text": "One"}, {"text": "Two"}], "One\nTwo"),
        ({"total": 3}, '{"total":3}'),
    ],
)
def test_content(value, text):
    assert read_content(value) == (text, ())


def test_googles_schemas_become_json_schema():
    properties = {
        "type": {"type": "STRING", "nullable": True, "enum": ["BIG"], "description": None},
        "nullable": {"any_of": [{"type": "ARRAY", "items": {"type": "INTEGER"}, "maxItems": "2"}], "nullable": True},
    }
    declared = [
        {"function_declarations": [{"name": "a", "parameters": {"type": "OBJECT", "properties": properties}}]},
        {"functionDeclarations": [{"name": "b", "parametersJsonSchema": {"type": "object"}}], "googleSearch": {}},
    ]
    first, *others = read_tools(json.dumps(declared))
    assert first.parameters["properties"] == {
        "type": {"type": ["string", "null"], "enum": ["BIG", None]},
        "nullable": {"anyOf": [{"type": "array", "items": {"type": "integer"}, "maxItems": 2}, {"type": "null"}]},
    }
    assert others == [Tool("b", "", {"type": "object"}), Tool("googleSearch")]
