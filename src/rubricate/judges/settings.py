"""Everything a user can say about judging."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rubricate.core.value import Value

JudgeSpec = str | Callable[..., Any]


class JudgeSettings(Value, frozen=True, kw_only=True):
    judge: JudgeSpec | None = None  # None: RUBRICATE_JUDGE, else "builtin"
    base_url: str | None = None
    api_key_env: str | None = None  # the variable whose value may be sent to `base_url`
    project: str | None = None  # for vertex; None: GOOGLE_CLOUD_PROJECT
    location: str | None = None
    judge_name: str | None = None  # vouches that runs under this name have one judge; a function's replies are cached
    rubric_judge: JudgeSpec | None = None
    second_judge: JudgeSpec | None = None
    votes: int = 1
    cache: str | Path | bool = True  # a folder, True for the user's own, or False
    timeout: float | None = None  # None: follows the judge's pace
    concurrency: int | None = None  # None: finds the judge's capacity
    dry_run: bool = False
    max_cost: float | None = None
    max_calls: int | None = None
    batch: str | Path | None = None
    batch_submit: bool = False  # send the batch to the provider's batch API, and collect it on a later run
