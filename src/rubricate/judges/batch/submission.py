"""Batches that rubricate itself sends to a provider, and collects on a later run."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from rubricate.core.errors import JudgeError, RubricateError, UsageError
from rubricate.judges.batch.ledger import Ledger
from rubricate.judges.calls.breaker import CircuitBreaker
from rubricate.judges.cost import tokens
from rubricate.judges.providers.base import Provider
from rubricate.judges.providers.hosted import batches
from rubricate.judges.providers.hosted.base import HostedProvider
from rubricate.judges.providers.hosted.wire import Fallback

_MOST_HELD = 50_000_000  # characters of questions kept in memory before they are sent


class Submission:
    def __init__(self, folder: Path, ledger: Ledger, providers: Sequence[Provider], breaker: CircuitBreaker) -> None:
        self._ledger, self._breaker = ledger, breaker
        self._marker = folder / "submitting"
        self._held: dict[Provider, list[batches.BatchRequest]] = {provider: [] for provider in providers}
        self._room: dict[Provider, tuple[float, float]] = {}  # the tokens and requests that may still be queued
        self._size = self._deferred = 0
        self._sending = asyncio.Lock()
        self._notes: list[str] = []

    async def collect(self) -> None:
        if self._marker.exists():
            raise UsageError(
                "An earlier run was ended while it was sending a batch, so the provider may have one that is not "
                f"recorded here. Cancel it there if so, delete {self._marker}, and run again."
            )
        for provider in self._held:
            for batch_id in self._ledger.open_batches(provider.spec):
                try:
                    replies = await batches.collect(provider, batch_id)
                except batches.QueueFull as error:
                    self._ledger.lower_queue_limit(provider.spec, batch_id, error.limit)
                    self._notes.append(f"{error} Its requests are sent again, in smaller batches and one at a time.")
                    replies = {}
                except batches.BatchFailed as error:
                    self._ledger.end_batch(batch_id)
                    raise UsageError(f"{error} Put that right, then run again to send its requests anew.") from None
                except JudgeError as error:
                    self._notes.append(f"Could not ask about the batch {batch_id}: {error} Run again later.")
                    continue
                if replies is None:
                    self._notes.append(f"The batch {batch_id} is still running. Run the same command again later.")
                else:
                    self._ledger.take_in(replies.items())
                    self._ledger.end_batch(batch_id)
            if limit := self._ledger.queue_limit(provider.spec):
                self._room[provider] = (0, 0) if self._ledger.open_batches(provider.spec) else limit

    def fallbacks(self, provider: Provider) -> tuple[Fallback, ...]:
        return provider.fallbacks if isinstance(provider, HostedProvider) else ()

    async def add(self, provider: Provider, request: batches.BatchRequest) -> None:
        question = request.question
        if question.media:
            from rubricate.media import prepare_media

            await prepare_media(question.media, video=False)  # a bad file should fail its row, not the batch
        if room := self._room.get(provider):
            size = tokens.input_range(question)[1]
            is_first = room == self._ledger.queue_limit(provider.spec)  # it goes however large, or none ever would
            if not is_first and (size > room[0] or room[1] < 1):
                self._deferred += 1
                return
            self._room[provider] = room[0] - size, room[1] - 1
        self._held[provider].append(request)
        self._size += len(question.prompt) + sum(len(one.data or b"") for one in question.media)
        if self._size > _MOST_HELD:
            await self.finish()

    async def finish(self) -> None:
        held, self._held, self._size = self._held, {provider: [] for provider in self._held}, 0
        async with self._sending:
            for provider, requests in held.items():
                if requests:
                    await self._send(provider, requests)

    def close(self) -> None:
        self._held.clear()

    def notes(self) -> list[str]:
        deferred = f"Requests kept for a later run, since the provider's queue is full: {self._deferred:,}."
        return self._notes + [deferred] * bool(self._deferred)

    async def _send(self, provider: Provider, requests: list[batches.BatchRequest]) -> None:
        self._marker.touch()
        try:
            await batches.submit(provider, requests, partial(self._record, provider))
        except RubricateError as error:
            self._marker.unlink()
            if not isinstance(error, JudgeError):
                raise
            self._breaker.set(error, float("inf"))
            self._notes.append(f"A batch could not be sent to {provider.spec}: {error} Run again to retry.")
        else:
            self._marker.unlink()

    def _record(self, provider: Provider, batch_id: str, custom_ids: list[str]) -> None:
        self._ledger.submitted(provider.spec, batch_id, custom_ids)
        self._notes.append(
            f"Requests sent to {provider.spec} as the batch {batch_id}: {len(custom_ids):,}. "
            "Run the same command again to collect it, which can take a day."
        )
