"""What a span did, in terms that do not depend on its convention."""

from typing import Any, Literal

from msgspec import Struct

from rubricate.core.conversation import Tool
from rubricate.core.json import decode_structure
from rubricate.data.traces.message import DraftCall, Message
from rubricate.data.traces.spans.records import Span

NOT_RECORDED = "content was not recorded; turn on content capture in the instrumentation"


def tool_run(name: str, arguments: Any, id: str | None, output: Any) -> DraftCall:
    """A tool span's call. JSON that a length limit cut is no result: the model saw more than that."""
    result = decode_structure(output)
    is_cut = isinstance(result, str) and result.startswith(('{"', '[{"')) and not result.rstrip().endswith(("}", "]"))
    return DraftCall(name, decode_structure(arguments) or {}, id, result, answered=result is not None and not is_cut)


class Activity(Struct):
    span: Span
    kind: Literal["model", "tool", "retriever", "agent", "other"] = "other"
    conversation: str | None = None
    agent: str | None = None
    system: str | None = None
    tools: tuple[Tool, ...] | None = None
    inputs: list[Message] = []
    outputs: list[Message] = []
    call: DraftCall | None = None  # of a tool or a retriever
    passages: list[str] = []
    gaps: list[str] = []
    lost_inputs: bool = False  # its first messages were dropped
    depth: int = 0  # the agents and tools that it runs within
    in_tool: bool = False

    def take_inputs(self, messages: list[Message]) -> None:
        instructions = [self.system, *(message.text for message in messages if message.role == "system")]
        self.system = "\n\n".join(dict.fromkeys(filter(None, instructions))) or None
        self.inputs = [message for message in messages if message.role != "system"]
