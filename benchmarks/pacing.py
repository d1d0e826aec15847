"""How well default settings use a judge: CPU a call, slots kept busy, and throughput under a rate limit.

    python -m benchmarks.pacing [NAME...]

Each row is one question with five criteria, sent through the panel of judges to the simulator with the cache on.
"""

import asyncio
import math
import sys
import tempfile
import time

from rubricate.core.question import Question, one_of, slots_schema
from rubricate.judges.panel import Panel
from rubricate.judges.settings import JudgeSettings
from rubricate.run.streaming import stream
from tools.simulator import Simulator

SCHEMA = slots_schema(5, ("yes", "no"), grade=one_of(*"9876543210"))

# Rows, then the simulator's settings.
SCENARIOS = {
    "cpu": (5000, {}),
    "64-slots": (3200, {"latency-ms": 200, "slots": 64}),
    "long-tail": (6400, {"latency-ms": 200, "slots": 64, "latency-sigma": 0.7}),
    "512-slots": (25_600, {"latency-ms": 1000, "slots": 512}),
    "10-a-second": (300, {"latency-ms": 200, "rps": 10}),
    "100-a-second": (3000, {"latency-ms": 200, "rps": 100}),
}


async def ask_rows(rows, settings):
    async with Panel(settings) as panel:

        async def ask(row):
            material = f"Row {row}. " + "The shop opens at nine and shuts at five. " * 25
            await panel.ask(Question(kind="criteria_met", material=material, task="Judge it. " * 80, schema=SCHEMA))

        await stream(range(rows), ask, lambda _: None, lambda: panel.appetite)


def cpu_a_row(rows, settings):
    started = time.process_time()
    asyncio.run(ask_rows(rows, settings))
    return f"{(time.process_time() - started) / rows * 1000:.2f} ms of CPU a row"


def measure(rows, flags):
    with Simulator(*(f"--{name}={value}" for name, value in flags.items())) as sim, tempfile.TemporaryDirectory() as at:
        asyncio.run(ask_rows(1, JudgeSettings(**sim.options, cache=False)))  # imports are not a row's cost
        time.sleep(1)
        sim.reset()
        settings = JudgeSettings(**sim.options, cache=at)
        cpu = cpu_a_row(rows, settings)
        stats = sim.stats()
        seconds = stats["last_response_time"] - stats["first_request_time"]
        if "rps" in flags:
            refused = stats["status"].get("429", 0) / stats["requests"]
            return f"{rows / seconds / flags['rps']:.0%} of the limit, {refused:.1%} of requests refused"
        if "slots" in flags:
            mean_latency = flags["latency-ms"] / 1000 * math.exp(flags.get("latency-sigma", 0) ** 2 / 2)
            busy = rows * mean_latency / flags["slots"] / seconds
            return f"{busy:.0%} busy over {seconds:.1f} s, at most {stats['peak_concurrency']} calls in flight"
        return f"{cpu}; from the cache, {cpu_a_row(rows, settings)}"


if __name__ == "__main__":
    for name in sys.argv[1:] or SCENARIOS:
        rows, flags = SCENARIOS[name]
        print(f"{name:<13} {rows:>6,} rows  {measure(rows, flags)}", flush=True)
