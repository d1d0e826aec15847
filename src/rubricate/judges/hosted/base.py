"""What the HTTP providers share: who may see the key, one attempt at a call, and adapting to a server's limits."""

import os
import re
from abc import abstractmethod
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from msgspec.structs import replace

from rubricate.core.conversation import Media
from rubricate.core.errors import JudgeError, RubricateError, UsageError
from rubricate.core.question import Json, Question
from rubricate.core.value import Value, to_json, to_text
from rubricate.judges.hosted.endpoint import Endpoint, Response
from rubricate.judges.hosted.faults import Fault, error_in, read_fault
from rubricate.judges.provider import Provider, Reply

LEAST_ROOM = 512  # tokens; a question that leaves less than this for the reply is too long
# Each match is a token or more in any common vocabulary: two CJK characters, or a word of up to 16 letters.
_AT_LEAST_A_TOKEN = r"[\u3040-\u9fff]{1,2}|[^\W_]{1,16}"


class Fallback(Value, frozen=True):
    """A part of the request that can be given up when a server rejects it."""

    complaint: str  # a pattern that the server's error matches
    note: str
    for_schema: bool = False


class Call(Value, frozen=True):
    model: str
    question: Question
    max_tokens: int
    media: Sequence[Media | str] = ()
    fallbacks: frozenset[Fallback] = frozenset()
    fps: float | None = None  # at which Gemini samples the clips
    window: int = 0  # the context, in tokens, that Ollama loads the model with

    def texts(self, *, spell_schema: bool) -> list[str]:
        """The prompt, in two pieces if the first is worth caching. Joined, they are the same text either way."""
        question, ending = self.question, ""
        if spell_schema and question.schema:
            ending = f"\n\nReply with one JSON object that fits this JSON Schema:\n{to_text(question.schema)}"
        if question.shares_material and question.material and question.task:
            return [question.material, f"\n\n{question.task}{ending}"]
        return [question.prompt + ending]


