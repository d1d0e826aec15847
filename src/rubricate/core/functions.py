"""Users' own functions (a judge, a model under test, a metric, a check): how one is called, and its fingerprint."""

import inspect
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from rubricate.core.code_digest import code_digest as code_digest
from rubricate.core.errors import FailureKind, JudgeError, UsageError
from rubricate.core.text import shorten

T = TypeVar("T")


class UserFunction:
    """A function that is called as `f(first)`, with each of `extras` added by name if its signature names it.

    `role` and `first` are words for messages: "A judge is called as f(prompt)". If the function's first parameter is
    the extra `instead`, it gets that and not the first argument. The extra `second` also goes to a required second
    parameter of any name. What it raises becomes a JudgeError of this `kind`, except the classes in `passes`.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        role: str,
        *,
        first: str = "prompt",
        extras: Sequence[str] = (),
        instead: str | None = None,
        second: str | None = None,
        kind: FailureKind = "check_error",
        passes: tuple[type[BaseException], ...] = (),
        name: str | None = None,
    ) -> None:
        self.function, self.role, self.name = function, role, name or function_name(function)
        self.is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
        self._kind, self._passes = kind, passes
        try:
            signature = inspect.signature(function)
        except ValueError:  # some built-in functions have none
            signature = inspect.signature(lambda first: None)
        parameters = list(signature.parameters.values())
        by_name = [one.name for one in parameters if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)]
        required = [one for one in parameters if one.kind <= one.POSITIONAL_OR_KEYWORD and one.default is one.empty]
        self._named = [extra for extra in extras if extra in by_name]
        self._takes_first = not (instead in self._named and parameters[0].name == instead)
        self._positional = [second] if second and second not in self._named and len(required) > 1 else []
        self.extras = (*self._positional, *self._named)  # those that the function takes
        try:
            signature.bind(*[None] * (self._takes_first + len(self._positional)), **dict.fromkeys(self._named))
        except TypeError as error:
            raise UsageError(f"A {role} is called as f({first}), which {self.name} does not allow: {error}.") from None

    async def call(self, first: object, /, **extras: object) -> Any:
        """The function's result. A plain function runs on a thread, since it may well wait on a network."""
        bound = self._bind(first, extras)
        with self._errors_reported():
            result = bound() if self.is_async else await _in_thread(bound)
            return await result if inspect.isawaitable(result) else result

    async def timed_call(self, first: object, /, **extras: object) -> tuple[Any, float]:
        """The result, and the seconds that it took. A thread keeps its own time, as the event loop may be busy."""
        bound = partial(_timed, self._bind(first, extras))
        with self._errors_reported():
            result, seconds = bound() if self.is_async else await _in_thread(bound)
            if not inspect.isawaitable(result):
                return result, seconds
            started = time.perf_counter()
            return await result, seconds + time.perf_counter() - started

    def call_here(self, first: object, /, **extras: object) -> Any:
        """The function's result, from a call on this thread. Nothing is awaited."""
        bound = self._bind(first, extras)
        with self._errors_reported():
            return bound()

    def bad_result(self, result: object, expected: str) -> JudgeError:
        """The error to raise for a result that is not `expected`, such as "text or a dict"."""
        shown = shorten(repr(result), 80)
        return JudgeError(self._kind, f"The {self.role} {self.name} returned {shown}, not {expected}.")

    def _bind(self, first: object, extras: dict[str, object]) -> Callable[[], Any]:
        positional = [first] if self._takes_first else []
        positional += [extras[name] for name in self._positional]
        return partial(self.function, *positional, **{name: extras[name] for name in self._named})

    @contextmanager
    def _errors_reported(self) -> Iterator[None]:
        try:
            yield
        except self._passes:
            raise
        except BaseException as error:  # sys.exit(0) in a function must not end the run as a success
            if not (isinstance(error, Exception | SystemExit) or is_stray_cancelling(error)):
                raise
            message = f"The {self.role} {self.name} raised {shorten(repr(error), 500)}."
            raise JudgeError(self._kind, message) from error


def _in_thread(call: Callable[[], T]) -> Awaitable[T]:
    from rubricate.core.threads import in_thread  # and so asyncio, which reading saved results does without

    return in_thread(call)


def is_stray_cancelling(error: BaseException) -> bool:
    """Whether the error tells of some other task that was cancelled, and not of the one that caught it."""
    import asyncio

    try:
        task = asyncio.current_task()
    except RuntimeError:  # this thread has no loop
        task = None
    return isinstance(error, asyncio.CancelledError) and not (task and task.cancelling())


def _timed(call: Callable[[], T]) -> tuple[T, float]:
    started = time.perf_counter()
    return call(), time.perf_counter() - started


def function_name(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)
