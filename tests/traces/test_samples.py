"""One conversation, written in every format, reads the same."""

import json
from pathlib import Path

import pytest

from rubricate.data.traces import TRACE_KEYS, read_trace

SAMPLES = Path(__file__).parent / "samples"

# For each file: its format, and what that format has no place for.
FILES = {
    "openai-chat": ("openai-chat", {"reasoning"}),
    "openai-chat.request-response": ("openai-chat", {"reasoning"}),
    "openai-chat.results-swapped": ("openai-chat", {"reasoning"}),
    "openai-responses": ("openai-responses", set()),
    "anthropic": ("anthropic", set()),
    "gemini": ("gemini", set()),
    "otel-genai": ("otel-genai", set()),
    "openinference": ("openinference", set()),
    "adk-evalset": ("adk-evalset", set()),
    "adk-session": ("adk-session", {"system", "tools"}),
    "langchain": ("langchain", {"tools"}),
    "langchain.model-dump": ("langchain", {"tools"}),
}


def load(name):
    return json.loads((SAMPLES / f"{name}.json").read_text(encoding="utf-8"))


def outline(conversation):
    def call(c):
        return {"id": c.id, "name": c.name, "arguments": c.arguments, "result": c.result, "is_error": c.is_error}

    def step(s):
        return {"reasoning": s.reasoning, "text": s.text, "calls": [call(c) for c in s.calls]}

    return {
        "system": conversation.system,
        "tools": conversation.tools
        and [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in conversation.tools],
        "turns": [{"user": turn.user, "steps": [step(s) for s in turn.steps]} for turn in conversation.turns],
    }


def expected(lacks=()):
    wanted = load("expected") | dict.fromkeys({"system", "tools"} & set(lacks))
    if "reasoning" in lacks:
        wanted["turns"][0]["steps"][0]["reasoning"] = None
    return wanted


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("name", FILES)
def test_every_sample_reads_to_the_same_conversation(name, named):
    format, lacks = FILES[name]
    value = load(name)
    [case] = read_trace(value, format=format if named else None, adk_evalset="run")
    assert outline(case.conversation) == expected(lacks)
    assert not case.conversation.gaps
    assert not case.awaits_response
    assert ["no tool list" in note for note in case.conversation.notes] == [True] * ("tools" in lacks)
    assert isinstance(value, list) or not TRACE_KEYS.isdisjoint(value)
    assert value == load(name)


def test_the_user_can_supply_what_a_format_lacks():
    wanted = expected()
    row = load("adk-session") | {"developer_instruction": wanted["system"], "tool_declarations": wanted["tools"]}
    [case] = read_trace(row)
    assert outline(case.conversation) == wanted
    assert not case.conversation.notes


@pytest.mark.parametrize("name", ["opentelemetry-events", "opentelemetry-attributes", "openinference"])
@pytest.mark.parametrize("export", ["otlp", "sdk"])
def test_traces_recorded_by_real_instrumentation(name, export):
    lines = (SAMPLES / "recorded" / f"{name}.{export}.jsonl").read_text(encoding="utf-8").splitlines()
    [case] = read_trace([json.loads(line) for line in lines])
    lacks = {"reasoning"} if case.conversation.tools else {"reasoning", "tools"}
    assert outline(case.conversation) == expected(lacks)
    assert not case.conversation.gaps
    assert case.conversation.tools or name != "openinference"


def test_a_real_trace_without_content_capture_says_so():
    lines = (SAMPLES / "recorded" / "opentelemetry-no-content.otlp.jsonl").read_text(encoding="utf-8").splitlines()
    cases = read_trace([json.loads(line) for line in lines])
    assert cases
    assert all("content was not recorded" in case.conversation.gaps[0] for case in cases)
