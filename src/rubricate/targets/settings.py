"""Everything a user can say about running targets."""

from rubricate.core.value import Value
from rubricate.judges.settings import JudgeSettings, JudgeSpec

DEFAULT_CONCURRENCY = 8
DEFAULT_TIMEOUT = 300.0
DEFAULT_MAX_TURNS = 20


class AnswerSettings(Value, frozen=True, kw_only=True):
    tries: int = 1
    resume: bool = False
    user: JudgeSpec | None = None  # who plays scenarios; None: the judge
    max_turns: int = DEFAULT_MAX_TURNS
    target_concurrency: int | None = None
    target_timeout: float | None = None


def app_concurrency(settings: AnswerSettings, judge: JudgeSettings) -> int:
    """How many questions each app is given at once."""
    return settings.target_concurrency or min(judge.concurrency or DEFAULT_CONCURRENCY, DEFAULT_CONCURRENCY)
