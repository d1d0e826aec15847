"""What the HTTP providers share: who may see the key, one attempt at a call, and adapting to a server's limits."""

import os
import re
from abc import abstractmethod
from collections.abc import Awaitable, Sequence
from functools import partial
from typing import Any, ClassVar

from msgspec.structs import replace

from rubricate.core.conversation import Media
from rubricate.core.errors import JudgeError, RubricateError, UsageError
from rubricate.core.question import Json, Question
from rubricate.core.text import option
from rubricate.core.value import to_json
from rubricate.judges.cost import tokens
from rubricate.judges.extras import extra_option
from rubricate.judges.providers.base import (
    PLAIN_QUESTION,
    LoadingError,
    LostReplyError,
    Provider,
    RejectedError,
    Reply,
    SetupError,
)
from rubricate.judges.providers.hosted.endpoint import Endpoint, Response
from rubricate.judges.providers.hosted.faults import Fault, error_in, read_fault
from rubricate.judges.providers.hosted.wire import ChatRequest, Fallback, read_safely

LEAST_REPLY_TOKENS = 512  # tokens; a question that leaves less than this for the reply is too long

_SUSPECT_REJECTIONS = 3  # in a row, after which the fault may not be the rows'


class HostedProvider(Provider):
    adapts = True
    kind: ClassVar[str]
    example: ClassVar[str] = "MODEL"
    key_variables: ClassVar[tuple[str, ...]]
    key_header: ClassVar[str] = "Authorization"
    fallbacks: ClassVar[tuple[Fallback, ...]] = ()  # in the order they are tried

    def __init__(
        self,
        model: str | None,
        url: str,
        api_key_env: str | None,
        *,
        home: str | None,
        vendor: str | None = None,
        route: str = "",
    ):
        """`home` is the provider's own address: the only one that gets its key without being asked for."""
        self.spec = f"{self.kind}:{model}" if model else self.kind
        self.endpoint = Endpoint(url, route)
        self.at_home = home is not None and self.endpoint.is_at(home)
        self.vendor = vendor if self.at_home else None
        self.api_key_env = api_key_env
        self._key_source: str | None = None
        self._remembered: frozenset[Fallback] = frozenset()
        self._used: set[Fallback] = set()
        self._most_tokens: int | None = None
        self._allowance: int | None = None  # tokens for a whole request, where the server has named a limit
        self._rejections = 0  # since the last reply
        self._has_answered = False
        self._takes_schemas = False

    @classmethod
    def required(cls, model: str | None) -> str:
        if not model:
            raise UsageError(f"The judge {cls.kind} needs a model, as in {cls.kind}:{cls.example}.")
        return model

    @abstractmethod
    def path(self, model: str) -> str: ...

    @abstractmethod
    def body(self, request: ChatRequest) -> Json: ...

    @abstractmethod
    def read(self, body: Json) -> Reply:
        """May raise whatever a body of the wrong shape causes."""

    def check_prompt(self, question: Question, tokens_read: int, body: Json) -> None:
        """Raises JudgeError if the server shortened the prompt to fit, and answered as if it had not."""

    def address(self) -> str:
        return f"{self.kind} {self.endpoint.identity}{self.extras.identity}"

    def identity(self, question: Question) -> str:
        return f"{self.address()} {self.model(question)}"

    def notes(self) -> list[str]:
        notes = [fallback.note for fallback in self.fallbacks if fallback in self._used]
        if self._most_tokens:
            notes.append(f"rejected a higher token limit, so replies were held to {self._most_tokens:,} tokens")
        return [f"{self.spec} {note}." for note in notes]

    async def start(self) -> None:
        if not self.endpoint.is_open:
            await self.sign_in()
            self.endpoint.keep_secret(*self.extras.secrets())
            for name, value in self.extras.headers().items():
                self.endpoint.set_header(name, value)
            self.endpoint.open()

    async def close(self) -> None:
        await self.endpoint.close()

    @property
    def variables(self) -> list[str]:
        """The environment variables that `start` may take a key or a header from."""
        return [*self._key_names(), *self.extras.variables.values()]

    def _key_names(self) -> tuple[str, ...]:
        if not (self.api_key_env or self.at_home) or self.extras.has_header(self.key_header):
            return ()
        return (self.api_key_env,) if self.api_key_env else self.key_variables

    async def sign_in(self) -> None:
        if not (names := self._key_names()):
            return
        for name in names:
            if key := os.environ.get(name, "").strip():
                self.use_key(key, name)
                return
        if not re.fullmatch("[A-Z_][A-Z0-9_]*", names[0]):
            # It may be the key itself, so it is not repeated.
            raise UsageError(
                f"{option('api_key_env')} takes the name of an environment variable, and none of that name is set."
            )
        raise SetupError(f"The judge {self.spec} needs a key. Set {' or '.join(names)}.")

    def use_key(self, key: str, source: str) -> None:
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"The key in {source} holds a line break or a character that is not ASCII.")
        self._key_source = source
        self.endpoint.keep_secret(key)
        self.endpoint.headers[self.key_header] = f"Bearer {key}" if self.key_header == "Authorization" else key

    async def prepare(self, media: Sequence[Media]) -> Sequence[Media | str]:
        from rubricate.media import prepare_media

        return await prepare_media(media, video=False)

    async def request_for(self, question: Question, max_tokens: int) -> ChatRequest:
        media = await self.prepare(question.media) if question.media else ()
        if self._allowance:
            left = self._allowance - tokens.input_range(question)[1]
            max_tokens = min(max_tokens, max(left, tokens.answer_tokens(question)))
        return ChatRequest(
            self.model(question), question, min(max_tokens, self._most_tokens or max_tokens), media, self._remembered
        )

    async def complete(self, question: Question, max_tokens: int) -> Reply:
        return await self._send(await self.request_for(question, max_tokens))

    async def _send(self, request: ChatRequest) -> Reply:
        response = await self._post(request)
        body = response.json()
        if response.status < 300 and body is not None and not error_in(body):
            reply = self.reply(body)
            if self._has_answered and reply.failure == "malformed" and not (reply.input_tokens or reply.output_tokens):
                raise LostReplyError("unavailable", reply.text)  # no model ran: a gateway's way of being down
            self.learn(request, answered=True)
            self._has_answered |= not reply.failure
            if reply.input_tokens:
                self.check_prompt(request.question, reply.input_tokens, body)
            return reply
        fault = self.fault(response)
        if adapted := self._adapt(request, fault):
            raise RejectedError(fault.said, partial(self._resend, adapted))
        if fault.status == 429:
            # Or a tight limit would be spent on the same rejected request again and again.
            self.learn(request, answered=False)
        error = self.error(fault, model=request.model, has_media=bool(request.media))
        if fault.status == 403 and fault.meaning(has_media=bool(request.media)) == "forbidden":
            # A firewall or a guardrail may object to this row alone.
            raise RejectedError(
                fault.said, partial(self._try_plain_question, request, JudgeError("blocked", fault.said))
            )
        if isinstance(error, JudgeError) and error.kind == "bad_input":
            self._rejections += 1
            if self._rejections == _SUSPECT_REJECTIONS:
                raise RejectedError(fault.said, partial(self._try_plain_question, request, error))
        if response.status < 300 and body is None and isinstance(error, JudgeError):
            raise LostReplyError(error.kind, str(error))
        raise error

    def _post(self, request: ChatRequest) -> Awaitable[Response]:
        body = self.extras.added_to(self.body(request))
        return self.endpoint.send("POST", self.path(request.model), to_json(body))

    async def _try_plain_question(self, rejected: ChatRequest, error: JudgeError, max_tokens: int) -> Reply:
        """Tells bad rows from a bad set-up, by a question that holds nothing of any row. The row fails either way."""
        self._rejections = 0
        max_tokens = min(max_tokens, rejected.max_tokens)
        response = await self._post(replace(rejected, question=PLAIN_QUESTION, media=(), max_tokens=max_tokens))
        if response.status < 300:
            self._rejections = -_SUSPECT_REJECTIONS * 10  # a stretch of bad rows needs few such calls
            return replace(self.reply(response.json()), text=str(error), failure=error.kind)
        fault = self.fault(response)
        if isinstance(denial := self.error(fault, model=rejected.model), SetupError):
            raise denial
        if fault.meaning() != "bad_input":
            raise error
        raise SetupError(
            f"{self.endpoint.address} rejects every request, even one that holds none of your data ({fault.said}). "
            f"Check the account, the model, and any {extra_option('headers')} or {extra_option('request_fields')}."
        )

    async def _resend(self, request: ChatRequest, max_tokens: int) -> Reply:
        if max_tokens < request.max_tokens:  # a cap on cost is near
            request = replace(request, max_tokens=max_tokens, at_model_limit=False)
        return await self._send(replace(request, fallbacks=request.fallbacks | self._remembered))

    def reply(self, body: Any) -> Reply:
        reply = read_safely(self.read, body)
        redact = self.endpoint.redact_reply
        return replace(reply, text=redact(reply.text), model=reply.model and redact(reply.model))

    def fault(self, response: Response) -> Fault:
        body, status = response.json(), response.status
        if body is None:
            body = response.body.decode(errors="replace")
            is_page = "html" in response.headers.get("content-type", "")
            if status < 300 and is_page and not self._has_answered:
                status, body = 404, "it sent a web page, not an API's reply"
            elif (status in (404, 405) or 300 <= status < 400) and self._has_answered:
                # The address has worked, so this is a proxy whose server is away, as during a restart.
                status, body = 502, f"the judge's address now gives {status}. {body}"
        return read_fault(status, body, response.headers, self.endpoint.redact)

    def error(self, fault: Fault, *, model: str, has_media: bool = False) -> RubricateError:
        address, said = self.endpoint.address, fault.said
        match meaning := fault.meaning(has_media=has_media):
            case "moved":
                return SetupError(
                    f"{address} redirects elsewhere (HTTP {fault.status}). "
                    f"Give the final address with {option('base_url', 'URL')}."
                )
            case "bad_key" | "forbidden" if self.extras.has_header(self.key_header):
                return SetupError(f"{address} denied access with the {self.key_header} header that you gave ({said}).")
            case "bad_key" | "forbidden" if not self._key_source:
                return SetupError(
                    f"{address} denied access ({said}). No key was sent, because a key goes only to its provider's own "
                    f"address. To send one here, name its variable: {option('api_key_env', 'NAME')}."
                )
            case "bad_key" | "forbidden":
                return SetupError(f"{address} denied access with the key from {self._key_source} ({said}).")
            case "not_found":
                return SetupError(f"{address} does not serve the model {model} ({said}). {self.model_advice(model)}")
            case "account" if "anthropic-workspace-id" in fault.words:
                header = f"the header anthropic-workspace-id, with {extra_option('headers')}"
                return SetupError(f"{address} needs to know the key's workspace ({said}). Give its id as {header}.")
            case "account":
                return SetupError(f"{address} does not serve this account ({said}). See the provider's console.")
            case "unavailable" if fault.loading:
                return LoadingError(meaning, said, retry_after=fault.retry_after)
            case "unsupported":
                return JudgeError(meaning, f"{self.spec} cannot see images. Name a judge that can. ({said})")
            case _:
                return JudgeError(meaning, said, retry_after=fault.retry_after)

    def model_advice(self, model: str) -> str:
        return "Check the model's name and the address."

    def _adapt(self, request: ChatRequest, fault: Fault) -> ChatRequest | None:
        meaning = fault.meaning(has_media=bool(request.media))
        if allowance := fault.allowance:
            self._allowance, requested = allowance
            fits = request.max_tokens - (requested - self._allowance)
            return replace(request, max_tokens=fits) if LEAST_REPLY_TOKENS <= fits < request.max_tokens else None
        if fault.cap_too_high and meaning in ("too_long", "bad_input") and request.max_tokens >= 2 * LEAST_REPLY_TOKENS:
            # An overflow belongs to this prompt. Any other limit is the model's, and holds for every call.
            return replace(request, max_tokens=request.max_tokens // 2, at_model_limit=meaning == "bad_input")
        if meaning != "bad_input":
            return None
        for fallback in self.fallbacks:
            applies = fallback not in request.fallbacks and (request.question.schema or not fallback.for_schema)
            if applies and re.search(fallback.complaint, fault.words):
                return replace(request, fallbacks=request.fallbacks | {fallback})
        return None

    def learn(self, request: ChatRequest, *, answered: bool) -> None:
        """Only a change that got past the rejection is kept, so one odd row cannot weaken the calls of the rest."""
        self._used |= request.fallbacks
        if request.fallbacks:
            self._remembered |= {one for one in request.fallbacks if not (one.for_schema and self._takes_schemas)}
        if answered and request.at_model_limit:
            self._most_tokens = max(self._most_tokens or 0, request.max_tokens)
        if answered:
            self._rejections = 0
            if request.question.schema and request.takes_schema:
                self._takes_schemas = True
