"""Rows: what counts as a trace, requests beside responses, Google's columns and ADK's files."""

import json

import pytest

from rubricate.core.conversation import Agent
from rubricate.data.traces import read_trace

HI = {"role": "user", "content": "Hi"}
HELLO = {"role": "assistant", "content": "Hello"}
COMPLETION = {"choices": [{"message": {"content": "Hello"}}]}
CANDIDATES = {"candidates": [{"content": {"role": "model", "parts": [{"text": "Hello"}]}}]}
FERRY = {"name": "next_ferry", "parameters": {"type": "OBJECT"}}


def one(value, **options):
    [case] = read_trace(value, **options)
    return case


def texts(case):
    return [(turn.user, *(step.text for step in turn.steps)) for turn in case.conversation.turns]


def content(text):
    return {"parts": [{"text": text}]}


def event(author, text, **fields):
    return {"author": author, "content": content(text), **fields}


LOOK_UP = [
    {"author": "harbour", "content": {"role": "model", "parts": [{"function_call": {"name": "next_ferry"}}]}},
    {
        "author": "harbour",
        "content": {"role": "user", "parts": [{"function_response": {"name": "next_ferry", "response": {"at": "9"}}}]},
    },
]


@pytest.mark.parametrize("cell", ["Hi", "[draft] Hi", '{"a": 1}', "", None, 3, ["a", "b"], [{"name": "launch"}], []])
@pytest.mark.parametrize("name", ["input", "contents", "request", "messages", "events", "output", "body", "choices"])
def test_a_plain_row_with_a_traces_column_name_is_no_trace(name, cell):
    assert read_trace({"prompt": "Hi", "response": "Hello", name: cell}) is None


def test_the_override_reads_what_is_ambiguous_and_refuses_what_does_not_fit():
    assert texts(one({"input": "Hi", "response": "Hello"}, format="openai-responses")) == [("Hi", "Hello")]
    with pytest.raises(ValueError, match="has no `contents`"):
        read_trace({"messages": [HI]}, format="gemini")
    with pytest.raises(ValueError, match="the formats are google, "):
        read_trace({}, format="nonesuch")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"messages": [HI, "Hello"]}, "message 2: a message should be an object"),
        ({"messages": [HI, {"content": "Hello"}]}, "message 2: it has no role"),
        ({"messages": [HI, HELLO | {"tool_calls": 3}]}, "`tool_calls` should be a list"),
        ({"messages": json.dumps([HI, HELLO])[:-9]}, "`messages` is not valid JSON, or was cut short"),
        ({"prompt": "Hi", "intermediate_events": "[{"}, "`intermediate_events` is not valid JSON"),
    ],
)
def test_a_broken_trace_names_the_cause(row, cause):
    with pytest.raises(ValueError, match=cause):
        read_trace(row)


@pytest.mark.parametrize(
    "row",
    [
        {"request": {"messages": [HI]}, "response": COMPLETION},
        {"request": {"messages": [HI]}, "response": "Hello"},
        {"request": json.dumps({"messages": [HI]}), "response": json.dumps(COMPLETION)},
        {"request": {"contents": [content("Hi")]}, "response": CANDIDATES},
        {"request": {"contents": [content("Hi")]}, "response": "Hello"},
        {"request": {"model": "m", "input": "Hi"}, "response": {"output": [HELLO]}},
        {"request": {"messages": [HI]}, "response": HELLO | {"type": "message"}},
        {"custom_id": "7", "body": {"messages": [HI]}, "response": {"status_code": 200, "body": COMPLETION}},
        {"messages": [HI], "response": "Hello"},
        {"messages": [HI, HELLO], "response": "Hello\n"},
        {"messages": [HI, HELLO], "response": COMPLETION},
        {"messages": [HI, HELLO], "response": ""},
        {"messages": repr([HI, HELLO])},
    ],
)
def test_a_request_and_its_response(row):
    case = one(row)
    assert (texts(case), case.awaits_response, case.reference) == ([("Hi", "Hello")], False, None)


def test_an_answer_in_json_stays_the_answer():
    assert (
        one({"messages": [HI], "response": '{"type": "ai", "content": "x"}'}).response
        == '{"type": "ai", "content": "x"}'
    )


