"""One model for a prompt and response, a chat and an agent's trace."""

from collections.abc import Iterator
from typing import Any

from rubricate.core.value import Value


class Media(Value, frozen=True):
    """An image, video or other attachment. Exactly one of `data`, `path` and `uri` is set."""

    mime_type: str
    data: bytes | None = None
    path: str | None = None  # absolute, and already checked against the folders that the user allows
    uri: str | None = None  # somewhere else; rubricate never fetches it
    sha256: str | None = None  # in results: what the file at a response's `path` held when it was graded


class Tool(Value, frozen=True):
    name: str
    description: str = ""
    parameters: dict[str, Any] | None = None  # JSON Schema, with types in lower case


class ToolCall(Value, frozen=True):
    name: str
    arguments: Any = None  # a dict, or the text as written if it is not a JSON object
    id: str | None = None
    result: Any = None
    is_error: bool = False
    answered: bool = True  # false when the trace holds no result
    built_in: bool = False  # run by the provider (search, code), so it has no declaration to check
    media: tuple[Media, ...] = ()  # returned by the tool


class Step(Value, frozen=True):
    """One reply of a model. Its calls ran in parallel, so their order means nothing."""

    text: str | None = None  # None when it only thought or called tools; "" when it answered with nothing
    calls: tuple[ToolCall, ...] = ()
    reasoning: str | None = None
    agent: str | None = None
    media: tuple[Media, ...] = ()
    markers: tuple[str, str] | None = None  # what stood before and after the text, with any reasoning in it left out

    @property
    def answers(self) -> bool:
        """Whether it gave the user anything, even an empty text."""
        return self.text is not None or bool(self.media)


class Turn(Value, frozen=True):
    user: str | None = None  # None when the model speaks first, or the row has no prompt
    steps: tuple[Step, ...] = ()
    media: tuple[Media, ...] = ()


class Agent(Value, frozen=True):
    """One of several named agents in a trace."""

    name: str
    instruction: str | None = None
    description: str | None = None
    tools: tuple[str, ...] = ()  # names in Conversation.tools
    sub_agents: tuple[str, ...] = ()


class Conversation(Value, frozen=True):
    turns: tuple[Turn, ...] = ()
    system: str | None = None
    tools: tuple[Tool, ...] | None = None  # None when the trace does not say; () when there were none
    agents: tuple[Agent, ...] = ()
    notes: tuple[str, ...] = ()  # what the trace lacks but can be judged without, such as a tool list
    gaps: tuple[str, ...] = ()  # content that is missing or redacted, so the trace cannot be judged as whole

    def all_media(self) -> Iterator[Media]:
        for turn in self.turns:
            yield from turn.media
            for step in turn.steps:
                yield from step.media
                yield from (media for call in step.calls for media in call.media)

    def numbered_steps(self) -> Iterator[tuple[int, Step]]:
        """Steps numbered from 1 across all turns. Judges and results cite these numbers."""
        return enumerate((step for turn in self.turns for step in turn.steps), 1)
