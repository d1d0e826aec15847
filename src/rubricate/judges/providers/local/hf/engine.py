"""Loads a model, sorts the waiting calls into batches, and generates their replies. Runs on one thread."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, Self

import torch
import transformers
from llguidance.hf import from_tokenizer

from rubricate.core.conversation import Media
from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import Question
from rubricate.core.value import Value
from rubricate.judges.calls.activity import Tell
from rubricate.judges.providers.base import Reply
from rubricate.judges.providers.local.hf.activity import TokenCount, download_teller
from rubricate.judges.providers.local.hf.chat import Chat, Messages, Tokens, common_start, decoded
from rubricate.judges.providers.local.hf.decoding import Decoding, Draft, schema_matcher
from rubricate.judges.providers.local.hf.looking import Look
from rubricate.judges.providers.local.hf.prefixes import Prefixes
from rubricate.judges.providers.local.models import pick_hardware, quiet_hub

BATCH_ROWS, BATCH_TOKENS = 16, 16_384
SHORTEST_PREFIX = 256  # below this, reading it again in a wider batch is quicker
USUAL_WINDOW = 32_768  # for a model that states none


class GenerationRequest(Value, frozen=True):
    question: Question
    media: Sequence[Media | str]
    max_tokens: int
    outcome: Future[Reply | JudgeError]  # cancelled once nobody waits for it

    def settle(self, outcome: Reply | JudgeError) -> None:
        """The first outcome stands."""
        with suppress(InvalidStateError):
            self.outcome.set_result(outcome)


class _TokenizedRequest(Value, frozen=True):
    call: GenerationRequest
    tokens: Tokens
    prefix: Tokens
    tiles: bool
    max_tokens: int


class Engine:
    def __init__(self, model: Any, processor: Any, tell: Tell):
        self._model, self._chat = model, Chat(processor)
        self.sees, self.on_cpu = self._chat.sees, model.device.type == "cpu"
        self._count = TokenCount(tell)
        tokenizer, config = self._chat.tokenizer, model.config.get_text_config()
        self._window: int = getattr(config, "max_position_embeddings", None) or USUAL_WINDOW
        stated = model.generation_config.eos_token_id
        ends = [tokenizer.eos_token_id, *(stated if isinstance(stated, list) else [stated])]
        self._end_tokens = [token for token in dict.fromkeys(ends) if token is not None]
        self._vocabulary = from_tokenizer(tokenizer, max(config.vocab_size, len(tokenizer)), self._end_tokens)
        self._prefixes = Prefixes(model, tokenizer.pad_token_id)
        # A model's own sampling and penalties are for chatting. A judge should give its likeliest answer.
        model.generation_config = transformers.GenerationConfig(  # type: ignore[no-untyped-call]
            do_sample=False, pad_token_id=tokenizer.pad_token_id, eos_token_id=self._end_tokens
        )

    @classmethod
    @quiet_hub()
    def load(cls, name: str, tell: Tell) -> Self:
        device, dtype = pick_hardware()
        try:
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            sees = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
            reader: Any = transformers.AutoProcessor if sees else transformers.AutoTokenizer
            processor = reader.from_pretrained(name, trust_remote_code=False)
            if config.is_encoder_decoder or not processor.chat_template:
                raise ValueError("it is not a chat model. Choose an instruction-tuned one, with a chat template.")
            kind: Any = transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
            model = kind.from_pretrained(name, dtype=dtype, trust_remote_code=False, tqdm_class=download_teller(tell))
            return cls(model.to(device).eval(), processor, tell)
        except Exception as error:  # a damaged download, a missing library, too little memory: each has its own type
            # The library's own advice is to set an option that does not exist here.
            cause = "it brings its own code, which is never run." if "trust_remote_code" in str(error) else error
            raise UsageError(f"hf:{name} cannot be loaded: {cause}") from error

    def answer(self, calls: Sequence[GenerationRequest]) -> list[None]:
        """Settles each call as soon as it can. One call's fault is not another's."""
        rows = []
        for call in calls:
            try:
                if not (call.media and call.question.parts.choices):
                    rows.append(self._row(call))
                elif not call.outcome.done():
                    call.settle(self._look(call))
            except Exception as error:
                call.settle(_failure(error))
        for prefix, batch in self._batches(rows):
            self._run(prefix, batch)
        return [None] * len(calls)

    @torch.inference_mode()
    def _look(self, call: GenerationRequest) -> Reply | JudgeError:
        look = Look(self._chat, decoded(call.media), call.question.parts)
        if len(look.longest) > self._window:
            return self._too_long(look.longest)
        self._count.add(call.question.kind, read=len(look.longest))
        return look.answer(self._model)

    def _messages(self, call: GenerationRequest) -> tuple[Messages, bool]:
        parts = [*decoded(call.media), call.question.prompt]
        history = call.question.chat.history if call.question.chat else ()
        return self._chat.messages(call.question.system, parts, history), self._chat.wants_tiles(parts)

    def _tokens(self, messages: Messages, tiles: bool = True) -> Tokens:
        return tuple(self._chat.encode([messages], tiles=tiles)["input_ids"][0].tolist())

    def _row(self, call: GenerationRequest) -> _TokenizedRequest:
        question, (messages, tiles) = call.question, self._messages(call)
        tokens = self._tokens(messages, tiles)
        if len(tokens) >= self._window:
            raise self._too_long(tokens)
        prefix: Tokens = ()
        if len(tokens) > SHORTEST_PREFIX and (start := question.shared_start or question.material) and not call.media:
            alone = self._tokens(self._chat.messages(question.system, [start]))
            prefix = common_start(alone, tokens[:-1])
        max_tokens = min(call.max_tokens, self._window - len(tokens))
        return _TokenizedRequest(call, tokens, prefix if len(prefix) >= SHORTEST_PREFIX else (), tiles, max_tokens)

    def _batches(self, rows: list[_TokenizedRequest]) -> Iterator[tuple[Tokens, list[_TokenizedRequest]]]:
        uses = Counter(row.prefix for row in rows)
        groups: dict[tuple[Tokens, bool, bool], list[_TokenizedRequest]] = defaultdict(list)
        for row in sorted(rows, key=lambda row: len(row.tokens)):
            shared = row.call.question.shares_material or uses[row.prefix] > 1 or row.prefix in self._prefixes
            groups[row.prefix if shared else (), bool(row.call.media), row.tiles].append(row)
        for (prefix, _, _), group in groups.items():
            most = 1 if prefix and not self._prefixes.can_batch else BATCH_ROWS
            batch: list[_TokenizedRequest] = []
            for row in group:
                # Every row of a batch is padded to the longest, which is this one.
                if batch and (len(batch) == most or (len(batch) + 1) * len(row.tokens) > BATCH_TOKENS):
                    yield prefix, batch
                    batch = []
                batch.append(row)
            yield prefix, batch

    def _run(self, prefix: Tokens, batch: list[_TokenizedRequest]) -> None:
        if not (batch := [row for row in batch if not row.call.outcome.done()]):
            return
        try:
            self._generate(prefix, batch)
            return
        except Exception as error:
            if len(batch) == 1:
                batch[0].call.settle(_failure(error))
                return
        # Memory ran out, or one row is at fault. The halves tell which.
        half = len(batch) // 2
        self._run(prefix, batch[:half])
        self._run(prefix, batch[half:])

    @torch.inference_mode()
    def _generate(self, prefix: Tokens, batch: list[_TokenizedRequest]) -> None:
        drafts, kind = [self._draft(row) for row in batch], batch[0].call.question.kind
        self._count.add(kind, read=sum(len(row.tokens) for row in batch))
        already_read = len(prefix) if prefix in self._prefixes else 0
        if prefix:
            inputs = self._prefixes.inputs(prefix, [row.tokens for row in batch])
        else:
            encoded = self._chat.encode([self._messages(row.call)[0] for row in batch], tiles=batch[0].tiles)
            inputs = dict(transformers.BatchFeature(dict(encoded)).to(self._model.device, dtype=self._model.dtype))
        reused = [already_read, *[len(prefix)] * (len(batch) - 1)]

        def settle(place: int) -> None:
            batch[place].call.settle(self._outcome(batch[place], drafts[place], reused[place]))

        def on_token(place: int) -> None:
            self._count.add(kind, written=1)
            if drafts[place].stopped:
                settle(place)

        decoding = Decoding(drafts, self._end_tokens, on_token)
        self._model.generate(
            **inputs,
            max_new_tokens=max(row.max_tokens for row in batch),
            logits_processor=[decoding.allow],
            stopping_criteria=[decoding.advance],
        )
        for place in range(len(batch)):  # any that the model's own rules stopped
            settle(place)

    def _draft(self, row: _TokenizedRequest) -> Draft:
        schema = row.call.question.schema
        matcher = None if schema is None else schema_matcher(self._vocabulary, schema)
        return Draft(matcher, row.max_tokens, row.call.outcome.done)

    def _outcome(self, row: _TokenizedRequest, draft: Draft, reused: int) -> Reply | JudgeError:
        if not draft.finished and row.max_tokens < row.call.max_tokens:
            return self._too_long(row.tokens)
        broken = draft.matcher is not None and draft.matcher.is_error()
        return Reply(
            self._chat.tokenizer.decode(draft.tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False),
            input_tokens=len(row.tokens),
            output_tokens=len(draft.tokens),
            cache_read_tokens=reused,
            failure="malformed" if broken else None if draft.finished else "cut_off",
        )

    def _too_long(self, tokens: Tokens) -> JudgeError:
        return JudgeError(
            "too_long",
            f"The question takes {len(tokens):,} tokens, and the model holds {self._window:,} with its reply.",
        )


def _failure(error: Exception) -> JudgeError:
    if isinstance(error, JudgeError):
        return error
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return JudgeError("too_long", "The question does not fit in memory beside the model.")
    return JudgeError("unsupported", f"The model failed on this question: {type(error).__name__}: {error}")
