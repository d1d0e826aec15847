"""Live calls to one judge: budget, then pacing, then the provider, with bounded retries."""

import asyncio
import math
import random
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import Json, Question
from rubricate.core.score import Usage
from rubricate.judges.calls.activity import JUDGING, LOADING, activity_listener
from rubricate.judges.calls.breaker import CircuitBreaker, Health, now
from rubricate.judges.calls.outage import TRANSIENT, Outages, Tries, asks_for_long_wait
from rubricate.judges.calls.pacing import CallEnding, Pacing
from rubricate.judges.cost import tokens
from rubricate.judges.cost.budget import Budget, worst_case
from rubricate.judges.cost.prices import charge, price
from rubricate.judges.providers.base import PLAIN_QUESTION, Attempt, LostReplyError, Provider, RejectedError, Reply
from rubricate.judges.replies import read_reply
from rubricate.judges.schemas import spelled_out

# How often one question may fail in each way. Any other failure is final.
ATTEMPTS = {"unavailable": 6, "malformed": 5, "timeout": 4, "cut_off": 4, "rate_limited": 20}
_LONG_WAIT_ATTEMPTS = 2  # for a question that alone is told to wait for minutes, while a probe is answered

_CACHEABLE_MATERIAL = 8000  # characters; providers cache no shorter prefix
_REJECTION_WAIT = 1.0  # seconds; a server rejects a request at once, if it is going to
_LONGEST_BACKOFF = 8.0  # seconds
_SCHEMA_MISSES = 3  # more questions that needed the schema in their prompt than did not
_jitter = random.Random()  # the host program's own sequence is left alone


