"""A Python function as a target."""

import asyncio
import inspect
import os
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.errors import JudgeError
from rubricate.core.functions import UserFunction, code_digest, function_name, is_stray_cancelling
from rubricate.core.json import to_jsonable
from rubricate.core.text import one_line, shorten
from rubricate.targets.base import BUSY_STATUSES, AppReply, Request, Target, TransientError
from rubricate.targets.questions import is_withheld
from rubricate.targets.replies import read_result

_EXTRAS = ("messages", "row", "session_id", "media")
_LOST_CONNECTION = ("APIConnectionError", "ConnectError", "ConnectionError", "ClientConnectorError")  # in any library


class FunctionTarget(Target):
    """Calls `function(prompt)`, adding `messages=`, `row=`, `session_id=` and `media=` where it names them."""

    def __init__(self, function: Callable[..., Any], identity: str | None = None) -> None:
        self.name = function_name(function).strip("<>")
        self.identity = identity or _identity(function)
        self._function = UserFunction(
            function,
            "target",
            extras=_EXTRAS,
            instead="messages",
            passes=(Exception, asyncio.CancelledError),
            kind="app_error",
        )
        self._takes = self._function.extras
        self.runs_on_loop = self._function.is_async
        self.remembers = self.forgets_on_exit = "session_id" in self._takes

    def check(self, question: Case) -> str | None:
        conversation = question.conversation
        if "media" not in self._takes and next(conversation.all_media(), None):
            raise ValueError(f"the row has media, and {self.name} takes no media= argument.")
        if "messages" not in self._takes and (question.history or (question.plan and not self.remembers)):
            return f"{self.name} gets only the last message. Name its parameter `messages` to get the whole chat."
        if "row" in self._takes and (withheld := [name for name in question.columns if is_withheld(name)]):
            return f"Left out of `row`, since their names suggest an answer, a plan or a label: {', '.join(withheld)}."
        return None

    async def reply(self, request: Request) -> AppReply:
        extras = {
            "messages": request.messages(),
            "row": to_jsonable(request.row),  # a copy, which the function may change
            "session_id": request.session.id,
            "media": tuple(media for turn in request.conversation.turns for media in turn.media),
        }
        try:
            result, seconds = await self._function.timed_call(request.turn.user or "", **extras)
        except (Exception, asyncio.CancelledError) as error:
            raised = error.__cause__ if isinstance(error.__cause__, SystemExit) else error
            raise as_failure(raised, self.name) from error
        try:
            return replace(self._read(result, request), seconds=seconds)
        except ValueError as error:
            raise JudgeError("app_error", f"{self.name} {error}.") from None

    def _read(self, result: object, request: Request) -> AppReply:
        return read_result(result, request)


def as_failure(error: BaseException, name: str) -> JudgeError:
    """What an app in this process raised, with the place. The run's own cancelling is raised again."""
    if isinstance(error, asyncio.CancelledError) and not is_stray_cancelling(error):
        raise error
    frames = traceback.extract_tb(error.__traceback__)
    libraries = (Path(os.__file__).parent, Path(__file__).parents[1])  # Python's own, and this one
    paths = ((Path(frame.filename), frame.lineno) for frame in reversed(frames) if "-packages" not in frame.filename)
    own = (f" ({path.name}, line {line})" for path, line in paths if not any(map(path.is_relative_to, libraries)))
    place = next(own, "")
    message = f"{name} raised {type(error).__name__}: {shorten(one_line(str(error)), 500)}{place}"
    return TransientError(message) if _is_transient(error) else JudgeError("app_error", message)


def _is_transient(error: BaseException) -> bool:
    holders = (error, getattr(error, "response", None))
    statuses = (getattr(holder, name, None) for holder in holders for name in ("status_code", "status", "code"))
    if any(isinstance(status, int) and status in BUSY_STATUSES for status in statuses):
        return True
    return any(kind.__name__ in _LOST_CONNECTION for kind in type(error).__mro__)


def _identity(function: Callable[..., Any]) -> str:
    """Its file and name. A lambda, closure, method or partial shares those with others, so its code counts."""
    if inspect.isfunction(function) and "<" not in function.__qualname__:
        return f"{inspect.unwrap(function).__code__.co_filename}:{function.__qualname__}"
    return f"{function_name(function)} {code_digest(function, one_module=True)}"
