"""The model under test, asked through the judges' router, so that it is cached and paced as a judge is."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from rubricate.core.case import Case
from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.functions import UserFunction
from rubricate.core.json import to_jsonable
from rubricate.core.question import Json, Parts, Question
from rubricate.core.text import shorten
from rubricate.core.value import to_text
from rubricate.data.cases.cells import is_content
from rubricate.data.traces.chats.messages import is_reply, read_reply
from rubricate.google.convert import GOOGLE_KINDS, model_id
from rubricate.judges.providers.hosted import KINDS
from rubricate.metrics.prompting import join, prompt
from rubricate.metrics.prompting.rendering import Renderer


def model_spec(model: str, judge: str) -> str:
    """A judge spec, from one of those, a LiteLLM name, or a Gemini name if the user's judge is Google's."""
    if named := re.fullmatch(r"(\w+?)(?:_ai|_chat)?([:/])(.+)", model.strip()):
        kind = named[1].lower()
        if named[2] == ":" or kind in KINDS:
            return f"{kind}:{named[3]}"
    if (kind := judge.partition(":")[0].lower()) in GOOGLE_KINDS and model_id(model).startswith("gemini-"):
        return f"{kind}:{model_id(model)}"
    raise UsageError(
        f"The model {shorten(model)!r} does not say who serves it, and data goes only where you send it. "
        "Write KIND:MODEL, such as gemini:gemini-3.5-flash or openai:gpt-6-luna, or pass a function."
    )


def chat_question(case: Case, repeat: int) -> Question:
    """`repeat` is never sent. It makes a prompt that comes again a new sample rather than a cache hit."""
    material, media = case.prompt or "", case.turn.media
    if case.history:
        renderer = Renderer()
        dialogue = msgspec.structs.replace(case, conversation=msgspec.structs.replace(case.conversation, system=None))
        material = join(renderer.request(dialogue, context=False), prompt("continue_dialogue"))
        media = renderer.media
    return Question(
        kind="generate",
        material=material,
        task="",
        schema=None,
        media=media,
        system=case.conversation.system,
        parts=Parts(items=(str(repeat),)),
    )


class FunctionModel:
    """Calls `function(prompt)`, adding `messages=` and `media=` where its signature names them."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = UserFunction(
            function, "model", extras=("messages", "media"), instead="messages", kind="app_error"
        )
        self.takes_messages = "messages" in self._function.extras

    def question(self, case: Case, repeat: int) -> Question:
        """The messages travel as JSON, so that the cache key covers them all."""
        media = (*(one for turn in case.history for one in turn.media if self.takes_messages), *case.turn.media)
        if media and "media" not in self._function.extras:
            raise JudgeError("unsupported", "This row has media, and the model takes no media= argument.")
        material, parts = to_text(_messages(case)), Parts(items=(str(repeat),))
        return Question(kind="generate", material=material, task="", schema=None, media=media, parts=parts)

    def as_judge(self) -> Callable[..., Any]:
        async def answer(prompt: str, media: Any) -> str:
            messages = msgspec.json.decode(prompt)
            reply = await self._function.call(messages[-1]["content"], messages=messages, media=media)
            if (text := _text_of(reply)) is None:
                raise self._function.bad_result(reply, "text")
            return text

        # A plain function must still look like one, since it is given fewer calls at once.
        return answer if self._function.is_async else lambda prompt, media: answer(prompt, media)


def _messages(case: Case) -> list[Json]:
    """In OpenAI's shape."""
    messages: list[Json] = [{"role": "system", "content": case.conversation.system}] if case.conversation.system else []
    for turn in case.history:
        if turn.user is not None:
            messages.append({"role": "user", "content": turn.user})
        for step in turn.steps:
            calls = {call.id or f"call_{len(messages)}_{number}": call for number, call in enumerate(step.calls)}
            made = [
                {"id": key, "type": "function", "function": {"name": call.name, "arguments": to_text(call.arguments)}}
                for key, call in calls.items()
            ]
            messages.append({"role": "assistant", "content": step.text} | ({"tool_calls": made} if made else {}))
            messages += ({"role": "tool", "tool_call_id": k, "content": to_text(c.result)} for k, c in calls.items())
    return [*messages, {"role": "user", "content": case.prompt or ""}]


def _text_of(reply: Any) -> str | None:
    """From text, a provider's whole reply, a message, or the model's own JSON."""
    if isinstance(reply, str):
        return reply
    value = to_jsonable(reply)
    if isinstance(value, dict) and value.get("error") and len(value) == 1:
        raise JudgeError("app_error", f"The model returned an error: {shorten(to_text(value['error']), 500)}")
    if is_reply(value) or is_content(value):
        messages = read_reply(value)
        if calls := [call for message in messages for call in message.calls]:
            made = [{"name": call.name, "arguments": call.arguments} for call in calls]
            return to_text({"content": messages[-1].text or "", "tool_calls": made})
        return (messages[-1].text if messages else None) or ""
    if isinstance(text := getattr(reply, "text", None), str):
        return text
    return to_text(value) if isinstance(value, dict | list | int | float) else None
