"""A worker: the ordinary Answerer, Grader and router, with the driver's cache, caps, pacing and stored answers."""

import asyncio
import os
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, nullcontext, suppress
from functools import partial
from itertools import count
from typing import Any

from msgspec.structs import replace

from rubricate.core.conversation import Media
from rubricate.core.errors import JudgeError, RubricateError
from rubricate.core.question import Answer, Json, Question
from rubricate.core.score import Score, Usage
from rubricate.core.text import options_are_flags
from rubricate.judges.calls.breaker import CircuitBreaker, fresh, now
from rubricate.judges.calls.cached_judge import ReplySource
from rubricate.judges.calls.outage import outage_listener
from rubricate.judges.calls.pacing import MOST_IN_FLIGHT
from rubricate.judges.providers.base import Provider, Reply
from rubricate.judges.replies import read_reply
from rubricate.judges.router import JudgeRouter
from rubricate.run.grader import Grader
from rubricate.run.ray.job import JOB, GradedShard, Job
from rubricate.run.ray.link import Link, pack, unpack
from rubricate.run.ray.tls import tls_context
from rubricate.run.row import Row, answered
from rubricate.targets.answerer import Answerer


async def work(host: str, port: int, credential: bytes, node: str) -> None:
    """Grades shards until the driver closes the connection."""
    reader, writer = await asyncio.open_connection(host, port, ssl=tls_context(credential))
    with closing(writer):
        writer.write(f"{node}\n".encode())
        await Worker(reader, writer).run(await reader.readexactly(int.from_bytes(await reader.readexactly(8))))


class Worker:
    """Its messages name methods of the driver's `Session`."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # The driver knows of calls in flight by their turns.
        self._link = Link(reader, writer, lambda: replace(self._usage, calls=self._usage.calls - self.turns))
        self._is_near = writer.get_extra_info("sockname")[0] == writer.get_extra_info("peername")[0]
        self._usage, self.turns, self._rows_in_flight = Usage(), 0, 1
        self._breaker = CircuitBreaker()  # the router's, once there is one
        self.answered: list[str] = []
        self._numbers = count(1)
        self._replies: dict[int, asyncio.Future[Any]] = {}

    async def run(self, job: bytes) -> None:
        grading = asyncio.create_task(self._grade_or_report(job))
        while received := await self._link.receive():
            (self._rows_in_flight, stop, self.answered), replies = received
            if stop:
                self._breaker.set(*stop)
            for number, reply in replies:
                if (waiting := self._replies.pop(number, None)) and not waiting.done():
                    (waiting.set_exception if isinstance(reply, JudgeError) else waiting.set_result)(reply)
        grading.cancel()
        await asyncio.wait([grading])

    def tell(self, name: str, *arguments: Any) -> None:
        self._link.send(0, name, arguments)

    async def call(self, name: str, *arguments: Any) -> Any:
        return (await self.lease(name, *arguments))[1]

    async def lease(self, name: str, *arguments: Any) -> tuple[int, Any]:
        """The number by which to end it, and what was granted."""
        reply = self._replies[number := next(self._numbers)] = asyncio.get_running_loop().create_future()
        self._link.send(number, name, arguments)
        try:
            return number, await reply
        except asyncio.CancelledError:
            self.end(number)
            raise

    def end(self, lease: int, outcome: Any = None) -> None:
        self._link.send(lease, "end", outcome)

    async def ask(self, question: Question) -> Answer:
        if question.media:
            question = replace(question, media=tuple([await self._within_reach(one) for one in question.media]))
        answer: Answer = await self._router.ask(question)
        return answer

    async def _within_reach(self, media: Media) -> Media:
        if not media.path or (self._is_near and os.path.exists(media.path)):
            return media
        return Media(media.mime_type, await self.call("read", media.path))

    async def _grade_or_report(self, packed: bytes) -> None:
        try:
            job: Job = unpack(packed, JOB)
            os.environ.update(job.environment)
            options_are_flags.set(job.uses_flags)
            outage_listener.set(partial(self.tell, "outage"))
            self._router = JudgeRouter(
                job.settings,
                budget=_Budget(self) if job.has_caps else None,
                pacing=lambda provider: _Pacing(self, job.judges.index(provider), provider.spec),
                guests=job.guests,
                providers=job.providers,
                around=lambda provider, source: partial(self._obtain, job, provider, source),
            )
            self._breaker, self._usage = self._router.breaker, self._router.usage
            self._breaker.on_set = partial(self.tell, "stop")
            await self._grade(job)
        except BaseException as error:  # whatever it is, or the driver would wait for ever
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            unforeseen = RubricateError(f"A worker failed.\n{''.join(traceback.format_exception(error))}")
            self.tell("fail", error if isinstance(error, RubricateError) else unforeseen)

    async def _grade(self, job: Job) -> None:
        router, grader = self._router, Grader(job.plan, self, job.judge_name, job.judge_address)
        for metric, kinds in job.plan.kinds.items():
            router.require(metric, kinds)
        coordinator: Any = _Coordinator(self)
        answerer = Answerer(job.questions, job.answering, job.settings, router, coordinator) if job.answering else None
        running, finished = 0, asyncio.Event()

        async def grade(row: Row) -> list[Score]:
            nonlocal running
            try:
                return await grader.grade(await answered(row, job.sides, answerer) if answerer else row)
            finally:
                running -= 1
                finished.set()

        async def hand_in(lease: int, rows: list[asyncio.Task[list[Score]]]) -> None:
            await asyncio.wait(rows)
            if any(row.cancelled() for row in rows):  # a task group overlooks that
                raise RubricateError("A row was cancelled, perhaps by a function of yours that cancels its own task.")
            graded = GradedShard(job, [row.result() for row in rows])
            # Only the driver sees every reply, so only it can say which models answer.
            of_models = [note for judge in router.judges for note in judge.models.notes()]
            self.end(lease, (pack(graded, "A score"), [note for note in router.notes() if note not in of_models]))

        async with router, answerer or nullcontext(), asyncio.TaskGroup() as tasks:
            while True:  # a shard begins while the last rows of the one before are still in flight
                (lease, shard), rows = await self.lease("shard"), []
                for row in unpack(shard, "A row"):
                    rows.append(tasks.create_task(grade(row)))
                    running += 1
                    while running >= min(self._rows_in_flight + router.refused_waiting, router.rows_in_flight):
                        finished.clear()
                        await finished.wait()
                tasks.create_task(hand_in(lease, rows))

    async def _obtain(
        self, job: Job, provider: Provider, source: ReplySource, key: bytes, question: Question
    ) -> tuple[Reply, Json]:
        """From the driver's cache, or from a call that no other worker makes meanwhile."""
        read = partial(read_reply, question=question, can_abstain=provider.can_abstain)
        place, unusable, failure = (job.judges.index(provider), provider.identity(question), key), None, None
        lease, stored = await self.lease("claim", *place, None)
        while stored:
            self.end(lease)
            with suppress(JudgeError):  # it was stored under looser checks than today's
                found = stored, read(stored)
                self._usage.cached += 1
                return found
            lease, stored = await self.lease("claim", *place, unusable := stored)
        try:
            sent = now()
            if provider in job.live:
                reply, data = await source(key, question)
            else:
                reply, data = await self.call("batched", place[0], key, pack(question, "A question"))
            if earlier := await self.call("keep", *place, reply, unusable, now() - sent):
                with suppress(JudgeError):
                    return earlier, read(earlier)
            return reply, data
        except JudgeError as error:
            failure = fresh(error)
            raise
        finally:
            self.end(lease, failure)


