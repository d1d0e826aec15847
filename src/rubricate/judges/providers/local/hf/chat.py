"""A question, as the tokens and pixels that one model expects."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from jinja2 import TemplateError

from rubricate.core.conversation import Media
from rubricate.core.question import Json
from rubricate.media.attachment import FEWEST_FRAMES

if TYPE_CHECKING:
    from PIL.Image import Image

Messages = list[Json]
Tokens = tuple[int, ...]


class Chat:
    def __init__(self, processor: Any):
        self._processor = processor
        self.sees = hasattr(processor, "image_processor")
        self.tokenizer = processor.tokenizer if self.sees else processor
        self.tokenizer.padding_side = "left"
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        controls = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        self._control = re.compile("|".join(map(re.escape, controls)) or "(?!)")
        thinks = "enable_thinking" in str(processor.chat_template)
        self._template_options = {"enable_thinking": False} if thinks else {}
        self._takes_system = self._shows_system()

    def messages(
        self, system: str | None, parts: "Sequence[Image | str]", history: Sequence[tuple[str, str]] = ()
    ) -> Messages:
        said: list[tuple[str, list[Image | str]]] = [(role, [text]) for role, text in history]
        said.append(("user", list(parts)))
        if system and self._takes_system:
            said.insert(0, ("system", [system]))
        elif system:
            said[0][1].insert(0, f"{system}\n\n")
        return [self._message(role, content) for role, content in said]

    def encode(self, batch: Sequence[Messages], *, tiles: bool = True) -> Any:
        """Padded on the left."""
        options: Json = {"padding": True} | ({} if tiles else {"do_image_splitting": False})
        return self._processor.apply_chat_template(
            list(batch),
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            **self._template_options,
            **({"processor_kwargs": options} if self.sees else options),
        )

    def opening(self, text: str) -> Tokens:
        """The tokens of a reply that begins with `text`."""
        hello = [self._message("user", ["Hello"])]
        before = self._processor.apply_chat_template(hello, add_generation_prompt=True, **self._template_options)
        return tuple(self.tokenizer.encode(f" {text}" if before.endswith(":") else text, add_special_tokens=False))

    def spellings(self, word: str) -> list[int]:
        """The tokens that begin a word, with or without a capital or a space before it."""
        forms = [space + form for space in ("", " ") for form in (word, word.capitalize())]
        encoded = self.tokenizer(forms, add_special_tokens=False)["input_ids"]
        return sorted({tokens[0] for tokens in encoded if self.tokenizer.decode(tokens[:1]).strip()})

    def wants_tiles(self, parts: "Sequence[Image | str]") -> bool:
        """Some processors enlarge every image and cut it into 17 tiles. That is waste on a small one, or on frames."""
        sides = [max(part.size) for part in parts if not isinstance(part, str)]
        tile: Any = getattr(self._processor.image_processor, "max_image_size", None) if sides else None
        if not hasattr(tile, "get"):
            return True
        return len(sides) < FEWEST_FRAMES and max(sides) > tile.get("longest_edge", 0)

    def _message(self, role: str, parts: "Sequence[Image | str]") -> Json:
        parts = [self._defused(part) if isinstance(part, str) else part for part in parts]
        if not self.sees:
            return {"role": role, "content": "".join(map(str, parts))}
        content = [{"type": "text", "text": p} if isinstance(p, str) else {"type": "image", "image": p} for p in parts]
        return {"role": role, "content": content}

    def _defused(self, text: str) -> str:
        """Text that spells a control token, such as <|im_end|> or <image>, has to stay text.

        transformers has an option for this, which fails on some vision models.
        """
        return self._control.sub(lambda token: f"{token[0][0]}\N{ZERO WIDTH SPACE}{token[0][1:]}", text)

    def _shows_system(self) -> bool:
        """Some templates refuse a system message, and some leave it out without a word."""
        probe = [self._message("system", ["Be brief."]), self._message("user", ["Hello"])]
        try:
            return "Be brief." in self._processor.apply_chat_template(probe, tokenize=False)
        except TemplateError:
            return False


def common_start(one: Tokens, other: Tokens) -> Tokens:
    differences = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return one[: next(differences, len(other))]


def decoded(parts: Sequence[Media | str]) -> "list[Image | str]":
    if not parts:
        return []
    from rubricate.media.images import decode

    return [part if isinstance(part, str) else decode(part) for part in parts]
