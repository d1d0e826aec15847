"""Input a row for each metric, and the rubric writer's output, beside those of an earlier revision.

    python -m benchmarks.cost.tokens [--revision REVISION] [--tokenizer ORG/NAME]

Sizes are in characters. A request is its schema and then its prompt, as OpenAI lays it out. The start that it shares
with any earlier request counts at a tenth. The judge is scripted, and writes the same criteria for both revisions.
With --tokenizer, which needs the `local` extra, the writer's reply is also counted in that model's tokens.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from bisect import bisect
from itertools import takewhile
from pathlib import Path
from types import SimpleNamespace

import rubricate
from benchmarks.cost.calls import draw, first_row
from benchmarks.speed.timing import WORDS
from benchmarks.speed.trees import RELEASE, Tree
from rubricate.metrics.managed import MANAGED
from rubricate.metrics.templates import TEMPLATES
from tools.sim_judge import Instances

ROWS = 50
SIMULATED = SimpleNamespace(array_len=2, string="Seen {i}.", random_values=False)  # all that Instances reads
CRITERIA = {
    "why ice floats": "The response explains that ice is less dense than water.",
    "a ten-year-old": "The response uses words that a child would know.",
    "Explain": "The response gives the reason, and not only the fact.",
    "with an example": "The response gives an everyday example.",
    "one paragraph": "The response is one short paragraph.",
}


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def prose(rng, sentences):
    """Sentences of about 50 characters."""
    return " ".join(" ".join(rng.choices(WORDS.split(), k=9)).capitalize() + "." for _ in range(sentences))


def chat(rng, response=16, context=30):
    return {
        "history": [{"role": "user", "content": prose(rng, 2)}, {"role": "assistant", "content": prose(rng, 4)}],
        "prompt": prose(rng, 4),
        "response": prose(rng, response),
        "context": prose(rng, context),
        "reference": prose(rng, 1),
        "rubrics": list(CRITERIA.values()),
    }


def agent(rng, result=4, response=4):
    row = first_row("travel_agent.jsonl")
    del row["id"]
    _, user, _, tool, answer = row["messages"]
    user["content"], tool["content"], answer["content"] = prose(rng, 4), prose(rng, result), prose(rng, response)
    return row


def row_for(metric, rng, folder):
    if "image" in metric.needs or "video" in metric.needs:
        return {
            "prompt": prose(rng, 1),
            "response": str(folder / ("red.png" if "image" in metric.needs else "red.mp4")),
        }
    if metric.procedure.kinds(None) & {"trace_criteria_met", "claims_supported"}:
        return agent(rng)
    return {name: cell for name, cell in chat(rng).items() if name in ("prompt", *metric.needs)}


def jobs(folder):
    """The label, metric and rows of each line of the table."""
    rng = random.Random(0)
    for name, metric in {metric.name: metric for metric in [*MANAGED, *TEMPLATES]}.items():
        yield name, name, [row_for(metric, rng, folder) for _ in range(ROWS)]
    yield "task success, long trace", "multi_turn_task_success", [agent(rng, result=400) for _ in range(ROWS)]
    for count in (250, 1000):
        row = {name: cell for name, cell in chat(rng, count, 400).items() if name in ("response", "context")}
        yield f"grounding, {count} sentences", "grounding", [row]
        yield f"hallucination, {count} sentences", "hallucination", [agent(rng, 400, count)]


def shared_length(one, other):
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))


def counted(requests):
    """Their length, with each one's longest start that was sent before at a tenth."""
    total, seen = 0, []
    for request in requests:
        place = bisect(seen, request)
        shared = max((shared_length(request, other) for other in seen[max(0, place - 1) : place + 1]), default=0)
        total += len(request) - 0.9 * shared
        seen.insert(place, request)
    return total


def measure(metric, rows, folder):
    requests, written = [], []

    async def judge(prompt, schema, media):
        requests.append(compact(schema) + prompt)
        answer = Instances(schema, SIMULATED, None).build(schema)
        if "criteria" in answer:
            usual = answer["criteria"][0]
            answer["criteria"] = [usual | {"source": words, "description": text} for words, text in CRITERIA.items()]
            answer |= {"translations": []} if answer.get("language") == "english" else {}
            written.append(compact(answer))
        return answer

    result = rubricate.evaluate(rows, [metric], judge=judge, cache=False, allow_media=(str(folder),))
    assert all(score.status == "scored" for score in result.scores), metric
    return counted(requests) / len(rows), sum(map(len, requests)) / len(rows), written[:1]


def measure_in(tree, folder):
    command = [sys.executable, "-m", "benchmarks.cost.tokens", "--measure", folder]
    variables = {"PYTHONPATH": str(tree.folder / "src"), "HOME": str(folder)}
    return json.loads(subprocess.run(command, env=variables, stdout=subprocess.PIPE, check=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--revision", default=RELEASE)
    parser.add_argument("--tokenizer")
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if folder := arguments.measure:
        print(compact({label: measure(metric, rows, folder) for label, metric, rows in jobs(folder)}))
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        draw(folder)
        before = measure_in(Tree.at(arguments.revision, folder / "before"), folder)
        after = measure_in(Tree.working(folder / "after"), folder)
    print(f"{'':34}{'shared start at a tenth':>26}{'all that is sent':>26}")
    for label in filter(after.__contains__, before):
        pairs = zip(before[label][:2], after[label][:2], strict=True)
        print(f"{label:34}" + "".join(f"{old:10,.0f}{new:10,.0f}{new / old:6.2f}" for old, new in pairs))
    own_words = sum(len(words) + len(text) for words, text in CRITERIA.items())
    sizes = {"characters": len, "characters that the schema forces": lambda reply: len(reply) - own_words}
    if arguments.tokenizer:
        from transformers import AutoTokenizer

        tokenizer = AutoTokenizer.from_pretrained(arguments.tokenizer)
        sizes["tokens"] = lambda reply: len(tokenizer.tokenize(reply))
    print("\nThe writer's reply for general quality")
    for label, size in sizes.items():
        old, new = (size(figures["general_quality"][2][0]) for figures in (before, after))
        print(f"{label:34}{old:10,}{new:10,}{new / old:6.2f}")


if __name__ == "__main__":
    main()
