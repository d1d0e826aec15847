"""One shop agent in ADK and in pydantic-ai, each on a scripted model. Only the frameworks' own Python imports it."""

import asyncio
import sys

INSTRUCTION = "You cancel orders. Confirm first."


def only_loopback(event, arguments):
    host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0] if event == "socket.connect" else None
    if host not in (None, "127.0.0.1"):
        raise RuntimeError(f"A framework reached for {host}.")


sys.addaudithook(only_loopback)

from google.adk.agents import LlmAgent  # noqa: E402
from google.adk.models import BaseLlm, LlmResponse  # noqa: E402
from google.adk.tools import ToolContext  # noqa: E402
from google.genai import types  # noqa: E402
from pydantic_ai import Agent, RunContext  # noqa: E402
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart  # noqa: E402
from pydantic_ai.models.function import FunctionModel  # noqa: E402


def script(said, result):
    """Text, or the arguments of a call. It goes by the whole chat, so a lost memory shows."""
    if result:
        return f"Done: {result}"
    return ["Which order?", f"Cancel {said[-1]}?", {"order": said[len(said) // 2]}][len(said) - 1]


class Scripted(BaseLlm):
    model: str = "scripted"

    async def generate_content_async(self, llm_request, stream=False):
        await asyncio.sleep(0)
        said = [one.parts[0].text for one in llm_request.contents if one.role == "user" and one.parts[0].text]
        answered = llm_request.contents[-1].parts[0].function_response
        step = script(said, answered and answered.response["result"])
        call = isinstance(step, dict) and types.Part.from_function_call(name="cancel", args=step)
        yield LlmResponse(content=types.Content(role="model", parts=[call or types.Part(text=step)]))


def cancel(order: str, tool_context: ToolContext) -> str:
    """Cancels an order."""
    with open("cancelled", "a") as log:
        log.write(f"{order}\n")
    return f"{order} of {tool_context.state['customer']}"


adk_agent = LlmAgent(name="shop", model=Scripted(), instruction=INSTRUCTION, tools=[cancel])


def scripted(messages, info):
    parts = [part for message in messages for part in message.parts]
    said = [part.content for part in parts if part.part_kind == "user-prompt"]
    step = script(said, parts[-1].part_kind == "tool-return" and parts[-1].content)
    return ModelResponse([ToolCallPart("cancel", step) if isinstance(step, dict) else TextPart(step)])


agent = Agent(FunctionModel(scripted), instructions=INSTRUCTION, deps_type=dict)
histories = {}


@agent.tool(name="cancel")
def cancel_for(context: RunContext[dict], order: str) -> str:
    """Cancels an order."""
    return f"{order} of {context.deps['customer']}"


async def pydantic_agent(prompt, session_id, row):
    result = await agent.run(prompt, message_history=histories.get(session_id), deps=row["session_inputs"]["state"])
    histories[session_id] = result.all_messages()
    return result
