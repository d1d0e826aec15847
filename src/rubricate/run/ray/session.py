"""The driver's side of one worker's connection: all that the worker may ask for, and all that it has on lease."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from rubricate.core.errors import JudgeError
from rubricate.core.score import Usage
from rubricate.judges.calls.breaker import fresh, now
from rubricate.judges.calls.outage import outage_listener
from rubricate.judges.providers.base import Reply
from rubricate.run.ray.link import Link, unpack

if TYPE_CHECKING:
    from rubricate.run.ray.driver import Driver

# Takes back what was granted, with the outcome: None if it went unused, or the worker died.
TakeBack = Callable[[Any, Any], Awaitable[Any]]
Request = tuple[Awaitable[Any], TakeBack | None]  # a future where it can be, since a task costs far more


class Session:
    def __init__(self, driver: "Driver", link: Link, node: str) -> None:
        self._driver, self._router, self._judges, self.link = driver, driver.router, driver.router.judges, link
        self._pacers: list[Any] = [self._router.pacings.get(judge.provider) for judge in self._judges]
        self.node = node
        self._usage, self._loop = Usage(), asyncio.get_running_loop()
        self._open: dict[int, tuple[str, asyncio.Future[Any], TakeBack | None]] = {}

    async def serve(self) -> None:
        """Returns when the worker is gone, and all that it held is taken back."""
        while received := await self.link.receive():
            usage, messages = received
            for name, total in asdict(self._router.usage).items():
                new, old = getattr(usage, name), getattr(self._usage, name)
                setattr(self._router.usage, name, None if None in (total, new) else total + new - old)
            self._usage = usage
            for number, name, arguments in messages:
                if name == "end":
                    await self._end(number, arguments)
                elif request := getattr(self, name)(*arguments):
                    self._open[number] = name, (granted := asyncio.ensure_future(request[0])), request[1]
                    if granted.done():
                        self._reply(number, granted)
                    else:
                        granted.add_done_callback(partial(self._reply, number))
        # Each call in flight may have been billed in full. Other reservations were still waiting for a turn.
        held = [(name, one.result(), number) for number, (name, one, _) in self._open.items() if _is_granted(one)]
        in_flight = sum(name == "turn" for name, _, _ in held)
        largest = sorted((one for one in held if one[0] == "reserve"), reverse=True)[:in_flight]
        spent = {number: amount for _, amount, number in largest}
        self._router.usage.calls += in_flight
        for number in reversed(list(self._open)):
            await self._end(number, spent.get(number))

    def _reply(self, number: int, granted: asyncio.Future[Any]) -> None:
        if number not in self._open or granted.cancelled():
            return
        if (error := granted.exception()) or not self._open[number][2]:
            del self._open[number]
        if error is None or isinstance(error, JudgeError):
            self.link.send(number, fresh(error) if error else granted.result())
        else:
            self.fail(error)

    async def _end(self, number: int, outcome: Any) -> None:
        if number in self._open:
            _, granted, take_back = self._open.pop(number)
            if not granted.cancel() and take_back and _is_granted(granted):
                await take_back(granted.result(), outcome)

    def claim(self, judge: int, identity: str, key: bytes, unusable: Reply | None) -> Request:
        """A cached reply, or else None and the sole right to ask for it. Those who wait for it share a failure."""
        claims, granted = self._driver.claims, self._loop.create_future()

        def attempt(failure: JudgeError | None) -> None:
            if granted.cancelled():
                return
            try:
                if failure:
                    granted.set_exception(failure)
                elif key in claims:
                    claims[key].append(attempt)
                elif (stored := self._judges[judge].stored(key, identity)) and stored != unusable:
                    granted.set_result(stored)
                else:
                    claims[key] = []
                    granted.set_result(None)
            except JudgeError as error:
                granted.set_exception(error)

        async def take_back(stored: Reply | None, failure: JudgeError | None) -> None:
            for waiting in () if stored else claims.pop(key):
                waiting(failure)

        attempt(None)
        return granted, take_back

    def keep(
        self, judge: int, identity: str, key: bytes, reply: Reply, unusable: Reply | None, seconds: float
    ) -> Request:
        return self._judges[judge].store(key, identity, reply, now() - seconds, lambda one: one != unusable), None

    def turn(self, judge: int, first: bool) -> Request:
        pacer = self._pacers[judge]
        return pacer.enqueue(first=first), lambda ticket, ending: pacer.release(ticket, *ending or ["failed"])

    def forget_rate(self, judge: int) -> None:
        self._pacers[judge].forget_rate()

    def reserve(self, most: float, least: float) -> Request:
        assert self._router.budget
        return self._router.budget.reserve(most, least), self._router.budget.settle

    def batched(self, number: int, key: bytes, question: bytes) -> Request:
        assert self._router.batch
        judge = self._judges[number]
        return self._router.batch.obtain(judge.provider, judge.models, key, unpack(question, "A question")), None

    def shard(self) -> Request:
        return self._driver.lend_shard(), self._driver.take_shard

    def read(self, path: str) -> Request:
        return asyncio.to_thread(_read, path), None

    def apps(self, name: str, *arguments: Any) -> Request:
        return getattr(self._driver.coordinator, name)(*arguments), None

    def hold(self, name: str, *arguments: Any) -> Request:
        limit = getattr(self._driver.coordinator, name)(*arguments)
        return limit.__aenter__(), lambda *_: limit.__aexit__(None, None, None)

    def stop(self, error: JudgeError, seconds: float) -> None:
        self._router.breaker.set(error, seconds)

    def outage(self, status: str | None) -> None:
        outage_listener.get()(status)

    def fail(self, error: BaseException) -> None:
        self._driver.end(error)


def _is_granted(request: asyncio.Future[Any]) -> bool:
    return request.done() and not request.cancelled() and not request.exception()


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise JudgeError("bad_input", f"Cannot read {path}: {error.strerror}.") from None
