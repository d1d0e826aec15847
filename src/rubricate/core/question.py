"""What a metric asks a judge, and what comes back."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol

from rubricate.core.conversation import Media
from rubricate.core.value import Value

Json = dict[str, Any]

QuestionKind = Literal[
    "write_criteria",  # also intents, and questions about media; goes to the rubric judge
    "criteria_met",  # slots: evidence, verdict yes|no, confidence; beside them, grade 0..100
    "trace_criteria_met",  # the same, and each slot cites steps
    "sentences_supported",  # slots: evidence, passages, verdict (a label), confidence
    "claims_supported",  # the same against a trace, with the label disputed
    "answer_matches",  # one slot: evidence, verdict yes|no, confidence
    "policies_kept",
    "look",  # questions answered from an image or video
    "rate",  # a template metric
    "generate",  # anything but a judgement: free text, a simulated user's message, scenarios
]


class Parts(Value, frozen=True):
    """The question as values, for a judge that does not read prompts."""

    items: tuple[str, ...] = ()  # the criteria or sentences, one for each slot
    prompt: str = ""
    response: str = ""
    reference: str = ""
    passages: tuple[str, ...] = ()  # the context, a sentence at a time; answers cite them from 1
    choices: tuple[tuple[str, ...], ...] = ()  # of a look, for each item: answered A, B...; none for yes or no


class Chat(Value, frozen=True):
    """What a model that is not judging gets besides its prompt."""

    history: tuple[tuple[str, str], ...] = ()  # earlier messages: "user" or "assistant", and the text
    generation: Json = {}  # settings such as temperature, under OpenAI's names
    sample: int = 1  # never sent; each number is a new sample rather than a cache hit


class Question(Value, frozen=True, kw_only=True):
    """A chat judge is sent `media`, `instructions`, `material` and `task`, in that order, as one user message.

    The texts run from the most widely shared to the least, since a server can reuse only the start of a prompt.
    """

    kind: QuestionKind
    instructions: str = ""  # the same for every row; text that holds for a whole run, such as a guide, goes at its end
    material: str  # what is being judged; the calls about one row share it
    task: str  # what this call alone asks
    schema: Json | None
    media: tuple[Media, ...] = ()
    system: str | None = None
    parts: Parts = Parts()
    chat: Chat | None = None
    shares_material: bool = False  # more questions with this material are on their way
    metric: str = ""  # the versioned name of the metric that asks
    judge_model: str | None = None  # the metric's choice of model, for a judge that was named without one
    # Raises ValueError for an answer that fits the schema and is still unusable. Such a reply is not cached.
    verify: Callable[[Json], None] | None = None

    @property
    def opening(self) -> str:
        """The prompt up to the task."""
        return "\n\n".join(filter(None, (self.instructions, self.material)))

    @property
    def prompt(self) -> str:
        return "\n\n".join(filter(None, (self.instructions, self.material, self.task)))

    @property
    def shared_start(self) -> str:
        """The longest start of the prompt that other calls will send too. Media come first, and are the row's own."""
        if self.shares_material and self.task:
            return self.opening
        return "" if self.media else self.instructions

    @property
    def history(self) -> list[Json]:
        return [{"role": role, "content": text} for role, text in self.chat.history] if self.chat else []

    @property
    def token_limit(self) -> int | None:
        """The user's own limit on the reply."""
        return self.chat.generation.get("max_tokens") if self.chat else None

    def generation(self, **renames: str) -> Json:
        """The generation settings other than the token limit, under a provider's own names."""
        if self.chat is None:
            return {}
        return {renames.get(name, name): value for name, value in self.chat.generation.items() if name != "max_tokens"}


class Exchange(Value, frozen=True):
    """One call, kept so that a surprising score can be audited."""

    judge: str
    task: str
    reply: str
    material: str | None = None  # all that came before the task; None in a result when it repeats the exchange before
    model: str | None = None  # as the server named it in its reply; None if it did not, or `judge_name` vouches


class Answer(Value, frozen=True):
    """`data` fits the question's schema, except that a slot's verdict is None where the judge abstained.

    A close call has "settled" where it is to count as it stands: most votes were sure of it, or a threshold decided it.

    A question with no schema is answered with {"text": ...}, and "reasoning" if the model wrote any before it.
    """

    data: Json
    exchanges: tuple[Exchange, ...] = ()
    seconds: float | None = None  # that the call took; None for a reply from the cache or a batch


class Judge(Protocol):
    async def ask(self, question: Question) -> Answer:
        """Raises JudgeError when this question has no usable answer, and UsageError when none will."""


STRING: Json = {"type": "string"}
NUMBERS: Json = {"type": "array", "items": {"type": "integer", "minimum": 1}}


def one_of(*values: str) -> Json:
    """An enum. The clear, passing answer goes first."""
    return {"type": "string", "enum": list(values)}


def list_of(item: Json, most: int, least: int = 0) -> Json:
    """Bounded, because a small model may otherwise add items until it is cut off."""
    return {"type": "array", "items": item, "maxItems": most} | ({"minItems": least} if least else {})


def either(*shapes: Json) -> Json:
    """A union of different JSON types, which every provider's strict mode takes. The usual shape goes first."""
    return {"anyOf": list(shapes)}


def record(**fields: Json) -> Json:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def slots_schema(count: int, verdicts: Sequence[str], *, cites: Sequence[str] = (), **after: Json) -> Json:
    """Required slots c1..cN, so that none can be skipped. Evidence comes before the verdict."""
    slot = record(
        evidence=STRING, **dict.fromkeys(cites, NUMBERS), verdict=one_of(*verdicts), confidence=one_of("clear", "close")
    )
    slots: Json = {f"c{number}": {"$ref": "#/$defs/c"} for number in range(1, count + 1)}
    return record(**slots, **after) | {"$defs": {"c": slot}}


def slots(data: Mapping[str, Any]) -> list[Json]:
    """The slots of an answer, in the order asked."""
    found: list[Json] = []
    while (slot := data.get(f"c{len(found) + 1}")) is not None:
        found.append(slot)
    return found
