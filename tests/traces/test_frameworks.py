"""What agent frameworks write. samples/frameworks was recorded from the real libraries by the scripts beside it."""

import json
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

import rubricate
from rubricate.core.conversation import Media, Tool
from rubricate.data.cases import read_cases
from rubricate.data.traces import read_trace

SAMPLES = Path(__file__).parent / "samples"
SORRY = "Sorry, the 14:20 is sold out."
HI = {"role": "user", "content": "Hi"}


def load(name):
    return json.loads((SAMPLES / "frameworks" / f"{name}.json").read_text(encoding="utf-8"))


def read(name):
    [case] = read_cases(SAMPLES / name)
    return case


def calls(case):
    return [call for _, step in case.conversation.numbered_steps() for call in step.calls]


def assert_is_the_ferry_story(case, response=SORRY):
    [first] = case.history
    assert (first.user, first.steps[-1].text) == ("When is the next ferry to Orsa?", "It leaves at 14:20.")
    assert (case.prompt, case.response) == ("Book 2 seats.", response)
    assert [(call.name, call.arguments, call.is_error) for call in calls(case)] == [
        ("next_ferry", {"island": "Orsa"}, False),
        ("book", {"time": "14:20", "seats": 2}, True),
    ]
    assert calls(case)[0].result == {"departs": "14:20"}
    assert (case.conversation.gaps, case.app_error) == ((), None)
    assert all("no tool list" in note for note in case.conversation.notes)


@pytest.mark.parametrize(
    "name",
    [
        *(f"frameworks/{name}" for name in ("openai-agents", "pydantic-ai", "pydantic-ai.result", "strands")),
        *(f"frameworks/{name}" for name in ("smolagents", "smolagents.result", "vercel", "vercel.ui")),
        *(f"logs/{name}-messages" for name in ("strands", "pydantic-ai", "smolagents")),
        "logs/adk-session-status-error",
    ],
)
def test_dumps(name):
    assert_is_the_ferry_story(read(f"{name}.json"))


def test_a_typed_answer_is_the_response_and_no_call():
    assert_is_the_ferry_story(read("frameworks/pydantic-ai.typed.json"), '{"booked":false}')


def test_an_answer_that_the_framework_refused_is_not_graded():
    refusal = {"kind": "request", "parts": [{"part_kind": "retry-prompt", "content": "Too short"}]}
    [case] = read_trace([*load("pydantic-ai"), refusal])
    assert "Too short" in case.app_error


def test_a_run_that_ran_out_of_turns():
    case = read("frameworks/openai-agents.max-turns.json")
    assert (case.prompt, case.response) == ("Book 2 seats.", "")
    assert "runs out of turns" in case.app_error


@pytest.mark.parametrize("name", ["smolagents.code", "smolagents.code-result"])
def test_an_agent_that_writes_code(name):
    case = read(f"frameworks/{name}.json")
    assert (case.prompt, case.response, case.conversation.gaps) == ("Book 2 seats.", SORRY, ())
    assert [(call.name, call.arguments) for call in calls(case) if not call.built_in] == [
        ("next_ferry", {"island": "Orsa"}),
        ("book", {"time": "14:20", "seats": 2}),
    ]
    assert ["sold out" in call.result for call in calls(case) if call.is_error] == [True]


def test_a_saved_strands_result_says_what_it_lacks():
    case = read("frameworks/strands.result.json")
    assert case.response == SORRY
    assert any("agent.messages" in note for note in case.conversation.notes)


def test_text_under_value():
    assert read("logs/value-parts.jsonl").response == "Basil."


def test_bedrocks_and_vercels_calls_are_calls():
    result = rubricate.evaluate(SAMPLES / "logs/other-call-parts.jsonl", ["general_quality"])
    assert result.to_pandas().filter(like="score").iloc[:, 0].tolist() == [0, 0]
    for case in read_cases(SAMPLES / "logs/other-call-parts.jsonl"):
        assert [(call.name, call.arguments, call.result) for call in calls(case)] == [
            ("delete_booking", {"id": 4}, {"deleted": True})
        ]
        assert case.response == "It is at eight."


