"""Records the spans of real agent libraries on a scripted model: two turns, and a tool that fails in the second.

Spans go to an exporter in memory, and nothing is sent anywhere. Run it in an environment of its own, with
opentelemetry-sdk and the libraries that docs/measurements.md names (for smolagents, also
openinference-instrumentation-smolagents 0.1.43):

    python record_agents.py pydantic-ai | smolagents | smolagents-code | strands | strands-latest
"""

import json
import os
import sys
from pathlib import Path

from ferry import FIRST, SCRIPT, SECOND, SYSTEM, book, next_ferry
from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

replies = enumerate(SCRIPT, 1)


def run_pydantic_ai():
    from pydantic_ai import Agent, ModelRetry
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def reply(messages, info):
        number, said = next(replies)
        return ModelResponse([TextPart(said) if isinstance(said, str) else ToolCallPart(*said, f"call_{number}")])

    Agent.instrument_all()
    agent = Agent(FunctionModel(reply), name="ferry", instructions=SYSTEM, tools=[next_ferry])

    @agent.tool_plain
    def book(time: str, seats: int) -> str:
        """Book seats."""
        raise ModelRetry("sold out")

    history = []
    for text in (FIRST, SECOND):
        history = agent.run_sync(text, message_history=history).all_messages()


def run_smolagents(writes_code=False):
    import smolagents
    from openinference.instrumentation.smolagents import SmolagentsInstrumentor
    from smolagents.models import ChatMessageToolCall, ChatMessageToolCallFunction

    class Scripted(smolagents.Model):
        def generate(self, messages, stop_sequences=None, response_format=None, tools_to_call_from=None, **_):
            number, said = next(replies)
            name, arguments = ("final_answer", {"answer": said}) if isinstance(said, str) else said
            usage = smolagents.TokenUsage(1, 1)
            if writes_code:
                code = f"Thought: I use {name}.\n<code>\nprint({name}(**{arguments}))\n</code>"
                return smolagents.ChatMessage("assistant", code, token_usage=usage)
            call = ChatMessageToolCall(ChatMessageToolCallFunction(arguments, name), f"call_{number}", "function")
            return smolagents.ChatMessage("assistant", None, [call], token_usage=usage)

    smolagents.Scripted = Scripted  # only the models that the package exports are traced
    SmolagentsInstrumentor().instrument()
    kind = smolagents.CodeAgent if writes_code else smolagents.ToolCallingAgent
    agent = kind([smolagents.tool(next_ferry), smolagents.tool(book)], Scripted(model_id="mock"), verbosity_level=-1)
    agent.prompt_templates["system_prompt"] = SYSTEM
    for text in (FIRST, SECOND):
        agent.run(text, reset=False)


def run_strands(latest=False):
    if latest:
        os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental,gen_ai_tool_definitions"
    from strands import Agent, tool
    from strands.models import Model

    class Scripted(Model):
        update_config = structured_output = None

        def get_config(self):
            return {"model_id": "mock"}

        async def stream(self, *_, **__):
            number, said = next(replies)
            yield {"messageStart": {"role": "assistant"}}
            if isinstance(said, str):
                yield {"contentBlockDelta": {"delta": {"text": said}}}
            else:
                yield {"contentBlockStart": {"start": {"toolUse": {"name": said[0], "toolUseId": f"call_{number}"}}}}
                yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(said[1])}}}}
            yield {"contentBlockStop": {}}
            yield {"messageStop": {"stopReason": "end_turn" if isinstance(said, str) else "tool_use"}}

    agent = Agent(Scripted(), tools=[tool(next_ferry), tool(book)], system_prompt=SYSTEM, callback_handler=None)
    for text in (FIRST, SECOND):
        agent(text)


RUNS = {
    "pydantic-ai": run_pydantic_ai,
    "smolagents": run_smolagents,
    "smolagents-code": lambda: run_smolagents(writes_code=True),
    "strands": run_strands,
    "strands-latest": lambda: run_strands(latest=True),
}


def record(name):
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", AWS_EC2_METADATA_DISABLED="true")
    exporter, provider = InMemorySpanExporter(), TracerProvider(resource=Resource({"service.name": "ferry"}))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    RUNS[name]()
    spans = [json.loads(span.to_json()) for span in exporter.get_finished_spans()]
    for event in (event for span in spans for event in span["events"]):
        event["attributes"].pop("exception.stacktrace", None)  # it holds the paths of this machine
    lines = "".join(json.dumps(span) + "\n" for span in spans)
    (Path(__file__).parent / "agent_spans" / f"{name}.jsonl").write_text(lines, encoding="utf-8")


if __name__ == "__main__":
    record(sys.argv[1])
