"""Putting several things to a judge at once."""

import asyncio
from collections.abc import Awaitable, Sequence
from typing import TypeVar

T = TypeVar("T")

# Past this, replies grow long enough to be cut off, and some providers reject the schema.
MOST_SLOTS = 60


async def together(work: Sequence[Awaitable[T]]) -> list[T]:
    """Lets every call finish, so that what was paid for is cached, and then raises the first failure."""
    if len(work) == 1:
        return [await work[0]]
    results: list[T] = []
    for outcome in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
        results.append(outcome)
    return results


def in_groups(items: Sequence[T], size: int = MOST_SLOTS) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
