"""The base of the core's values, and their one JSON form."""

import hashlib
from typing import Any

import msgspec


class Value(msgspec.Struct, frozen=True, omit_defaults=True):
    """An immutable record. Fields at their default are left out of its JSON."""


def _name_function(value: Any) -> Any:
    # A Python check cannot be stored, but a result should still say which one ran.
    if callable(value):
        return {"kind": "python", "name": getattr(value, "__qualname__", type(value).__qualname__)}
    raise NotImplementedError(f"{type(value).__name__} cannot be written as JSON")


to_json = msgspec.json.Encoder(enc_hook=_name_function).encode


def to_text(value: Any) -> str:
    """A string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else to_json(value).decode()


def to_plain(value: Any) -> Any:
    """The value as dicts, lists and scalars."""
    return msgspec.json.decode(to_json(value))


def digest(*values: Any) -> str:
    """A short fingerprint that is the same on every machine."""
    return hashlib.blake2b(to_json(values), digest_size=8).hexdigest()
