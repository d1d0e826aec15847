"""Whole `rubricate run` commands at default settings: start-up, CPU, memory, use of the judge, faults and resuming.

    python -m benchmarks.speed.commands [NAME...]

Each row is judged on five given criteria by the simulator, except in `million`, which runs only if it is named.
"""

import json
import math
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.speed.arguments import CaseParser
from benchmarks.speed.timing import RUBRICATE, job_command, machine, median_of, start, timed, write_job, write_jsonl
from tools.simulator import Simulator

OUT = ("--out", "results.jsonl")
FAULTS = {"http500": 0.1} | dict.fromkeys(("reset", "hang", "malformed", "truncated", "empty", "fenced"), 0.03)


def start_up(folder):
    with Simulator() as judge:
        commands = {
            "python alone": [sys.executable, "-c", ""],
            "import rubricate": [sys.executable, "-c", "import rubricate"],
            "from rubricate import evaluate": [sys.executable, "-c", "from rubricate import evaluate"],
            "rubricate --help": [*RUBRICATE, "--help"],
            "rubricate run --help": [*RUBRICATE, "run", "--help"],
            "rubricate run, one row": job_command(write_job(folder, 1), judge),
        }
        for label, command in commands.items():
            yield f"{label}: {median_of(partial(timed, command), most=9).wall:.3f} s"


def cpu(folder, rows=10_000):
    """Start-up is included."""
    with Simulator() as judge:
        command = job_command(write_job(folder, rows), judge)
        timed(command, home=folder)
        sent = judge.stats()
        yield f"{sent['requests'] / rows:g} call and {sent['input_chars'] / rows:,.0f} input characters a row"
        for label, run in {
            "without --out": partial(timed, command),
            "with --out": partial(timed, [*command, *OUT]),
            "all from the cache, with --out": partial(timed, [*command, *OUT], home=folder),
        }.items():
            yield f"{median_of(run, most=3).cpu / rows * 1000:.2f} ms of CPU a row {label}"


def memory(folder):
    for rows in (2000, 20_000):
        with Simulator() as judge:
            spent = timed([*job_command(write_job(folder, rows), judge), *OUT])
        yield f"{rows:,} rows: {spent.megabytes:.0f} MB, {spent.cpu / rows * 1000:.2f} ms of CPU a row"


def million(folder, rows=1_000_000):
    """Short rows and an exact check, so that it takes minutes. The judge, its cache and HTTP take no part."""
    lines = ({"id": f"q{n}", "prompt": f"Where is order {n}?", "response": "It ships on Monday."} for n in range(rows))
    data = write_jsonl(folder / "rows.jsonl", lines)
    rubrics = write_jsonl(folder / "check.jsonl", [{"check": {"kind": "words", "max": 10}}])
    spent = timed([*RUBRICATE, "run", data, "-m", "final_response_reference_free", "--rubrics", rubrics, *OUT])
    yield f"{rows:,} rows: {spent.megabytes:.0f} MB, {spent.cpu / rows * 1000:.2f} ms of CPU a row"


def busy(folder, rows, slots, latency=0.2, sigma=0):
    """The share of the judge's slots in use, from the first request to the last reply."""
    with Simulator("--latency-ms", latency * 1000, "--slots", slots, "--latency-sigma", sigma) as judge:
        spent = timed([*job_command(write_job(folder, rows), judge), *OUT])
        seconds = _span(judge.stats())
    ideal = rows * latency * math.exp(sigma**2 / 2) / slots
    yield (
        f"{rows:,} rows: {ideal / seconds:.1%} busy ({ideal / spent.wall:.1%} of the whole command), "
        f"{spent.cpu / rows * 1000:.2f} ms of CPU a row, {spent.megabytes:.0f} MB"
    )


def rate_limit(folder, rows, limit):
    """The first five seconds are left out of the later figures, and with them the burst that the limit allows."""
    with Simulator("--latency-ms", 200, "--rps", limit) as judge:
        process = start(job_command(write_job(folder, rows), judge), folder, stdout=subprocess.DEVNULL)
        time.sleep(5)
        early, then = judge.stats(), time.time()
        assert process.wait() == 0
        final = judge.stats()
    sent = final["requests"] - early["requests"]
    refused = final["status"].get("429", 0) - early["status"].get("429", 0)
    later = (sent - refused) / (final["last_request_time"] - then) / limit
    yield (
        f"{rows:,} rows: {rows / _span(final) / limit:.1%} of the limit; "
        f"after 5 s, {later:.1%} of it with {refused / sent:.1%} of requests refused"
    )


def faults(folder, rows=100):
    """The simulator passes every criterion, so any score but 1 is wrong."""
    mixed = [f"--fault={kind}={share}" for kind, share in FAULTS.items()]
    for label, flags in {
        "10 requests a second": ["--rps=10"],
        "mixed faults": mixed,
        "both": ["--rps=10", *mixed],
        "10% refused or filtered": ["--fault=refusal=0.05", "--fault=filter=0.05"],
    }.items():
        with Simulator("--latency-ms", 200, *flags) as judge:
            spent = timed([*job_command(write_job(folder, rows), judge), *OUT], home=folder, exits=(0, 3))
            requests = judge.stats()["requests"]
        scores = [json.loads(line)["score"] for line in (folder / OUT[1]).read_bytes().splitlines()]
        (folder / OUT[1]).unlink()
        right, errors = scores.count(1), scores.count(None)
        counts = f"{right} right, {errors} errors, {rows - right - errors} wrong or missing"
        yield f"{label}: {counts}, in {requests} requests and {spent.wall:.0f} s"


def resume(folder, rows=3200):
    with Simulator("--latency-ms", 200, "--slots", 64) as judge:
        command = job_command(write_job(folder, rows), judge)
        process = start(command, folder, stdout=subprocess.DEVNULL)
        while process.poll() is None and judge.stats()["completions"] < rows / 2:
            time.sleep(0.02)
        process.kill()
        process.wait()
        for label in ("after kill -9 at half", "a third time"):
            judge.reset()
            timed(command, home=folder)
            yield f"{label}: {judge.stats()['requests'] / rows:.1%} of the calls"


def _span(stats):
    return stats["last_response_time"] - stats["first_request_time"]


SCENARIOS = {
    "start-up": start_up,
    "cpu": cpu,
    "memory": memory,
    "64-slots": partial(busy, rows=3200, slots=64),
    "long-tail": partial(busy, rows=9600, slots=64, sigma=0.7),
    "512-slots": partial(busy, rows=25_600, slots=512, latency=1),
    "512-quick-slots": partial(busy, rows=51_200, slots=512),
    "10-a-second": partial(rate_limit, rows=400, limit=10),
    "100-a-second": partial(rate_limit, rows=4000, limit=100),
    "faults": faults,
    "resume": resume,
    "million": million,
}

if __name__ == "__main__":
    options = CaseParser(__doc__, SCENARIOS, default=[name for name in SCENARIOS if name != "million"]).parse()
    print(machine())
    for name in options.names:
        with tempfile.TemporaryDirectory() as folder:
            for line in SCENARIOS[name](Path(folder)):
                print(f"{name:<16}{line}", flush=True)
