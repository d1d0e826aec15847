"""Answering and grading together: 200 questions through a 200 ms app and a 200 ms judge, and memory as rows grow.

    python -m benchmarks.speed.targets [--peer PYTHON] [--questions 200] [--rows 50000]

PYTHON is that of an environment with peers/requirements/pydantic_evals.txt. Both tools make one judge call a question.
Each is timed as a whole process, and from the app's first call to its exit, which leaves out start-up.
"""

import argparse
import json
import math
import statistics
import tempfile
from pathlib import Path

from benchmarks.speed.peers.__main__ import QUIET
from benchmarks.speed.timing import RUBRICATE, job_command, machine, timed, write_job, write_jsonl
from tools.simulator import Simulator

SECONDS, CONCURRENCY, REPEATS = 0.2, 8, 3
PEERS = Path(__file__).with_name("peers")


def timing(command, count, judge):
    """Medians: the whole process, and from the first call on."""
    runs = []
    for _ in range(REPEATS):
        judge.reset()
        with tempfile.TemporaryDirectory() as home:
            spent = timed(command, QUIET | {"APP_SECONDS": str(SECONDS)}, home=home)
            app = json.loads(Path(home, "app.json").read_text())
        assert (app["calls"], judge.stats()["requests"]) == (count, count) and app["most"] <= CONCURRENCY, app
        runs.append((spent.wall, app["seconds"]))
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer", metavar="PYTHON")
    parser.add_argument("--questions", type=int, default=200)
    parser.add_argument("--rows", type=int, default=50_000, help="Memory is measured at this many, and at a tenth.")
    options = parser.parse_args()
    count, target = options.questions, ("--target", f"{PEERS / 'slow_app.py'}:answer")
    limit = (math.ceil(count / CONCURRENCY) + 1) * SECONDS
    print(f"{machine()}\nThe limit for {count} questions, {CONCURRENCY} at a time: {limit:.2f} s")
    with tempfile.TemporaryDirectory() as folder, Simulator("--latency-ms", 1000 * SECONDS, "--slots", 64) as judge:
        data = write_job(Path(folder), count)
        commands = {"rubricate": [*job_command(data, judge), *target, "--target-concurrency", CONCURRENCY]}
        if options.peer:
            commands["pydantic-evals"] = [
                options.peer,
                PEERS / "run_pydantic_evals_app.py",
                judge.url,
                data,
                CONCURRENCY,
            ]
        for name, command in commands.items():
            whole, working = timing(command, count, judge)
            print(f"{name}: {whole:.2f} s, {whole / limit:.2f} of the limit; {working:.2f} s from the first call")
        for rows in (options.rows // 10, options.rows):
            lines = ({"prompt": f"Question {number} " * 15, "reference": "Yes."} for number in range(rows))
            data = write_jsonl(Path(folder, "many.jsonl"), lines)
            spent = timed([*RUBRICATE, "run", data, *target, "-m", "exact_match", "--out", "results.jsonl"])
            print(f"{rows:,} questions to an instant app: {spent.megabytes:.0f} MB, {spent.cpu:.1f} s of CPU")


if __name__ == "__main__":
    main()
