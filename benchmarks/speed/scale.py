"""What a row costs the driver and the workers on Ray, beside one process, and a rate limit held on Ray.

    python -m benchmarks.speed.scale [SMALL LARGE]

Costs are the slope between the two sizes, so starting Ray is left out. They are CPU time, sampled twice a second.
"""

import json
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import ray  # noqa: F401  (brings psutil)

# isort: split
import psutil

from tools.simulator import Simulator


def run(rows, judge, *flags):
    """CPU seconds by role, the driver's peak memory in MB, and bytes a row on disk."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "data.jsonl").open("w") as file:
            for n in range(rows):
                row = {"id": n, "prompt": f"Question {n}. " + "Say more. " * 20, "response": "An answer. " * 90}
                print(json.dumps(row), file=file)
        command = [sys.executable, "-m", "rubricate", "run", "data.jsonl", *judge.flags, "--cache", "cache", *flags]
        driver = psutil.Popen([*command, "--out", "out.jsonl"], cwd=folder, stdout=subprocess.DEVNULL)
        seen, peak = {}, 0
        while driver.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, driver.memory_info().rss)
                seen[driver.pid] = "driver", sum(driver.cpu_times()[:2])
                for child in driver.children(recursive=True):
                    if title := " ".join(child.cmdline()):
                        role = "workers" if title.startswith("ray::MapWorker") else "other"
                        seen[child.pid] = role, sum(child.cpu_times()[:2])
            time.sleep(0.5)
        assert driver.returncode == 0
        seconds = Counter()
        for role, used in seen.values():
            seconds[role] += used
        sizes = {path.name: path.stat().st_size // rows for path in folder.rglob("*") if path.is_file()}
    return seconds, peak >> 20, sizes


def main(small=2_000, large=20_000):
    with Simulator("--array-len", 5, "--string", "The response meets requirement {i} as stated.") as judge:
        for flags in ((), ("--ray", "local")):
            (before, low, _), (after, high, sizes) = run(small, judge, *flags), run(large, judge, *flags)
            slopes = {role: round(1000 * (after[role] - before[role]) / (large - small), 2) for role in after}
            print(flags, "ms a row:", slopes, "driver MB:", (low, high), "bytes a row:", sizes, flush=True)
    with Simulator("--rps", 50, "--latency-ms", 200) as judge:
        run(1000, judge, "--ray", "local")
        stats = judge.stats()
        rate = stats["completions"] / (stats["last_response_time"] - stats["first_request_time"])
        print(f"limit 50 a second: {rate:.1f} answered a second, statuses {stats['status']}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
