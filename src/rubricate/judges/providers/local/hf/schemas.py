"""Bounds on a reply, without which a small model may never close a string or a list."""

from typing import Any

from rubricate.core.question import Json

BOUNDS: dict[str, Json] = {
    "string": {"maxLength": 400},
    "array": {"maxItems": 16},
    "integer": {"minimum": -999_999, "maximum": 999_999},
}


def bounded(schema: Any) -> Any:
    """The schema with a bound on everything that it leaves open. Its own bounds stand."""
    if isinstance(schema, list):
        return [bounded(item) for item in schema]
    if not isinstance(schema, dict) or "enum" in schema:
        return schema
    kind = schema.get("type")
    bounds = BOUNDS.get(kind, {}) if isinstance(kind, str) else {}
    return bounds | {key: bounded(value) for key, value in schema.items()}
