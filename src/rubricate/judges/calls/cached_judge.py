"""One judge of a router, behind the cache."""

from collections.abc import Awaitable, Callable

from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import Answer, Exchange, Json, Question
from rubricate.core.score import Usage
from rubricate.judges.calls.answering import AnsweringModels
from rubricate.judges.calls.breaker import fresh, now
from rubricate.judges.calls.cache import cache_key
from rubricate.judges.calls.shared_replies import SharedReplies
from rubricate.judges.providers.base import Provider, Reply
from rubricate.judges.replies import read_reply

# Where a reply comes from when the cache has none: a live call, or a batch. It gives the reply and its data.
ReplySource = Callable[[bytes, Question], Awaitable[tuple[Reply, Json]]]


class CachedJudge:
    def __init__(
        self, provider: Provider, source: ReplySource, replies: SharedReplies, models: AnsweringModels, usage: Usage
    ) -> None:
        self.provider, self.models, self._usage = provider, models, usage
        self.source, self.replies = source, replies  # a Ray worker puts the driver's in their place

    async def recall(self, question: Question, vote: int) -> tuple[bytes, Answer | None]:
        """The question's key, and the cached answer if there is one."""
        identity = self.provider.identity(question)
        key = await cache_key(identity, question, vote)
        stored = self.replies.get(key, identity)
        return key, self._reuse(question, stored) if stored else None

    async def ask(self, question: Question, vote: int = 0) -> Answer:
        identity = self.provider.identity(question)
        key, unusable, failure = await cache_key(identity, question, vote), None, None
        while isinstance(stored := await self.replies.claim(key, identity, unusable), Reply):
            if answer := self._reuse(question, stored):
                return answer
            unusable = stored
        try:
            sent = now()
            reply, data = await self.source(key, question)
            while earlier := await self.replies.store(key, identity, reply, now() - sent, unusable):
                if answer := self._read(question, earlier):
                    return answer
                unusable = earlier
            return self._answer(question, reply, data)
        except (JudgeError, UsageError) as error:
            failure = fresh(error)
            raise
        finally:
            await self.replies.release(key, failure)

    def _reuse(self, question: Question, stored: Reply) -> Answer | None:
        answer = self._read(question, stored)
        self._usage.cached += answer is not None
        return answer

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
