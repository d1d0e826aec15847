"""A model as a target. It is asked through the judges' router, and so is cached, capped and paced as they are."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypedDict

import msgspec
from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.conversation import Conversation, Step
from rubricate.core.errors import UsageError
from rubricate.core.question import Answer, Chat, Question
from rubricate.judges.settings import ADDRESS_SETTINGS, EXTRA_SETTINGS, JudgeSettings
from rubricate.judges.spec import judge_kind, settings_for
from rubricate.metrics.prompting import fence
from rubricate.targets.base import AppReply, Request, Target


class ModelSettings(TypedDict, total=False):
    """How a model is asked."""

    model: str
    system: str | None
    base_url: str | None
    api_key_env: str | None
    header_env: Mapping[str, str] | None
    request_fields: Mapping[str, object] | None
    temperature: float | None
    top_p: float | None
    top_k: int | None
    max_tokens: int | None
    stop: str | Sequence[str] | None
    seed: int | None
    presence_penalty: float | None
    frequency_penalty: float | None


class ModelTarget(Target):
    retrieves = False
    ask: Callable[[Question], Awaitable[Answer]]  # set by the run

    def __init__(self, settings: Mapping[str, Any]) -> None:
        generation = dict(settings)
        self.name = self.identity = generation.pop("model").strip()
        self._system = generation.pop("system", None)
        self._address = {
            name: generation.pop(name) for name in (*ADDRESS_SETTINGS, *EXTRA_SETTINGS) if name in generation
        }
        if "stop" in generation:
            generation["stop"] = [stop] if isinstance(stop := generation["stop"], str) else list(stop)
        if generation.get("max_tokens", 1) < 1:
            raise UsageError(f"The target {self.name}: max_tokens must be 1 or more.")
        if generation and judge_kind(self.name) == "hf":
            raise UsageError(f"{self.name} always takes the likeliest token, so it has no {', '.join(generation)}.")
        self._generation = dict(sorted(generation.items()))

    def settings(self, judge: JudgeSettings) -> JudgeSettings:
        """Beside a judge of its own kind it is at the judge's address, unless it has one of its own."""
        own = replace(settings_for(self.name, judge), judge_name=None, request_fields=None)
        if "base_url" in self._address:
            own = replace(own, api_key_env=None, headers=None, header_env=None)
        return replace(own, **self._address)

    def check(self, question: Case) -> str | None:
        if any(Conversation(question.history).all_media()):
            raise ValueError("the row's history has media, and a model is sent only that of the last message.")
        if question.conversation.tools:
            return f"{self.name} is not given the rows' tools. To test tool use, call the model from a function."
        return None

    async def reply(self, request: Request) -> AppReply:
        system = "\n\n".join(filter(None, (self._system, request.conversation.system))) or None
        context = fence("context", "\n\n".join(request.row.get("context", ())) or None)
        said = [_as_text(message) for message in request.messages() if message["role"] != "system"]
        said[0] = said[0][0], "\n\n".join(filter(None, (context, said[0][1])))
        question = Question(
            kind="generate",
            material=said[-1][1],
            task="",
            schema=None,
            media=request.turn.media,
            system=system,
            chat=Chat(tuple(said[:-1]), self._generation, request.attempt),
        )
        answer = await self.ask(question)
        step = msgspec.convert(answer.data, Step)
        return AppReply((step,), seconds=answer.seconds)


def _as_text(message: Mapping[str, Any]) -> tuple[str, str]:
    """The model is given no tools, so a history's calls and results are spelled out as the assistant's."""
    if message["role"] == "tool":
        return "assistant", fence("result", message["content"])
    calls = (call["function"] for call in message.get("tool_calls", ()))
    texts = [message["content"], *(fence("call", f"{call['name']} {call['arguments']}") for call in calls)]
    return message["role"], "\n".join(filter(None, texts))
