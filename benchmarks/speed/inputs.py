"""Inputs of any size for sizes.py. Each function writes its files in the working folder, and returns a command."""

import csv
import json
import random
import string
import sys
from itertools import accumulate
from pathlib import Path

from benchmarks.speed.peers.job import CRITERIA
from benchmarks.speed.timing import RUBRICATE, timed, write_jsonl

_rng = random.Random(0)
_VOCABULARY = ["".join(_rng.choices(string.ascii_lowercase + "éü", k=_rng.randint(2, 9))) for _ in range(5000)]
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(_VOCABULARY) + 1)))
_SENTENCES = [
    " ".join(_rng.choices(_VOCABULARY, cum_weights=_ZIPF, k=_rng.randint(6, 22))).capitalize() + "."
    for _ in range(5000)
]
_TOOL = {"name": "look_up", "parameters": {"type": "object", "properties": {"query": {"type": "string"}}}}

SAMPLES = Path(__file__).parents[2] / "tests/traces/samples"
JUDGE = {}  # the variables that name the judge, for an input that takes a run to make
GIVEN = ("-m", "final_response_reference_free", "--rubrics")
TEXT_METRICS = ("general_quality", "text_quality", "instruction_following", "grounding", "safety")
AGENT_METRICS = (
    *("final_response_quality", "tool_use_quality", "hallucination"),
    *("multi_turn_task_success", "multi_turn_tool_use_quality", "multi_turn_trajectory_quality"),
)
CHECKS = [
    {"kind": "words", "max": 80},
    {"kind": "sentences", "max": 9},
    {"kind": "paragraphs", "max": 3},
    {"kind": "bullets", "max": 3},
    {"kind": "excludes", "text": ["guarantee", "money back"]},
]


