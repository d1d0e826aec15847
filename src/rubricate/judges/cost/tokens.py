"""How many tokens a question takes and needs, without a tokenizer."""

from rubricate.core.question import Question
from rubricate.core.value import to_json
from rubricate.judges.providers.base import Provider
from rubricate.judges.schemas import slot_count

REASONING_TOKENS = 4096
MOST_REPLY_TOKENS = 32_768

# Least, most in practice, and the allowance under a spending cap.
_IMAGE = (250, 2_500, 10_000)
_OTHER_MEDIA = (1_000, 30_000, 200_000)
_CHAT_OVERHEAD = 500  # roles, and the instructions that providers add for a schema


def _text_bytes(question: Question) -> int:
    schema = len(to_json(question.schema)) if question.schema else 0
    history = len(to_json(question.history)) if question.chat else 0
    return len(question.prompt.encode()) + len((question.system or "").encode()) + schema + history


def _media_tokens(question: Question, level: int) -> int:
    return sum((_IMAGE if one.mime_type.startswith("image/") else _OTHER_MEDIA)[level] for one in question.media)


def input_range(question: Question) -> tuple[int, int]:
    size = _text_bytes(question)
    return size // 5 + _media_tokens(question, 0), size * 2 // 5 + _media_tokens(question, 1)


def input_bound(question: Question) -> int:
    """No token is shorter than a byte."""
    return _text_bytes(question) + _CHAT_OVERHEAD + _media_tokens(question, 2)


def answer_tokens(question: Question) -> int:
    """Ample for the answer itself."""
    if count := slot_count(question.schema):
        return min(256 + 160 * count, MOST_REPLY_TOKENS)
    return question.token_limit or (4096 if question.kind == "generate" else 2048)


def first_max_tokens(provider: Provider, question: Question) -> int:
    """The token limit of a first attempt. A hosted model's reasoning counts against it."""
    chosen = question.token_limit or provider.extras.max_tokens
    return chosen or answer_tokens(question) + (0 if provider.in_process else REASONING_TOKENS)


def raised(question: Question, max_tokens: int) -> int:
    """The token limit to try after a reply was cut off."""
    return question.token_limit or max(max_tokens, min(2 * max_tokens, MOST_REPLY_TOKENS))


def output_range(question: Question) -> tuple[int, int]:
    """From a terse answer to a wordy one after some reasoning."""
    ample = answer_tokens(question)
    return ample // 12, ample // 2 + REASONING_TOKENS // 4
