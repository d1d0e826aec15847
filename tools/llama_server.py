"""Serves SmolLM2-135M-Instruct with llama.cpp on loopback, so that tests can meet a real OpenAI-compatible server.

    python tools/llama_server.py FOLDER                    serve until interrupted; prints the base URL
    python tools/llama_server.py FOLDER -- pytest -m model  run a command with TEST_LLAMA_URL set, then stop

The model is downloaded and converted into FOLDER once. This needs `llama-server` on PATH (conda-forge's llama.cpp has
it), and the local and test extras. The model is far too small to judge well: it tests the protocol.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SLOTS, WINDOW = 2, 8192


def convert(target):
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    def read(name):
        return json.loads(Path(hf_hub_download(MODEL, name)).read_text(encoding="utf-8"))

    config, tokenizer = read("config.json"), read("tokenizer.json")
    heads, shared_heads = config["num_attention_heads"], config["num_key_value_heads"]
    unfinished = target.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(shared_heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(read("tokenizer_config.json")["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(hf_hub_download(MODEL, "model.safetensors")).items():
        weights = tensor.float().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring rows of a head; transformers pairs its two halves.
            count = heads if "q_proj" in name else shared_heads
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), gguf.quantize(weights, kind), raw_dtype=kind)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(target)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def becomes_ready(server, address):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            direct.open(f"{address}/health", timeout=5).close()
        except OSError:  # refused at first, then 503 while the model loads
            time.sleep(0.2)
        else:
            return True
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("command", nargs="*")
    arguments = parser.parse_args()
    if not (program := shutil.which("llama-server")):
        parser.error("llama-server is not on PATH")

    arguments.folder.mkdir(parents=True, exist_ok=True)
    model, log = arguments.folder / "smollm2-135m-instruct.gguf", arguments.folder / "llama-server.log"
    if not model.exists():
        convert(model)

    port = free_port()
    address = f"http://127.0.0.1:{port}"
    flags = (
        f"--host 127.0.0.1 --port {port} -c {SLOTS * WINDOW} -np {SLOTS} -t 1 --temp 0 "
        "--jinja --no-webui --offline --alias judge"
    )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with log.open("w") as output:
        server = subprocess.Popen([program, "-m", model, *flags.split()], stdout=output, stderr=output)
    try:
        if not becomes_ready(server, address):
            return f"llama-server did not start. See {log}."
        print(f"{address}/v1", flush=True)
        if not arguments.command:
            return server.wait()
        return subprocess.call(arguments.command, env={**os.environ, "TEST_LLAMA_URL": f"{address}/v1"})
    finally:
        server.kill()
        server.wait()


if __name__ == "__main__":
    sys.exit(main())
