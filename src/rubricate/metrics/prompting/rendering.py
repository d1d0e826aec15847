"""How a conversation is shown to a judge. A model's thoughts are never shown: they are neither evidence nor answer."""

from collections.abc import Callable, Container, Iterable, Sequence

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.conversation import Conversation, Media, Step, ToolCall, Turn
from rubricate.core.value import to_text
from rubricate.metrics.prompting import defuse, fence, join

# Given the text of a piece of evidence and the step it belongs to, returns what to show in its place.
Marker = Callable[[str, int | None], str]


def _unmarked(text: str, step: int | None) -> str:
    return text


class Renderer:
    """Renders parts of a case, and collects the media that they mention in the order they are mentioned."""

    def __init__(self, mark: Marker = _unmarked) -> None:
        self.media: tuple[Media, ...] = ()
        self._mark = mark

    def request(self, case: Case, *, context: bool = True) -> str:
        """What the model was given for the turn under test."""
        turn, history = case.turn, join(*map(self._turn_as_chat, case.history))
        return join(
            fence("instruction", case.conversation.system),
            history and f"<history>\n{history}\n</history>",
            self.context(case) if context else None,
            fence("prompt", self._with_media(turn.user, turn.media)),
        )

    def exchange(self, case: Case) -> str:
        """The request, any tool calls made for it, and the response."""
        calls = (self._call(call, None) for step in case.turn.steps for call in step.calls)
        answer = case.answer
        return join(self.request(case), *calls, fence("response", self._with_media(answer.text or "", answer.media)))

    def context(self, case: Case) -> str:
        if not case.context:
            return ""
        return fence("context", "\n\n".join(self._mark(passage, None) for passage in case.context))

    def configuration(self, conversation: Conversation) -> str:
        """An agent's instruction, sub-agents and tools."""
        sections = {
            "instruction": conversation.system,
            "agents": "\n".join(map(to_text, conversation.agents)) or None,
            "tools": None if conversation.tools is None else "\n".join(map(to_text, conversation.tools)) or "None.",
        }
        return join(*(fence(tag, self._mark(text, None)) for tag, text in sections.items() if text))

    def user_turns(self, turns: Iterable[Turn]) -> str:
        return join(*(fence("user", self._with_media(turn.user, turn.media)) for turn in turns))

    def trace(self, turns: Sequence[Turn], listed: Container[int] = ()) -> str:
        """`listed` has the numbers of the steps whose words the question shows elsewhere."""
        lines = []
        number = 0
        for turn in turns:
            said = self._with_media(turn.user, turn.media)
            lines.append(fence("user", said and self._mark(said, None)))
            for step in turn.steps:
                number += 1
                shown = replace(step, text="(listed as sentences)") if number in listed else step
                lines.append(self._step(shown, number))
        return join("<trace>", *lines, "</trace>")

    def _turn_as_chat(self, turn: Turn) -> str:
        parts = [fence("user", self._with_media(turn.user, turn.media))]
        for step in turn.steps:
            parts.append(fence("assistant", self._with_media(step.text, step.media)))
            parts.extend(self._call(call, None) for call in step.calls)
        return join(*parts)

    def _step(self, step: Step, number: int) -> str:
        agent = f" agent={defuse(to_text([step.agent])[1:-1])}" if step.agent else ""
        # Sorted, so that the order of parallel calls cannot sway a verdict.
        calls = sorted(step.calls, key=lambda call: (call.name, to_text(call.arguments)))
        said = fence("assistant", self._with_media(step.text, step.media))
        return join(f"<step {number}{agent}>", said, *(self._call(call, number) for call in calls), "</step>")

    def _call(self, call: ToolCall, step: int | None) -> str:
        arguments = "" if call.arguments is None else to_text(call.arguments)
        if call.answered:
            result = self._with_media("" if call.result is None else to_text(call.result), call.media) or "(empty)"
            result = self._mark(f"The call failed: {result}" if call.is_error else result, step)
        else:
            result = "(no result was recorded)"
        return join(f"<call>{defuse(f'{call.name} {arguments}')}</call>", fence("result", result))

    def _with_media(self, text: str | None, media: tuple[Media, ...]) -> str | None:
        if not media:
            return text
        first = len(self.media) + 1
        self.media += media
        return join(text, *(f"(attachment {number})" for number in range(first, first + len(media))))