def text(characters):
    """About that many."""
    return " ".join(_rng.choices(_SENTENCES, k=max(1, characters // 90)))


def rows(count, **lengths):
    lengths = {"prompt": 200, "response": 800} | lengths
    for number in range(count):
        yield {"id": f"q{number}"} | {name: text(length) for name, length in lengths.items()}


def run(*arguments, metrics=()):
    return [*RUBRICATE, "run", *arguments, *(f"--metric={name}" for name in metrics), "--out", "results.jsonl"]


def data(lines, name="data.jsonl"):
    return write_jsonl(Path(name), lines)


def criteria():
    return data(CRITERIA.values(), "criteria.jsonl")


def table(suffix, count):
    path, header = Path(f"data{suffix}"), ["id", "prompt", "response"]
    if suffix == ".jsonl":
        data(rows(count))
    elif suffix == ".json":
        path.write_text(json.dumps(list(rows(count)), indent=2))
    elif suffix == ".csv":
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header, *(row.values() for row in rows(count))])
    else:
        import pandas as pd

        frame = pd.DataFrame(rows(count))
        (frame.to_excel if suffix == ".xlsx" else frame.to_parquet)(path, index=False)
    return [*RUBRICATE, "inspect", path, "--json"]


def messages(calls):
    """A chat in which the user speaks again after every fifth tool call."""
    for number in range(calls):
        if number % 5 == 0:
            yield {"role": "user", "content": text(100)}
        function = {"name": _TOOL["name"], "arguments": json.dumps({"query": text(50)})}
        yield {"role": "assistant", "tool_calls": [{"id": f"c{number}", "type": "function", "function": function}]}
        yield {"role": "tool", "tool_call_id": f"c{number}", "content": text(800)}
        if number % 5 == 4:
            yield {"role": "assistant", "content": text(200)}


def chats(count, calls):
    tools = [{"type": "function", "function": _TOOL}]
    return data({"id": f"q{number}", "tools": tools, "messages": list(messages(calls))} for number in range(count))


def read_chats(count):
    return [*RUBRICATE, "inspect", chats(count, 5), "--json"]


def read_spans(count):
    """Copies of a recorded OpenTelemetry trace, each with an id of its own."""
    recorded = (SAMPLES / "otel-genai.json").read_text(encoding="utf-8")
    export = json.loads(recorded)
    line, trace_id = json.dumps(export), export["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["traceId"]
    with open("data.jsonl", "w", encoding="utf-8") as file:
        file.writelines(line.replace(trace_id, f"{number + 1:032x}") + "\n" for number in range(count))
    return [*RUBRICATE, "inspect", "data.jsonl", "--json"]


def long_chat(sample, repeats):
    """One conversation, made of a framework's recorded messages over and over."""
    recorded = json.loads((SAMPLES / sample).read_bytes())
    return [*RUBRICATE, "inspect", data([{"messages": recorded * repeats}]), "--json"]


def long_trace(kilobytes):
    return run(chats(10, kilobytes), metrics=AGENT_METRICS)


def long_context(kilobytes):
    return run(data(rows(10, context=kilobytes * 1000)), metrics=["grounding"])


def long_response(kilobytes):
    return run(data(rows(10, response=kilobytes * 1000, context=2000)), metrics=TEXT_METRICS)


def retrieval(passages):
    lines = (row | {"context": [text(500) for _ in range(passages)]} for row in rows(10, reference=500))
    return run(data(lines), metrics=["context_recall", "context_relevance"])


def rouge(words):
    """Each text has a line for each sentence."""
    lines = rows(10, response=words * 6, reference=words * 6)
    lines = ({name: cell.replace(". ", ".\n") for name, cell in row.items()} for row in lines)
    return run(data(lines), metrics=["rouge_l", "rouge_l_sum"])


def checks(count, response=800):
    rubrics = data(({"check": check} for check in CHECKS), "checks.jsonl")
    return run(data(rows(count, response=response)), *GIVEN, rubrics)


def long_checks(kilobytes):
    return checks(10, kilobytes * 1000)


def candidates(count):
    shared = list(rows(200))
    files = [data((row | {"response": text(800)} for row in shared), f"{number}.jsonl") for number in range(count)]
    return run(*files, metrics=["general_quality"])


def many_metrics(count):
    lines = rows(count, context=1500, reference=200)
    return run(data(lines), metrics=(*TEXT_METRICS, "final_response_match", *AGENT_METRICS))


def cached(count):
    command = run(data(rows(count)), *GIVEN, criteria())
    timed(command, JUDGE, home=Path.cwd())
    return command


def from_python(source, count):
    """`evaluate`, and a pass over its scores. The DataFrame is unpickled, as `read_json` has a high peak."""
    data(rows(count))
    if source == "frame":
        import pandas

        pandas.DataFrame(rows(count)).to_pickle("data.pickle")
    dataset = {
        "file": "'data.jsonl'",
        "list": "[json.loads(line) for line in open('data.jsonl')]",
        "frame": "__import__('pandas').read_pickle('data.pickle')",
    }[source]
    script = (
        f"import json, rubricate; result = rubricate.evaluate({dataset}, '{GIVEN[1]}', rubrics='{criteria()}'); "
        f"assert sum(len(score.rubric_verdicts) for score in result.scores) == {count * len(CRITERIA)}"
    )
    return [sys.executable, "-c", script]


def results(name, count):
    """A real result line, repeated with other ids, prompts and scores."""
    timed(run(data(rows(1)), *GIVEN, criteria()), JUDGE, home=Path.cwd())
    line = json.loads(Path("results.jsonl").read_bytes())
    scores = ({"id": f"q{n}", "prompt_key": f"{n:016x}", "score": _rng.randint(0, 5) / 5} for n in range(count))
    return data((line | score for score in scores), name)


def compare(count):
    return [*RUBRICATE, "compare", results("old.jsonl", count), results("new.jsonl", count)]


def calibrate(count):
    labels = ({"id": f"q{n}", "label": _rng.randint(0, 1)} for n in range(0, count, 10))
    return [*RUBRICATE, "calibrate", results("old.jsonl", count), "--labels", data(labels, "labels.jsonl")]


def rubric_file(count):
    """Five criteria for each of `count` rows, of which one is graded."""

    def rubrics():
        fields = {"type": "content", "source": text(40), "weight": 1.0}
        return [{"description": text(90), "rubric_id": f"r{number}"} | fields for number in range(1, 6)]

    entries = ({"id": f"q{number}", "rubrics": rubrics()} for number in range(count))
    return run(data(rows(1)), *GIVEN, data(entries, "rubrics.jsonl"))


def baseline_rubrics(count):
    baseline = results("old.jsonl", count)
    with baseline.open("ab") as file:
        file.write(Path("results.jsonl").read_bytes().replace(b'"id":"q0"', b'"id":"real"'))
    return run("data.jsonl", *GIVEN, baseline)


def video(seconds):
    """One 720p clip at 24 frames a second."""
    import av
    from PIL import Image, ImageChops

    picture = Image.effect_mandelbrot((1280, 720), (-2, -1, 1, 1), 60).convert("RGB")
    with av.open("clip.mp4", "w") as clip:
        stream = clip.add_stream("libx264", rate=24, width=1280, height=720, options={"preset": "ultrafast"})
        for number in range(24 * seconds):
            clip.mux(stream.encode(av.VideoFrame.from_image(ImageChops.offset(picture, number, 0))))
        clip.mux(stream.encode(None))
    return run(data([{"prompt": text(100), "response": "clip.mp4"}]), metrics=["gecko_text2video"])
