"""A worker: the ordinary Answerer, Grader and router, with the driver's cache, caps, pacing and stored answers."""

import asyncio
import os
import traceback
from contextlib import closing, nullcontext
from functools import partial
from typing import Any

from msgspec.structs import replace

from rubricate.core.conversation import Media
from rubricate.core.errors import RubricateError
from rubricate.core.question import Answer, Question
from rubricate.core.score import Score, Usage
from rubricate.core.text import options_are_flags
from rubricate.judges.calls.breaker import CircuitBreaker
from rubricate.judges.calls.outage import outage_listener
from rubricate.judges.calls.pacing import MOST_IN_FLIGHT
from rubricate.judges.router import JudgeRouter
from rubricate.run.grader import Grader
from rubricate.run.ray.job import JOB, GradedShard, Job
from rubricate.run.ray.leases import Remote, Replies
from rubricate.run.ray.link import Link, pack, unpack
from rubricate.run.ray.tls import tls_context
from rubricate.run.row import Row, answered
from rubricate.targets.answerer import Answerer


async def work(host: str, port: int, credential: bytes, node: str) -> None:
    """Grades shards until the driver closes the connection."""
    reader, writer = await asyncio.open_connection(host, port, ssl=tls_context(credential))
    with closing(writer):
        writer.write(f"{node}\n".encode())
        await Worker(reader, writer).run()


class _Pacing(Remote):
    concurrency = MOST_IN_FLIGHT  # the driver says how many rows to keep in flight
    has_answered = False

    async def acquire(self, *, first: bool = False) -> Any:
        return await self.enqueue(first)

    def forget_rate(self) -> None:
        self.tell("forget_rate")


class Worker:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._link = Link(reader, writer, self._status)
        self._is_near = writer.get_extra_info("sockname")[0] == writer.get_extra_info("peername")[0]
        self._usage, self._breaker = Usage(), CircuitBreaker()  # the router's, once there is one
        self._pacings: dict[int, _Pacing] = {}  # by the judge's number
        self._replies: Replies = {}
        self._remote = partial(Remote, self._link, self._replies)
        self._driver = self._remote("driver")

    async def run(self) -> None:
        grading = asyncio.create_task(self._grade_or_report())
        while received := await self._link.receive():
            (self._rows_in_flight, stop, have_answered), replies = received
            if stop:
                self._breaker.set(*stop)
            for number, pacing in self._pacings.items():
                pacing.has_answered = number in have_answered
            for number, reply in replies:
                if (waiting := self._replies.pop(number, None)) and not waiting.done():
                    waiting.set_result(reply)
        grading.cancel()
        await asyncio.wait([grading])

    def _status(self) -> Usage:
        """Without the calls in flight, which the driver knows by their turns."""
        return replace(self._usage, calls=self._usage.calls - sum(len(one.leases) for one in self._pacings.values()))

    async def ask(self, question: Question) -> Answer:
        if question.media:
            question = replace(question, media=tuple([await self._within_reach(one) for one in question.media]))
        return await self._router.ask(question)

    async def _within_reach(self, media: Media) -> Media:
        if not media.path or (self._is_near and os.path.exists(media.path)):
            return media
        return Media(media.mime_type, await self._driver.read(media.path))

    async def _grade_or_report(self) -> None:
        try:
            job: Job = unpack(await self._driver.job(), JOB)
            os.environ.update(job.environment)
            options_are_flags.set(job.uses_flags)
            outage_listener.set(partial(self._driver.tell, "outage"))
            self._router: JudgeRouter = self._borrowing_router(job)
            await self._grade(job)
        except BaseException as error:  # whatever it is, or the driver would wait for ever
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            unforeseen = RubricateError(f"A worker failed.\n{''.join(traceback.format_exception(error))}")
            self._driver.tell("finish", error if isinstance(error, RubricateError) else unforeseen)

    def _borrowing_router(self, job: Job) -> JudgeRouter:
        self._pacings = {n: _Pacing(self._link, self._replies, f"pacer {n}") for n in range(len(job.judges))}
        router = JudgeRouter(
            job.settings,
            budget=self._remote("budget") if job.has_caps else None,
            pacing=lambda provider: self._pacings[job.judges.index(provider)],
            guests=job.guests,
            providers=job.providers,
        )
        for number, judge in enumerate(router.judges):
            judge.replies = self._remote(f"replies {number}")  # type: ignore[assignment]
            if judge.provider not in job.live:
                judge.source = partial(self._ask_batch, number)
        self._breaker, self._usage = router.breaker, router.usage
        self._breaker.on_set = partial(self._remote("breaker").tell, "set")
        return router

    async def _ask_batch(self, judge: int, key: bytes, question: Question) -> Any:
        return await self._driver.ask_batch(judge, key, pack(question, "A question"))

    async def _grade(self, job: Job) -> None:
        router, grader = self._router, Grader(job.plan, self, job.judge_name, job.judge_address)
        for metric, kinds in job.plan.kinds.items():
            router.require(metric, kinds)
        coordinator: Any = self._remote("coordinator")
        answerer = Answerer(job.questions, job.answering, job.settings, router, coordinator) if job.answering else None
        running, finished = 0, asyncio.Event()

        async def grade(row: Row) -> list[Score]:
            nonlocal running
            try:
                return await grader.grade(await answered(row, job.sides, answerer) if answerer else row)
            finally:
                running -= 1
                finished.set()

        async def hand_in(shard: bytes, rows: list[asyncio.Task[list[Score]]]) -> None:
            await asyncio.wait(rows)
            if any(row.cancelled() for row in rows):  # a task group overlooks that
                raise RubricateError("A row was cancelled, perhaps by a function of yours that cancels its own task.")
            graded = GradedShard(job, [row.result() for row in rows])
            await self._driver.release(shard, (pack(graded, "A score"), router.notes()))

        async with router, answerer or nullcontext(), asyncio.TaskGroup() as tasks:
            while True:  # a shard begins while the last rows of the one before are still in flight
                shard, rows = await self._driver.lend(), []
                for row in unpack(shard, "A row"):
                    rows.append(tasks.create_task(grade(row)))
                    running += 1
                    while running >= min(self._rows_in_flight + router.refused_waiting, router.rows_in_flight):
                        finished.clear()
                        await finished.wait()
                tasks.create_task(hand_in(shard, rows))
