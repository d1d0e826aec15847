"""Each feature on an input and on one ten times its size, to show that nothing grows faster than its input.

    python -m benchmarks.speed.sizes [NAME...]

Figures are for the whole command, start-up included. The judge is the simulator, with no latency.
"""

import contextlib
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from benchmarks.speed import inputs, project_inputs
from benchmarks.speed.arguments import CaseParser
from benchmarks.speed.timing import machine, timed
from tools.simulator import Simulator

# The larger size, its unit, and what makes the command.
SCENARIOS = {
    **{
        kind: (100_000, "rows", partial(inputs.table, f".{kind}"))
        for kind in ("jsonl", "json", "csv", "xlsx", "parquet")
    },
    "chats": (20_000, "traces", inputs.read_chats),
    "spans": (5000, "traces", inputs.read_spans),
    **{
        name: (1000, "repeats", partial(inputs.long_chat, f"frameworks/{name}.json"))
        for name in ("pydantic-ai", "smolagents", "strands", "vercel")
    },
    "long-trace": (1000, "kB", inputs.long_trace),
    "long-context": (1000, "kB", inputs.long_context),
    "long-response": (100, "kB", inputs.long_response),
    "checks": (20_000, "rows", inputs.checks),
    "long-checks": (1000, "kB", inputs.long_checks),
    "candidates": (50, "files", inputs.candidates),
    "many-metrics": (1000, "rows", inputs.many_metrics),
    "cached": (20_000, "rows", inputs.cached),
    **{f"python-{kind}": (50_000, "rows", partial(inputs.from_python, kind)) for kind in ("file", "list", "frame")},
    "compare": (100_000, "rows", inputs.compare),
    "calibrate": (100_000, "rows", inputs.calibrate),
    "rubric-file": (100_000, "rows", inputs.rubric_file),
    "baseline-rubrics": (100_000, "rows", inputs.baseline_rubrics),
    "video": (60, "s", inputs.video),
    "retrieval": (500, "passages", inputs.retrieval),
    "rouge": (4000, "words", inputs.rouge),
    "function-target": (10_000, "rows", project_inputs.function_target),
    "http-target": (10_000, "rows", project_inputs.http_target),
    "tries": (100, "tries", project_inputs.tries),
    "resume": (10_000, "rows", project_inputs.resume),
    "turns": (100, "turns", project_inputs.turns),
    "scenarios": (100, "rows", project_inputs.scenarios),
    "custom-metric": (500, "modules", project_inputs.custom_metric),
    "learn": (2000, "labels", project_inputs.learn),
    "learn-one-prompt": (2000, "labels", project_inputs.learn_one_prompt),
    "standard": (5000, "labels", project_inputs.standard),
    "against": (5000, "rows", project_inputs.against),
    "viewer": (5000, "labels", project_inputs.viewer),
    "history": (2000, "runs", project_inputs.history),
    "viewer-history": (500, "runs", project_inputs.viewer_history),
    "learn-history": (200, "runs", project_inputs.learn_history),
}


def prepare(make, size, folder, judge):
    inputs.JUDGE.update(judge)
    with contextlib.chdir(folder):
        return make(size)


def measure(make, size, judge):
    # Inputs are made in another process, whose memory would otherwise count as the command's.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as maker:
        return timed(maker.submit(prepare, make, size, folder, judge).result(), judge, home=folder)


def main():
    names = CaseParser(__doc__, SCENARIOS).parse().names
    print(machine())
    for name in names:
        size, unit, make = SCENARIOS[name]
        with Simulator("--array-len", 5, "--string", "Criterion {i} holds.") as judge:
            variables = {"RUBRICATE_JUDGE": "openai:sim", "OPENAI_BASE_URL": judge.url}
            small, large = measure(make, size // 10, variables), measure(make, size, variables)
        print(
            f"{name:<18}{size:>8,} {unit:<9}{large.cpu:6.1f} s of CPU {large.megabytes:5.0f} MB;   "
            f"a tenth of it {small.cpu:5.1f} s {small.megabytes:5.0f} MB;   {large.cpu / small.cpu:4.1f} times",
            flush=True,
        )


if __name__ == "__main__":
    main()
