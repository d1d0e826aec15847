"""OpenTelemetry GenAI and OpenInference spans."""

import itertools
import json
import random
from pathlib import Path

import pytest

from rubricate.data.traces import read_spans
from rubricate.data.traces.spans.records import is_span_record

_clock = itertools.count(1)


def span(attributes, *, id=None, parent=None, trace="t", **fields):
    time = next(_clock)
    ids = {"traceId": trace, "spanId": id or f"s{time}", "parentSpanId": parent}
    return {**ids, "name": "work", "startTimeUnixNano": str(time), "attributes": attributes, **fields}


def say(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def chat(inputs, output, system="Help.", conversation="c", **fields):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.conversation.id": conversation,
        "gen_ai.system_instructions": json.dumps([{"type": "text", "content": system}]),
        "gen_ai.input.messages": json.dumps(inputs),
        "gen_ai.output.messages": [output] if output else None,
    }
    return span(attributes, **fields)


def agent(name, **fields):
    return span({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}, id=name, **fields)


def tool(result, call="a", **fields):
    named = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "price", "gen_ai.tool.call.id": call}
    return span(named | {"gen_ai.tool.call.result": result}, **fields)


def llm(inputs, output, skip=0, **fields):
    attributes = {"session.id": "c", "llm.output_messages.0.message.content": output}
    for index, text in list(enumerate(inputs))[skip:]:
        attributes[f"llm.input_messages.{index}.message.role"] = "assistant" if index % 2 else "user"
        attributes[f"llm.input_messages.{index}.message.content"] = text
    return span(dict(sorted(attributes.items())), **fields)


def one(*spans):
    [case] = read_spans(spans)
    return case


def texts(case):
    return [(turn.user, *(step.text for step in turn.steps)) for turn in case.conversation.turns]


def calls(case):
    return [call for _, step in case.conversation.numbered_steps() for call in step.calls]


HI, HELLO, BYE, CIAO = say("user", "Hi"), say("assistant", "Hello"), say("user", "Bye"), say("assistant", "Ciao")
CALL = {"role": "assistant", "parts": [{"type": "tool_call", "id": "a", "name": "price", "arguments": "{}"}]}
RESULT = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "a", "result": "4"}]}
BOTH_TURNS = [("Hi", "Hello"), ("Bye", "Ciao")]


@pytest.mark.parametrize("name", ["otel-genai", "openinference"])
def test_spans_may_come_in_any_order_over_many_lines_and_twice(name):
    envelope = json.loads((Path(__file__).parent / "samples" / f"{name}.json").read_text(encoding="utf-8"))
    spans = [s for resource in envelope["resourceSpans"] for scope in resource["scopeSpans"] for s in scope["spans"]]
    lines = [{"resource_spans": [{"scope_spans": [{"spans": [item]}]}]} for item in spans * 2]
    random.Random(1).shuffle(lines)
    assert all(map(is_span_record, lines))
    assert one(*lines) == one(envelope)


def test_start_times_sort_as_numbers():
    second = chat([BYE], CIAO, trace="u") | {"startTimeUnixNano": 10}
    assert texts(one(second, chat([HI], HELLO) | {"startTimeUnixNano": "9"})) == BOTH_TURNS


def test_one_case_for_each_conversation_and_other_spans_are_passed_over():
    http = span({"http.method": "GET"}, trace="web")
    cases = read_spans([chat([HI], HELLO), http, chat([BYE], CIAO, conversation="d", trace="u")])
    assert [(case.id, case.response) for case in cases] == [("c", "Hello"), ("d", "Ciao")]
    with pytest.raises(ValueError, match="none of the 1 spans has GenAI"):
        list(read_spans([http]))


def test_traces_with_no_conversation_id_are_joined_by_their_history():
    first, other, ran, last = read = [
        chat([HI], CALL, conversation=None, trace="1"),
        chat([BYE], CIAO, conversation=None, trace="2"),
        tool(None, trace="3", status={"code": "STATUS_CODE_ERROR"}),
        chat([HI, CALL, RESULT], HELLO, conversation=None, trace="4"),
    ]
    joined, alone = read_spans(read)
    assert (joined, alone) == (one(first, ran, last), one(other))
    assert [(call.result, call.is_error) for call in calls(joined)] == [("4", True)]