class HostedProvider(Provider):
    kind: ClassVar[str]
    example: ClassVar[str] = "MODEL"
    key_variables: ClassVar[tuple[str, ...]]
    key_header: ClassVar[str] = "Authorization"
    fallbacks: ClassVar[tuple[Fallback, ...]] = ()  # in the order they are tried
    may_cut_prompts = False  # the server may shorten a prompt to fit, and answer as if it had not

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
    def body(self, call: Call) -> Json: ...

    @abstractmethod
    def read(self, body: Json) -> Reply:
        """May raise whatever a body of the wrong shape causes."""

    def identity(self, question: Question) -> str:
        return f"{self.kind} {self.endpoint.identity} {self.model(question)}"

    def notes(self) -> list[str]:
        return [f"{self.spec} {fallback.note}." for fallback in self.fallbacks if fallback in self._used]

    async def start(self) -> None:
        if not self.endpoint.is_open:
            await self.sign_in()
            self.endpoint.open()

    async def close(self) -> None:
        await self.endpoint.close()

    async def sign_in(self) -> None:
        if not (self.api_key_env or self.at_home):
            return
        names = (self.api_key_env,) if self.api_key_env else self.key_variables
        for name in names:
            if key := os.environ.get(name, "").strip():
                self.use_key(key, name)
                return
        if not re.fullmatch("[A-Z_][A-Z0-9_]*", names[0]):
            # It may be the key itself, so it is not repeated.
            raise UsageError("--api-key-env takes the name of an environment variable, and none of that name is set.")
        raise UsageError(f"The judge {self.spec} needs a key. Set {' or '.join(names)}.")

    def use_key(self, key: str, source: str) -> None:
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"The key in {source} holds a line break or a character that is not ASCII.")
        self._key_source = source
        self.endpoint.keep_secret(key)
        self.endpoint.headers[self.key_header] = f"Bearer {key}" if self.key_header == "Authorization" else key

    async def prepare(self, media: Sequence[Media]) -> Sequence[Media | str]:
        from rubricate.judges.media import prepare_media

        return await prepare_media(media, video=False)

    async def call_for(self, question: Question, max_tokens: int) -> Call:
        media = await self.prepare(question.media) if question.media else ()
        return Call(self.model(question), question, max_tokens, media, self._remembered)

    async def complete(self, question: Question, max_tokens: int) -> Reply:
        call = await self.call_for(question, max_tokens)
        while True:
            request = to_json(self.body(call))
            response = await self.endpoint.send("POST", self.path(call.model), request)
            body = response.json()
            if response.status < 300 and body is not None and not error_in(body):
                self.learn(call, answered=True)
                reply = self.reply(body)
                if self.may_cut_prompts:
                    _check_read_whole(question, reply.input_tokens)
                return reply
            fault = self.fault(response)
            if adapted := self._adapt(call, fault):
                call = adapted
                continue
            if fault.status == 429:
                # Or a tight limit would be spent on the same rejected request again and again.
                self.learn(call, answered=False)
            raise self.error(fault, model=call.model, has_media=bool(call.media))

    def reply(self, body: Any) -> Reply:
        reply = read_safely(self.read, body)
        text = self.endpoint.redact_reply(reply.text)
        return reply if text is reply.text else replace(reply, text=text)

    def fault(self, response: Response) -> Fault:
        body, status = response.json(), response.status
        if body is None:
            body = response.body.decode(errors="replace")
            is_page = "html" in response.headers.get("content-type", "")
            if status < 300 and is_page and not self._has_answered:
                status, body = 404, "it sent a web page, not an API's reply"
            elif status == 403 and is_page and self._has_answered:
                body = {"code": "content_filter", "message": "a firewall in front of the judge stopped this request"}
        return read_fault(status, body, response.headers, self.endpoint.redact)

    def error(self, fault: Fault, *, model: str, has_media: bool = False) -> RubricateError:
        address, said = self.endpoint.address, fault.said
        match meaning := fault.meaning(has_media=has_media):
            case "moved":
                return UsageError(
                    f"{address} redirects elsewhere (HTTP {fault.status}). Give the final address with --base-url."
                )
            case "bad_key" | "forbidden" if not self._key_source:
                return UsageError(
                    f"{address} denied access ({said}). No key was sent, because a key goes only to its provider's own "
                    "address. To send one here, name its variable: --api-key-env NAME (api_key_env in Python)."
                )
            case "bad_key" | "forbidden":
                return UsageError(f"{address} denied access with the key from {self._key_source} ({said}).")
            case "not_found":
                return UsageError(f"{address} does not serve the model {model} ({said}). {self.model_advice(model)}")
            case "unsupported":
                return JudgeError(meaning, f"{self.spec} cannot see images. Name a judge that can. ({said})")
            case _:
                return JudgeError(meaning, said, retry_after=fault.retry_after)

    def model_advice(self, model: str) -> str:
        return "Check the model's name and the address."

    def _adapt(self, call: Call, fault: Fault) -> Call | None:
        meaning = fault.meaning(has_media=bool(call.media))
        if fault.cap_too_high and meaning in ("too_long", "bad_input"):
            return replace(call, max_tokens=call.max_tokens // 2) if call.max_tokens >= 2 * LEAST_ROOM else None
        if meaning != "bad_input":
            return None
        for fallback in self.fallbacks:
            applies = fallback not in call.fallbacks and (call.question.schema or not fallback.for_schema)
            if applies and re.search(fallback.complaint, fault.words):
                return replace(call, fallbacks=call.fallbacks | {fallback})
        return None

    def learn(self, call: Call, *, answered: bool) -> None:
        """Only a change that got past the rejection is kept, so one odd row cannot weaken the calls of the rest."""
        self._used |= call.fallbacks
        if call.fallbacks:
            self._remembered |= {one for one in call.fallbacks if not (one.for_schema and self._takes_schemas)}
        if answered:
            self._has_answered = True
            if call.question.schema and not any(one.for_schema for one in call.fallbacks):
                self._takes_schemas = True


def _check_read_whole(question: Question, tokens_read: int) -> None:
    """Fails if the server counted far fewer tokens than any tokenizer would."""
    # No window is this small, so such a count is a placeholder or leaves out what the server had cached.
    if tokens_read < 256:
        return
    prompt = question.prompt
    if len(prompt.encode()) > 6 * tokens_read and 0.8 * len(re.findall(_AT_LEAST_A_TOKEN, prompt)) > tokens_read:
        raise JudgeError(
            "too_long",
            f"The server read only {tokens_read:,} tokens of a prompt of {len(prompt):,} characters, so it cut the "
            "prompt to fit. Give it a larger context. For Ollama, use a current release and --judge ollama:MODEL.",
        )


def read_safely(read: Callable[[Json], Reply], body: Any) -> Reply:
    try:
        reply = read(body)
        if isinstance(reply.text, str):
            return reply
    except RubricateError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError):
        pass
    return Reply("The reply does not have the shape that this provider's API gives.", failure="malformed")


def count(usage: Json | None, name: str) -> int:
    return max(int((usage or {}).get(name) or 0), 0)


def stopped(reply: Reply, reason: Any, failures: Mapping[str, str | None]) -> Reply:
    """The reply as its stop reason leaves it. A reason that is not listed is a failure."""
    failure = failures.get(reason, "malformed")
    if failure is None:
        return reply
    if failure == "cut_off" or (failure == "refused" and reply.text):
        return replace(reply, failure=failure)
    return replace(reply, failure=failure, text=f"The judge stopped with the reason {reason}. {reply.text}".strip())


def base64_of(media: Media) -> str:
    return b64encode(media.data or b"").decode()
