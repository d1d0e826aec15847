"""The pydantic model that all of Google's shapes are made on."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import msgspec
from pydantic import (
    AliasGenerator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    SerializationInfo,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel, to_snake

from rubricate.core.errors import UsageError
from rubricate.core.json import to_jsonable
from rubricate.core.text import did_you_mean, shorten
from rubricate.core.value import to_plain


def dump_raw(value: Any, info: SerializationInfo) -> Any:
    return to_plain(to_jsonable(value)) if info.mode_is_json() else to_jsonable(value)


# A value that is kept as it was given, such as another library's object or a function, and dumped as plain data.
Raw = Annotated[Any, PlainSerializer(dump_raw)]


class Shape(BaseModel):
    """Takes its fields in snake_case or camelCase, or from the object of the same name in Google's SDK.

    An unknown field or a bad value raises UsageError.
    """

    model_config = ConfigDict(
        defer_build=True,
        extra="forbid",
        alias_generator=AliasGenerator(serialization_alias=to_camel),
        coerce_numbers_to_str=True,
        ser_json_bytes="base64",
    )

    def __init__(self, /, **given: Any) -> None:
        try:
            super().__init__(**given)
        except ValidationError as error:
            raise _usage_error(type(self), error) from None

    @classmethod
    def model_validate(cls, obj: Any, **options: Any) -> Self:
        try:
            return super().model_validate(obj, **options)
        except ValidationError as error:
            raise _usage_error(cls, error) from None

    def to_json_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)

    @classmethod
    def _fields_from_text(cls, text: str) -> dict[str, Any]:
        """Some shapes can be given as just their text."""
        raise UsageError(f"Expected a {cls.__name__} or a dict, not the text {shorten(text)!r}.")

    @model_validator(mode="before")
    @classmethod
    def _named_fields(cls, given: Any) -> dict[str, Any]:
        if isinstance(given, str):
            given = cls._fields_from_text(given)
        elif isinstance(given, BaseModel):
            given = dict(given)
        elif isinstance(given, msgspec.Struct):
            given = msgspec.structs.asdict(given)
        elif not isinstance(given, Mapping):
            raise UsageError(f"Expected a {cls.__name__} or a dict, not {type(given).__name__}.")
        known, fields = cls.__pydantic_fields__, {}
        for key, value in given.items():
            name = key if key in known else to_snake(str(key))
            if name not in known and cls.model_config["extra"] == "allow":
                fields[str(key)] = value
            elif value is not None:
                if name not in known:
                    raise UsageError(f"{cls.__name__} has no field {key!r}.{did_you_mean(name, known)}")
                fields[name] = value
        return fields


class OpenShape(Shape):
    """A shape that also keeps fields that it does not name."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Raw] = Field(init=False)


def _usage_error(shape: type[Shape], error: ValidationError) -> UsageError:
    first = error.errors()[0]
    where = ".".join([shape.__name__, *map(str, first["loc"])])
    if isinstance(cause := first.get("ctx", {}).get("error"), UsageError):
        return UsageError(f"{where}: {cause}") if first["loc"] else cause
    given = "" if first["type"] == "missing" else f", not {shorten(repr(first['input']))}"
    return UsageError(f"{where}: {first['msg']}{given}.")
