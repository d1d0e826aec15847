"""The entailment model: given a source and a claim, does the one follow from the other?"""

from pathlib import Path
from typing import Any, cast

from rubricate.core.errors import UsageError
from rubricate.core.text import option, shorten
from rubricate.judges.providers.local.builtin.finding import Reading
from rubricate.judges.providers.local.models import download_bar, pick_hardware, quiet_hub

NAME = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"
REVISION = "b3546ea6b0346eb6f8d5d68b13c7dc6d0376b3d7"  # the weights that the thresholds were fitted to
_FILES = ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors")

Pair = tuple[str, str]


def download() -> str:
    """The model's folder. Once its files are on disk, nothing is asked of the network."""

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        paths = [
            cached
            if isinstance(cached := try_to_load_from_cache(NAME, file, revision=REVISION), str)
            else hf_hub_download(NAME, file, revision=REVISION, token=False, tqdm_class=cast(Any, download_bar))
            for file in _FILES
        ]
    # The hub raises its HTTP client's errors, which change between its releases.
    except Exception as error:
        raise UsageError(
            f"Could not download the built-in judge's model, {NAME} (870 MB): {shorten(str(error), 300)}\n"
            f"Check the connection and the free disk space, or name another judge with {option('judge', 'SPEC')}."
        ) from error
    return str(Path(paths[0]).parent)


class EntailmentModel:
    """The loaded model. Blocks while it loads and while it reads."""

    def __init__(self) -> None:
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        self.device, dtype = pick_hardware()
        with quiet_hub():
            folder = download()
            try:
                # Users' text may spell a special token, such as [SEP].
                self._tokenizer = AutoTokenizer.from_pretrained(folder, split_special_tokens=True)
                self._model = AutoModelForSequenceClassification.from_pretrained(folder, dtype=dtype)
            except Exception as error:
                raise UsageError(
                    f"Could not load the built-in judge's model: {error}\nDelete {folder} to download it again."
                ) from error
        self._model.to(self.device).eval()

    def read(self, pairs: list[Pair]) -> list[Reading]:
        import torch

        sources, claims = zip(*pairs, strict=True)
        # Nothing is cut: the model's positions are relative, and callers keep sources near its trained length.
        tokens = self._tokenizer(list(sources), list(claims), padding=True, return_tensors="pt", verbose=False)
        with torch.inference_mode():
            entailed, neutral, contradicted = self._model(**tokens.to(self.device)).logits.float().unbind(-1)
            support = entailed - torch.logaddexp(neutral, contradicted)
            conflict = contradicted - torch.logaddexp(entailed, neutral)
        return [Reading(*odds) for odds in zip(support.tolist(), conflict.tolist(), strict=True)]
