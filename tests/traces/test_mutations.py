"""Whatever is done to a sample, reading it gives cases, None or a ValueError."""

import json
import random
from pathlib import Path

import msgspec
import pytest

from rubricate.core.case import Case
from rubricate.core.value import to_json
from rubricate.data.traces import FORMATS, read_messages, read_trace
from rubricate.data.traces.chats.messages import is_message, read_content
from rubricate.data.traces.tools import read_tools

SAMPLES = sorted((Path(__file__).parent / "samples").rglob("*.json*"))
ROUNDS = 120
ODD = [
    None,
    True,
    0,
    -1.5,
    "",
    "x",
    "[",
    "{}",
    "user",
    "text",
    [],
    {},
    [None],
    [[]],
    [{}],
    ["x"],
    {"a": {}},
    {"type": []},
]
KEYS = """type role author content parts text source tool_calls function_call request response output choices candidates
agent_data agent_info intermediate_events tools history prompt config status actions rubrics data lc id body""".split()  # noqa: SIM905


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from places(inner)


def mutate(value, rng):
    spots = list(places(value))
    if not spots:
        return
    holder, key = rng.choice(spots)
    donor, donated = rng.choice(spots)
    new = json.loads(json.dumps(rng.choice([rng.choice(ODD), donor[donated]])))
    old, choice = holder[key], rng.random()
    if isinstance(old, str) and old.startswith("[{") and old.endswith("}]") and choice < 0.7:
        inner = json.loads(old)
        mutate(inner, rng)
        holder[key] = json.dumps(inner)
    elif isinstance(old, str) and choice < 0.1:
        holder[key] = old[: len(old) // 2]
    elif choice < 0.3:
        del holder[key]
    elif choice < 0.6 and isinstance(holder, dict):
        holder[rng.choice(KEYS)] = new
    else:
        holder[key] = new


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_mutated_samples(path):
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".jsonl":
        text = f"[{','.join(text.splitlines())}]"
    rng = random.Random(path.name)
    read = 0
    for _ in range(ROUNDS):
        value = json.loads(text)
        for _ in range(rng.randint(1, 3)):
            mutate(value, rng)
        try:
            cases = read_trace(value, format=rng.choice([None] * 30 + list(FORMATS)), adk_evalset="run")
        except ValueError:
            continue
        for case in cases or ():
            assert to_json(msgspec.json.decode(to_json(case), type=Case)) == to_json(case)  # every field has its type
        read += 1
        holder, key = rng.choice(list(places([value])))
        for reader in (is_message, read_content, read_messages, read_tools):
            try:
                reader(holder[key])
            except ValueError as error:
                assert str(error)
    assert read > ROUNDS / 5


def test_deep_nesting_is_refused():
    content = []
    for _ in range(5000):
        content = [content]
    with pytest.raises(ValueError, match="nested too deeply"):
        read_trace([{"role": "user", "content": content}])
