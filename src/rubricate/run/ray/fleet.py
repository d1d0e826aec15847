"""A model or a function as a judge, with a copy on each of many workers."""

import asyncio
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import ray
from msgspec.structs import replace
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rubricate.core.conversation import Media
from rubricate.core.errors import JudgeError, RubricateError, UsageError
from rubricate.core.question import Question
from rubricate.judges.calls.pacing import Pacer, Pacing
from rubricate.judges.providers.base import Provider, Reply
from rubricate.judges.router import IN_PROCESS_CONCURRENCY, default_pacing, is_hosted
from rubricate.judges.settings import JudgeSettings
from rubricate.run.ray.relay import MOST_CALLS, pack, unpack

BUILTIN_CORES = 4  # its model is small, so copies use a large node better than threads do


class Host:
    """An actor that holds one copy of a provider. Errors are returned, since Ray would wrap raised ones."""

    def __init__(self, provider: bytes, threads: int) -> None:
        os.environ["OMP_NUM_THREADS"] = str(threads)  # torch reads it when the provider imports it
        self._packed = provider
        self._provider: Provider | None = None
        self._starting = asyncio.Lock()

    async def start(self) -> UsageError | None:
        try:
            await self._started()
        except UsageError as error:
            return error
        return None

    async def complete(self, question: bytes, max_tokens: int) -> Reply | RubricateError:
        try:
            return await (await self._started()).complete(unpack(question, "A question"), max_tokens)
        except RubricateError as error:
            return error

    async def _started(self) -> Provider:
        async with self._starting:
            if self._provider is None:
                provider: Provider = unpack(self._packed, "The judge")
                await provider.start()
                self._provider = provider
        return self._provider


class Fleet(Provider):
    """Sends each call to the least busy host that is ready."""

    def __init__(self, provider: Provider, gpu_share: float) -> None:
        self.spec, self.in_process, self.can_abstain = provider.spec, provider.in_process, provider.can_abstain
        self._provider, self._packed = provider, pack(provider, f"The judge {provider.spec}")
        self._gpu_share = gpu_share
        self.hosts: list[Any] = []
        self._ready: dict[Any, int] = {}  # and how many calls each has
        self._waking: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._failure: UsageError | None = None

    def address(self) -> str:
        return self._provider.address()

    async def start(self) -> None:
        for threads, options in list(self._places()) or [(1, {})]:  # a cluster may start with no CPUs
            actor = ray.remote(Host).options(num_cpus=0, max_concurrency=MOST_CALLS, max_restarts=-1, **options)
            self.hosts.append(actor.remote(self._packed, threads))
            self._wake(self.hosts[-1])
        await self._least_busy()

    async def complete(self, question: Question, max_tokens: int) -> Reply:
        if question.media:
            question = replace(question, media=await asyncio.to_thread(tuple, map(_inlined, question.media)))
        body = pack(question, "A question")
        host = await self._least_busy()
        self._ready[host] += 1
        try:
            outcome: Reply | RubricateError = await host.complete.remote(body, max_tokens)
        except ray.exceptions.RayActorError:
            if self._ready.pop(host, None) is not None:
                self._wake(host)
            raise JudgeError("unavailable", f"The worker that ran {self.spec} died.") from None
        finally:
            if host in self._ready:
                self._ready[host] -= 1
        if isinstance(outcome, RubricateError):
            raise outcome
        return outcome

    async def close(self) -> None:
        for task in self._waking:
            task.cancel()
        for host in self.hosts:
            ray.kill(host)

    def _places(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Threads and Ray's options for each host. Hosts reserve no CPUs, so they can restart on any node."""
        if self.in_process and (gpus := int(ray.cluster_resources().get("GPU", 0))):
            yield from [(1, {"num_gpus": self._gpu_share})] * gpus
            return
        for node in ray.nodes():
            if node["Alive"] and (cpus := int(node["Resources"].get("CPU", 0))):
                threads = min(cpus, BUILTIN_CORES) if self.spec == "builtin" else cpus if self.in_process else 1
                there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
                yield from [(threads, {"scheduling_strategy": there})] * (cpus // threads)

    def _wake(self, host: Any) -> None:
        async def wake() -> None:
            try:
                failure = await host.start.options(max_task_retries=10).remote()
            except ray.exceptions.RayError as error:
                failure = UsageError(f"The judge {self.spec} could not be started on a worker: {error}")
            if failure:
                self._failure = failure
            else:
                self._ready[host] = 0
            self._changed.set()

        task = asyncio.create_task(wake())
        self._waking.add(task)
        task.add_done_callback(self._waking.discard)

    async def _least_busy(self) -> Any:
        while not (self._ready or self._failure):
            self._changed.clear()
            await self._changed.wait()
        if self._failure:
            raise UsageError(str(self._failure))
        return min(self._ready, key=self._ready.__getitem__)


def _inlined(media: Media) -> Media:
    """A worker cannot open the driver's files."""
    try:
        return Media(media.mime_type, Path(media.path).read_bytes()) if media.path else media
    except OSError as error:
        raise JudgeError("bad_input", f"Cannot read {media.path}: {error.strerror}.") from None


class _FleetPacer(Pacer):
    def __init__(self, fleet: Fleet) -> None:
        super().__init__()
        self._fleet = fleet

    @property
    def concurrency(self) -> int:
        return IN_PROCESS_CONCURRENCY * max(1, len(self._fleet.hosts))


class Fleets:
    """Tells a router where its judges run. Hosted ones stay with the driver, and so do their keys."""

    def __init__(self, settings: JudgeSettings) -> None:
        self._settings = settings
        self._judges = 1 + bool(settings.rubric_judge) + bool(settings.second_judge)
        self._fleets: dict[Provider, Fleet] = {}

    def place(self, provider: Provider) -> Provider:
        if not is_hosted(provider) and provider not in self._fleets:
            self._fleets[provider] = Fleet(provider, gpu_share=(100 // self._judges) / 100)
        return self._fleets.get(provider, provider)

    def pacing(self, provider: Provider) -> Pacing:
        if provider.in_process and not self._settings.concurrency:
            self.place(provider)
            return _FleetPacer(self._fleets[provider])
        return default_pacing(provider, self._settings, self._judges)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for fleet in self._fleets.values():
            await fleet.close()
