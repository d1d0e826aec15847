"""What the speed benchmarks share: the standard job, and timing a whole process. They run on Linux and macOS."""

import json
import os
import platform
import random
import statistics
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

from benchmarks.speed.peers.job import CRITERIA, MODEL

RUBRICATE = (sys.executable, "-m", "rubricate")

_INHERITED = ("PATH", "TMPDIR", "PYTHONPYCACHEPREFIX")  # and so no key, proxy or judge of the user's
WORDS = "the a river city energy market study shows that people often use water light because model data"


class Spent(NamedTuple):
    wall: float
    cpu: float  # user and system, all threads
    megabytes: float  # peak resident memory; never less than this process's own, so keep that small
    output: str = ""


def start(command, home, variables=None, **streams):
    """A process whose home and working folder is `home`, so that its default cache is there too."""
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    environment = inherited | {"HOME": str(home)} | (variables or {})
    return subprocess.Popen([str(word) for word in command], cwd=home, env=environment, **streams)


def timed(command, variables=None, *, home=None, exits=(0,)):
    """Runs it in `home`, or in an empty folder."""
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        began = time.perf_counter()
        process = start(command, home or empty, variables, stdin=subprocess.DEVNULL, stdout=out, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in exits:
            sys.exit(f"{' '.join(process.args)} exited with {process.returncode}:\n{_tail(out)}{_tail(errors)}")
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Spent(wall, usage.ru_utime + usage.ru_stime, megabytes, _tail(out))


def _tail(file):
    file.seek(max(0, file.seek(0, os.SEEK_END) - 20_000))
    return file.read().decode(errors="replace")


def median_of(run, most=5, seconds=15):
    """The medians of `most` runs, or of as many as begin within `seconds`."""
    runs = []
    while len(runs) < most and sum(one.wall for one in runs) < seconds:
        runs.append(run())
    return Spent(*(statistics.median(one[field] for one in runs) for field in range(3)), runs[-1].output)


def machine():
    system = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    return f"{system}, load {os.getloadavg()[0]:.1f}"


def write_jsonl(path, rows):
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def write_job(folder, rows):
    """Distinct rows of a 200-character prompt and an 800-character response, and five criteria beside them."""
    rng, words = random.Random(0), WORDS.split()

    def text(number, length):
        return f"{number} {' '.join(rng.choices(words, k=length // 3))}"[: length - 1] + "."

    (folder / "criteria.txt").write_text("\n".join(CRITERIA.values()), encoding="utf-8")
    lines = ({"prompt": text(number, 200), "response": text(number, 800)} for number in range(rows))
    return write_jsonl(folder / f"rows-{rows}.jsonl", lines)


def job_command(data, judge):
    """Default settings, so the cache is on."""
    criteria = ("-m", "final_response_reference_free", "--rubrics", data.with_name("criteria.txt"))
    return [*RUBRICATE, "run", data, *criteria, "--judge", f"openai:{MODEL}", "--base-url", judge.url]