def test_a_shortened_history_loses_nothing():
    again = say("user", "Again")
    case = one(chat([HI], HELLO), chat([HI, HELLO, BYE], CIAO, trace="u"), chat([CIAO, again], HELLO, trace="v"))
    assert (texts(case), case.conversation.gaps) == ([*BOTH_TURNS, ("Again", "Hello")], ())


def test_the_same_words_twice_are_two_turns():
    assert texts(one(chat([HI], HELLO), chat([HI, HELLO, HI], HELLO))) == [("Hi", "Hello")] * 2


def test_a_retry_counts_once_and_a_final_failure_is_an_empty_answer():
    failed = {"status": {"code": 2, "message": "overloaded"}}
    case = one(chat([HI], None, **failed), chat([HI], CIAO), chat([HI], HELLO))
    assert (texts(case), case.conversation.gaps) == ([("Hi", "Hello")], ())
    assert texts(one(chat([HI], HELLO), chat([HI, HELLO, BYE], None, **failed))) == [("Hi", "Hello"), ("Bye", "")]


def test_a_sub_agent_keeps_its_name_and_its_prompt_is_not_the_users():
    case = one(
        agent("desk"),
        chat([HI], CALL, parent="desk"),
        tool("4", id="run", parent="desk"),
        agent("clerk", parent="run"),
        chat([say("user", "Price it")], say("assistant", "Four"), "Count.", parent="clerk"),
        chat([HI, CALL, RESULT], HELLO, parent="desk"),
        agent("titler", parent="desk"),
        chat([say("user", "Name this chat")], say("assistant", "Greeting"), "Name.", parent="titler"),
    )
    assert texts(case) == [("Hi", None, "Four", "Hello", None)]
    assert [step.agent for step in case.turn.steps] == ["desk", "clerk", "desk", "titler"]
    assert [(a.name, a.instruction) for a in case.conversation.agents][:2] == [("desk", "Help."), ("clerk", "Count.")]
    assert (case.conversation.system, len(calls(case))) == ("Help.", 1)


def test_a_sub_agent_with_no_span_of_its_own_does_not_take_over_the_answer():
    spans = [agent("desk"), chat([HI], HELLO, parent="desk"), chat([BYE], CIAO, "Name.", parent="desk")]
    spans[-1]["attributes"]["gen_ai.agent.name"] = "titler"
    case = one(*spans)
    assert (texts(case), case.turn.steps[1].reasoning) == ([("Hi", "Hello", None)], "Ciao")


def test_after_a_hand_off_the_second_agent_answers():
    case = one(
        agent("desk"),
        chat([HI], CALL, parent="desk"),
        agent("clerk"),
        chat([HI, CALL, RESULT], HELLO, "Count.", parent="clerk"),
        chat([HI, CALL, RESULT, HELLO, BYE], CIAO, "Count.", trace="u"),
    )
    assert texts(case) == [("Hi", None, "Hello"), ("Bye", "Ciao")]
    assert case.history[0].steps[1].agent == "clerk"


def test_a_helper_call_after_the_answer_is_not_the_answer():
    title = [HI, HELLO, say("user", "Name this chat")]
    case = one(chat([HI], HELLO), chat(title, say("assistant", "Greeting"), "Name."))
    assert (case.prompt, case.response, len(case.conversation.turns)) == ("Hi", "Hello", 1)


def test_a_trace_that_ends_on_a_tool_span():
    assert calls(one(chat([HI], CALL), tool('{"of": 4}')))[0].result == {"of": 4}
    [failed] = calls(one(chat([HI], CALL), tool(None, status={"code": 2, "message": "down"})))
    assert (failed.result, failed.is_error) == ({"error": "down"}, True)
    assert not calls(one(chat([HI], CALL)))[0].answered


