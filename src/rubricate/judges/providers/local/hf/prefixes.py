"""The model's state after reading a long shared prefix, kept for the other questions about it."""

from copy import deepcopy
from typing import Any

import torch
from transformers import DynamicCache, DynamicLayer

from rubricate.judges.providers.local.hf.chat import Tokens

KEPT_TOKENS = 16_384


class Prefixes:
    def __init__(self, model: Any, pad_token: int):
        self._model, self._pad_token = model, pad_token
        self._states: dict[Tokens, Any] = {}  # least recently used first
        # Rows of a batch are padded between prefix and question, which a sliding window or recurrent layer would count.
        self.can_batch = all(type(layer) is DynamicLayer for layer in DynamicCache(config=model.config).layers)

    def __contains__(self, prefix: Tokens) -> bool:
        return prefix in self._states

    def inputs(self, prefix: Tokens, rows: list[Tokens]) -> dict[str, Any]:
        """Arguments for `generate` that have it read only what follows the prefix in each row."""
        state = deepcopy(self._state(prefix))
        if len(rows) > 1:
            state.batch_repeat_interleave(len(rows))
        length, width = len(prefix), max(map(len, rows))
        ids = [[*prefix, *[self._pad_token] * (width - len(row)), *row[length:]] for row in rows]
        mask = [[1] * length + [0] * (width - len(row)) + [1] * (len(row) - length) for row in rows]
        return self._tensors(ids, mask) | {"cache": state}

    def _state(self, prefix: Tokens) -> Any:
        state = self._states.pop(prefix, None)
        if state is None:
            while self._states and sum(map(len, self._states)) + len(prefix) > KEPT_TOKENS:
                del self._states[next(iter(self._states))]
            state = DynamicCache(config=self._model.config)
            self._model.base_model(**self._tensors([list(prefix)], [[1] * len(prefix)]), cache=state, use_cache=True)
        self._states[prefix] = state
        return state

    def _tensors(self, ids: list[list[int]], mask: list[list[int]]) -> dict[str, Any]:
        attended = torch.tensor(mask, device=self._model.device)
        # Positions are given, since some vision models would otherwise carry over an offset from their last image.
        return {
            "input_ids": torch.tensor(ids, device=self._model.device),
            "attention_mask": attended,
            "position_ids": attended.cumsum(-1) - 1,
        }
