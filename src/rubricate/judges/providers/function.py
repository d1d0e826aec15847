"""A Python function as a judge."""

import asyncio
import contextvars
import inspect
import json
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from copy import deepcopy
from functools import partial
from typing import Any

from rubricate.core.conversation import Media
from rubricate.core.errors import JudgeError, RubricateError, UsageError
from rubricate.core.question import Question
from rubricate.core.value import to_text
from rubricate.judges.providers.base import Provider, Reply

_EXTRAS = ("schema", "messages", "media")


class FunctionProvider(Provider):
    """Calls `function(prompt)`, adding `schema=`, `messages=` and `media=` where its signature names them."""

    def __init__(self, function: Callable[..., Any], name: str | None) -> None:
        self._function = function
        self.named = name is not None
        self.spec = f"function:{name or getattr(function, '__name__', type(function).__name__)}"
        self.is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
        signature = inspect.signature(function)
        self._extras = [extra for extra in _EXTRAS if extra in signature.parameters]
        self._takes_prompt = next(iter(signature.parameters), None) != "messages"
        try:
            signature.bind(*[""] * self._takes_prompt, **dict.fromkeys(self._extras))
        except TypeError as error:
            raise UsageError(f"A judge is called as f(prompt), which {self.spec} does not allow: {error}.") from None

    def identity(self, question: Question) -> str:
        return self.spec if self.named else f"{self.spec} {id(self._function)}"

    async def complete(self, question: Question, max_tokens: int) -> Reply:
        call = await self._bind(question)
        try:
            result = call() if self.is_async else await in_thread(call)
            if inspect.isawaitable(result):
                result = await result
        except RubricateError:
            raise
        except Exception as error:
            raise JudgeError("check_error", f"The judge {self.spec} raised {error!r:.500}.") from error
        if isinstance(result, dict):
            result = json.dumps(result, ensure_ascii=False, default=str)
        if not isinstance(result, str):
            raise JudgeError("check_error", f"The judge {self.spec} returned {result!r:.80}, not text or a dict.")
        return Reply(result.encode(errors="replace").decode())

    def notes(self) -> list[str]:
        if self.named:
            return []
        return [f"Replies of {self.spec} are not cached between runs. Set judge_name to cache them."]

    async def _bind(self, question: Question) -> Callable[[], Any]:
        if question.media and "media" not in self._extras:
            raise JudgeError("unsupported", f"This row has media, and the judge {self.spec} takes no media= argument.")
        media: Sequence[Media | str] = ()
        if question.media:
            from rubricate.media import prepare_media

            media = await prepare_media(question.media, video=False)
        prompt = question.prompt
        if question.schema and "schema" not in self._extras:
            prompt += f"\n\nReply with one JSON object that fits this schema:\n{to_text(question.schema)}"
        messages = [{"role": "user", "content": prompt}]
        if question.system:
            messages.insert(0, {"role": "system", "content": question.system})
            prompt = f"{question.system}\n\n{prompt}"
        offered = {"schema": question.schema, "messages": messages, "media": media}
        extras = {name: deepcopy(offered[name]) for name in self._extras}  # schemas are shared, and SDKs edit them
        return partial(self._function, *[prompt] * self._takes_prompt, **extras)


def in_thread(call: Callable[[], Any]) -> asyncio.Future[Any]:
    """A thread of its own, not a pool's: Python joins those at exit, so one hung call would hold the program."""
    result: Future[Any] = Future()

    def work() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(call())
            except StopIteration as error:  # no future can carry this one
                result.set_exception(RuntimeError(repr(error)))
            except BaseException as error:
                result.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return asyncio.wrap_future(result)