def test_missing_content_is_a_gap():
    cut = chat([HI], HELLO)
    cut["attributes"]["gen_ai.input.messages"] = json.dumps([HI])[:-9]
    assert "cut short" in one(cut).conversation.gaps[0]
    assert "not recorded" in one(span({"gen_ai.operation.name": "chat"})).conversation.gaps[0]
    assert "not recorded" in one(chat([HI], CALL), tool(None)).conversation.gaps[0]
    assert "cut short" in one(chat([HI], CALL), tool('{"of": "te')).conversation.gaps[0]
    assert "redacted" in one(llm(["__REDACTED__"], "Hello")).conversation.gaps[0]


def details_event():
    attributes = {"gen_ai.input.messages": [HI], "gen_ai.output.messages": [HELLO]}
    events = [{"name": "gen_ai.client.inference.operation.details", "attributes": attributes}]
    return span({"gen_ai.operation.name": "chat"}, events=events)


def older_events():
    events = [
        {"name": "gen_ai.user.message", "attributes": {"content": "Hi"}},
        {"name": "gen_ai.choice", "attributes": {"message": '{"content": "Hello"}'}},
    ]
    return span({"gen_ai.operation.name": "chat"}, events=events)


def flat_attributes():
    return span(
        {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Hi", "gen_ai.completion.0.content": "Hello"}
    )


def adk_attributes():
    request = {"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]}
    response = {"content": {"role": "model", "parts": [{"text": "Hello"}]}}
    fields = {"llm_request": json.dumps(request), "llm_response": json.dumps(response), "tool_response": "{}"}
    return span({f"gcp.vertex.agent.{name}": value for name, value in fields.items()})


def nested_openinference():
    attributes = {
        "openinference.span.kind": "LLM",
        "llm.input_messages": [{"message.role": "user", "message.content": "Hi"}],
        "llm.output_messages": [{"message.role": "assistant", "message.content": "Hello"}],
    }
    return {
        "context": {"trace_id": "t", "span_id": "s"},
        "start_time": "2026-01-01T00:00:00Z",
        "attributes": attributes,
    }


def agent_span_alone():
    return span({"openinference.span.kind": "AGENT", "input.value": "Hi", "output.value": "Hello"})


@pytest.mark.parametrize(
    "shape", [details_event, older_events, flat_attributes, adk_attributes, nested_openinference, agent_span_alone]
)
def test_other_places_for_content(shape):
    case = one(shape())
    assert (texts(case), case.conversation.gaps) == ([("Hi", "Hello")], ())


def test_indexes_sort_as_numbers():
    words = [str(number) for number in range(12)]
    assert texts(one(llm(words[:-1], words[-1]))) == list(zip(words[::2], words[1::2], strict=True))


def test_dropped_attributes_are_a_gap_unless_earlier_spans_hold_what_was_lost():
    late = {"skip": 1, "droppedAttributesCount": 2}
    assert "lost some of its messages" in one(llm(["Hi", "Hello", "Bye"], "Ciao", **late)).conversation.gaps[0]
    assert one(llm(["Hi", "Hello", "Bye"], "Ciao", skip=2)).conversation.gaps
    case = one(llm(["Hi"], "Hello"), llm(["Hi", "Hello", "Bye"], "Ciao", **late))
    assert (texts(case), case.conversation.gaps) == (BOTH_TURNS, ())


def test_a_call_in_both_contents_and_tool_calls_counts_once():
    model = llm(["Hi"], None)
    for place in ("contents", "tool_calls"):
        prefix = f"llm.output_messages.0.message.{place}.0."
        model["attributes"] |= {prefix + "tool_call.id": "a", prefix + "tool_call.function.name": "price"}
    model["attributes"]["llm.output_messages.0.message.contents.0.message_content.type"] = "tool_use"
    assert [call.name for call in calls(one(model))] == ["price"]


def test_retrieved_documents_are_evidence_and_context():
    found = {"openinference.span.kind": "RETRIEVER", "retrieval.documents.0.document.content": "Open at 9."}
    case = one(span(found), llm(["When?"], "At 9."))
    assert (texts(case), case.context) == ([("When?", None, "At 9.")], ("Open at 9.",))
    assert [(call.result, call.built_in) for call in calls(case)] == [(["Open at 9."], True)]
