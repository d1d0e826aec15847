"""Tool declarations of any format."""

from collections.abc import Iterator
from typing import Any

from rubricate.core.conversation import Tool
from rubricate.data.traces.shapes import as_record, camel, get, record_at, structure, text_at, wrong

_SCHEMA_MAPS = {"properties", "patternProperties", "$defs", "definitions"}
_SCHEMAS = {"items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not"}
_COUNTS = {"minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties"}
_RESPELLED = {"ref": "$ref", "defs": "$defs"} | {
    name: camel(name)
    for name in (
        *("any_of", "additional_properties", "min_items", "max_items"),
        *("min_length", "max_length", "min_properties", "max_properties"),
    )
}
# Python's names for types, as function-calling data sets write them.
_TYPES = {"dict": "object", "float": "number", "int": "integer", "str": "string", "bool": "boolean"} | dict.fromkeys(
    ("list", "tuple"), "array"
)


def read_tools(value: Any) -> tuple[Tool, ...]:
    """Declarations as a list, a single object or JSON text, with their schemas as JSON Schema."""
    return tuple(_tools(value))


def _tools(value: Any, prefix: str = "") -> Iterator[Tool]:
    if isinstance(value, str) and value.isidentifier():
        yield Tool(value)
        return
    value = structure(value, "a tool declaration")
    if isinstance(value, list | tuple):
        for item in value:
            yield from _tools(item, prefix)
        return
    tool = as_record(value, "a tool declaration")
    body = record_at(tool, "function", "custom", "tool_spec") or tool
    if tool.get("type") == "namespace":
        yield from _tools(tool.get("tools"), f"{text_at(tool, 'name')}.")
    elif name := text_at(body, "name"):
        schema = get(body, "parameters", "parameters_json_schema", "input_schema")
        if isinstance(schema, dict) and schema.keys() == {"json"}:  # Bedrock's wrapper
            schema = schema["json"]
        parameters = as_record(structure(schema, f"the schema of {name}"), f"the schema of {name}")
        yield Tool(prefix + name, text_at(body, "description") or "", None if schema is None else _schema(parameters))
    elif kind := text_at(tool, "type"):
        if kind in ("function", "custom"):
            raise wrong("a tool declaration", "given a name", tool)
        yield Tool(kind)
    else:
        # Gemini: one object holds the functions, and a key for each tool that the provider runs.
        for key, setting in tool.items():
            if key in ("function_declarations", "functionDeclarations", "tools"):
                yield from _tools(setting)
            elif isinstance(setting, dict):
                yield Tool(str(key))
            elif setting is not None:
                raise wrong("a tool declaration", "given a name", tool)


def _schema(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_schema(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    result = {}
    for key, value in schema.items():
        if value is None and key != "const":
            continue
        key = _RESPELLED.get(key, key)
        if key == "type":
            value = [_type(name) for name in value] if isinstance(value, list) else _type(value)
            if value in ("type_unspecified", "any"):
                continue
        elif key in _SCHEMA_MAPS and isinstance(value, dict):
            value = {name: _schema(inner) for name, inner in value.items()}
        elif key in _SCHEMAS:
            value = _schema(value)
        elif key in _COUNTS and isinstance(value, str) and value.isdecimal():
            value = int(value)  # protobuf's JSON writes 64-bit integers as text
        elif key == "$ref" and isinstance(value, str):
            value = value.replace("#/defs/", "#/$defs/")
        result[key] = value
    if result.pop("nullable", False):
        for key, null in (("type", "null"), ("enum", None), ("anyOf", {"type": "null"})):
            if key in result:
                allowed = result[key] if isinstance(result[key], list) else [result[key]]
                result[key] = allowed if null in allowed else [*allowed, null]
    return result


def _type(name: Any) -> Any:
    return _TYPES.get(name.lower(), name.lower()) if isinstance(name, str) else name
