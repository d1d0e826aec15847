"""Runs the ferry agent in a real framework on a scripted model, saves its dumps, and checks its live objects.

Run it in an environment of its own, with rubricate, openai-agents 0.30.0, pydantic-ai-slim 2.85.0,
strands-agents 1.72.0 and smolagents 1.26.0. Nothing is sent anywhere.

    python record_frameworks.py openai-agents | pydantic-ai | strands | smolagents
"""

import json
import os
import sys
from pathlib import Path

from ferry import BOOK, FIRST, LEAVES, LOOK_UP, SCRIPT, SECOND, SORRY, SYSTEM, book, next_ferry

from rubricate.data.traces import read_trace

os.environ |= {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
}


def save(name, value):
    text = json.dumps(value, separators=(",", ":"), default=str)
    (Path(__file__).parent / "frameworks" / f"{name}.json").write_text(text + "\n", encoding="utf-8")


def check(live, prompt=SECOND, response=SORRY, calls=(("next_ferry", False), ("book", True))):
    [case] = read_trace(live)
    made = tuple((call.name, call.is_error) for _, step in case.conversation.numbered_steps() for call in step.calls)
    found = (case.prompt, case.response, made, case.conversation.gaps, case.app_error)
    assert found == (prompt, response, calls, (), None), found
    print("read", type(live).__name__, case.conversation.notes)


def check_unanswered(live):
    [case] = read_trace(live)
    assert (case.prompt, case.response, bool(case.app_error)) == (SECOND, "", True), case
    print("read", type(live).__name__, case.app_error)


def openai_agents():
    from agents import Agent, MaxTurnsExceeded, Model, ModelResponse, Runner, Usage, function_tool
    from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

    class Scripted(Model):
        def __init__(self, script):
            self.script = enumerate(script, 1)

        async def get_response(self, *args, **kwargs):
            number, step = next(self.script)
            if isinstance(step, str):
                text = ResponseOutputText(type="output_text", text=step, annotations=[])
                item = ResponseOutputMessage(
                    id=f"msg_{number}", type="message", role="assistant", status="completed", content=[text]
                )
            else:
                item = ResponseFunctionToolCall(
                    type="function_call", call_id=f"call_{number}", name=step[0], arguments=json.dumps(step[1])
                )
            return ModelResponse(output=[item], usage=Usage(), response_id=None)

        def stream_response(self, *args, **kwargs):
            raise NotImplementedError

    def run(script, max_turns=10, **options):
        tools = [function_tool(next_ferry), function_tool(book)]
        agent = Agent("ferry", instructions=SYSTEM, tools=tools, model=Scripted(script), **options)
        history = Runner.run_sync(agent, FIRST).to_input_list()
        return Runner.run_sync(agent, [*history, {"role": "user", "content": SECOND}], max_turns=max_turns)

    result = run(SCRIPT)
    save("openai-agents", result.to_input_list())
    yield result
    yield result.to_input_list()
    stopped = run(SCRIPT, tool_use_behavior={"stop_at_tool_names": ["book"]})
    check(stopped, response=stopped.final_output)
    desk = Agent("desk", model=Scripted([SORRY]))
    handed = run([LOOK_UP, LEAVES, ("transfer_to_desk", {})], handoffs=[desk])
    check(handed, calls=(("next_ferry", False), ("transfer_to_desk", False)))
    try:
        run([LOOK_UP, LEAVES, BOOK, BOOK, BOOK], max_turns=2)
    except MaxTurnsExceeded as error:
        items = [*error.run_data.input, *(item.to_input_item() for item in error.run_data.new_items)]
    save("openai-agents.max-turns", items)
    check_unanswered(items)


