"""The entailment model: given a source and a claim, does the one follow from the other?"""

import os
from pathlib import Path
from typing import Any, cast

from rubricate.core.errors import UsageError
from rubricate.core.text import option, shorten
from rubricate.judges.providers.local.builtin.finding import Reading
from rubricate.judges.providers.local.models import download_bar, quiet_downloads

NAME = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
REVISION = "6f5cf0a2b59cabb106aca4c287eed12e357e90eb"  # the weights that the calibration was fitted to
GRAPH = Path(__file__).with_name("graph.onnx")  # written by tools/export_builtin_graph.py
_FILES = ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors")


def download() -> Path:
    """The model's folder. Once its files are on disk, nothing is asked of the network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        with quiet_downloads():
            paths = [
                cached
                if isinstance(cached := try_to_load_from_cache(NAME, file, revision=REVISION), str)
                else hf_hub_download(NAME, file, revision=REVISION, token=False, tqdm_class=cast(Any, download_bar))
                for file in _FILES
            ]
    # The hub raises its HTTP client's errors, which change between its releases.
    except Exception as error:
        raise UsageError(
            f"Could not download the built-in judge's model, {NAME} (380 MB): {shorten(str(error), 300)}\n"
            f"Check the connection and the free disk space, or name another judge with {option('judge', 'SPEC')}."
        ) from error
    return Path(paths[0]).parent


class EntailmentModel:
    """The loaded model. Blocks while it loads and while it reads."""

    def __init__(self) -> None:
        from tokenizers import Tokenizer

        folder = download()
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            self._session = _session(folder / "model.safetensors")
        except Exception as error:
            raise UsageError(
                f"Could not load the built-in judge's model: {error}\nDelete {folder} to download it again."
            ) from error
        self._tokenizer.encode_special_tokens = True  # users' text may spell one, such as [SEP]

    def read(self, source: str, claim: str) -> Reading:
        """Nothing is cut: the model's positions are relative, and callers keep sources near its trained length."""
        import numpy as np

        tokens = np.array([self._tokenizer.encode(source, claim).ids], np.int64)
        entailed, neutral, contradicted = self._session.run(None, {"tokens": tokens})[0][0]
        return Reading(
            support=float(entailed - np.logaddexp(neutral, contradicted)),
            conflict=float(contradicted - np.logaddexp(entailed, neutral)),
        )


def _session(weights_file: Path) -> Any:
    # ONNX Runtime reports to its maker from the moment that it is imported, unless this is set.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from safetensors.numpy import load_file

    onnxruntime.disable_telemetry_events()  # for builds that ignore the variable, and hosts that imported it first
    weights = {
        name: onnxruntime.OrtValue.ortvalue_from_numpy(array)
        for name, array in load_file(weights_file).items()
        if array.dtype.kind == "f"
    }
    options = onnxruntime.SessionOptions()
    options.add_external_initializers(list(weights), list(weights.values()))
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0  # 0: one for each core
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(GRAPH.read_bytes(), options, providers=["CPUExecutionProvider"])
