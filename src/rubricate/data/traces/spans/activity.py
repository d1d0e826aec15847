"""What a span did, in terms that do not depend on its convention."""

from typing import Any, Literal

from msgspec import Struct

from rubricate.core.conversation import Tool
from rubricate.core.json import decode_structure
from rubricate.data.traces.message import DraftCall, Message
from rubricate.data.traces.spans.span import Span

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
    rewritten: bool = False  # its history is retold, so it does not match earlier calls word for word
    unread: str | None = None  # content that was not understood, which matters if nothing else tells the run
    other_fields: list[str] = []  # of its input and output, beside what was said
    has_children: bool = False
    level: int = 0  # the spans that it runs within
    depth: int = 0  # the agents and tools that it runs within
    in_tool: bool = False

    def take_inputs(self, messages: list[Message]) -> None:
        instructions = [self.system, *(message.text for message in messages if message.role == "system")]
        self.system = "\n\n".join(dict.fromkeys(filter(None, instructions))) or None
        self.inputs = [message for message in messages if message.role != "system"]

    def take_result(self, messages: list[Message]) -> None:
        """What a run returned: its answer, or a transcript that leads up to the answer."""
        last = messages[-1] if messages else None
        self.outputs = [last] if last and last.role == "assistant" else []
        earlier = messages[: len(messages) - len(self.outputs)]
        is_whole = any(message.role == "user" and not message.results for message in earlier)
        self.take_inputs(earlier if is_whole else self.inputs + earlier)


def enclosing_run(trace: list[Activity]) -> Activity | None:
    """The outermost agent or chain that recorded what it took or gave."""
    runs = (one for one in trace if one.kind in ("agent", "other") and (one.inputs or one.outputs))
    return min(runs, key=lambda run: run.level, default=None)
