"""The driver: it lends shards to the workers that connect, and delivers them in order once they are graded."""

import asyncio
import math
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from msgspec.structs import asdict

from rubricate.core.errors import JudgeError, RubricateError
from rubricate.core.score import Usage
from rubricate.core.threads import in_thread
from rubricate.data.labelled_response import with_file_digests
from rubricate.judges.calls.outage import outage_listener
from rubricate.judges.calls.pacing import ModelPacer
from rubricate.judges.router import JudgeRouter
from rubricate.run.prepare import PreparedRun
from rubricate.run.ray.cluster import Cluster
from rubricate.run.ray.connection import connected
from rubricate.run.ray.job import JOB, GradedShard, Job
from rubricate.run.ray.leases import Lender
from rubricate.run.ray.link import CLOSED, Link, pack, unpack
from rubricate.run.ray.tls import new_credential, tls_context
from rubricate.run.row import Row
from rubricate.targets.answerer import Answerer

SHARD_ROWS = 256
MOST_ATTEMPTS = 6  # at one shard, which may hold a row that kills its worker
_WIND_DOWN = 60  # seconds for Ray Data to stop
_WAIT = 5  # seconds between looks for lost nodes


@dataclass
class _Shard:
    rows: bytes
    first: str  # the ids at its ends
    last: str
    attempts: int = 0
    is_lent: bool = False
    graded: GradedShard | None = None


