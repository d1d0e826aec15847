"""One message that holds several steps: Anthropic's with server tools, and Vercel's UI message."""

from itertools import pairwise
from typing import Any

from rubricate.data.traces.shapes import JsonObject


def split_steps(record: JsonObject) -> list[JsonObject]:
    """Tools run in mid-message. What the model writes after their results is a new step."""
    key = "content" if record.get("parts") is None else "parts"
    parts = record.get(key)
    if not isinstance(parts, list) or len(parts) < 2:
        return [record]
    cuts = [index for index, pair in enumerate(pairwise(parts), 1) if _is_between_steps(*pair)]
    pieces = [parts[start:end] for start, end in pairwise([0, *cuts, len(parts)])]
    last = record | {key: pieces[-1]}
    if cuts and key == "parts" and any(_type(part) == "tool-invocation" for part in parts):
        last |= {"content": None, "toolInvocations": None}  # they restate the parts of all the steps
    return [*({key: piece, "name": record.get("name")} for piece in pieces[:-1]), last]


def _is_between_steps(before: Any, after: Any) -> bool:
    return _type(after) == "step-start" or (_holds_result(before) and not _holds_result(after))


def _holds_result(part: Any) -> bool:
    kind = _type(part)
    is_ui_tool = kind.startswith(("tool-", "dynamic-tool")) and "state" in part
    return is_ui_tool or kind in ("tool-result", "tool-invocation") or kind.endswith("_tool_result")


def _type(part: Any) -> str:
    return str(part.get("type")) if isinstance(part, dict) else ""
