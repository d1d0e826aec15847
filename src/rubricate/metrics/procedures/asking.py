"""Putting several things to a judge at once."""

from collections.abc import Awaitable, Sequence
from math import ceil
from typing import TypeVar

from rubricate.core.question import Answer, Json, slots

T = TypeVar("T")

# Past this, replies grow long enough to be cut off, and some providers reject the schema.
MOST_SLOTS = 60


async def together(work: Sequence[Awaitable[T]]) -> list[T]:
    """Lets every call finish, so that what was paid for is cached, and then raises the first failure."""
    import asyncio  # here, since saved results need the metrics and no event loop

    if len(work) == 1:
        return [await work[0]]
    results: list[T] = []
    for outcome in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
        results.append(outcome)
    return results


def in_groups(items: Sequence[T], most: int = MOST_SLOTS) -> list[Sequence[T]]:
    """The fewest groups of at most `most` items, all of one size. The last may repeat items of the one before.

    Calls of one size have one schema, and some providers' cached prefix begins with the schema.
    """
    if len(items) <= most:
        return [items]
    size = ceil(len(items) / ceil(len(items) / most))
    return [items[start : start + size] for start in range(0, len(items) - size, size)] + [items[-size:]]


def slots_by_item(groups: Sequence[Sequence[T]], answers: Sequence[Answer]) -> dict[T, Json]:
    """Each item's slot, in order. An item that was asked about twice keeps the first."""
    found: dict[T, Json] = {}
    for group, answer in zip(groups, answers, strict=True):
        for item, slot in zip(group, slots(answer.data), strict=True):
            found.setdefault(item, slot)
    return found
