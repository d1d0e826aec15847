"""The cells of a row that Google's SDK hands a custom function as they are, and that a Case holds only in part."""

from typing import Any

from rubricate.data.cases.columns import trace_name
from rubricate.data.tables.records import is_blank
from rubricate.data.traces.chats.google import COLUMNS


def google_cells(fields: dict[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
    """Other formats' traces are left out unless the row is also one that the SDK reads, since results store these."""
    is_flat = "prompt" in fields and "response" in fields
    cells = {name: cell for name, cell in columns.items() if name in COLUMNS or (is_flat and trace_name(name))}
    if is_flat or cells:
        for name, cell in fields.items():
            is_content = isinstance(cell, dict) and "parts" in cell
            if name in ("history", "tools") or (is_content and name in ("prompt", "response", "reference", "system")):
                cells[name] = cell
        if not _reads_back(context := fields.get("context")):
            cells["context"] = context
    return cells and {name: cell for name, cell in cells.items() if not is_blank(cell)}


def _reads_back(context: Any) -> bool:
    """Whether its passages alone tell what it was: one text, or a list of several."""
    if isinstance(context, list):
        return len(context) > 1 and all(isinstance(passage, str) for passage in context)
    return context is None or (isinstance(context, str) and not context.startswith(("[", "{")))
