"""The headers and request fields that a user adds to a hosted judge's calls."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from rubricate.core.errors import UsageError
from rubricate.core.patterns import lazy_pattern
from rubricate.core.question import Json
from rubricate.core.text import column_key, option, options_are_flags
from rubricate.core.value import digest, to_plain

FieldPath = tuple[str, ...]

HEADER_NAME = lazy_pattern(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OWN_HEADERS = ("content-length", "content-type", "transfer-encoding")
_CHOOSES_A_MODEL = lazy_pattern("model|deployment|provider|config|route|version|beta", re.IGNORECASE)
_SECRET = lazy_pattern(
    r"(^|_)((api)?key|(?<!stop_)(?<![be]os_)token|secret|password|auth(orization)?|credentials?|signature|cookie)$"
)
_OWN_FIELDS = {"model", "messages", "contents", "system", "system_instruction", "stream", "n"}
_TOKEN_LIMITS = {"max_tokens", "max_completion_tokens", "generation_config_max_output_tokens", "options_num_predict"}
_BOOKKEEPING = {"user", "metadata", "labels", "store", "service_tier", "safety_identifier", "keep_alive"}


def extra_option(name: str) -> str:
    """How the user writes `headers` or `request_fields`. A flag gives one at a time, so it is singular."""
    return option(name.removesuffix("s") if options_are_flags.get() else name)


class Extras:
    """Checked when made. No variable is read until `headers` is called, and the repr shows nothing."""

    def __init__(
        self,
        headers: Mapping[str, str] | None = None,
        header_env: Mapping[str, str] | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> None:
        self._headers, self.variables = dict(headers or {}), dict(header_env or {})
        for name in (*self._headers, *self.variables):
            _check_header_name(name)
        try:
            self._fields = dict(_leaves(to_plain(dict(fields or {}))))
        except (NotImplementedError, TypeError, ValueError, RecursionError):
            raise UsageError(f"{extra_option('request_fields')} takes only values that JSON can hold.") from None
        found = {path: list(_secrets_in(value, path)) for path, value in self._fields.items()}
        self._secret = {path: secrets for path, secrets in found.items() if secrets}
        self.identity = self._identity()
        self.max_tokens: int | None = None  # the limit of a first try, which a cap on cost has to know
        for path, value in list(self._fields.items()):
            if column_key(path[0]) in _OWN_FIELDS or column_key(path[-1]) == "candidate_count":
                raise UsageError(f"{extra_option('request_fields')} cannot set {'.'.join(path)}. rubricate sets it.")
            if value is not None and "_".join(map(column_key, path)) in _TOKEN_LIMITS:
                if type(value) is not int or value < 1:
                    raise UsageError(f"The request field {'.'.join(path)} must be a whole number, 1 or more.")
                self.max_tokens = self._fields.pop(path)

    def has_header(self, name: str) -> bool:
        return name.lower() in map(str.lower, (*self._headers, *self.variables))

    def headers(self) -> dict[str, str]:
        found = {name: value.strip() for name, value in self._headers.items()}
        for name, variable in self.variables.items():
            if not (value := os.environ.get(variable, "").strip()):
                # The variable is not repeated, since it may be the secret itself.
                raise UsageError(f"The variable that {option('header_env')} names for {name} is not set.")
            found[name] = value
        for name, value in found.items():
            if not (value.isascii() and value.isprintable()):
                raise UsageError(f"The header {name} holds a line break or a character that is not ASCII.")
        return found

    def secrets(self) -> Iterator[str]:
        """A header counts unless it is plain words under a plain name, which an honest reply may hold too."""
        for secrets in self._secret.values():
            yield from secrets
        for name, value in self.headers().items():
            if name in self.variables or _is_secret(name) or re.search(r"(?=\S*\d)\S{8}|\S{20}", value):
                yield from (value, value.rpartition(" ")[2])  # also without a scheme, such as Bearer

    def added_to(self, body: Json, *, with_secrets: bool = True) -> Json:
        """The body with the fields merged in. A field that is null takes ours out."""
        for path, value in self._fields.items():
            if with_secrets or path not in self._secret:
                body = with_field(body, path, value, drop_null=True)
        return body

    def _identity(self) -> str:
        """A digest of what may change a reply, or nothing if there is none."""
        fields = [
            (path, value)
            for path, value in self._fields.items()
            if path[0] not in _BOOKKEEPING and not (isinstance(value, str) and _is_secret(path[-1]))
        ]
        headers = [
            (name.lower(), value)
            for name, value in (self._headers | self.variables).items()
            if _CHOOSES_A_MODEL.search(name) and not _is_secret(name)
        ]
        return f" +{digest(sorted(fields), sorted(headers))}" if fields or headers else ""


def with_field(body: Json, path: FieldPath, value: Any, *, drop_null: bool = False) -> Json:
    """A copy of the body with a value at this path. Its parts may be shared, so none is changed."""
    name, rest = path[0], path[1:]
    if rest:
        inner = body.get(name)
        return body | {name: with_field(inner if isinstance(inner, dict) else {}, rest, value, drop_null=drop_null)}
    if value is None and drop_null:
        return {key: kept for key, kept in body.items() if key != name}
    return body | {name: value}


def _leaves(fields: Json, above: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    for name, value in fields.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, (*above, name))
        else:
            yield (*above, name), value


def _secrets_in(value: Any, path: FieldPath) -> Iterator[str]:
    """The texts and long numbers that lie under a secret's name, at any depth."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _secrets_in(item, (*path, name))
    elif isinstance(value, list):
        for item in value:
            yield from _secrets_in(item, path)
    elif any(map(_is_secret, path)) and (isinstance(value, str) or (isinstance(value, int) and value >= 10**7)):
        yield str(value)


def _is_secret(name: str) -> bool:
    return bool(_SECRET.search(column_key(name)))


def _check_header_name(name: object) -> None:
    if not (isinstance(name, str) and HEADER_NAME.fullmatch(name)):
        # It is not repeated, since a whole header may have been given in its place.
        raise UsageError("A header's name is letters, digits and dashes, such as X-Team. Give its value apart.")
    if name.lower() in _OWN_HEADERS:
        raise UsageError(f"The header {name} cannot be set. rubricate sets it.")
