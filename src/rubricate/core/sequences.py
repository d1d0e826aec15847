"""Helpers for sequences."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import TypeVar

T = TypeVar("T")


def round_robin(groups: Iterable[Iterable[T]]) -> list[T]:
    """The first of each group, then the second of each, and so on. No item may be None."""
    return [item for turn in zip_longest(*groups) for item in turn if item is not None]
