"""The driver's side of a run: it hands out blocks of rows, answers the workers' questions, and takes in scores."""

import asyncio
import math
import pickle
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import ray
import ray.data
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rubricate.core.errors import JudgeError, RubricateError, UsageError
from rubricate.core.functions import in_thread
from rubricate.core.score import Score
from rubricate.judges.router import JudgeRouter
from rubricate.run.prepare import PreparedRun
from rubricate.run.ray.relay import MOST_CALLS, Letter, Relay, pack
from rubricate.run.ray.worker import Worker
from rubricate.run.row import Row

MOST_WORKERS = 64  # more would only wait for the driver
BLOCK_ROWS = 256  # at most
BLOCKS_AT_ONCE = 4  # on a worker, so that it does not idle while a block waits for its last call
MOST_ATTEMPTS = 6  # at one block, which may hold a row that kills its worker. Ray Data would try for ever.
_WIND_DOWN_SECONDS = 20


class Driver:
    """Making one checks that the job can be sent. It needs no cluster yet."""

    def __init__(self, run: PreparedRun, router: JudgeRouter) -> None:
        self._plan = pack(run.plan, "A metric or rubric")
        self._router = router
        self._count, self._rows = run.count, iter(run)
        self._block_rows = BLOCK_ROWS
        self._blocks_read = self._blocks_done = 0
        self._progress = asyncio.Condition()
        self._open: dict[int, list[Row]] = {}  # kept until their scores are in, since a worker may die
        self._attempts: Counter[int] = Counter()
        self._lanes = 1
        self._replies: asyncio.Queue[Letter] = asyncio.Queue()

    async def grade(self, deliver: Callable[[list[Score]], None]) -> None:
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
        options = {"max_concurrency": MOST_CALLS, "max_restarts": -1, "max_task_retries": -1}
        relay: Any = ray.remote(Relay).options(num_cpus=0, scheduling_strategy=here, **options).remote()
        outcomes = _Outcomes(self._dataset(relay))
        try:
            async with asyncio.TaskGroup() as tasks:
                serving = tasks.create_task(self._serve(relay))
                await self._collect(outcomes, deliver)
                serving.cancel()
        except BaseExceptionGroup as group:
            raise _first(group) from None
        finally:
            # Ray Data cannot be told to stop, but it does when its workers find the relay gone.
            ray.kill(relay)
            await asyncio.wait([in_thread(outcomes.discard_rest)], timeout=_WIND_DOWN_SECONDS)

    def _dataset(self, relay: Any) -> ray.data.Dataset:
        """Its items are the numbers of blocks. Rows are fetched when their turn comes, which keeps memory flat."""
        workers = min(max(1, int(ray.cluster_resources().get("CPU", 0))), MOST_WORKERS)
        self._lanes = workers * BLOCKS_AT_ONCE
        self._block_rows = min(BLOCK_ROWS, math.ceil(self._count / self._lanes))
        blocks = math.ceil(self._count / self._block_rows)
        workers = min(workers, blocks)

        numbers = ray.data.from_items(list(range(blocks)), override_num_blocks=blocks)
        context = numbers.context
        context.execution_options.preserve_order = True
        context.enable_progress_bars = context.print_on_execution_start = False
        context.execution_no_progress_timeout_s = -1  # a slow judge is no fault
        pool = ray.data.ActorPoolStrategy(
            size=workers,
            max_tasks_in_flight_per_actor=BLOCKS_AT_ONCE,
            max_concurrent_calls_per_actor=BLOCKS_AT_ONCE,
            enable_true_multi_threading=True,
        )
        dataset: ray.data.Dataset = numbers.map_batches(
            Worker,
            fn_constructor_args=(self._plan, self._router.fingerprint, self._router.address, relay),
            batch_size=1,
            batch_format="pyarrow",
            compute=pool,
            num_cpus=0.01,  # with a whole CPU each, the workers of a lost node would have nowhere to restart
        )
        return dataset

    async def _collect(self, outcomes: "_Outcomes", deliver: Callable[[list[Score]], None]) -> None:
        delivered = 0
        while outcome := await in_thread(outcomes.take):
            if isinstance(graded := pickle.loads(outcome["outcome"]), UsageError):
                raise graded
            del self._attempts[outcome["item"]]
            for row, scores in zip(self._open.pop(outcome["item"]), graded, strict=True):
                for score in scores:
                    score.case = row.cases[score.candidate]
                deliver(scores)
                delivered += 1
            self._blocks_done += 1
            async with self._progress:
                self._progress.notify_all()
        if delivered != self._count:
            raise RubricateError(f"Ray returned {delivered:,} of {self._count:,} rows.")

    async def _serve(self, relay: Any) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._send_replies(relay))
            while True:
                for ticket, body in await relay.take.remote():
                    tasks.create_task(self._answer(ticket, pickle.loads(body)))

    async def _answer(self, ticket: str, wanted: Any) -> None:
        """A call runs to its end and into the cache, even if the worker that asked has died."""
        reply: Any
        if isinstance(wanted, int):
            # Finished blocks wait in memory behind a slow one. Past this many, it holds up new work.
            async with self._progress:
                await self._progress.wait_for(lambda: wanted < self._blocks_done + 2 * self._lanes)
            reply = pack(self._block(wanted), "A row")
        else:
            try:
                reply = await self._router.ask(wanted)
            except JudgeError as error:
                reply = error
        rows_in_flight = math.ceil(self._router.rows_in_flight / max(1, min(len(self._open), self._lanes)))
        self._replies.put_nowait((ticket, pickle.dumps((reply, rows_in_flight))))

    async def _send_replies(self, relay: Any) -> None:
        while True:
            letters = [await self._replies.get()]
            letters += (self._replies.get_nowait() for _ in range(self._replies.qsize()))
            await relay.reply.remote(letters)

    def _block(self, number: int) -> list[Row]:
        while self._blocks_read <= number:
            self._open[self._blocks_read] = list(islice(self._rows, self._block_rows))
            self._blocks_read += 1
        rows = self._open.get(number, [])  # a dead worker's request may come after its block is done
        self._attempts[number] += 1
        if rows and self._attempts[number] > MOST_ATTEMPTS:
            raise RubricateError(
                f"Workers died {MOST_ATTEMPTS} times while they held the rows from {rows[0].id!r} to {rows[-1].id!r}. "
                "One of these rows, or one near them, may need more memory than a worker has, or crash a check."
            )
        return rows


class _Outcomes:
    """What the workers return, block by block. Its methods wait, so they are called on threads."""

    def __init__(self, dataset: ray.data.Dataset) -> None:
        def outcomes() -> Iterator[dict[str, Any]]:
            batches: Any = dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)
            for batch in batches:
                yield from batch.to_pylist()

        self._coming = outcomes()
        self._turn = threading.Lock()

    def take(self) -> dict[str, Any] | None:
        with self._turn:
            return next(self._coming, None)

    def discard_rest(self) -> None:
        with suppress(ray.exceptions.RayError):
            while self.take():
                pass


def _first(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ray.exceptions.RayError):
        return RubricateError(f"The job failed on Ray: {error}")
    return error
