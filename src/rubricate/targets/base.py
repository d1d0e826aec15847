"""What a kind of target implements. Limits, retries, storing and the turn loop happen above it."""

from abc import ABC, abstractmethod
from typing import Any

import msgspec

from rubricate.core.case import Case
from rubricate.core.conversation import Conversation, Step, Turn
from rubricate.core.errors import JudgeError
from rubricate.core.question import Json
from rubricate.core.value import Value, to_text

BUSY_STATUSES = (429, 502, 503, 529)  # by which a server says that it did not take the request up


class Session(msgspec.Struct):
    """One try of one question, as an app knows it."""

    id: str
    memory: Any = None  # JSON from which the target can go on in another process


class Request(Value, frozen=True):
    """All that a target may see."""

    conversation: Conversation  # its last turn is the one to answer
    row: Json
    session: Session
    attempt: int = 1

    @property
    def turn(self) -> Turn:
        return self.conversation.turns[-1]

    def messages(self) -> list[Json]:
        """The chat so far, in OpenAI's shape."""
        system = self.conversation.system
        messages: list[Json] = [{"role": "system", "content": system}] if system else []
        for turn in self.conversation.turns:
            if turn.user is not None or turn.media:
                messages.append({"role": "user", "content": turn.user or ""})
            for step in turn.steps:
                messages += _step_messages(step, len(messages))
        return messages


class AppReply(Value, frozen=True):
    """What a target did in one turn."""

    steps: tuple[Step, ...]
    context: tuple[str, ...] | None = None
    about: Conversation = Conversation()  # its instruction, tools, agents, notes and gaps, if it tells them
    seconds: float | None = None


class TransientError(JudgeError):
    """An app's failure that is plainly passing, so that it may be asked again."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__("app_error", message, retry_after=retry_after)


class Target(ABC):
    """A constructor calls nothing and opens no connection."""

    name: str  # the default name of its candidate; never holds a secret
    identity: str  # tells it from other targets, across runs and edits of its code
    remembers = False  # it may keep a session's state itself, so a turn must not be sent twice
    forgets_on_exit = False  # and that state may end with this process
    runs_on_loop = False  # its code runs on the event loop, and may block it
    retrieves = True  # its answers can bring a context

    def check(self, question: Case) -> str | None:
        """Raises ValueError for a question that it cannot be given. Returns a note on any part that it does not get."""
        return None

    async def start(self) -> None:  # noqa: B027
        """Called once, before any call. Raises UsageError if no call can work."""

    @abstractmethod
    async def reply(self, request: Request) -> AppReply:
        """Raises JudgeError when there is no answer."""

    def end(self, session: Session) -> None:  # noqa: B027
        """No more turns of this session will come in this process."""

    async def close(self) -> None:  # noqa: B027
        """Release connections."""


def _step_messages(step: Step, place: int) -> list[Json]:
    calls = [(call.id or f"call_{place}_{number}", call) for number, call in enumerate(step.calls)]
    if not calls:
        return [] if step.text is None else [{"role": "assistant", "content": step.text}]
    made = [
        {"id": key, "type": "function", "function": {"name": call.name, "arguments": to_text(call.arguments or {})}}
        for key, call in calls
    ]
    results = ({"role": "tool", "tool_call_id": key, "content": to_text(call.result)} for key, call in calls)
    return [{"role": "assistant", "content": step.text, "tool_calls": made}, *results]