class _Pacing:
    concurrency = MOST_IN_FLIGHT  # the driver says how many rows to keep in flight

    def __init__(self, worker: Worker, judge: int, spec: str) -> None:
        self._worker, self._judge, self._spec = worker, judge, spec

    @property
    def has_answered(self) -> bool:
        return self._spec in self._worker.answered

    async def acquire(self, *, first: bool = False) -> int:
        lease, _ = await self._worker.lease("turn", self._judge, first)
        self._worker.turns += 1
        return lease

    async def release(self, ticket: int, ending: str, retry_after: float | None = None) -> None:
        self._worker.turns -= 1
        self._worker.end(ticket, (ending, retry_after))

    def forget_rate(self) -> None:
        self._worker.tell("forget_rate", self._judge)


class _Budget:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._leases: list[tuple[int, float]] = []

    async def reserve(self, most: float, least: float) -> float:
        self._leases.append(await self._worker.lease("reserve", most, least))
        return self._leases[-1][1]

    async def settle(self, reserved: float, spent: float | None) -> None:
        self._leases.remove(lease := next(one for one in self._leases if one[1] == reserved))
        self._worker.end(lease[0], spent)


class _Coordinator:
    """Stands for the driver's Coordinator."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def __getattr__(self, name: str) -> Any:
        return partial(self._hold, name) if name in ("slot", "calling") else partial(self._worker.call, "apps", name)

    @asynccontextmanager
    async def _hold(self, *arguments: Any) -> AsyncIterator[None]:
        lease, _ = await self._worker.lease("hold", *arguments)
        try:
            yield
        finally:
            self._worker.end(lease)