class Driver:
    """Making one checks that the job can be sent. It needs no cluster yet."""

    def __init__(
        self,
        job: Job,
        run: PreparedRun,
        router: JudgeRouter,
        answerer: Answerer | None,
        deliver: Callable[[GradedShard], None],
    ) -> None:
        self._packed, self._router, self._coordinator = pack(job, JOB), router, answerer and answerer.coordinator
        self._job, self._run, self._deliver, self._paced = job, run, deliver, answerer or router
        self._objects: dict[str, object] = {"driver": self, "coordinator": self._coordinator}  # for workers to call
        self._objects |= {"budget": router.budget, "breaker": router.breaker}
        for n, judge in enumerate(router.judges):
            self._objects |= {f"replies {n}": judge.replies, f"pacer {n}": router.pacings.get(judge.provider)}
        self._nodes: dict[Link, str] = {}  # of the workers that are connected
        self._connections: set[asyncio.StreamWriter] = set()
        self._open: deque[_Shard] = deque()  # read and not yet delivered
        self._lent, self._deaths, self._rows_left = 0, 0, run.count  # deaths since a shard was last graded
        self._changed, self._ended = asyncio.Event(), asyncio.get_running_loop().create_future()
        self._notes: dict[str, str] = {}

    async def run(self, address: str) -> None:
        with connected(address):
            cluster = Cluster(self._job, self._run.count)
            self._unread = self._shards(min(SHARD_ROWS, math.ceil(self._run.count / (8 * cluster.workers))))
            self._workers = cluster.workers
            for provider, pacing in self._router.pacings.items():
                provider.rows_in_flight = None  # each worker goes by its own copy
                if isinstance(pacing, ModelPacer):
                    pacing.copies = cluster.workers
            self._router.breaker.on_set = self._tell_of_stop
            async with self._router:
                await self._run_on(cluster)
        own = self._router.notes()
        self._run.notes += self._coordinator.notes() if self._coordinator else []
        self._run.notes += [note for note in self._notes.values() if note not in own]

    async def _run_on(self, cluster: Cluster) -> None:
        tls = tls_context(credential := new_credential(), serves=True)
        server = await asyncio.start_server(self._serve, cluster.host, 0, ssl=tls, backlog=cluster.workers + 16)
        working = in_thread(lambda: cluster.run_workers(server.sockets[0].getsockname()[1], credential))
        broke = "A connection to the driver broke."
        working.add_done_callback(lambda _: self.finish(RubricateError(f"Ray failed. {working.exception() or broke}")))
        try:
            while not (await asyncio.wait([self._ended], timeout=_WAIT))[0]:
                lost = await in_thread(cluster.lost_nodes)  # a machine that vanishes closes no connection
                for link in [link for link, node in self._nodes.items() if node in lost]:
                    link.writer.transport.abort()
            self._ended.result()
        finally:
            self._ended.cancel()
            server.close()
            for writer in self._connections:
                writer.transport.abort()  # closing would wait for a stuck worker's reply
            await asyncio.wait([working], timeout=_WIND_DOWN)

    def finish(self, error: BaseException | None = None) -> None:
        if not self._ended.done():
            self._ended.set_exception(error) if error else self._ended.set_result(None)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections.add(writer)
        with closing(writer), suppress(asyncio.CancelledError, *CLOSED):  # asyncio would print a cancelled one
            if not self._ended.done() and (node := (await reader.readline()).decode().strip()):
                self._nodes[link := Link(reader, writer, self._status)] = node
                try:
                    await self._serve_worker(link)
                except Exception as error:
                    self.finish(error)
                del self._nodes[link]
                self._deaths += 1
                if self._deaths > MOST_ATTEMPTS * self._workers:
                    self.finish(RubricateError("Workers keep dying. Loading your code or model may crash them."))

    async def _serve_worker(self, link: Link) -> None:
        """Returns when the worker is gone, and all that it held is taken back."""
        lender, total, counted = Lender(link, self._objects, self.finish), self._router.usage, Usage()
        while received := await link.receive():
            usage, messages = received
            for name, so_far in asdict(total).items():
                new, old = getattr(usage, name), getattr(counted, name)
                setattr(total, name, None if None in (so_far, new) else so_far + new - old)
            counted = usage
            for message in messages:
                await lender.handle(*message)
        # Each call in flight may have been billed in full. Other reservations were still waiting for a turn.
        in_flight, reserved = len(lender.lent("enqueue")), Counter(lender.lent("reserve"))
        total.calls += in_flight
        await lender.end_all(dict(reserved.most_common(in_flight)))

    def _status(self) -> object:
        """A worker's share of the rows in flight, any stop, and the judges that have answered."""
        share = self._paced.rows_in_flight / max(1, min(len(self._nodes), self._lent))
        # In a small job, or near a cap, the first workers to start must leave some rows to the others.
        stop, left = self._router.breaker.state, min(self._run.count, self._router.calls_left() / 2)
        answered = [self._job.judges.index(one) for one, pacing in self._router.pacings.items() if pacing.has_answered]
        return max(1, share if stop else min(share, left / self._workers)), stop, answered

    def _tell_of_stop(self, *_: object) -> None:
        for link in self._nodes:
            link.send(0, None)  # for the status that goes with it

    def _shards(self, size: int) -> Iterator[_Shard]:
        """A question's tries stay together, since they share what their rubrics are written from."""
        rows: list[Row] = []
        for row in chain(self._run, [None]):
            if not row or (len(rows) >= size and row.id != rows[-1].id):
                yield _Shard(pack(rows, "A row"), rows[0].id, rows[-1].id)
                rows = []
            if row:  # a worker may not see the files of a response
                row.cases.update(
                    {side: with_file_digests(one) for side, one in row.cases.items() if one and one.answer.media}
                )
                rows.append(row)

    # What follows is called by workers.

    async def job(self) -> bytes:
        return self._packed

    async def lend(self) -> bytes:
        while not (shard := next((one for one in self._open if not one.is_lent), None)):
            # Past this many, a slow shard holds up new work.
            if len(self._open) < 2 * self._workers + 16 and (unread := next(self._unread, None)):
                self._open.append(unread)
            else:
                self._changed.clear()
                await self._changed.wait()
        shard.is_lent, shard.attempts, self._lent = True, shard.attempts + 1, self._lent + 1
        return shard.rows

    async def release(self, rows: bytes, outcome: tuple[bytes, list[str]] | None) -> None:
        shard = next(one for one in self._open if one.rows is rows)
        shard.is_lent, self._lent = bool(outcome), self._lent - 1
        self._changed.set()
        if outcome and not self._ended.done():
            shard.graded, self._deaths = unpack(outcome[0], "A score"), 0
            self._notes |= {re.sub(r"[\d,]+ s\b", "", note): note for note in outcome[1]}  # each times an outage itself
            while self._open and (graded := self._open[0].graded):
                self._open.popleft()
                self._deliver(graded)
                self._rows_left -= graded.count
            if not self._rows_left:
                self.finish()
        elif shard.attempts >= MOST_ATTEMPTS:
            # A worker holds several shards, and any of them may be the cause.
            held = [one for one in self._open if one.attempts >= MOST_ATTEMPTS and not one.graded] or [shard]
            span = f"from {held[0].first!r} to {held[-1].last!r}"
            raise RubricateError(
                f"Workers died {MOST_ATTEMPTS} times while they held the rows {span}. "
                "One of these rows, or one near them, may need more memory than a worker has, or crash a check."
            )

    async def ask_batch(self, judge: int, key: bytes, question: bytes) -> object:
        return await self._router.judges[judge].source(key, unpack(question, "A question"))

    async def read(self, path: str) -> bytes:
        try:
            return await asyncio.to_thread(Path(path).read_bytes)
        except OSError as error:
            raise JudgeError("bad_input", f"Cannot read {path}: {error.strerror}.") from None

    def outage(self, status: str | None) -> None:
        outage_listener.get()(status)
