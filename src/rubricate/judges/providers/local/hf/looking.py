"""Questions about media, answered as in the Gecko paper: one at a time, by the probability of each answer.

Small vision models lose track of a list of questions and a JSON form, but all are trained on single questions.
"""

from collections.abc import Sequence
from copy import deepcopy
from string import ascii_uppercase
from typing import Any

import torch
from transformers import DynamicCache

from rubricate.core.question import Json, Parts
from rubricate.core.value import to_text
from rubricate.judges.providers.base import Reply
from rubricate.judges.providers.local.hf.chat import Chat, Tokens, common_start
from rubricate.judges.providers.local.hf.decoding import checked

CLEAR_PROBABILITY = 0.8
_LEAD_IN = "Answer:"


class Look:
    """One call. The model reads the images once, and each question from there."""

    def __init__(self, chat: Chat, shown: Sequence[Any], parts: Parts):
        self._chat, self._choices = chat, parts.choices
        self._rows: list[Tokens] = []
        for item, choices in zip(parts.items, parts.choices, strict=True):
            messages = chat.messages(None, [*shown, _wording(item, choices)])
            self._inputs = chat.encode([messages], tiles=chat.wants_tiles(shown))
            self._rows.append((*self._inputs["input_ids"][0].tolist(), *chat.opening(_LEAD_IN)))
        self._shared = self._rows[0][: self._inputs["input_ids"].shape[1] - 1]
        for row in self._rows:
            self._shared = common_start(row, self._shared)
        self.longest = max(self._rows, key=len)

    def answer(self, model: Any) -> Reply:
        length, state = len(self._shared), DynamicCache(config=model.config)
        inputs = self._inputs.to(model.device, dtype=model.dtype)
        for_each_token = [name for name in inputs if name in ("input_ids", "attention_mask") or "type_ids" in name]
        shared = dict(inputs) | {name: inputs[name][:, :length] for name in for_each_token}
        model(**shared, cache=state, use_cache=True, logits_to_keep=1)
        data = {}
        for number, (row, choices) in enumerate(zip(self._rows, self._choices, strict=True), 1):
            rest = torch.tensor([row[length:]], device=model.device)
            logits = model(input_ids=rest, cache=deepcopy(state), use_cache=True, logits_to_keep=1).logits[0, -1]
            data[f"c{number}"] = self._slot(logits.float(), choices)
        read = length + sum(len(row) - length for row in self._rows)
        return Reply(to_text(data), input_tokens=read, output_tokens=len(data))

    def _slot(self, logits: torch.Tensor, choices: Sequence[str]) -> Json:
        verdicts = list(ascii_uppercase[: len(choices)]) or ["yes", "no"]
        weights = torch.stack([logits[self._chat.spellings(verdict)].logsumexp(0) for verdict in verdicts])
        shares = checked(weights.softmax(0)).tolist()
        named = ", ".join(f"{name} {share:.0%}" for name, share in zip(choices or verdicts, shares, strict=True))
        return {
            "evidence": f"The model's probabilities: {named}.",
            "verdict": verdicts[shares.index(max(shares))],
            "confidence": "clear" if max(shares) >= CLEAR_PROBABILITY else "close",
        }


def _wording(item: str, choices: Sequence[str]) -> str:
    """The forms that open vision models are commonly trained on."""
    if choices:
        listed = "\n".join(f"{letter}. {choice}" for letter, choice in zip(ascii_uppercase, choices, strict=False))
        return f"Question: {item}\nChoices:\n{listed}\nAnswer with the letter."
    asked = item if item.rstrip().endswith(("?", "？", "؟")) else f"Is this true? {item}"
    return f"{asked}\nAnswer yes or no."
