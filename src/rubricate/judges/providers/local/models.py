"""What the judges that run a model in this process share: loading it, choosing hardware, and batching."""

import asyncio
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from rubricate.core.installing import require_extra

if TYPE_CHECKING:
    import torch

Item = TypeVar("Item")
Output = TypeVar("Output")


def require_local(judge: str, *modules: str) -> None:
    """Raises UsageError unless torch, transformers and `modules` are installed. Imports none of them."""
    require_extra(f"The judge {judge}", "local", "torch", "transformers", *modules)


def pick_hardware() -> "tuple[torch.device, torch.dtype]":
    """The fastest device, and the fastest number type that it computes natively."""
    import torch

    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.device("cuda"), torch.bfloat16 if native else torch.float16
    if torch.backends.mps.is_available():
        return torch.device("mps"), torch.float32
    # Emulated bfloat16 is several times slower than float32.
    return torch.device("cpu"), torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


@contextmanager
def quiet_downloads() -> Iterator[None]:
    """Inside, the hub's client sends no telemetry and logs only errors. The host's settings come back after."""
    from huggingface_hub import constants

    with ExitStack() as restore:
        restore.callback(setattr, constants, "HF_HUB_DISABLE_TELEMETRY", constants.HF_HUB_DISABLE_TELEMETRY)
        constants.HF_HUB_DISABLE_TELEMETRY = True
        for logger in map(logging.getLogger, ("huggingface_hub", "transformers")):
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield


@contextmanager
def quiet_hub() -> Iterator[None]:
    """`quiet_downloads`, for a model that transformers loads."""
    from transformers.utils import logging as transformers_logging

    with quiet_downloads(), ExitStack() as restore:
        # Hides the bar for loading weights, and leaves the hub's bars for downloads.
        previous = transformers_logging.set_tqdm_hook(
            lambda bar, args, options: bar(*args, **options | {"disable": True})
        )
        restore.callback(transformers_logging.set_tqdm_hook, previous)
        yield


def download_bar(**options: Any) -> Any:
    """A `tqdm_class` for the hub. It prints whole lines, since a bar drawn in place is lost beneath the run's own."""
    from tqdm import tqdm

    class Lines(tqdm):  # type: ignore[misc]
        def display(self, *_: Any, **__: Any) -> None:
            print(self, file=sys.stderr, flush=True)

    layout = "Downloading the model: {percentage:3.0f}% |{bar:20}| {n_fmt}B of {total_fmt}B, {remaining} left"
    is_small = (options.get("total") or 0) < 10_000_000
    return Lines(**options | {"bar_format": layout, "mininterval": 5, "disable": is_small})


class Batcher(Generic[Item, Output]):
    """Gathers items that concurrent callers submit into batches of like size, and runs them on one thread.

    `run` gives one output for each item. A batch is at most `budget` in size, counting padding.
    """

    def __init__(self, run: Callable[[list[Item]], Sequence[Output]], size: Callable[[Item], int], budget: int):
        self._run, self._size, self._budget = run, size, budget
        self._waiting: list[tuple[int, Item, asyncio.Future[Output]]] = []
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="rubricate-model")
        self._draining: asyncio.Task[None] | None = None

    async def submit(self, item: Item) -> Output:
        output: asyncio.Future[Output] = asyncio.get_running_loop().create_future()
        self._waiting.append((self._size(item), item, output))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await output

    def close(self) -> None:
        """Drops what is waiting. A batch that has started runs to its end."""
        for _, _, output in self._waiting:
            output.cancel()
        self._thread.shutdown(wait=False)

    async def _drain(self) -> None:
        while batch := self._next_batch():
            try:
                items = [item for item, _ in batch]
                results = await asyncio.get_running_loop().run_in_executor(self._thread, self._run, items)
                for (_, output), result in zip(batch, results, strict=True):
                    if not output.done():
                        output.set_result(result)
            except Exception as error:
                for _, output in batch:
                    if not output.done():
                        output.set_exception(error)

    def _next_batch(self) -> list[tuple[Item, asyncio.Future[Output]]]:
        """The oldest item, so that none starves, with those nearest to it in size."""
        self._waiting = [entry for entry in self._waiting if not entry[2].done()]
        batch: list[tuple[Item, asyncio.Future[Output]]] = []
        longest = total = 0
        for size, item, output in sorted(self._waiting, key=lambda entry: abs(entry[0] - self._waiting[0][0])):
            longest, total = max(longest, size), total + size
            padded = longest * (len(batch) + 1)
            if batch and (padded > self._budget or padded > 1.25 * total):
                break
            batch.append((item, output))
        return batch
