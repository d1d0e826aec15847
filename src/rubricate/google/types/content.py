"""Messages and tools, in Gemini's shapes. The objects of `google.genai.types` work wherever these do."""

from typing import Any, Self

from rubricate.google.types.shape import Shape


class _Open(Shape):
    """Gemini adds fields often, and the readers know more of them than are named here."""

    _takes_extras = True


class Blob(_Open):
    mime_type: str | None = None
    data: bytes | str | None = None


class FileData(_Open):
    mime_type: str | None = None
    file_uri: str | None = None


class FunctionCall(_Open):
    id: str | None = None
    name: str | None = None
    args: dict[str, Any] | None = None


class FunctionResponse(_Open):
    id: str | None = None
    name: str | None = None
    response: dict[str, Any] | None = None


class Part(_Open):
    text: str | None = None
    thought: bool | None = None
    inline_data: Blob | None = None
    file_data: FileData | None = None
    function_call: FunctionCall | None = None
    function_response: FunctionResponse | None = None

    @classmethod
    def from_text(cls, *, text: str) -> Self:
        return cls(text=text)

    @classmethod
    def from_bytes(cls, *, data: bytes, mime_type: str) -> Self:
        return cls(inline_data=Blob(data=data, mime_type=mime_type))

    @classmethod
    def from_uri(cls, *, file_uri: str, mime_type: str | None = None) -> Self:
        return cls(file_data=FileData(file_uri=file_uri, mime_type=mime_type))

    @classmethod
    def from_function_call(cls, *, name: str, args: dict[str, Any]) -> Self:
        return cls(function_call=FunctionCall(name=name, args=args))

    @classmethod
    def from_function_response(cls, *, name: str, response: dict[str, Any]) -> Self:
        return cls(function_response=FunctionResponse(name=name, response=response))


class Content(Shape):
    role: str | None = None
    parts: list[Part] | None = None


class FunctionDeclaration(_Open):
    name: str | None = None
    description: str | None = None
    parameters: Any = None


class Tool(_Open):
    function_declarations: list[FunctionDeclaration] | None = None
