"""One judge of a router, behind the cache. Identical questions in flight share one call."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import Answer, Exchange, Json, Question
from rubricate.core.score import Usage
from rubricate.core.value import Value
from rubricate.judges.calls.answering import AnsweringModels
from rubricate.judges.calls.breaker import CircuitBreaker, fresh, now
from rubricate.judges.calls.cache import Cache, cache_key
from rubricate.judges.providers.base import Provider, Reply
from rubricate.judges.replies import read_reply

# Where a reply comes from when the cache has none: a live call, or a batch. It gives the reply and its data.
ReplySource = Callable[[bytes, Question], Awaitable[tuple[Reply, Json]]]


class _Arrival(Value, frozen=True):
    """A new reply that is about to be stored."""

    key: bytes
    identity: str
    reply: Reply
    is_usable: Callable[[Reply], object]
    stored: asyncio.Future[Reply | None]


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
        # For each question in flight, those who asked it too. Each is told of its failure, or None.
        self._followers: dict[bytes, list[asyncio.Future[JudgeError | UsageError | None]]] = {}
        self._arrivals: list[_Arrival] = []

    async def recall(self, question: Question, vote: int) -> tuple[bytes, Answer | None]:
        """The question's key, and the cached answer if there is one."""
        identity = self.provider.identity(question)
        key = await cache_key(identity, question, vote)
        return key, self._recall(key, question, identity)

    async def ask(self, question: Question, vote: int = 0) -> Answer:
        identity = self.provider.identity(question)
        key = await cache_key(identity, question, vote)
        # The first asker leaves its reply in the cache. If it is cancelled, the next takes its place.
        while key in self._followers:
            self._followers[key].append(outcome := asyncio.get_running_loop().create_future())
            if failure := await outcome:
                raise fresh(failure)
        if answer := self._recall(key, question, identity):
            return answer
        self._followers[key], failure = [], None
        try:
            sent = now()
            reply, data = await self._source(key, question)
            read = partial(self._read, question)
            earlier = await self.store(key, identity, reply, sent, read)
            return (earlier and read(earlier)) or self._answer(question, reply, data)
        except (JudgeError, UsageError) as error:
            failure = fresh(error)
            raise
        finally:
            for follower in self._followers.pop(key):
                if not follower.cancelled():
                    follower.set_result(failure)

    def _recall(self, key: bytes, question: Question, identity: str) -> Answer | None:
        stored = self.stored(key, identity)
        answer = self._read(question, stored) if stored else None
        self._usage.cached += answer is not None
        return answer

    def stored(self, key: bytes, identity: str) -> Reply | None:
        """The cached reply, unless another model answers now."""
        try:
            stored = self._cache.get(key)
            return stored if stored and self.models.accepts(identity, stored.model) else None
        except JudgeError as error:
            self._breaker.set(error)
            raise

    def store(
        self, key: bytes, identity: str, reply: Reply, sent: float, is_usable: Callable[[Reply], object]
    ) -> asyncio.Future[Reply | None]:
        """Gives the reply of another process, if that was faster and is usable.

        Replies that arrive in one turn of the event loop share a commit, which costs more than an insert.
        """
        try:
            self.models.record(identity, reply.model, sent)
        except JudgeError as error:
            self._breaker.set(error)
        loop = asyncio.get_running_loop()
        if not self._arrivals:
            loop.call_soon(self._commit)
        self._arrivals.append(arrival := _Arrival(key, identity, reply, is_usable, loop.create_future()))
        return arrival.stored

    def _commit(self) -> None:
        arrivals, self._arrivals = self._arrivals, []
        earlier: list[Reply | None] = [None] * len(arrivals)
        try:
            with self._cache.transaction():
                earlier = [self._put(arrival) for arrival in arrivals]
        except JudgeError as error:
            self._breaker.set(error)  # these replies are still good, but more would be paid for twice
        except Exception as error:  # the event loop would only log it
            for arrival in arrivals:
                if not arrival.stored.done():
                    arrival.stored.set_exception(error)
        for arrival, reply in zip(arrivals, earlier, strict=True):
            if not arrival.stored.done():
                arrival.stored.set_result(reply)

    def _put(self, arrival: _Arrival) -> Reply | None:
        if stored := self._cache.put(arrival.key, arrival.reply):
            # If another process was faster, both use its reply, so that both grade on the same rubrics.
            if self.models.accepts(arrival.identity, stored.model) and arrival.is_usable(stored):
                return stored
            self._cache.put(arrival.key, arrival.reply, replace=True)
        return None

    def _read(self, question: Question, stored: Reply) -> Answer | None:
        try:
            data = read_reply(stored, question, can_abstain=self.provider.can_abstain)
        except JudgeError:
            return None  # stored under looser checks than today's
        return self._answer(question, stored, data)

    def _answer(self, question: Question, reply: Reply, data: Json) -> Answer:
        model = None if self.models.vouched else reply.model
        exchange = Exchange(self.provider.spec, question.task, reply.text, question.opening, model)
        return Answer(data, (exchange,), reply.seconds)
