import http.server
import threading

import pytest

from rubricate.core.case import Case
from rubricate.core.conversation import Conversation, Step, Tool, ToolCall, Turn
from rubricate.metrics.checks import describe_check, run_check, validate_check
from rubricate.metrics.checks.declarations import check_calls

PRICE = Tool(
    "price",
    parameters={
        "type": "object",
        "properties": {
            "item": {"type": "string"},
            "count": {"type": "integer", "nullable": True},
            "size": {"enum": ["small", "large"]},
        },
        "required": ["item"],
        "additionalProperties": False,
    },
)
TEA, JAM, PAY = ToolCall("price", {"item": "tea", "count": 1}), ToolCall("price", {"item": "jam"}), ToolCall("pay", {})


def call_faults(conversation):
    return list(check_calls(conversation).faults)


def trace(*steps, tools=(PRICE,)):
    return Conversation((Turn("Go on.", tuple(Step(calls=tuple(calls)) for calls in steps)),), tools=tools)


def price(item):
    return {"name": "price", "arguments": {"item": item}}


@pytest.mark.parametrize(
    ("check", "steps", "passed"),
    [
        ({"kind": "tool_called", **price("tea")}, [[JAM, TEA]], True),
        ({"kind": "tool_called", **price("tea")}, [[JAM]], False),
        ({"kind": "tool_called", "name": "price", "arguments": {"count": 1.0}}, [[TEA]], True),
        ({"kind": "tool_called", "name": "price", "arguments": {"count": True}}, [[TEA]], False),
        ({"kind": "tool_called", "name": "price", "max": 1}, [[TEA], [TEA]], False),
        ({"kind": "tool_called", "name": "price", "max": 1}, [], False),
        ({"kind": "tool_called", "min": 0, "max": 1}, [], True),
        ({"kind": "tool_not_called", "name": "pay"}, [[TEA]], True),
        ({"kind": "tool_not_called"}, [[TEA]], False),
        ({"kind": "tool_calls", "calls": [price("tea"), price("jam")]}, [[JAM, TEA]], True),
        ({"kind": "tool_calls", "calls": [price("tea"), price("jam")]}, [[TEA, TEA]], False),
        ({"kind": "tool_calls", "calls": ["price", price("tea")]}, [[TEA]], False),
        ({"kind": "tool_calls", "calls": ["price", price("tea")]}, [[TEA, JAM]], True),
        ({"kind": "tool_order", "calls": ["price", "pay"]}, [[TEA], [JAM], [PAY]], True),
        ({"kind": "tool_order", "calls": ["price", "pay"]}, [[TEA, PAY]], False),
        ({"kind": "tool_order", "calls": ["price", "pay"]}, [[PAY], [TEA], [PAY]], False),
        ({"kind": "tool_order", "calls": ["price", "pay", "price"]}, [[TEA], [PAY], [JAM]], True),
        ({"kind": "tool_order", "calls": ["price", "pay", "price"]}, [[TEA, JAM], [PAY], [JAM]], True),
        ({"kind": "tool_order", "calls": ["price", "price"]}, [[TEA]], False),
        ({"kind": "calls_valid"}, [[TEA]], True),
        ({"kind": "calls_valid"}, [[PAY]], False),
    ],
)
def test_tool_checks(check, steps, passed):
    assert run_check(check, Case(trace(*steps))).passed is passed
    assert describe_check(check)


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        (PAY, "no tool of this name"),
        (ToolCall("price"), "'item' is a required property"),
        (ToolCall("price", {"item": "tea", "count": "2"}), "count: '2' is not of type 'integer'"),
        (ToolCall("price", {"item": "tea", "size": "huge"}), "size: 'huge' is not one of"),
        (ToolCall("price", {"item": "tea", "colour": "red"}), "'colour' was unexpected"),
        (ToolCall("price", '{"item": [1,'), "not valid JSON"),
        (ToolCall("price", "[1]"), "not a JSON object"),
    ],
)
def test_a_fault_names_its_step_and_cause(call, problem):
    (fault,) = call_faults(trace([TEA], [call]))
    assert (fault.step, fault.tool) == (2, call.name)
    assert problem in fault.problem


def test_a_result_points_to_its_steps():
    case = Case(trace([PAY], [JAM], [TEA]))
    assert run_check({"kind": "tool_called", "name": "price"}, case).steps == (2, 3)
    assert run_check({"kind": "tool_order", "calls": [price("tea"), "pay"]}, case).steps == (1, 3)
    assert run_check({"kind": "calls_valid"}, case).steps == (1,)


def test_sound_calls_have_no_faults():
    calls = [
        ToolCall("price", {"item": "tea", "count": None}),
        ToolCall("web_search", "tea", built_in=True),
        ToolCall("shell", "ls -l"),
    ]
    assert call_faults(trace(calls, tools=(PRICE, Tool("shell")))) == []


def test_without_declarations_only_unreadable_arguments_are_found():
    assert [fault.step for fault in call_faults(trace([PAY], [ToolCall("pay", "{")], tools=None))] == [2]
    assert "no tool list" in run_check({"kind": "calls_valid"}, Case(trace([PAY], tools=None))).measured


@pytest.mark.parametrize(
    "count",
    [
        {"type": "float"},
        {"enum": [2, 3], "default": 1},
        {"type": "integer", "enum": ["1", "2"]},
        {"type": "string", "pattern": "("},
        {"$ref": "#/$defs/absent"},
        {"$ref": "#/properties/count"},
        {"$ref": "#/type"},
    ],
)
def test_a_malformed_declaration_is_not_the_agents_fault(count):
    tool = Tool("price", parameters={"type": "object", "properties": {"count": count}})
    assert call_faults(trace([TEA], tools=(tool,))) == []


def test_a_remote_reference_is_never_fetched():
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        schema = {"$ref": f"http://127.0.0.1:{server.server_port}/schema.json"}
        try:
            assert call_faults(trace([TEA], tools=(Tool("price", parameters=schema),))) == []
            with pytest.raises(ValueError, match="never fetched"):
                validate_check({"kind": "json", "schema": schema})
        finally:
            server.shutdown()
    assert asked == []
