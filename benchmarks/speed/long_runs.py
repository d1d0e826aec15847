"""How long runs meet an outage, stray 429s, a rate limit and a fast judge, beside an earlier revision.

    python -m benchmarks.speed.long_runs [--revision REVISION] [--scale SHARE] [NAME...]

Each is a whole `rubricate run` of the standard job at default settings, on the simulator. Times run from the first
request to the last reply. `--scale 0.1` makes every run and the outage a tenth as long, for a quick look.
"""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.arguments import CaseParser
from benchmarks.speed.timing import job_command, machine, write_job
from benchmarks.speed.trees import RELEASE, Tree
from tools.simulator import Simulator

LATENCY = 0.2


class Outcome(NamedTuple):
    rows: int
    scored: int
    seconds: float
    requests: int
    refused: int
    cpu: float


def run(tree, rows, *flags):
    with tempfile.TemporaryDirectory() as name, Simulator("--latency-ms", LATENCY * 1000, *flags) as judge:
        folder, rows = Path(name), round(rows)
        spent = tree.timed([*job_command(write_job(folder, rows), judge), "--out", "out.jsonl"], folder, exits=(0, 3))
        with next(folder.glob("out*.jsonl*")).open(encoding="utf-8") as file:
            scored = sum(json.loads(line).get("score") is not None for line in file)
        stats = judge.stats()
    seconds = stats["last_response_time"] - stats["first_request_time"]
    return Outcome(rows, scored, seconds, stats["requests"], stats["status"].get("429", 0), spent.cpu)


def outage(tree, scale):
    one = run(tree, 20_000 * scale, "--slots", 64, "--outage-after", round(500 * scale), "--outage-s", 60 * scale)
    return f"{one.rows - one.scored:,} of {one.rows:,} rows lost, {one.requests:,} requests, {one.seconds:.0f} s"


def strays(tree, scale):
    rows = 6400 * scale
    if tree.folder.name == "old":
        rows /= 32  # 0.1.0 nearly stops, and all of them would take too long
    clean, one = (run(tree, rows, "--slots", 64, "--fault", f"http429={share}") for share in (0, 0.05))
    times = f"{one.seconds:.1f} s against {clean.seconds:.1f} s clean, x{one.seconds / clean.seconds:.2f}"
    return f"{one.rows:,} rows, {times}, {one.rows - one.scored} lost"


def rate_limit(tree, scale, limit=100):
    one = run(tree, 4000 * scale, "--rps", limit)
    # The simulator allows a first second's worth at once.
    used = one.scored / (limit * (one.seconds - LATENCY + 1))
    return f"{used:.0%} of {limit} a second used, {one.refused / one.requests:.1%} of requests refused"


def fast_judge(tree, scale, slots=512):
    one = run(tree, 51_200 * scale, "--slots", slots)
    busy = one.scored * LATENCY / slots / one.seconds
    return f"{busy:.0%} of {slots} slots busy, {one.cpu / one.rows * 1000:.2f} ms of CPU a row"


CASES = {"outage": outage, "strays": strays, "rate-limit": rate_limit, "fast-judge": fast_judge}


def main():
    parser = CaseParser(__doc__, CASES)
    parser.add_argument("--revision", default=RELEASE)
    parser.add_argument("--scale", type=float, default=1)
    options = parser.parse()
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        trees = {
            "working tree": Tree.working(Path(folder, "new")),
            options.revision: Tree.at(options.revision, Path(folder, "old")),
        }
        for name in options.names:
            for label, tree in trees.items():
                print(f"{name:12}{label:14}{CASES[name](tree, options.scale)}", flush=True)


if __name__ == "__main__":
    main()
