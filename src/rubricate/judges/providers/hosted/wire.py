"""The pieces from which each provider builds its requests and reads its replies."""

import re
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from rubricate.core.conversation import Media
from rubricate.core.errors import JudgeError, RubricateError
from rubricate.core.question import Json, Question
from rubricate.core.text import one_line, option
from rubricate.core.value import Value
from rubricate.judges.providers.base import Reply
from rubricate.judges.schemas import spelled_out

# Each match is a token or more in any common vocabulary: two CJK characters, or a word of up to 16 letters.
_AT_LEAST_A_TOKEN = r"[\u3040-\u9fff]{1,2}|[^\W_]{1,16}"


class Fallback(Value, frozen=True):
    """A part of the request that can be given up when a server rejects it."""

    complaint: str  # a pattern that the server's error matches
    note: str
    for_schema: bool = False


def schema_in_prompt(complaint: str) -> Fallback:
    return Fallback(complaint, "rejected a JSON schema, so the schema was written in the prompt", for_schema=True)


def no_json_mode(complaint: str) -> Fallback:
    return Fallback(complaint, "rejected JSON mode, so only the prompt asked for JSON", for_schema=True)


class ChatRequest(Value, frozen=True):
    """One request to a hosted model, before it is put in the shape of a provider's API."""

    model: str
    question: Question
    max_tokens: int
    media: Sequence[Media | str] = ()
    fallbacks: frozenset[Fallback] = frozenset()
    at_model_limit: bool = False  # max_tokens was lowered because the model allows no more
    fps: float | None = None  # at which Gemini samples the clips
    window: int = 0  # the context, in tokens, that Ollama loads the model with

    @property
    def takes_schema(self) -> bool:
        return not self.fallbacks or not any(fallback.for_schema for fallback in self.fallbacks)

    def texts(self, *, spell_schema: bool) -> list[str]:
        """The prompt, in two pieces if the first is worth caching. Joined, they are the same text either way."""
        question, ending = self.question, ""
        if spell_schema and question.schema:
            ending = spelled_out(question.schema)
        start, whole = question.shared_start, question.prompt + ending
        return [start, whole[len(start) :]] if start else [whole]


def check_read_whole(question: Question, tokens_read: int, *, exact: bool) -> None:
    """Fails if the server counted far fewer tokens than any tokenizer would."""
    # No window is this small, so such a count is a placeholder or leaves out what the server had cached.
    if tokens_read < 256:
        return
    prompt = question.prompt
    # A gateway may only estimate, at four characters a token in any script.
    size = len(prompt.encode()) if exact else len(prompt)
    if size > 6 * tokens_read and 0.8 * len(re.findall(_AT_LEAST_A_TOKEN, prompt)) > tokens_read:
        raise JudgeError(
            "too_long",
            f"The server read only {tokens_read:,} tokens of a prompt of {len(prompt):,} characters, so it cut the "
            "prompt to fit. Give it a larger context. For Ollama, use a current release and "
            f"{option('judge', 'ollama:MODEL')}.",
        )


def read_safely(read: Callable[[Json], Reply], body: Any) -> Reply:
    try:
        reply = read(body)
        if isinstance(reply.text, str):
            return replace(reply, model=_model_named(body))
    except RubricateError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError):
        pass
    return Reply("The reply does not have the shape that this provider's API gives.", failure="malformed")


def _model_named(body: Json) -> str | None:
    """The model that a reply says it came from. Gemini has one name for that field, and every other API another."""
    name = body.get("modelVersion") or body.get("model")
    return one_line(name) or None if isinstance(name, str) else None


def without_bounds(schema: Json, names: Sequence[str]) -> Json:
    """The schema with these bounds as descriptions, for an API that rejects them. Replies are still held to them."""
    plain = {name: value for name, value in schema.items() if name not in names}
    if len(plain) < len(schema):
        bounds = ", ".join(f"{name}: {schema[name]}" for name in names if name in schema)
        plain["description"] = f"{schema.get('description', '')} ({bounds})".strip()
    for group in plain.keys() & {"properties", "$defs"}:
        plain[group] = {name: without_bounds(child, names) for name, child in plain[group].items()}
    if "items" in plain:
        plain["items"] = without_bounds(plain["items"], names)
    if "anyOf" in plain:
        plain["anyOf"] = [without_bounds(child, names) for child in plain["anyOf"]]
    return plain


def count(usage: Json | None, name: str) -> int:
    return max(int(usage.get(name) or 0), 0) if usage else 0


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
