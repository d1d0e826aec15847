"""Plain functions run on threads."""

import asyncio
import threading

import pytest

from rubricate.core.threads import in_thread


def test_no_call_waits_for_another_to_end():
    async def main():
        for count in (50, 3, 80):
            barrier = threading.Barrier(count, timeout=30)
            assert sorted(await asyncio.gather(*(in_thread(barrier.wait) for _ in range(count)))) == list(range(count))

    asyncio.run(main())


def test_a_call_that_outlives_its_loop_harms_no_later_one():
    started, release, ended = threading.Event(), threading.Event(), threading.Event()

    async def abandon():
        in_thread(lambda: (started.set(), release.wait(30), ended.set()))
        await in_thread(started.wait)

    async def later():
        release.set()
        assert await in_thread(lambda: ended.wait(30))
        with pytest.raises(RuntimeError, match="StopIteration"):
            await in_thread(lambda: next(iter(())))

    asyncio.run(abandon())
    asyncio.run(later())
