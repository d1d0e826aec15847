"""Calls to one target: a few at a time, each with a time limit, and made again only if that is plainly safe."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext

from rubricate.core.errors import JudgeError
from rubricate.core.text import option
from rubricate.targets.base import AppReply, Request, Target, TransientError

ATTEMPTS = 3
FIRST_QUESTIONS = 10  # if the app fails on all of these, the run stops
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
    """With neither limit, the target paces and times its own calls."""

    def __init__(self, target: Target, concurrency: int | None, timeout: float | None) -> None:
        self.target, self._timeout = target, timeout
        self.slot: AbstractAsyncContextManager[None] = asyncio.Semaphore(concurrency) if concurrency else nullcontext()
        self.has_answered = False
        self._first: dict[str | None, bool] = {}  # whether each of the first questions has failed

    async def reply(self, request: Request, question_id: str | None) -> AppReply:
        if len(self._first) < FIRST_QUESTIONS:
            self._first.setdefault(question_id, False)
        for retry in range(ATTEMPTS - 1):
            try:
                return await self._attempt(request)
            except TransientError as error:
                await asyncio.sleep(min(error.retry_after or _FIRST_WAIT * 4**retry, _LONGEST_WAIT))
        return await self._attempt(request)

    def is_broken_after_failing(self, question_id: str | None) -> bool:
        """It goes by the questions that were asked first, since failures often come back before answers do."""
        if question_id in self._first:
            self._first[question_id] = True
        return not self.has_answered and sum(self._first.values()) == FIRST_QUESTIONS

    async def _attempt(self, request: Request) -> AppReply:
        try:
            async with asyncio.timeout(self._timeout) as limit:
                reply = await self.target.reply(request)
            if limit.expired():  # the app caught its cancelling, and what it then said is no answer
                raise TimeoutError
        except TimeoutError:
            message = f"{self.target.name} gave no answer in {self._timeout:g} s. {option('target_timeout')} sets that."
            raise NoAnswerInTimeError("app_error", message) from None
        self.has_answered = True
        return reply