def test_messages_that_are_only_the_history():
    case = one({"messages": [HI, HELLO], "prompt": "Bye", "response": "Ciao"})
    assert texts(case) == [("Hi", "Hello"), ("Bye", "Ciao")]


def test_a_request_that_ends_with_the_model_gives_the_reference():
    case = one({"request": {"messages": [HI, HELLO]}, "response": "Hey"})
    assert (texts(case), case.reference) == ([("Hi", "Hey")], "Hello")


def test_no_response_is_not_an_empty_one():
    assert one({"messages": [HI]}).awaits_response
    assert one({"request": {"messages": [HI, HELLO, HI]}}).awaits_response
    assert one({"history": [HI, HELLO], "prompt": "Bye", "developer_instruction": "Be brief."}).awaits_response
    assert texts(one({"messages": [HI], "response": ""})) == [("Hi", "")]


@pytest.mark.parametrize(
    "outcome",
    [
        {"response": {"status_code": 500, "body": {"error": {"message": "boom"}}}},
        {"response": None, "error": {"message": "boom"}},
        {"response": {"promptFeedback": {"blockReason": "SAFETY"}}},
        {"response": {"candidates": [{"finishReason": "SAFETY"}]}},
    ],
)
def test_a_failed_request_never_has_an_earlier_answer_graded_in_its_place(outcome):
    case = one({"request": {"messages": [HI, HELLO, {"role": "user", "content": "Bye"}]}, **outcome})
    assert (case.prompt, case.response, case.awaits_response) == ("Bye", "", False)
    assert "gave no answer" in case.conversation.notes[0]


def test_openai_batch_output():
    case = one({"id": "batch_req_1", "custom_id": "7", "response": {"status_code": 200, "body": COMPLETION}})
    assert (case.id, texts(case)) == ("7", [(None, "Hello")])


def test_observability_rows():
    def line(role, text):
        return json.dumps({"role": role, "parts": [{"type": "text", "content": text}]})

    request = "\n".join([line("user", "Hi"), line("assistant", "Hello"), line("user", "Bye")])
    row = {"request": request, "response": line("assistant", "Ciao"), "system_instruction": line("system", "Be brief.")}
    case = one(row | {"format": "observability"})
    assert (texts(case), case.conversation.system) == ([("Hi", "Hello"), ("Bye", "Ciao")], "Be brief.")


@pytest.mark.parametrize("write", [lambda value: value, json.dumps])
@pytest.mark.parametrize(
    "configuration",
    [
        {"developer_instruction": "Look it up.", "tool_declarations": [{"function_declarations": [FERRY]}]},
        {"developerInstruction": "Look it up.", "toolDeclarations": [FERRY]},
        {"agent_info": {"name": "harbour", "instruction": "Look it up.", "tool_declarations": [FERRY]}},
        {"agentInfo": {"agents": {"harbour": {"instruction": "Look it up.", "tools": [FERRY]}}}},
    ],
)
def test_googles_flat_columns(configuration, write):
    row = {
        "history": [HI, HELLO],
        "prompt": "When?",
        "response": "At 9.",
        "intermediate_events": LOOK_UP,
    } | configuration
    case = one({name: cell if isinstance(cell, str) else write(cell) for name, cell in row.items()})
    assert texts(case) == [("Hi", "Hello"), ("When?", None, "At 9.")]
    assert case.turn.steps[0].calls[0].result == {"at": "9"}
    assert (case.conversation.system, case.conversation.tools[0].parameters) == ("Look it up.", {"type": "object"})


@pytest.mark.parametrize("response", ["", "Hello"])
def test_a_flat_rows_response_is_kept_though_empty_or_said_before(response):
    row = {"history": [HI, HELLO], "prompt": "Again", "response": response, "developer_instruction": "Greet."}
    assert texts(one(row)) == [("Hi", "Hello"), ("Again", response)]


