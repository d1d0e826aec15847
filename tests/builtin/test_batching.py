import asyncio
import threading

import pytest

from rubricate.judges.providers.local.models import Batcher


def test_concurrent_items_share_batches_of_like_size_on_one_other_thread():
    batches, threads = [], set()

    def run(items):
        batches.append(items)
        threads.add(threading.get_ident())
        return [item.upper() for item in items]

    async def main():
        batcher = Batcher(run, len, budget=100)
        return await asyncio.gather(*map(batcher.submit, items))

    items = ["a" * 5, "b" * 40, "c" * 5, "d" * 41, "e" * 300, "f" * 42]
    assert asyncio.run(main()) == [item.upper() for item in items]
    assert [[item[0] for item in batch] for batch in batches] == [["a", "c"], ["b", "d"], ["e"], ["f"]]
    assert len(threads) == 1 and threading.get_ident() not in threads


def test_a_failed_batch_and_a_cancelled_caller_do_not_stop_the_rest():
    seen = []

    def run(items):
        seen.extend(items)
        return [1 / item for item in items]

    async def main():
        batcher = Batcher(run, lambda item: 1, budget=1)
        failing, cancelled, good = (asyncio.create_task(batcher.submit(item)) for item in (0, 4, 2))
        await asyncio.sleep(0)
        cancelled.cancel()
        with pytest.raises(ZeroDivisionError):
            await failing
        return await good

    assert asyncio.run(main()) == 0.5
    assert seen == [0, 2]
