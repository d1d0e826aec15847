"""How a model in this process says what it is busy with, since its first row may take minutes."""

from collections.abc import Callable
from contextvars import ContextVar

Tell = Callable[[str], None]

# It may be called from any thread, and for every token.
activity_listener: ContextVar[Tell] = ContextVar("activity_listener", default=lambda activity: None)

LOADING, JUDGING = "Loading the model", "Judging"
