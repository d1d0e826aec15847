"""A Python function as a judge."""

import json
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

from rubricate.core.conversation import Media
from rubricate.core.errors import JudgeError, RubricateError
from rubricate.core.functions import UserFunction, code_digest, function_name
from rubricate.core.question import Question
from rubricate.core.text import option
from rubricate.core.value import to_text
from rubricate.judges.providers.base import Provider, Reply

_EXTRAS = ("schema", "messages", "media")


class FunctionProvider(Provider):
    """Calls `function(prompt)`, adding `schema=`, `messages=` and `media=` where its signature names them."""

    def __init__(self, function: Callable[..., Any], name: str | None) -> None:
        self.named = name is not None
        self.spec = f"function:{name or function_name(function)}"
        self._function = UserFunction(
            function, "judge", extras=_EXTRAS, instead="messages", passes=(RubricateError,), name=self.spec
        )
        self.is_async = self._function.is_async
        self._identity = self.spec if self.named else f"{self.spec} {id(self._function)}"  # a copy keeps it

    def address(self) -> str:
        return code_digest(self._function.function)

    def identity(self, question: Question) -> str:
        return self._identity

    async def complete(self, question: Question, max_tokens: int) -> Reply:
        prompt, extras = await self._arguments(question)
        result = await self._function.call(prompt, **extras)
        if isinstance(result, dict):
            result = json.dumps(result, ensure_ascii=False, default=str)
        if not isinstance(result, str):
            raise self._function.bad_result(result, "text or a dict")
        return Reply(result.encode(errors="replace").decode())

    def notes(self) -> list[str]:
        if self.named:
            return []
        return [f"Replies of {self.spec} are not cached between runs. Set {option('judge_name')} to cache them."]

    async def _arguments(self, question: Question) -> tuple[str, dict[str, object]]:
        if question.media and "media" not in self._function.extras:
            raise JudgeError("unsupported", f"This row has media, and the judge {self.spec} takes no media= argument.")
        media: Sequence[Media | str] = ()
        if question.media:
            from rubricate.media import prepare_media

            media = await prepare_media(question.media, video=False)
        prompt = question.prompt
        if question.schema and "schema" not in self._function.extras:
            prompt += f"\n\nReply with one JSON object that fits this schema:\n{to_text(question.schema)}"
        messages = [{"role": "user", "content": prompt}]
        if question.system:
            messages.insert(0, {"role": "system", "content": question.system})
            prompt = f"{question.system}\n\n{prompt}"
        offered = {"schema": question.schema, "messages": messages, "media": media}
        # Copied, since schemas are shared and SDKs edit them.
        return prompt, {name: deepcopy(offered[name]) for name in self._function.extras}
