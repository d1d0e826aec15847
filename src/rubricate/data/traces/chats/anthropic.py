"""Anthropic Messages. Its blocks are read in `parts`; what is its own is that one message can hold several steps."""

from itertools import pairwise
from typing import Any

from rubricate.data.traces.shapes import JsonObject


def split_steps(record: JsonObject) -> list[JsonObject]:
    """The provider runs its own tools in mid-message. What the model writes after their results is a new step."""
    blocks = record.get("content")
    if not isinstance(blocks, list):
        return [record]
    cuts = [i for i in range(1, len(blocks)) if _is_server_result(blocks[i - 1]) and not _is_server_result(blocks[i])]
    pieces = [blocks[start:end] for start, end in pairwise([0, *cuts, len(blocks)])]
    return [
        *({"content": piece, "name": record.get("name")} for piece in pieces[:-1]),
        record | {"content": pieces[-1]},
    ]


def _is_server_result(block: Any) -> bool:
    return isinstance(block, dict) and str(block.get("type")).endswith("_tool_result")
