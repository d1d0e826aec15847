"""Keeps each row of a batch to its schema, and stops it when it is done."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import torch
from llguidance import LLMatcher, LLTokenizer

from rubricate.core.errors import JudgeError
from rubricate.core.question import Json
from rubricate.judges.providers.local.hf.schemas import bounded


class Draft(msgspec.Struct):
    """A reply as it is written."""

    matcher: LLMatcher | None
    max_tokens: int
    abandoned: Callable[[], bool]
    tokens: list[int] = msgspec.field(default_factory=list)
    finished: bool = False

    @property
    def stopped(self) -> bool:
        return self.finished or len(self.tokens) >= self.max_tokens or self.abandoned()


def schema_matcher(vocabulary: LLTokenizer, schema: Json) -> LLMatcher:
    # Free white space lets a model pad for ever. These separators are the ones that models met most in training.
    grammar = LLMatcher.grammar_from_json_schema(
        bounded(schema), {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
    )
    matcher = LLMatcher(vocabulary, grammar, log_level=0)
    if matcher.is_error():
        raise JudgeError("unsupported", f"The reply's schema cannot be enforced: {matcher.get_error()}")
    return matcher


def checked(scores: torch.Tensor) -> torch.Tensor:
    """A model that overflows in 16 bits would otherwise still give a well-formed answer."""
    if scores.isnan().any():
        raise ArithmeticError("its output is not a number")
    return scores


class Decoding:
    """The drafts of a batch. `allow` is a logits processor for `generate`, and `advance` its stopping criterion."""

    def __init__(self, drafts: Sequence[Draft], end_tokens: Sequence[int], on_token: Callable[[int], None]):
        """`on_token` is given the place of each draft that has grown."""
        self._drafts, self._end_tokens, self._on_token = drafts, end_tokens, on_token

    def allow(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        for row, draft in zip(scores, self._drafts, strict=True):
            if draft.matcher and not draft.stopped:
                allowed = torch.frombuffer(bytearray(draft.matcher.compute_logit_bias()), dtype=torch.uint8)
                checked(row).masked_fill_((allowed[: len(row)] == 0).to(row.device), -torch.inf)
        return scores

    def advance(self, input_ids: torch.Tensor, scores: Any, **_: Any) -> torch.Tensor:
        for place, (token, draft) in enumerate(zip(input_ids[:, -1].tolist(), self._drafts, strict=True)):
            if draft.stopped:
                continue
            draft.tokens.append(token)
            if draft.matcher:
                draft.matcher.consume_token(token)
            draft.finished = draft.matcher.is_stopped() if draft.matcher else token in self._end_tokens
            self._on_token(place)
        return torch.tensor([draft.stopped for draft in self._drafts], device=input_ids.device)