class Caller:
    def __init__(
        self,
        provider: Provider,
        *,
        pacing: Pacing,
        budget: Budget | None,
        caps_cost: bool,
        timeout: float | None,
        outage_wait: float | None,
        breaker: CircuitBreaker,
        usage: Usage,
    ) -> None:
        self._provider, self._pacing, self._budget, self._caps_cost = provider, pacing, budget, caps_cost
        self._breaker, self._usage = breaker, usage
        self._health = Health(timeout)
        self._starting = asyncio.Lock()
        self._started = False
        self._warming: dict[str, asyncio.Event] = {}
        self._scouts = budget is not None and provider.adapts
        self._scouted: asyncio.Event | None = None
        self._rejected = False
        self._outages = Outages(provider.spec, 0 if provider.in_process else outage_wait, breaker, pacing)
        self._answered: Question | None = None
        self._needed_tokens = 0  # a raised limit that a reply made use of
        self._schema_misses = 0
        self.refused_waiting = 0  # questions that wait after a 429, and so hold a row but no turn

    def notes(self) -> list[str]:
        ignored = f"{self._provider.spec} did not keep to the JSON schema, so it was also written in the prompt."
        return [ignored] * self._ignores_schemas + self._outages.notes()

    async def obtain(self, key: bytes, question: Question) -> tuple[Reply, Json]:
        """A good reply, and its data."""
        self._breaker.check()
        try:
            if not self._started:
                await self._start()
            if self._scouts and (answer := await self._scout(question)):
                return answer
            if question.shares_material and self._provider.vendor and len(question.material) >= _CACHEABLE_MATERIAL:
                return await self._after_first_sibling(question)
            return await self._with_retries(question)
        except UsageError as error:
            self._breaker.set(error)
            raise

    async def _start(self) -> None:
        async with self._starting:
            self._breaker.check()
            if not self._started:
                tell = activity_listener.get() if self._provider.in_process else lambda activity: None
                tell(LOADING)
                await self._provider.start()
                tell(JUDGING)
                self._started = True

    async def _scout(self, question: Question) -> tuple[Reply, Json] | None:
        """Under a cap the first question goes alone, or a burst of rejected requests could use up every run's calls."""
        if self._scouted is None:
            self._scouted = asyncio.Event()
            try:
                return await self._with_retries(question)
            finally:
                self._scouted.set()
                self._scouts = False
        with suppress(TimeoutError):
            await asyncio.wait_for(self._scouted.wait(), _REJECTION_WAIT)
        if self._rejected:
            await self._scouted.wait()
        self._scouts = False
        return None

    async def _after_first_sibling(self, question: Question) -> tuple[Reply, Json]:
        """A provider's prompt cache can be read only after one call has written it. Other rows fill the wait."""
        if first := self._warming.get(question.opening):
            await first.wait()
            return await self._with_retries(question)
        first = self._warming[question.opening] = asyncio.Event()
        try:
            return await self._with_retries(question)
        finally:
            del self._warming[question.opening]
            first.set()

    async def _with_retries(self, question: Question) -> tuple[Reply, Json]:
        usual_tokens = tokens.first_max_tokens(self._provider, question)
        max_tokens = question.token_limit or max(usual_tokens, self._needed_tokens)
        asked = _with_schema_in_prompt(question) if self._ignores_schemas else question
        tries = Tries(self._outages)
        adapted: Attempt | None = None
        while True:
            if self._outages.under_way:
                await self._outages.wait()
            reply = None
            try:
                reply = await self._attempt(asked, max_tokens, tries.failures["timeout"], adapted)
                data = read_reply(reply, question, can_abstain=self._provider.can_abstain)
            except RejectedError as rejection:  # a request has only so many parts to give up
                adapted, self._rejected = rejection.again, True
            except JudgeError as error:
                adapted = None
                await tries.failed(error, partial(self._probe, question))
                same_again = error.kind == "malformed" and self._provider.in_process
                attempts = _LONG_WAIT_ATTEMPTS if asks_for_long_wait(error) else ATTEMPTS.get(error.kind, 1)
                if same_again or tries.failures[error.kind] >= min(attempts, ATTEMPTS.get(error.kind, 1)):
                    raise
                self._breaker.check()
                if error.kind == "cut_off":
                    max_tokens = tokens.raised(question, max_tokens)
                elif error.kind == "malformed" and reply and not reply.failure and self._provider.adapts:
                    asked = _with_schema_in_prompt(question)  # the server may take a schema and ignore it
                elif error.kind in ("unavailable", "rate_limited") and tries.failures[error.kind]:
                    await self._back_off(error, tries.failures[error.kind])
            else:
                if max_tokens > usual_tokens and reply.output_tokens > usual_tokens // 2:
                    self._needed_tokens = max(self._needed_tokens, max_tokens)
                if question.schema and not self._ignores_schemas:
                    self._schema_misses += 1 if asked is not question else -1
                return reply, data

    @property
    def _ignores_schemas(self) -> bool:
        return self._schema_misses >= _SCHEMA_MISSES

    async def _back_off(self, error: JudgeError, failures: int) -> None:
        backoff = min(0.125 * 2**failures, _LONGEST_BACKOFF) * _jitter.uniform(1, 1.5)
        if not asks_for_long_wait(error):  # a wait that held for every call has been kept, as an outage
            backoff = max(backoff, error.retry_after or 0)
        refused = error.kind == "rate_limited"
        self.refused_waiting += refused
        try:
            await self._breaker.unless_tripped(asyncio.sleep(backoff))
        finally:
            self.refused_waiting -= refused

    async def _probe(self, waiting: Question) -> None:
        """Repeats a question that has been answered, or asks a plain one, so that a failure cannot be a row's."""
        plain = replace(PLAIN_QUESTION, metric=waiting.metric, judge_model=waiting.judge_model)
        question = self._answered or (plain if self._provider.adapts else waiting)
        await self._attempt(question, tokens.first_max_tokens(self._provider, question), 0, None, first=True)

    async def _attempt(
        self,
        question: Question,
        max_tokens: int,
        earlier_timeouts: int,
        adapted: Attempt | None,
        *,
        first: bool = False,
    ) -> Reply:
        self._breaker.check()
        reserved, max_tokens = (
            await self._reserve(self._budget, question, max_tokens) if self._budget else (0.0, max_tokens)
        )
        spent: float | None = None
        try:
            ticket = await self._breaker.unless_tripped(self._pacing.acquire(first=first or adapted is not None))
            ending: CallEnding = "failed"
            retry_after = None
            sent = now()
            try:
                self._breaker.check()
                self._usage.calls += 1
                spent = reserved  # a call that is abandoned may still be billed in full
                call = adapted(max_tokens) if adapted else self._provider.complete(question, max_tokens)
                reply = await (call if self._provider.in_process else self._health.timed(call, earlier_timeouts))
                ending, reply = "answered", replace(reply, seconds=now() - sent)
            except JudgeError as error:
                if spent is not None:
                    lost = error.kind == "timeout" or isinstance(error, LostReplyError)
                    spent = reserved if lost else 0.0
                    if lost and price(self._provider, question, 0, 0) is None:
                        self._usage.cost = None
                    ending, retry_after = self._failed(error, question, sent)
                raise
            except UsageError as error:
                self._breaker.set(error)  # before the next in line is let through
                raise
            finally:
                await self._pacing.release(ticket, ending, retry_after)
            self._breaker.answered()
            self._outages.answered(sent)
            if not reply.failure:
                self._answered = question
            spent = charge(self._usage, self._provider, question, reply) or 0.0
            return reply
        finally:
            if self._budget:
                await self._budget.settle(reserved, spent)

    async def _reserve(self, budget: Budget, question: Question, max_tokens: int) -> tuple[float, int]:
        """Dollars reserved, and the max_tokens that they pay for: fewer than was asked for when the cap is near."""
        most = least = 0.0
        least_tokens = min(max_tokens, tokens.answer_tokens(question))
        if self._caps_cost:
            most, least = (worst_case(self._provider, question, limit) for limit in (max_tokens, least_tokens))
        try:
            granted = await budget.reserve(most, least)
        except JudgeError as error:
            self._breaker.set(error, math.inf)
            raise
        if granted < most:
            max_tokens = least_tokens + int((max_tokens - least_tokens) * (granted - least) / (most - least))
        return granted, max_tokens

    def _failed(self, error: JudgeError, question: Question, sent: float) -> tuple[CallEnding, float | None]:
        """Stops the run if this failure calls for it, and returns what pacing should know."""
        spec = self._provider.spec
        if error.kind == "quota":
            self._breaker.set(error, 60)
        elif error.kind in TRANSIENT:
            waits = self._outages.would_wait(error)
            if asks_for_long_wait(error) and not waits:
                wait = error.retry_after or 0
                message = f"{spec} asks for a wait of {wait:.0f} s. Run again then to resume. {error}"
                self._breaker.set(JudgeError(error.kind, message), min(wait, 600))
                return "failed", None
            if not self._provider.in_process and self._health.is_down(error, hash(question.prompt), sent):
                self._health.reset()
                if waits:
                    self._outages.suspected = True
                else:
                    self._outages.give_up(error)
        if error.kind == "rate_limited":
            return "rate_limited", error.retry_after
        return "swamped" if error.kind == "timeout" and self._health.near_timeout else "failed", None


def _with_schema_in_prompt(question: Question) -> Question:
    return replace(question, task=question.task + spelled_out(question.schema)) if question.schema else question
