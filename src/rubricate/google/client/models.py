"""What `model=` and `agent=` name, as targets."""

import re
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace
from pydantic.alias_generators import to_snake

from rubricate.core.case import Case
from rubricate.core.conversation import Step
from rubricate.core.errors import UsageError
from rubricate.core.json import to_jsonable
from rubricate.core.question import Json, Parts, Question
from rubricate.core.text import shorten
from rubricate.core.value import to_text
from rubricate.data.cases.cells import is_content, read_text
from rubricate.data.traces.chats.messages import is_reply, read_reply
from rubricate.google.convert import GOOGLE_KINDS
from rubricate.google.names import model_id
from rubricate.judges.providers.hosted import KINDS
from rubricate.judges.settings import JudgeSettings
from rubricate.run.targets import to_target
from rubricate.targets.adk import is_adk_agent
from rubricate.targets.base import AppReply, Request, Target
from rubricate.targets.function import FunctionTarget
from rubricate.targets.model import ModelTarget

# The fields of a GenerateContentConfig that a model is sent, and a target's name for each.
_SENT = {"max_output_tokens": "max_tokens", "stop_sequences": "stop"} | {
    name: name for name in ("temperature", "top_p", "top_k", "seed", "presence_penalty", "frequency_penalty")
}


def served_model(model: str, judge: str) -> str | None:
    """A judge spec, from one of those, a LiteLLM name, or a Gemini name if the user's judge is Google's."""
    if named := re.fullmatch(r"(\w+?)(?:_ai|_chat)?([:/])(.+)", model.strip()):
        kind = named[1].lower()
        if named[2] == ":" or kind in KINDS:
            return f"{kind}:{named[3]}"
    if (kind := judge.partition(":")[0].lower()) in GOOGLE_KINDS and model_id(model).startswith("gemini-"):
        return f"{kind}:{model_id(model)}"
    return None


def model_spec(model: str, judge: str) -> str:
    if spec := served_model(model, judge):
        return spec
    raise UsageError(
        f"The model {shorten(model)!r} does not say who serves it, and data goes only where you send it. "
        "Write KIND:MODEL, such as gemini:gemini-3.5-flash or openai:gpt-6-luna, or pass a function."
    )


def read_generation(config: object) -> tuple[str | None, Json]:
    """The instruction of a GenerateContentConfig, and its other fields."""
    fields = {to_snake(name): value for name, value in to_jsonable(config or {}).items() if value is not None}
    return read_text(fields.pop("system_instruction", None)), fields


def model_target(spec: str, generation: Json, judge: JudgeSettings) -> tuple[Target, list[str]]:
    """The target, and the fields of `generation` that it is not sent."""
    sent = {} if spec.startswith("hf:") else {name: value for name, value in generation.items() if name in _SENT}
    settings = {_SENT[name]: value for name, value in sent.items()}
    if isinstance(top_k := settings.get("top_k"), float) and top_k.is_integer():  # the SDK holds it as a float
        settings["top_k"] = int(top_k)
    target = to_target({"model": spec, "request_fields": judge.request_fields} | settings)
    return target, [name for name in generation if name not in sent]


def agent_target(agent: object) -> Target:
    if not (is_adk_agent(agent) or callable(agent)):
        raise UsageError(
            "An agent that Google hosts cannot be run or read from here. "
            "Pass the ADK agent itself as agent=, or a function that asks yours and returns its result."
        )
    return to_target(agent)


class FunctionModel(FunctionTarget, ModelTarget):
    """A function that stands for a model. Unlike an app it is asked through the router, to be cached and capped."""

    def __init__(self, function: Callable[..., Any]) -> None:
        FunctionTarget.__init__(self, function)
        self._requests: dict[str, Request] = {}

    def check(self, question: Case) -> str | None:
        note = super().check(question)
        if "messages" not in self._takes and (question.history or question.conversation.system):
            return "The model gets only each prompt. Give it a messages= parameter for the history and instruction."
        return note

    def settings(self, judge: JudgeSettings) -> JudgeSettings:
        return judge

    def as_judge(self) -> Callable[..., Any]:
        # A plain function must still look like one, since it is given fewer calls at once.
        return self._call if self._function.is_async else lambda prompt, media: self._call(prompt, media)

    async def reply(self, request: Request) -> AppReply:
        """The question spells out all that the function is given, since it is the cache's key."""
        extras = {"row": request.row, "session_id": request.session.id}
        material = to_text([*request.messages(), *(extras[name] for name in extras if name in self._takes)])
        self._requests[material] = request
        media = tuple(one for turn in request.conversation.turns for one in turn.media)
        sample = Parts(items=(str(request.attempt - 1),))
        question = Question(kind="generate", material=material, task="", schema=None, media=media, parts=sample)
        return AppReply((Step((await self.ask(question)).data["text"]),))

    async def _call(self, prompt: str, media: Any) -> str:
        request = self._requests[prompt]
        *history, last = (replace(turn, media=()) for turn in request.conversation.turns)
        conversation = replace(request.conversation, turns=(*history, replace(last, media=tuple(media))))
        reply = await super().reply(replace(request, conversation=conversation))
        return reply.steps[0].text or ""

    def _read(self, result: object, request: Request) -> AppReply:
        if (text := _text_of(result)) is None:
            raise ValueError(f"returned {shorten(repr(result), 80)}, not text")
        return AppReply((Step(text),))


def _text_of(reply: Any) -> str | None:
    """From text, a provider's whole reply, a message, or the model's own JSON."""
    if isinstance(reply, str):
        return reply
    value = to_jsonable(reply)
    if isinstance(value, dict) and value.get("error") and len(value) == 1:
        raise ValueError(f"returned an error: {shorten(to_text(value['error']), 500)}")
    if is_reply(value) or is_content(value):
        messages = read_reply(value)
        if calls := [call for message in messages for call in message.calls]:
            made = [{"name": call.name, "arguments": call.arguments} for call in calls]
            return to_text({"content": messages[-1].text or "", "tool_calls": made})
        return (messages[-1].text if messages else None) or ""
    if isinstance(text := getattr(reply, "text", None), str):
        return text
    return to_text(value) if isinstance(value, dict | list | int | float) else None
