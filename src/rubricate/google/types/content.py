"""Messages and tools, in Gemini's shapes. The objects of `google.genai.types` work wherever these do.

Most are open, since Gemini adds fields often, and the readers know more of them than are named here.
"""

from typing import Any, Self

from rubricate.google.types.shape import OpenShape, Raw, Shape


class Blob(OpenShape):
    mime_type: str | None = None
    data: bytes | str | None = None


class FileData(OpenShape):
    mime_type: str | None = None
    file_uri: str | None = None


class FunctionCall(OpenShape):
    id: str | None = None
    name: str | None = None
    args: dict[str, Raw] | None = None


class FunctionResponse(OpenShape):
    id: str | None = None
    name: str | None = None
    response: dict[str, Raw] | None = None


class Part(OpenShape):
    text: str | None = None
    thought: bool | None = None
    inline_data: Blob | None = None
    file_data: FileData | None = None
    function_call: FunctionCall | None = None
    function_response: FunctionResponse | None = None

    @classmethod
    def _fields_from_text(cls, text: str) -> dict[str, Any]:
        return {"text": text}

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

    @classmethod
    def _fields_from_text(cls, text: str) -> dict[str, Any]:
        return {"parts": [text]}


class FunctionDeclaration(OpenShape):
    name: str | None = None
    description: str | None = None
    parameters: Raw = None


class Tool(OpenShape):
    function_declarations: list[FunctionDeclaration] | None = None
