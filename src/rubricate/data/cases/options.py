"""How to read a dataset."""

from typing import Any, Literal

from rubricate.core.value import Value


class ReadOptions(Value, frozen=True, kw_only=True):
    columns: dict[str, str] = {}  # our name -> the file's
    trace_format: str | None = None
    system: str | None = None  # for rows that have no system instruction
    tools: Any = None  # a path or a list of declarations, for rows that have none
    adk_evalset: Literal["run", "reference"] | None = None
    allow_media: tuple[str, ...] = ()  # folders that media may be read from, beside the data file's own
    media_response: bool = False  # the response cell is the path of an image or video
    select: str | None = None  # the candidate to read, from a file of results that holds several
    encoding: str | None = None
