"""One judge's cached replies, and the claims on those still to come. Identical questions in flight share one call."""

import asyncio

from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.value import Value
from rubricate.judges.calls.answering import AnsweringModels
from rubricate.judges.calls.breaker import CircuitBreaker, fresh, now
from rubricate.judges.calls.cache import Cache
from rubricate.judges.providers.base import Reply


class _Arrival(Value, frozen=True):
    """A new reply that is about to be stored."""

    key: bytes
    identity: str
    reply: Reply
    unusable: Reply | None
    stored: asyncio.Future[Reply | None]


class SharedReplies:
    """It sees no question, so one can serve several processes. `unusable` is a reply that the asker could not read."""

    def __init__(self, cache: Cache, models: AnsweringModels, breaker: CircuitBreaker) -> None:
        self._cache, self._models, self._breaker = cache, models, breaker
        # For each question in flight, those who asked it too. Each is told of its failure, or None.
        self._followers: dict[bytes, list[asyncio.Future[JudgeError | UsageError | None]]] = {}
        self._arrivals: list[_Arrival] = []

    def get(self, key: bytes, identity: str) -> Reply | None:
        """The cached reply, unless another model answers now."""
        try:
            stored = self._cache.get(key)
            return stored if stored and self._models.accepts(identity, stored.model) else None
        except JudgeError as error:
            self._breaker.set(error)
            raise

    async def claim(self, key: bytes, identity: str, unusable: Reply | None) -> Reply | bytes:
        """The cached reply, or else the key, which only this caller may ask for until it is released."""
        # The first asker leaves its reply in the cache. If it is cancelled, the next takes its place.
        while key in self._followers:
            self._followers[key].append(outcome := asyncio.get_running_loop().create_future())
            if failure := await outcome:
                raise fresh(failure)
        if (stored := self.get(key, identity)) and stored != unusable:
            return stored
        self._followers[key] = []
        return key

    async def release(self, key: bytes, failure: JudgeError | UsageError | None) -> None:
        for follower in self._followers.pop(key):
            if not follower.cancelled():
                follower.set_result(failure)

    def store(
        self, key: bytes, identity: str, reply: Reply, seconds_since_sent: float, unusable: Reply | None
    ) -> asyncio.Future[Reply | None]:
        """Gives the reply of another process, if that was faster.

        Replies that arrive in one turn of the event loop share a commit, which costs more than an insert.
        """
        try:
            self._models.record(identity, reply.model, now() - seconds_since_sent)
        except JudgeError as error:
            self._breaker.set(error)
        loop = asyncio.get_running_loop()
        if not self._arrivals:
            loop.call_soon(self._commit)
        self._arrivals.append(arrival := _Arrival(key, identity, reply, unusable, loop.create_future()))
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
            if self._models.accepts(arrival.identity, stored.model) and stored != arrival.unusable:
                return stored
            self._cache.put(arrival.key, arrival.reply, replace=True)
        return None
