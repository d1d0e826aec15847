"""How far one try of one question has got. It is what the store keeps."""

from statistics import fmean

import msgspec
from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.conversation import Conversation, Turn
from rubricate.core.errors import FailureKind
from rubricate.data.traces.builder import NO_TOOL_LIST
from rubricate.targets.base import AppReply, Session


class Transcript(msgspec.Struct):
    session: Session
    replies: list[AppReply] = []
    messages: list[str] = []  # the simulated user's, after the first
    stop_reason: str | None = None  # set with the user's last words, which are still to be answered
    failure: tuple[FailureKind, str] | None = None
    finished: bool = False

    @property
    def awaits_app(self) -> bool:
        return len(self.replies) <= len(self.messages)

    def conversation(self, question: Case) -> Conversation:
        *history, first = question.conversation.turns
        turns = [first, *map(Turn, self.messages)]
        for index, reply in enumerate(self.replies):
            turns[index] = replace(turns[index], steps=reply.steps)
        return replace(question.conversation, turns=(*history, *turns))

    def case(self, question: Case) -> Case:
        """The question with its answer, or with the reason that there is none."""
        conversation = self.conversation(question)
        for reply in self.replies:
            conversation = _described(conversation, reply.about)
        retrieved = [reply.context for reply in self.replies if reply.context is not None]
        passages = tuple(passage for context in retrieved for passage in context)
        if len(retrieved) > 1:
            passages = tuple(dict.fromkeys(passages))
        case = replace(question, conversation=conversation, context=passages if retrieved else question.context)
        if self.failure:
            kind, message = self.failure
            return replace(case, app_error=message, error_kind=kind, stop_reason=kind if question.plan else None)
        times = [reply.seconds for reply in self.replies if reply.seconds is not None]
        latency = round(fmean(times), 6) if len(times) == len(self.replies) else None
        return replace(case, awaits_response=False, latency=latency, stop_reason=self.stop_reason)


def _described(conversation: Conversation, about: Conversation) -> Conversation:
    """What the app says of itself outranks what the data says of it."""
    tools = conversation.tools if about.tools is None else about.tools
    notes = dict.fromkeys((*conversation.notes, *about.notes))
    return replace(
        conversation,
        system=about.system or conversation.system,
        tools=tools,
        agents=about.agents or conversation.agents,
        notes=tuple(note for note in notes if tools is None or note != NO_TOOL_LIST),
        gaps=tuple(dict.fromkeys((*conversation.gaps, *about.gaps))),
    )


decode_transcript = msgspec.json.Decoder(Transcript).decode
