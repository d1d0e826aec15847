"""CPU time of the built-in judge on grounding rows, against a plain transformers loop on the same model.

    python -m benchmarks.speed.builtin ROWS.jsonl --rows 10

The plain loop shows the model one sentence at a time, with the context cut to 512 tokens. Loading is not timed.
"""

import argparse
import asyncio
import json
import time
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from rubricate.core.question import Parts, Question
from rubricate.core.sentences import split_sentences
from rubricate.judges.providers.local.builtin import BuiltinProvider, model
from rubricate.judges.providers.local.models import pick_hardware, quiet_hub


async def builtin_seconds(rows):
    provider = BuiltinProvider()
    await provider.start()
    await provider.read("A first call", "is slower.")
    start = time.process_time()
    await asyncio.gather(*(provider.complete(question(row), 0) for row in rows))
    seconds = time.process_time() - start
    await provider.close()
    return seconds


def question(row):
    items, passages = (tuple(split_sentences(row[column])) for column in ("response", "context"))
    parts = Parts(items=items, prompt=row["prompt"], response=row["response"], passages=passages)
    return Question(kind="sentences_supported", material="", task="", schema=None, parts=parts)


@torch.inference_mode()
def plain_seconds(rows, dtype):
    with quiet_hub():
        tokenizer = AutoTokenizer.from_pretrained(model.download())
        network = AutoModelForSequenceClassification.from_pretrained(model.download(), dtype=dtype)
    network(**tokenizer("A first call", "is slower.", return_tensors="pt"))
    start = time.process_time()
    for row in rows:
        for sentence in split_sentences(row["response"]):
            network(**tokenizer(row["context"], sentence, truncation=True, max_length=512, return_tensors="pt"))
    return time.process_time() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=10)
    options = parser.parse_args()
    torch.set_num_threads(1)
    lines = options.data.read_text(encoding="utf-8").splitlines()
    rows = [json.loads(line) for line in lines[:: max(1, len(lines) // options.rows)][: options.rows]]
    ours = asyncio.run(builtin_seconds(rows))
    print(f"builtin: {ours / len(rows):.2f} s a row", flush=True)
    for dtype in dict.fromkeys((pick_hardware()[1], torch.float32)):
        plain = plain_seconds(rows, dtype)
        print(f"plain loop, {dtype}: {plain / len(rows):.2f} s a row, {plain / ours:.1f} times as long", flush=True)
