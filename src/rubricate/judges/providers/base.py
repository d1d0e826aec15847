"""What a kind of judge implements. Caching, budgets, pacing, retries and parsing happen above it."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable

from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import Question, QuestionKind
from rubricate.core.value import Value
from rubricate.judges.extras import Extras

CHECK_JUDGE = "`rubricate check-judge`, with the same judge options, tests a judge's set-up."

# It holds nothing of any row, so its failure is the judge's own.
PLAIN_QUESTION = Question(kind="generate", material="", task="Reply with the word OK.", schema=None)


class Reply(Value, frozen=True):
    text: str
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0  # reasoning included
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    # A reply that was paid for but is no answer. `text` then says why, or holds what arrived.
    failure: str | None = None  # refused, blocked, cut_off or malformed
    model: str | None = None  # that answered, as its server names it
    seconds: float | None = None  # that a live call took


Attempt = Callable[[int], Awaitable[Reply]]  # sends one request, given the most tokens that its reply may take


class RejectedError(JudgeError):
    """The server refused a part of the request that can be given up. `again` sends the request without it."""

    def __init__(self, message: str, again: Attempt):
        super().__init__("bad_input", message)
        self.again = again


class LostReplyError(JudgeError):
    """The request went out and no whole reply came back, so it may have been billed."""


class LoadingError(JudgeError):
    """The server is there, and is still loading its model."""


class SetupError(UsageError):
    """Every call to the judge would fail in this way."""

    def __init__(self, message: str):
        super().__init__(message if CHECK_JUDGE in message else f"{message}\n{CHECK_JUDGE}")


class Provider(ABC):
    """One judge's model. A constructor is cheap: it reads no key, loads no model and opens no connection."""

    spec: str  # as the user would write it, such as "openai:gpt-6-luna"; never holds a key
    vendor: str | None = None  # whose price list applies, as genai-prices names it; None if unknown
    in_process: bool = False  # runs on this machine: free, not timed out, and not retried for the same reply
    adapts: bool = False  # may raise RejectedError, until it has learnt what its server takes
    can_abstain: bool = False  # may give a slot the verdict null
    rows_in_flight: int | None = None  # the most that it wants now, where more would only make all of them late
    extras: Extras = Extras()  # the user's own headers and request fields

    def model(self, question: Question) -> str:
        """The model that would answer."""
        return self.spec.partition(":")[2]

    @abstractmethod
    def address(self) -> str:
        """Where the judge really is, or what it is made of. It holds no key."""

    def identity(self, question: Question) -> str:
        """The address, the model and every setting that changes a reply. Part of the cache key."""
        return self.address()

    def serves(self, kind: QuestionKind) -> bool:
        return True

    async def start(self) -> None:  # noqa: B027
        """Called once, before the first call that the cache cannot answer. Raises UsageError if no call can work."""

    @abstractmethod
    async def complete(self, question: Question, max_tokens: int) -> Reply:
        """One request. Raises JudgeError when there is no reply, and UsageError for a bad key or an unknown model."""

    def notes(self) -> list[str]:
        """What the provider adapted to during the run, such as a server that takes no schema."""
        return []

    async def close(self) -> None:  # noqa: B027
        """Release connections and models."""
