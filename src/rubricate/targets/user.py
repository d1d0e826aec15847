"""The simulated user: a model that plays a scenario's plan, one message at a time."""

from functools import partial

from rubricate.core.conversation import Conversation, Turn
from rubricate.core.question import STRING, Chat, Json, Question, record
from rubricate.metrics.prompting import fence, join, prompt

_BOOLEAN: Json = {"type": "boolean"}
_SCHEMA = record(progress=STRING, message=STRING, done=_BOOLEAN, gave_up=_BOOLEAN)
_SHORTEST_SECRET_PLAN = 60  # characters; a shorter one may be just what a user would say


def next_message(plan: str, conversation: Conversation, attempt: int) -> Question:
    """The transcript is quoted rather than sent as a chat, in which a model drifts into the assistant's role."""
    transcript = join(
        *(join(fence("user", turn.user), fence("assistant", _shown(turn))) for turn in conversation.turns)
    )
    return Question(
        kind="generate",
        material=join(fence("goals", plan), f"<history>\n{transcript}\n</history>"),
        task=prompt("play_user"),
        schema=_SCHEMA,
        chat=Chat(sample=attempt),
        verify=partial(_verify, plan),
    )


def stop_reason(data: Json) -> str | None:
    """Why the user ends the conversation with this reply, if it does."""
    if not data["done"]:
        return None
    return "user_gave_up" if data["gave_up"] else "user_done"


def _shown(turn: Turn) -> str:
    """What a person sees of the agent's turn: no thoughts, calls or results."""
    texts = [step.text for step in turn.steps if step.text and step.text.strip()]
    texts += [f"(an attachment: {media.mime_type})" for step in turn.steps for media in step.media]
    return "\n\n".join(texts) or "(no reply)"


def _verify(plan: str, data: Json) -> None:
    message, plan = " ".join(data["message"].casefold().split()), " ".join(plan.casefold().split())
    if not message and not data["done"]:
        raise ValueError("it neither says anything nor ends the conversation")
    if len(plan) >= _SHORTEST_SECRET_PLAN and plan in message:
        raise ValueError("it gives the whole plan away")
