"""What can go wrong, sorted by what the caller should do about it."""

from typing import Literal

FailureKind = Literal[
    "refused",  # the judge declined to answer
    "blocked",  # a provider's filter stopped the request or the reply
    "cut_off",  # the reply hit its token limit
    "malformed",  # the reply does not fit the question
    "too_long",  # the question does not fit the judge's window
    "unsupported",  # the judge cannot take this question, such as an image for a text model
    "rate_limited",
    "unavailable",  # a server error or a lost connection
    "timeout",
    "quota",  # credit or a daily quota is spent
    "budget",  # the user's own cap
    "pending",  # waiting in a batch
    "bad_input",  # this row cannot be judged, such as a corrupt image
    "app_error",  # the app under test raised, or was stopped by a cap, so there is no answer to judge
    "user_error",  # the simulated user gave no usable message, which is no fault of the app's
    "missing",  # the candidate's data lacks the row
    "check_error",  # the user's own function raised
    "interrupted",
]


class RubricateError(Exception):
    """Base of every error that rubricate raises on purpose. The message is written for the user."""


class UsageError(RubricateError, ValueError):
    """A setting is wrong: an unknown metric, a bad key, a judge that cannot serve a metric. Ends the run."""


class InputError(UsageError):
    """The data is wrong. The message names the file, the row and the cause."""


class JudgeError(RubricateError):
    """One question got no usable answer. The row it was asked for gets no score."""

    def __init__(self, kind: FailureKind, message: str, *, reply: str | None = None, retry_after: float | None = None):
        super().__init__(message)
        self.kind: FailureKind = kind
        self.reply = reply
        self.retry_after = retry_after

    def __reduce__(self) -> tuple[object, ...]:
        """So that it can pass between processes."""
        return type(self), (self.kind, str(self)), self.__dict__
