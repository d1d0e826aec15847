"""Calls to one target: each with a time limit, and made again only if that is plainly safe."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from rubricate.core.errors import JudgeError
from rubricate.core.text import option
from rubricate.targets.base import AppReply, Request, Target, TransientError

ATTEMPTS = 3
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 60


class NoAnswerInTimeError(JudgeError):
    """The call was given up, and may still be running."""


class OneTargetAtATime:
    """Lets any number of one target's calls run together, and never those of two."""

    def __init__(self) -> None:
        self._owner, self._calls = "", 0
        self._idle = asyncio.Event()

    @asynccontextmanager
    async def admit(self, name: str) -> AsyncIterator[None]:
        while self._calls and self._owner != name:
            await self._idle.wait()
        self._owner, self._calls = name, self._calls + 1
        self._idle.clear()
        try:
            yield
        finally:
            self._calls -= 1
            if not self._calls:
                self._idle.set()


class TargetCaller:
    """With no timeout, the target times its own calls."""

    def __init__(self, target: Target, timeout: float | None) -> None:
        self.target, self._timeout = target, timeout

    async def reply(self, request: Request) -> AppReply:
        for retry in range(ATTEMPTS - 1):
            try:
                return await self._attempt(request)
            except TransientError as error:
                await asyncio.sleep(min(error.retry_after or _FIRST_WAIT * 4**retry, _LONGEST_WAIT))
        return await self._attempt(request)

    async def _attempt(self, request: Request) -> AppReply:
        try:
            async with asyncio.timeout(self._timeout) as limit:
                reply = await self.target.reply(request)
            if limit.expired():  # the app caught its cancelling, and what it then said is no answer
                raise TimeoutError
        except TimeoutError:
            message = f"{self.target.name} gave no answer in {self._timeout:g} s. {option('target_timeout')} sets that."
            raise NoAnswerInTimeError("app_error", message) from None
        return reply
