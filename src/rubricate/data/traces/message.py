"""The form that every format's messages take on their way to the builder."""

from typing import Any, Literal

from msgspec import Struct

from rubricate.core.conversation import Media
from rubricate.core.json import decode_structure

Role = Literal["system", "user", "assistant", "tool"]

ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "model": "assistant",
    "ai": "assistant",
    "agent": "assistant",
    "bot": "assistant",
    "tool": "tool",
    "function": "tool",
    "ipython": "tool",
}


def read_role(name: str) -> Role:
    if role := ROLES.get(name.strip().lower()):
        return role
    raise ValueError(f"unknown role {name!r}; rename it to one of {', '.join(ROLES)}")


class DraftCall(Struct):
    name: str
    arguments: Any = None
    id: str | None = None
    result: Any = None
    is_error: bool = False
    answered: bool = False
    built_in: bool = False
    media: tuple[Media, ...] = ()
    settled: bool = False  # a result has come that no later one replaces


class Result(Struct):
    value: Any
    id: str | None = None
    name: str | None = None
    is_error: bool = False
    media: tuple[Media, ...] = ()
    final: bool = True


class Message(Struct):
    role: Role
    texts: list[str] = []
    thoughts: list[str] = []
    calls: list[DraftCall] = []
    results: list[Result] = []
    media: list[Media] = []
    passages: list[str] = []  # documents that were put before the model
    notes: list[str] = []
    gaps: list[str] = []
    agent: str | None = None
    fragment: bool = False  # one of several adjacent items that make up one step
    error: str | None = None  # why the run broke off here, unless a later step shows that it went on

    @property
    def text(self) -> str | None:
        # A model's text is split mid-sentence, at citations; a person's parts are separate pieces.
        return ("" if self.role == "assistant" else "\n").join(self.texts) if self.texts else None

    @property
    def is_empty(self) -> bool:
        return not (any(self.texts) or self.thoughts or self.calls or self.results or self.media)

    def inherit(self, inner: "Message") -> None:
        """Takes on the notes and gaps of content that was read apart."""
        self.notes += inner.notes
        self.gaps += inner.gaps

    def call(self, name: str | None, arguments: Any, id: str | None, *, built_in: bool = False) -> None:
        parsed = decode_structure(arguments)
        if parsed is None or parsed == "":
            arguments = {}
        elif isinstance(parsed, dict):
            arguments = parsed
        self.calls.append(DraftCall(name or "", arguments, id or None, built_in=built_in))

    def evidence(self, name: str, result: Any, arguments: Any = None, id: str | None = None) -> DraftCall:
        """Something that the provider ran or supplied, which comes with its result."""
        call = DraftCall(name, arguments or {}, id, result, answered=True, built_in=True, settled=True)
        self.calls.append(call)
        return call

    def drop_repeated_calls(self, start: int) -> None:
        """Calls from `start` on came from a second field, which may restate the first."""
        earlier = self.calls[:start]
        ids = {call.id for call in earlier if call.id}
        bodies = {(call.name, repr(call.arguments)) for call in earlier}
        unnumbered = {(call.name, repr(call.arguments)) for call in earlier if not call.id}
        self.calls[start:] = [
            call
            for call in self.calls[start:]
            if call.id not in ids and (call.name, repr(call.arguments)) not in (unnumbered if call.id else bodies)
        ]


def empty_answer(reason: object) -> Message:
    """The model was asked and gave nothing. That is its answer, so no earlier one is graded in its place."""
    return Message("assistant", [""], notes=[f"the model gave no answer: {reason}"])


def failure(reason: object) -> Message:
    """The model's call failed. Unless it was tried again, the row has no answer to judge."""
    message = empty_answer(reason)
    message.error = f"the model's last call failed: {reason}"
    return message