@pytest.mark.parametrize("name", ["agent_data", "agent_eval_data", "agentEvalData"])
def test_agent_data_keeps_sub_agents(name):
    agents = {
        "harbour": {"instruction": "Look it up.", "tools": [{"function_declarations": [FERRY]}]},
        "desk": {"instruction": "Delegate.", "subAgents": ["harbour"]},
    }
    turns = [
        {"turn_index": 1, "events": [event("user", "When?"), *LOOK_UP, event("desk", "At 9.")]},
        {"turn_index": 0, "events": [event("user", "Hi"), event("model", "Hello")]},
    ]
    case = one({name: {"agents": agents, "turns": turns}, "response": content("")})
    assert texts(case) == [("Hi", "Hello"), ("When?", None, "At 9.")]
    assert [step.agent for step in case.turn.steps] == ["harbour", "desk"]
    assert case.conversation.system == "Delegate."
    assert case.conversation.agents == (
        Agent("harbour", "Look it up.", tools=("next_ferry",)),
        Agent("desk", "Delegate.", sub_agents=("harbour",)),
    )


def test_adk_sessions_skip_chunks_and_honour_rewinds():
    events = [
        event("user", "Hi", invocationId="1"),
        event("desk", "Hel", invocationId="1", partial=True),
        event("desk", "Hello", invocationId="1"),
        event("user", "Oops", invocationId="2"),
        event("desk", "Undone", invocationId="2"),
        {"author": "user", "invocationId": "3", "actions": {"rewindBeforeInvocationId": "2"}},
        event("user", "Bye", invocationId="4"),
        {"author": "desk", "invocationId": "4", "errorCode": "UNAVAILABLE"},
        event("desk", "Ciao", invocationId="4"),
        {"author": "desk", "invocationId": "4"},
    ]
    case = one({"id": "s", "events": events})
    assert (case.id, texts(case), case.conversation.gaps) == ("s", [("Hi", "Hello"), ("Bye", "Ciao")], ())
    assert texts(one({"events": events[:-2]}))[-1] == ("Bye", "")
    assert one({"events": events[:2]}).conversation.gaps


def rubric(text, **fields):
    return {"rubricId": text, "rubricContent": {"textProperty": text}, **fields}


EVALSET = {
    "evalCases": [
        {
            "evalId": "a",
            "rubrics": [rubric("Polite")],
            "conversation": [
                {"userContent": content("Hi"), "finalResponse": content("Hello")},
                {
                    "userContent": content("When?"),
                    "finalResponse": content("At 9."),
                    "rubrics": [rubric("Looks it up", type="TOOL_USE_QUALITY")],
                    "intermediateData": {
                        "toolUses": [{"name": "next_ferry", "args": {}}],
                        "toolResponses": [{"name": "next_ferry", "response": {"at": "9"}}],
                        "intermediateResponses": [["harbour", [{"text": "Looking."}]]],
                    },
                },
            ],
        },
        {"evalId": "b", "conversationScenario": {"startingPrompt": "Hi"}},
    ]
}


def test_an_eval_set_is_read_only_once_the_user_says_what_it_is():
    with pytest.raises(ValueError, match=r"adk_evalset='run'.*adk_evalset='reference'"):
        read_trace(EVALSET)


def test_an_eval_set_as_the_run():
    case, scenario = read_trace(EVALSET, adk_evalset="run")
    assert (case.id, texts(case)) == ("a", [("Hi", "Hello"), ("When?", "Looking.", None, "At 9.")])
    assert case.turn.steps[1].calls[0].result == {"at": "9"}
    groups = {name: [rubric.description for rubric in group] for name, group in case.rubric_groups.items()}
    assert groups == {"adk_rubrics": ["Polite"], "TOOL_USE_QUALITY": ["Looks it up"]}
    assert "no transcript" in scenario.conversation.gaps[0]


def test_an_eval_set_as_the_reference():
    case, _ = read_trace(EVALSET, adk_evalset="reference")
    assert (texts(case), case.reference, case.awaits_response) == ([("Hi", "Hello"), ("When?",)], "At 9.", True)


def test_the_old_eval_set_layout():
    turns = [
        {
            "query": "When?",
            "expected_tool_use": [{"tool_name": "ferry", "tool_input": {"to": "Orsa"}}],
            "reference": "9",
        }
    ]
    for value in (turns, [{"name": "a", "data": turns}]):
        case = one(value, adk_evalset="run")
        assert (case.response, case.turn.steps[0].calls[0].arguments) == ("9", {"to": "Orsa"})