def test_a_converse_request_and_its_response():
    content = [
        {"image": {"format": "png", "source": {"bytes": "cGl4"}}},
        {"video": {"format": "mp4", "source": {"s3Location": {"uri": "s3://a/b.mp4"}}}},
        {"document": {"format": "txt", "name": "hours", "source": {"text": "Open at 9."}}},
        {"guardContent": {"text": {"text": "When?"}}},
        {"cachePoint": {"type": "default"}},
    ]
    request = {
        "modelId": "m",
        "system": [{"text": "Be brief."}],
        "toolConfig": {"tools": [{"toolSpec": {"name": "book", "inputSchema": {"json": {"type": "object"}}}}]},
        "messages": [{"role": "user", "content": content}],
    }
    reply = [{"reasoningContent": {"reasoningText": {"text": "Hm", "signature": "s"}}}, {"text": "At 9."}]
    response = {"output": {"message": {"role": "assistant", "content": reply}}, "stopReason": "end_turn"}
    [case] = read_trace({"request": request, "response": response})
    assert (case.prompt, case.response, case.answer.reasoning, case.context) == (
        "When?",
        "At 9.",
        "Hm",
        ("Open at 9.",),
    )
    assert case.turn.media == (Media("image/png", b"pix"), Media("video/mp4", uri="s3://a/b.mp4"))
    conversation = case.conversation
    assert (conversation.system, conversation.tools) == ("Be brief.", (Tool("book", "", {"type": "object"}),))
    assert conversation.gaps == conversation.notes == ()


def test_vercels_older_ui_message_counts_its_call_once():
    call = {"state": "result", "toolCallId": "c", "toolName": "book", "args": {"seats": 2}, "result": "ok"}
    parts = [{"type": "tool-invocation", "toolInvocation": call}, {"type": "text", "text": "Done."}]
    for fields in ({"parts": parts}, {}):
        [case] = read_trace([HI, {"role": "assistant", "content": "Done.", "toolInvocations": [call], **fields}])
        assert [(one.name, one.arguments, one.result) for one in calls(case)] == [("book", {"seats": 2}, "ok")]
        assert (case.response, case.conversation.gaps) == ("Done.", ())


# Stand-ins with the attributes that are read. record_frameworks.py checks the libraries' own objects.


@dataclass
class AgentsResult:
    final_output: str
    last_agent: object

    def to_input_list(self):
        return load("openai-agents")


@dataclass
class PydanticResult:
    output: str

    def all_messages(self):
        return load("pydantic-ai")


@dataclass
class RunResult:
    steps: list


@dataclass
class AgentResult:
    message: dict
    metrics: object
    stop_reason: str = "end_turn"


def agent(*names):
    tools = [SimpleNamespace(name=name, description="", params_json_schema={}) for name in names]
    return SimpleNamespace(instructions="Sell tickets.", tools=tools)


@pytest.mark.parametrize(
    "result",
    [AgentsResult(SORRY, agent("book")), PydanticResult(SORRY), RunResult(load("smolagents.result")["steps"])],
)
def test_result_objects(result):
    for [case] in (read_trace(result), read_cases([result]), read_cases([{"id": "a", "response": result}])):
        assert_is_the_ferry_story(case)


def test_only_a_whole_tool_list_is_taken_from_an_agent():
    [whole], [part] = (read_trace(AgentsResult(SORRY, one)) for one in (agent("book", "next_ferry"), agent("book")))
    assert (len(whole.conversation.tools), part.conversation.tools) == (2, None)
    assert whole.conversation.system == "Sell tickets."


def test_a_strands_result_has_the_calls_of_its_own_turn():
    messages = [message for index, message in enumerate(load("strands")) if index not in (0, 4)]
    traces = [SimpleNamespace(message=message, children=[]) for message in messages]
    result = AgentResult(messages[-1], SimpleNamespace(traces=traces))
    [case] = read_cases([{"prompt": "Book 2 seats.", "response": result}])
    assert (case.prompt, case.response) == ("Book 2 seats.", SORRY)
    assert [(call.name, call.is_error) for call in calls(case)] == [("book", True)]


def test_a_target_can_return_a_result_object():
    rows = [{"prompt": "Book 2 seats.", "reference": SORRY}]
    result = rubricate.evaluate(rows, ["exact_match"], target=lambda prompt: AgentsResult(SORRY, agent("book")))
    assert result.to_pandas().filter(like="score").iloc[:, 0].tolist() == [1]
