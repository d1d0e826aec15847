"""Records that are made and dumped as the pydantic models of Google's SDK are, without importing pydantic."""

import re
from collections.abc import Collection, Iterable, Mapping
from copy import copy, deepcopy
from difflib import get_close_matches
from functools import cache
from types import UnionType
from typing import Any, ClassVar, Self, dataclass_transform, get_args, get_origin, get_type_hints

import msgspec

from rubricate.core.errors import UsageError
from rubricate.core.value import to_json, to_plain

_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


def snake_case(name: str) -> str:
    return _HUMP.sub("_", name).lower()


class Dumps:
    """`model_dump` and `model_dump_json`, over the attributes that `_dumped` names."""

    __slots__ = ()

    def _dumped(self) -> Iterable[str]:
        raise NotImplementedError

    def model_dump(
        self,
        *,
        mode: str = "python",
        include: Collection[str] | None = None,
        exclude: Collection[str] | None = None,
        exclude_none: bool = False,
        exclude_unset: bool = False,
        by_alias: bool = False,
    ) -> dict[str, Any]:
        skips_none = exclude_none or exclude_unset

        def dump(value: Any) -> Any:
            if isinstance(value, Dumps):
                return value.model_dump(exclude_none=skips_none, by_alias=by_alias)
            if isinstance(value, msgspec.Struct):
                return dump(msgspec.structs.asdict(value))
            if isinstance(value, Mapping):
                return {key: dump(item) for key, item in value.items()}
            if isinstance(value, list | tuple):
                return [dump(item) for item in value]
            return value.model_dump(exclude_none=skips_none) if hasattr(value, "model_dump") else value

        fields = {
            re.sub("_(.)", lambda match: match[1].upper(), name) if by_alias else name: dump(value)
            for name in self._dumped()
            if (include is None or name in include) and name not in (exclude or ())
            if (value := getattr(self, name)) is not None or not skips_none
        }
        return dict(to_plain(fields)) if mode == "json" else fields

    def model_dump_json(self, *, indent: int | None = None, **options: Any) -> str:
        text = to_json(self.model_dump(**options))
        return (msgspec.json.format(text, indent=indent) if indent else text).decode()

    def to_json_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


@dataclass_transform(kw_only_default=True)
class Shape(Dumps):
    """Fields are optional keywords, in snake_case or camelCase. A dict given for a shape becomes that shape."""

    _takes_extras: ClassVar[bool] = False

    def __init__(self, **given: Any) -> None:
        fields = self._fields()
        for key, value in given.items():
            if (name := snake_case(key)) in fields:
                setattr(self, name, _coerce(value, fields[name]))
            elif self._takes_extras:
                vars(self)[key] = value
            elif value is not None:
                hint = "".join(f" Did you mean {close!r}?" for close in get_close_matches(name, fields, n=1))
                raise UsageError(f"{type(self).__name__} has no field {key!r}.{hint}")

    @classmethod
    def model_validate(cls, value: Any) -> Self:
        """From a dict, or from the object of the same name in Google's SDK."""
        if isinstance(value, cls):
            return value
        if hasattr(value, "model_dump"):
            value = value.model_dump(exclude_none=True)
        if not isinstance(value, Mapping):
            raise UsageError(f"Expected a {cls.__name__} or a dict, not {type(value).__name__}.")
        return cls(**{str(key): item for key, item in value.items()})

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        twin = deepcopy(self) if deep else copy(self)
        for name, value in (update or {}).items():
            setattr(twin, name, value)
        return twin

    @classmethod
    @cache
    def _fields(cls) -> dict[str, Any]:
        return {name: kind for name, kind in get_type_hints(cls).items() if not name.startswith("_")}

    def _dumped(self) -> Iterable[str]:
        return dict.fromkeys([*self._fields(), *(vars(self) if self._takes_extras else ())])

    def _set(self) -> dict[str, Any]:
        return {name: value for name in self._dumped() if (value := getattr(self, name)) is not None}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._set() == other._set()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._set().items())})"


def _coerce(value: Any, kind: Any) -> Any:
    if isinstance(kind, UnionType):
        kind = get_args(kind)[0]
    if isinstance(value, list | tuple) and get_origin(kind) is list:
        return [_coerce(item, get_args(kind)[0]) for item in value]
    if isinstance(value, Mapping) and get_origin(kind) is dict:
        return {key: _coerce(item, get_args(kind)[1]) for key, item in value.items()}
    if isinstance(value, Mapping) and isinstance(kind, type) and issubclass(kind, Shape):
        return kind.model_validate(value)
    return value
