"""Hard caps on calls and cost. A call reserves its worst case before it is sent."""

import asyncio
from typing import Protocol

from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import Question
from rubricate.core.text import option
from rubricate.judges.cost.prices import highest_price
from rubricate.judges.providers.base import Provider


class Budget(Protocol):
    """Grants calls and dollars. One may serve several routers, and so cap a whole job."""

    async def reserve(self, most: float, least: float) -> float:
        """One call and `most` dollars, or as little as `least` if that is all there is. Else JudgeError("budget")."""

    async def settle(self, reserved: float, spent: float | None) -> None:
        """Ends a reservation. `spent` is None if the call was never sent."""


class Caps:
    """A Budget for one event loop."""

    def __init__(self, max_calls: int | None = None, max_cost: float | None = None) -> None:
        self._max_calls, self._max_cost = max_calls, max_cost
        self._calls = 0  # sent or reserved
        self._spent = self._reserved = 0.0
        self._open = 0
        self._turn = asyncio.Lock()  # first come, first served
        self._settled = asyncio.Event()

    async def reserve(self, most: float, least: float) -> float:
        async with self._turn:
            # Calls in flight will mostly cost less than they reserved, so wait for them before giving up.
            while self._open and (self._out_of_calls() or most > self._left()):
                self._settled.clear()
                await self._settled.wait()
            if self._out_of_calls():
                raise JudgeError("budget", f"The cap of {self._max_calls} calls was reached. Run again to resume.")
            if least > self._left():
                raise JudgeError(
                    "budget",
                    f"The cap of ${self._max_cost:g} was reached: ${max(self._left(), 0):.4f} is left, and the next "
                    f"call could cost ${least:.4f}. Run again to resume.",
                )
            granted = min(most, self._left())
            self._calls += 1
            self._open += 1
            self._reserved += granted
            return granted

    async def settle(self, reserved: float, spent: float | None) -> None:
        self._open -= 1
        self._reserved -= reserved
        if spent is None:
            self._calls -= 1
        else:
            self._spent += spent
        self._settled.set()

    def _out_of_calls(self) -> bool:
        return self._max_calls is not None and self._calls >= self._max_calls

    def _left(self) -> float:
        return float("inf") if self._max_cost is None else self._max_cost - self._spent - self._reserved


def worst_case(provider: Provider, question: Question, max_tokens: int) -> float:
    """What to reserve under a cap on cost."""
    if (cost := highest_price(provider, question, max_tokens)) is None:
        raise UsageError(
            f"The price of {provider.spec} is unknown, so {option('max_cost')} cannot be kept. "
            f"Use {option('max_calls')} instead."
        )
    return cost
