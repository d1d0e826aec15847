"""Everything a user can say about judging."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from rubricate.core.value import Value

JudgeSpec = str | Callable[..., Any]

ADDRESS_SETTINGS = ("base_url", "api_key_env")
EXTRA_SETTINGS = ("headers", "header_env", "request_fields")


class JudgeSettings(Value, frozen=True, kw_only=True):
    judge: JudgeSpec | None = None  # None: RUBRICATE_JUDGE, else "builtin"
    base_url: str | None = None
    api_key_env: str | None = None  # the variable whose value may be sent to `base_url`
    headers: Mapping[str, str] | None = None  # these three go wherever the key does
    header_env: Mapping[str, str] | None = None  # for each header, the variable that holds its value
    request_fields: Mapping[str, Any] | None = None
    project: str | None = None  # for vertex; None: GOOGLE_CLOUD_PROJECT
    location: str | None = None
    judge_name: str | None = None  # vouches that runs under this name have one judge; a function's replies are cached
    rubric_judge: JudgeSpec | None = None
    second_judge: JudgeSpec | None = None
    votes: int = 1
    cache: str | Path | bool = True  # a folder, True for the user's own, or False
    timeout: float | None = None  # None: follows the judge's pace
    outage_wait: float | None = None  # seconds; None: ten minutes, and none in the server
    concurrency: int | None = None  # None: finds the judge's capacity
    dry_run: bool = False
    max_cost: float | None = None
    max_calls: int | None = None
    batch: str | Path | None = None
    batch_submit: bool = False  # send the batch to the provider's batch API, and collect it on a later run

    def __rich_repr__(self) -> Iterator[tuple[str, object]]:  # type: ignore[override]
        """The fields, but for the values of those that may hold a secret."""
        for name in self.__struct_fields__:
            value = getattr(self, name)
            yield name, "[hidden]" if value and name in ADDRESS_SETTINGS + EXTRA_SETTINGS else value

    def __repr__(self) -> str:
        return f"JudgeSettings({', '.join(f'{name}={value!r}' for name, value in self.__rich_repr__())})"
