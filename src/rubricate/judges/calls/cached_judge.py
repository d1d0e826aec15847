"""One judge of a router, behind the cache. Identical questions in flight share one call."""

import asyncio
from collections.abc import Awaitable, Callable

from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import Answer, Exchange, Json, Question
from rubricate.core.score import Usage
from rubricate.judges.calls.breaker import CircuitBreaker, fresh
from rubricate.judges.calls.cache import Cache, cache_key
from rubricate.judges.providers.base import Provider, Reply
from rubricate.judges.replies import read_reply

# Where a reply comes from when the cache has none: a live call, or a batch. It gives the text and the data.
ReplySource = Callable[[bytes, Question], Awaitable[tuple[str, Json]]]


class _Flight(asyncio.Event):
    error: JudgeError | UsageError | None = None


class CachedJudge:
    def __init__(
        self, provider: Provider, source: ReplySource, cache: Cache, breaker: CircuitBreaker, usage: Usage
    ) -> None:
        self.provider = provider
        self._source, self._cache, self._breaker, self._usage = source, cache, breaker, usage
        self._flights: dict[bytes, _Flight] = {}

    async def key(self, question: Question, vote: int) -> bytes:
        return await cache_key(self.provider.identity(question), question, vote)

    def recall(self, key: bytes, question: Question) -> Answer | None:
        """The cached answer, if there is one."""
        answer = self._read(self._stored(key), question)
        self._usage.cached += answer is not None
        return answer

    async def ask(self, question: Question, vote: int = 0) -> Answer:
        key = await self.key(question, vote)
        # The first asker leaves its reply in the cache. If it is cancelled, the next takes its place.
        while flight := self._flights.get(key):
            await flight.wait()
            if flight.error:
                raise fresh(flight.error)
        if answer := self.recall(key, question):
            return answer
        flight = self._flights[key] = _Flight()
        try:
            return self._keep(key, question, *await self._source(key, question))
        except (JudgeError, UsageError) as error:
            flight.error = fresh(error)
            raise
        finally:
            del self._flights[key]
            flight.set()

    def _stored(self, key: bytes) -> str | None:
        try:
            return self._cache.get(key)
        except JudgeError as error:
            self._breaker.set(error)
            raise

    def _keep(self, key: bytes, question: Question, text: str, data: Json) -> Answer:
        try:
            if (first := self._cache.put(key, text)) != text:
                # Another process was faster. Both use its reply, so that both grade on the same rubrics.
                if answer := self._read(first, question):
                    return answer
                self._cache.put(key, text, replace=True)
        except JudgeError as error:
            self._breaker.set(error)  # this reply is still good, but more would be paid for twice
        return self._answer(question, text, data)

    def _read(self, text: str | None, question: Question) -> Answer | None:
        if text is None:
            return None
        try:
            data = read_reply(Reply(text), question, can_abstain=self.provider.can_abstain)
        except JudgeError:
            return None  # stored under looser checks than today's
        return self._answer(question, text, data)

    def _answer(self, question: Question, text: str, data: Json) -> Answer:
        return Answer(data, (Exchange(self.provider.spec, question.task, text, question.material),))
