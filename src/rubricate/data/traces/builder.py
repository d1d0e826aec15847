"""Turns a run of messages into a Conversation: pairs calls with results, and groups steps into turns."""

from collections import deque
from collections.abc import Hashable, Iterable
from typing import Any

from msgspec import Struct

from rubricate.core.case import Case
from rubricate.core.conversation import Agent, Conversation, Media, Step, Tool, ToolCall, Turn
from rubricate.core.json import decode_structure
from rubricate.core.reasoning import text_step
from rubricate.data.traces.ending import with_ending
from rubricate.data.traces.message import DraftCall, Message, Result
from rubricate.data.traces.written_calls import may_hold_calls, split_tagged_calls, with_written_calls

NO_TOOL_LIST = "the trace has no tool list, so its calls cannot be checked against their declarations"
REDACTED = "__REDACTED__"


class _Turn(Struct):
    texts: list[str] = []
    media: list[Media] = []
    steps: list[Message] = []
    replied: bool = False


class Builder:
    def __init__(self) -> None:
        self.system: dict[str, None] = {}  # these dicts are ordered sets
        self.notes: dict[str, None] = {}
        self.gaps: dict[str, None] = {}
        self.passages: dict[str, None] = {}
        self.tools: dict[str, Tool] | None = None
        self.agents: dict[str, Agent] = {}
        self.replied = False
        self._error: str | None = None  # why the run broke off, until a later step shows that it went on
        self._turns: list[_Turn] = []
        self._open_step: Message | None = None
        # Calls that await a result. Ids and names are reused, so each key keeps its calls in batches
        # (calls with no result or user message between them), and the latest batch is served first.
        self._waiting: dict[Hashable, list[tuple[int, deque[DraftCall]]]] = {}
        self._batch = 0

    def note(self, *texts: str) -> None:
        self.notes.update(dict.fromkeys(texts))

    def gap(self, text: str) -> None:
        self.gaps[text] = None

    def instruct(self, text: str | None) -> None:
        if text and text.strip():
            self.system[text] = None

    def declare(self, tools: Iterable[Tool]) -> None:
        if self.tools is None:
            self.tools = {}
        for tool in tools:
            self.tools.setdefault(tool.name, tool)

    def extend(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self.add(message)

    def add(self, message: Message) -> None:
        if message.role == "assistant" and not message.calls and (text := message.text) and may_hold_calls(text):
            for piece in with_written_calls(message, text):
                self._add(piece)
        else:
            self._add(message)

    def _add(self, message: Message) -> None:
        if message.notes or message.gaps or message.passages:
            self.notes.update(dict.fromkeys(message.notes))
            self.gaps.update(dict.fromkeys(message.gaps))
            self.passages.update(dict.fromkeys(message.passages))
        if message.role == "assistant":
            self._add_step(message)
        if message.error or message.role == "assistant":
            self._error = message.error
        for result in message.results:
            self._add_result(result)
        if message.role == "assistant":
            return
        self._open_step = None
        self._batch += 1
        if message.role == "system":
            if self.replied and message.text and message.text not in self.system:
                self.note("an instruction given during the conversation is shown as part of the system instruction")
            self.instruct(message.text)
        elif message.role == "user":
            self._add_user(message)
        if message.calls:
            self._append(Message("assistant", calls=message.calls))

    @property
    def prompt_is_open(self) -> bool:
        """Whether the model has done nothing since the user last spoke."""
        return not (self._turns and self._turns[-1].replied)

    @property
    def has_answered(self) -> bool:
        """Whether the last thing to happen is a reply that calls no tool."""
        return not self.prompt_is_open and not self._turns[-1].steps[-1].calls

    def asked(self, text: str) -> bool:
        return any(text.strip() in said for turn in self._turns for said in turn.texts)

    def ends_with(self, answer: Message) -> bool:
        """Whether this is the model's last text, whatever user or tool messages follow it."""
        steps = (step for turn in reversed(self._turns) for step in reversed(turn.steps))
        last = next((step for step in map(_step, steps) if step.text or step.media), Step())
        given = _step(answer)
        said, told = (decode_structure((step.text or "").strip()) for step in (last, given))
        return said == told and given.media in ((), last.media)

    def just_said(self, answer: Message) -> bool:
        """Whether this is the very last step."""
        if self.prompt_is_open:
            return False
        last, given = _step(self._turns[-1].steps[-1]), _step(answer)
        return (last.text, last.calls, last.media) == (given.text, given.calls, given.media)

    def conversation(self) -> Conversation:
        turns = tuple(
            Turn("\n\n".join(turn.texts) if turn.texts else None, tuple(map(_step, turn.steps)), tuple(turn.media))
            for turn in self._turns
        )
        system = "\n\n".join(self.system) or None
        steps = [step for turn in turns for step in turn.steps]
        calls = [call for step in steps for call in step.calls]
        if self.tools is None and any(not call.built_in for call in calls):
            self.note(NO_TOOL_LIST)
        if (
            REDACTED in self.system
            or REDACTED in [text for turn in self._turns for text in turn.texts]
            or REDACTED in [step.text for step in steps]
            or any(REDACTED in (call.arguments, call.result) for call in calls)
        ):
            self.gap("some content was redacted")
        agents = {name: Agent(name) for step in steps if (name := step.agent)} | self.agents
        return Conversation(
            turns,
            system,
            None if self.tools is None else tuple(self.tools.values()),
            tuple(agents.values()) if len(agents) > 1 else (),
            tuple(self.notes),
            tuple(self.gaps),
        )

    def case(self, *, is_transcript: bool = True, error: object = None, **fields: Any) -> Case:
        """A transcript may end anywhere, unlike a request and its response. `error` is what its log says went wrong."""
        fields.setdefault("awaits_response", not self.replied and not self.gaps)
        if self._error and not fields["awaits_response"]:
            fields.setdefault("app_error", self._error)
        case = Case(self.conversation(), context=tuple(self.passages) or None, **fields)
        if self.gaps or not is_transcript:
            return case
        return with_ending(case, user_spoke_last=self.prompt_is_open, error=error)

    def _add_user(self, message: Message) -> None:
        text = message.text
        if message.results and not (text and text.strip()) and not message.media:
            return
        if not self._turns or self._turns[-1].replied:
            self._turns.append(_Turn())
        if text is not None:
            self._turns[-1].texts.append(text)
        self._turns[-1].media += message.media

    def _add_step(self, message: Message) -> None:
        if message.results and not (message.texts or message.thoughts or message.calls or message.media):
            return
        step = self._open_step
        if step and message.fragment and not (step.texts and (message.texts or message.thoughts)):
            step.texts += message.texts
            step.thoughts += message.thoughts
            step.calls += message.calls
            step.media += message.media
            self._expect(message.calls)
        else:
            self._append(message)
            self._open_step = message if message.fragment else None
        self.replied = self._turns[-1].replied = True

    def _append(self, step: Message) -> None:
        if not self._turns:
            self._turns.append(_Turn())
        self._turns[-1].steps.append(step)
        self._expect(step.calls)

    def _expect(self, calls: list[DraftCall]) -> None:
        for call in calls:
            by_id: list[Hashable] = [call.id] if call.id else [("no id", call.name), ("no id", None)]
            for key in (*by_id, ("any", call.name), ("any", None)):
                batches = self._waiting.setdefault(key, [])
                if not batches or batches[-1][0] != self._batch:
                    batches.append((self._batch, deque()))
                batches[-1][1].append(call)

    def _waiting_call(self, key: Hashable) -> DraftCall | None:
        batches = self._waiting.get(key)
        while batches:
            calls = batches[-1][1]
            while calls and calls[0].settled:
                calls.popleft()
            if calls:
                return calls[0]
            batches.pop()
        return None

    def _add_result(self, result: Result) -> None:
        self._batch += 1
        self._open_step = None
        name = result.name or None
        if result.id:
            call = self._waiting_call(result.id) or self._waiting_call(("no id", name))
        else:
            call = self._waiting_call(("any", name))
        if call is None:
            # With no call there is nothing to check against a declaration, but the result is still evidence.
            self.note("a tool result has no matching call")
            call = DraftCall(name or "unknown_tool", {}, result.id, built_in=True)
            self._append(Message("assistant", calls=[call]))
        call.result, call.media, call.answered, call.settled = result.value, result.media, True, result.final
        call.is_error |= result.is_error


def _step(message: Message) -> Step:
    text, thoughts, markers = message.text, message.thoughts, None
    if text:
        written = text_step(text)
        text, thoughts, markers = written.text or "", [*thoughts, written.reasoning or ""], written.markers
        if any(call.answered for call in message.calls):  # the tags of a call that was run were said to nobody
            text = split_tagged_calls(text)[0]
    if text is not None and not text.strip() and (message.calls or message.media):
        text = None
    calls = tuple(
        ToolCall(c.name, c.arguments, c.id, c.result, c.is_error or _fails(c.result), c.answered, c.built_in, c.media)
        for c in message.calls
    )
    reasoning = "\n\n".join(filter(None, thoughts)) or None
    return Step(text, calls, reasoning, message.agent, tuple(message.media), markers)


def _fails(result: Any) -> bool:
    """Several formats have no error flag, and show a failure only by a key in the result."""
    if not isinstance(result, dict):
        return False
    error = result.get("error") or result.get("isError")
    return (bool(error) and isinstance(error, str | dict | bool)) or result.get("status") in ("error", "ERROR")
