"""Failures in Google's terms: a canonical status, its number and its HTTP code."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import Json
from rubricate.core.text import shorten
from rubricate.data.traces.shapes import camel

_CODES = {
    "UNKNOWN": (2, 500),
    "INVALID_ARGUMENT": (3, 400),
    "DEADLINE_EXCEEDED": (4, 504),
    "NOT_FOUND": (5, 404),
    "PERMISSION_DENIED": (7, 403),
    "RESOURCE_EXHAUSTED": (8, 429),
    "FAILED_PRECONDITION": (9, 400),
    "UNIMPLEMENTED": (12, 501),
    "INTERNAL": (13, 500),
    "UNAVAILABLE": (14, 503),
    "UNAUTHENTICATED": (16, 401),
}
_STATUS_OF_KIND = {
    **dict.fromkeys(("bad_input", "check_error", "too_long", "unsupported"), "INVALID_ARGUMENT"),
    **dict.fromkeys(("refused", "blocked"), "FAILED_PRECONDITION"),
    **dict.fromkeys(("rate_limited", "quota", "budget"), "RESOURCE_EXHAUSTED"),
    **dict.fromkeys(("cut_off", "malformed"), "INTERNAL"),
    **dict.fromkeys(("unavailable", "interrupted"), "UNAVAILABLE"),
    "timeout": "DEADLINE_EXCEEDED",
}


class ApiError(Exception):
    """Fails a whole request or, as `row_error`, one metric of it."""

    def __init__(self, status: str, message: str, *, http: int | None = None, headers: dict[str, str] | None = None):
        super().__init__(message)
        self.status, self.http, self.headers = status, http or _CODES[status][1], headers

    def body(self) -> Json:
        return {"error": {"code": self.http, "message": str(self), "status": self.status}}

    def row_error(self) -> Json:
        return {"error": {"code": _CODES[self.status][0], "message": str(self)}}


def invalid(message: str, *, http: int | None = None) -> ApiError:
    return ApiError("INVALID_ARGUMENT", message, http=http)


def failure(kind: str | None, message: str) -> ApiError:
    """`kind` is a FailureKind, or None for an abstention."""
    return ApiError(_STATUS_OF_KIND.get(kind or "", "UNKNOWN"), message)


@contextmanager
def reading() -> Iterator[None]:
    """Around code that reads the request, where a ValueError is the client's fault."""
    try:
        yield
    except ValueError as error:
        raise invalid(f"{str(error).rstrip('.')}.") from None


@contextmanager
def judging() -> Iterator[None]:
    """Around code that asks a judge. What would end a run, such as a bad key, ends only this request."""
    try:
        yield
    except JudgeError as error:
        raise failure(error.kind, str(error)) from None
    except UsageError as error:
        _tell_operator_once(str(error))
        raise ApiError("FAILED_PRECONDITION", f"The server's judge cannot do this. {error}") from None


@lru_cache(maxsize=100)
def _tell_operator_once(message: str) -> None:
    logging.getLogger(__name__).warning("%s", message)


def refuse_others(record: dict[str, Any], what: str, *known: str) -> None:
    """A field that was passed over could have changed the score."""
    for name, value in record.items():
        if name not in known and value not in (None, {}, []) and name not in map(camel, known):
            takes = f"It takes: {', '.join(known)}" if known else "It takes none"
            raise ValueError(f"{what} has the field {shorten(name)!r}, which this server does not support. {takes}")