def pydantic_ai():
    from pydantic import BaseModel, TypeAdapter
    from pydantic_ai import Agent, AgentRunResult, ModelResponse, ModelRetry, TextPart, ToolCallPart
    from pydantic_ai import capture_run_messages as capture
    from pydantic_ai.models.function import FunctionModel

    def book(time: str, seats: int) -> str:
        raise ModelRetry("sold out")

    def run(script, **options):
        steps = enumerate(script, 1)

        def reply(messages, info):
            number, step = next(steps)
            return ModelResponse([TextPart(step) if isinstance(step, str) else ToolCallPart(*step, f"call_{number}")])

        agent = Agent(FunctionModel(reply), instructions=SYSTEM, tools=[next_ferry, book])
        history = agent.run_sync(FIRST).all_messages()
        with capture() as messages:
            try:
                return agent.run_sync(SECOND, message_history=history, **options)
            except RuntimeError:
                return messages

    class Outcome(BaseModel):
        booked: bool

    result = run(SCRIPT)
    save("pydantic-ai", json.loads(result.all_messages_json()))
    save("pydantic-ai.result", TypeAdapter(AgentRunResult[str]).dump_python(result, mode="json"))
    yield result
    yield result.all_messages()
    typed = run([*SCRIPT[:3], ("final_result", {"booked": False})], output_type=Outcome)
    save("pydantic-ai.typed", json.loads(typed.all_messages_json()))
    check(typed, response='{"booked":false}')
    check_unanswered(run([LOOK_UP, LEAVES, BOOK, BOOK, BOOK]))


def strands():
    from strands import Agent, tool
    from strands.models import Model

    class Scripted(Model):
        script = enumerate(SCRIPT, 1)

        def update_config(self, **config):
            pass

        def get_config(self):
            return {}

        def structured_output(self, *args, **kwargs):
            raise NotImplementedError

        async def stream(self, *args, **kwargs):
            number, step = next(self.script)
            yield {"messageStart": {"role": "assistant"}}
            if isinstance(step, str):
                yield {"contentBlockDelta": {"delta": {"text": step}}}
            else:
                yield {"contentBlockStart": {"start": {"toolUse": {"name": step[0], "toolUseId": f"call_{number}"}}}}
                yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(step[1])}}}}
            yield {"contentBlockStop": {}}
            yield {"messageStop": {"stopReason": "end_turn" if isinstance(step, str) else "tool_use"}}

    agent = Agent(Scripted(), tools=[tool(next_ferry), tool(book)], system_prompt=SYSTEM, callback_handler=None)
    agent(FIRST)
    result = agent(SECOND)
    save("strands", agent.messages)
    save("strands.result", result.to_dict())
    yield agent.messages
    check(result, prompt=None, calls=(("book", True),))


def smolagents():
    from smolagents import ChatMessage, CodeAgent, Model, ToolCallingAgent, tool
    from smolagents.models import ChatMessageToolCall, ChatMessageToolCallFunction

    class Scripted(Model):
        def __init__(self, writes_code):
            super().__init__()
            self.script, self.writes_code = enumerate(SCRIPT, 1), writes_code

        def generate(self, messages, **kwargs):
            number, step = next(self.script)
            name, arguments = ("final_answer", {"answer": step}) if isinstance(step, str) else step
            if self.writes_code:
                return ChatMessage("assistant", f"Thought: I need {name}.\n<code>{name}(**{arguments})</code>")
            call = ChatMessageToolCall(ChatMessageToolCallFunction(arguments, name), f"call_{number}", "function")
            return ChatMessage("assistant", tool_calls=[call])

    def run(kind):
        agent = kind([tool(next_ferry), tool(book)], Scripted(kind is CodeAgent), verbosity_level=-1)
        agent.prompt_templates["system_prompt"] = SYSTEM
        agent.run(FIRST)
        return agent, agent.run(SECOND, reset=False, return_full_result=True)

    def dump(agent):
        return [json.loads(message.model_dump_json()) for message in agent.write_memory_to_messages()]

    agent, result = run(ToolCallingAgent)
    save("smolagents", dump(agent))
    save("smolagents.result", result.dict())
    yield result
    yield agent.write_memory_to_messages()
    yield agent.memory.get_succinct_steps()
    agent, result = run(CodeAgent)
    save("smolagents.code", dump(agent))
    save("smolagents.code-result", result.dict())
    ran, failed = ("python_interpreter", False), ("python_interpreter", True)
    for live in (result, agent.write_memory_to_messages()):
        check(live, calls=(ran, ("next_ferry", False), ran, failed, ("book", False), ran))


if __name__ == "__main__":
    for live in globals()[sys.argv[1].replace("-", "_")]():
        check(live)
