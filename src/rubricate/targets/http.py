"""An HTTP endpoint as a target."""

import os
import re
import time
from collections.abc import Mapping
from typing import Any, TypedDict
from urllib.parse import urlsplit

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.json import decode_json, to_jsonable
from rubricate.core.paths import follow, path_steps
from rubricate.core.question import Json
from rubricate.core.text import column_key, one_line, shorten
from rubricate.core.value import digest, to_json, to_text
from rubricate.data.cases.columns import list_names
from rubricate.judges.extras import HEADER_NAME
from rubricate.judges.providers.hosted.endpoint import NAMES_A_KEY, Endpoint, NotSentError, Response
from rubricate.judges.providers.hosted.faults import retry_after_in
from rubricate.metrics.prompting.placeholders import substitute
from rubricate.targets.base import BUSY_STATUSES, AppReply, Request, Session, Target, TransientError
from rubricate.targets.questions import visible_row
from rubricate.targets.replies import read_result

_BODY = {"prompt": "{prompt}", "messages": "{messages}", "session_id": "{session_id}"}
_FIELDS = ("response", "context", "messages")
_VARIABLE = re.compile(r"\$\{(\w+)\}")


class HttpSettings(TypedDict, total=False):
    """How an address is asked."""

    url: str
    headers: Mapping[str, str] | None  # ${NAME} is an environment variable
    body: Mapping[str, object] | None  # {prompt}, {messages}, {session_id} and {COLUMN} are filled in
    response: str | None  # where it lies in the reply, as in choices.0.message.content
    context: str | None
    messages: str | None


class HttpTarget(Target):
    remembers = True

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.endpoint = Endpoint(settings["url"], is_app=True)
        self._slash = "/" if urlsplit(settings["url"].strip()).path.endswith("/") else ""
        self._headers: Mapping[str, str] = settings.get("headers", {})
        self.variables = [name for template in self._headers.values() for name in _VARIABLE.findall(template)]
        self._body = to_jsonable(settings.get("body", _BODY))
        self._paths = {field: settings[field] for field in _FIELDS if field in settings}
        self.name = self.endpoint.address.partition("://")[2]
        self.identity = digest(self.endpoint.identity, self._headers, self._body, self._paths)
        spelled = to_text(self._body)
        self._sends_chat = "{messages}" in spelled or "{session_id}" in spelled

    def check(self, question: Case) -> str | None:
        if next(question.conversation.all_media(), None):
            raise ValueError("the row has media, and an address is sent only text. Use a function that takes media=.")
        self._fill(Request(question.conversation, visible_row(question), Session("")))
        if (question.history or question.plan) and not self._sends_chat:
            return f"{self.name} gets only the last message. Put {{messages}} or {{session_id}} in its body."
        return None

    async def start(self) -> None:
        for name, template in self._headers.items():
            value = _VARIABLE.sub(self._variable, template)
            if not (HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
                raise UsageError(f"The header {name!r} of {self.name} holds a character that a header cannot.")
            if NAMES_A_KEY.search(name) or name.lower() == "cookie":
                self.endpoint.keep_secret(value, value.rpartition(" ")[2])
            self.endpoint.headers[name.title()] = value
        self.endpoint.open()

    async def close(self) -> None:
        await self.endpoint.close()

    async def reply(self, request: Request) -> AppReply:
        body = to_json(self._fill(request))
        started = time.perf_counter()
        try:
            response = await self.endpoint.send("POST", self._slash, body)
        except NotSentError as error:
            raise TransientError(str(error)) from None
        except JudgeError as error:  # it may have acted before the connection was lost
            raise JudgeError("app_error", str(error)) from None
        seconds = time.perf_counter() - started
        if response.status >= 300:
            raise self._failure(response)
        try:
            return replace(read_result(self._result(response), request), seconds=seconds)
        except ValueError as error:
            raise JudgeError("app_error", self.endpoint.redact(f"{self.name} {error}.")) from None

    def _variable(self, match: re.Match[str]) -> str:
        if not (value := os.environ.get(match[1], "").strip()):
            raise UsageError(f"A header of {self.name} needs the environment variable {match[1]}, which is not set.")
        self.endpoint.keep_secret(value)
        return value

    def _fill(self, request: Request) -> Any:
        values = {column_key(name): cell for name, cell in request.row.items()}
        values |= {"prompt": request.turn.user, "messages": request.messages(), "session_id": request.session.id}

        def value_of(name: str) -> Any:
            if column_key(name) not in values:
                raise ValueError(f"the body has {{{name}}}, and a target can be given only {list_names(values)}.")
            return values[column_key(name)]

        def fill(part: Any) -> Any:
            if isinstance(part, dict):
                return {name: fill(item) for name, item in part.items()}
            if isinstance(part, list):
                return [fill(item) for item in part]
            if not isinstance(part, str):
                return part
            if part[:1] + part[-1:] == "{}" and part[1:-1].isidentifier():  # alone, it keeps its type
                return value_of(part[1:-1])
            return substitute(part, lambda name: to_text(value_of(name)))

        return fill(self._body)

    def _result(self, response: Response) -> Any:
        kind = response.headers.get("content-type", "").lower()
        if "html" in kind and response.body.lstrip()[:14].lower().startswith((b"<!doctype", b"<html")):
            raise ValueError("sent a web page, not an answer")
        if "event-stream" in kind:
            raise ValueError("streamed its reply. Ask it for a whole one, or read the stream in a function")
        text = _text(response)
        try:
            value = decode_json(text)
        except ValueError:
            if "json" in kind or self._paths or not text:
                raise ValueError(f"sent a reply that is not JSON: {self._quoted(response)!r}") from None
            value = text
        if "json" not in kind and not isinstance(value, dict) and not self._paths:
            value = text
        value = self._redacted(value)
        if not self._paths:
            return value
        found: Json = {name: value[name] for name in _FIELDS if name in value} if isinstance(value, dict) else {}
        for field, path in self._paths.items():
            try:
                found[field] = follow(value, path_steps(path))
            except LookupError:
                found[field] = None
        if "response" in self._paths and found["response"] is None:
            raise ValueError(f"sent nothing at {self._paths['response']!r}: {self._quoted(response)}")
        return found

    def _redacted(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._redacted(name): self._redacted(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._redacted(item) for item in value]
        return self.endpoint.redact_reply(value) if isinstance(value, str) else value

    def _quoted(self, response: Response) -> str:
        value = response.json()  # spelled again, since an escape could disguise a secret
        text = response.body.decode(errors="replace") if value is None else to_text(self._redacted(value))
        return shorten(one_line(self.endpoint.redact(text)), 300)

    def _failure(self, response: Response) -> JudgeError:
        start = f"{self.name} answered HTTP {response.status}"
        if response.status < 400:
            return JudgeError("app_error", f"{start}, a redirect, which is not followed. Give the final address.")
        message = f"{start}: {self._quoted(response)}"
        if response.status not in BUSY_STATUSES:
            return JudgeError("app_error", message)
        return TransientError(message, retry_after_in(response.headers))


def _text(response: Response) -> str:
    named = re.search(r"charset=\"?([\w-]+)", response.headers.get("content-type", ""))
    try:
        return response.body.decode(named[1] if named else "utf-8").removeprefix("\ufeff")
    except (LookupError, UnicodeError):
        raise ValueError("sent a reply that is not text in the encoding that it names, or in UTF-8") from None
