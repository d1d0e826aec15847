"""One judge of a router, behind the cache. Identical questions in flight share one call."""

import asyncio
from collections.abc import Awaitable, Callable

from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import Answer, Exchange, Json, Question
from rubricate.core.score import Usage
from rubricate.judges.calls.answering import AnsweringModels
from rubricate.judges.calls.breaker import CircuitBreaker, fresh, now
from rubricate.judges.calls.cache import Cache, cache_key
from rubricate.judges.providers.base import Provider, Reply
from rubricate.judges.replies import read_reply

# Where a reply comes from when the cache has none: a live call, or a batch. It gives the reply and its data.
ReplySource = Callable[[bytes, Question], Awaitable[tuple[Reply, Json]]]


class _Flight(asyncio.Event):
    error: JudgeError | UsageError | None = None


class CachedJudge:
    def __init__(
        self,
        provider: Provider,
        source: ReplySource,
        cache: Cache,
        models: AnsweringModels,
        breaker: CircuitBreaker,
        usage: Usage,
    ) -> None:
        self.provider, self.models = provider, models
        self._source, self._cache, self._breaker, self._usage = source, cache, breaker, usage
        self._flights: dict[bytes, _Flight] = {}

    async def key(self, question: Question, vote: int) -> bytes:
        return await cache_key(self.provider.identity(question), question, vote)

    def recall(self, key: bytes, question: Question) -> Answer | None:
        """The cached answer, if there is one."""
        try:
            answer = self._read(self._cache.get(key), question)
        except JudgeError as error:
            self._breaker.set(error)
            raise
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
            sent = now()
            reply, data = await self._source(key, question)
            return self._keep(key, question, reply, data, sent)
        except (JudgeError, UsageError) as error:
            flight.error = fresh(error)
            raise
        finally:
            del self._flights[key]
            flight.set()

    def _keep(self, key: bytes, question: Question, reply: Reply, data: Json, sent: float) -> Answer:
        try:
            self.models.record(self.provider.identity(question), reply.model, sent, now())
            if stored := self._cache.put(key, reply):
                # If another process was faster, both use its reply, so that both grade on the same rubrics.
                if answer := self._read(stored, question):
                    return answer
                self._cache.put(key, reply, replace=True)
        except JudgeError as error:
            self._breaker.set(error)  # this reply is still good, but more would be paid for twice
        return self._answer(question, reply, data)

    def _read(self, stored: Reply | None, question: Question) -> Answer | None:
        if stored is None or not self.models.accepts(self.provider.identity(question), stored.model):
            return None
        try:
            data = read_reply(stored, question, can_abstain=self.provider.can_abstain)
        except JudgeError:
            return None  # stored under looser checks than today's
        return self._answer(question, stored, data)

    def _answer(self, question: Question, reply: Reply, data: Json) -> Answer:
        model = None if self.models.vouched else reply.model
        exchange = Exchange(self.provider.spec, question.task, reply.text, question.opening, model)
        return Answer(data, (exchange,), reply.seconds)
