"""Start-up, CPU a row and peak memory of the working tree, beside those of an earlier revision.

    python -m benchmarks.speed.beside_release [--revision REVISION] [--runs N] [NAME...]

The trees take turns, and each figure is the least of its runs, since other work on a machine only ever adds to it.
CPU is user and system time. CPU a row is that of a large input less that of one row, so start-up is not in it.
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.speed.arguments import CaseParser
from benchmarks.speed.timing import RUBRICATE, job_command, machine, write_job, write_jsonl
from benchmarks.speed.trees import RELEASE, Tree
from tools.simulator import Simulator

OUT = ("--out", "results.jsonl")


class Job:
    """One tree's folder for one input. Each case writes its files there, and returns the command to time."""

    def __init__(self, tree, judge, folder, rows):
        self.tree, self.judge, self.folder, self.rows = tree, judge, folder, rows

    def run(self, command):
        return self.tree.timed(command, self.folder)

    def answers(self, name, wrong_every):
        """The standard job's rows with ids, and references that most of the responses match."""
        with write_job(self.folder, self.rows).open(encoding="utf-8") as file:
            rows = (
                row
                | {"id": f"q{number}", "reference": row["response"]}
                | ({} if number % wrong_every else {"response": "Another answer."})
                for number, row in enumerate(map(json.loads, file))
            )
            return write_jsonl(self.folder / f"{name}.jsonl", rows)

    def saved(self, name, wrong_every):
        results = self.folder / f"{name}-results.jsonl"
        self.run([*RUBRICATE, "run", self.answers(name, wrong_every), "-m", "exact_match", "--out", results])
        return results


def live(job):
    """Each run has an empty folder, and so an empty cache."""
    return partial(job.tree.timed, [*job_command(write_job(job.folder, job.rows), job.judge), *OUT])


def cached(job):
    command = [*job_command(write_job(job.folder, job.rows), job.judge), *OUT]
    job.run(command)
    return partial(job.run, command)


def exact_match(job, *more):
    return partial(job.tree.timed, [*RUBRICATE, "run", job.answers("new", 7), *more, "-m", "exact_match", *OUT])


def two_candidates(job):
    return exact_match(job, job.answers("old", 5))


def baseline(job):
    return exact_match(job, "--baseline", job.saved("old", 5))


def html(job):
    return exact_match(job, "--html", "report.html")


def compare(job):
    return partial(job.tree.timed, [*RUBRICATE, "compare", job.saved("old", 5), job.saved("new", 7)])


def compare_unlike(job):
    """The baseline lacks one row, so the two cannot be read in step."""
    fewer = job.folder / "fewer.jsonl"
    with job.saved("old", 5).open("rb") as lines, fewer.open("wb") as file:
        file.writelines(line for number, line in enumerate(lines) if number != 1)
    return partial(job.tree.timed, [*RUBRICATE, "compare", fewer, job.saved("new", 7)])


def report(job):
    return partial(job.tree.timed, [*RUBRICATE, "report", job.saved("new", 7), "--html", "report.html"])


def from_python(job):
    script = job.folder / "script.py"
    script.write_text(
        "from rubricate import evaluate, types\n"
        "def is_short(instance): return float(len(instance['response_text']) < 900)\n"
        f"result = evaluate({str(job.answers('new', 7))!r}, [types.Metric(name='short', custom_function=is_short)])\n"
        f"assert result.summary_metrics[0].num_cases_valid == {job.rows}\n",
        encoding="utf-8",
    )
    return partial(job.tree.timed, [sys.executable, script])


def plain(*command):
    return lambda job: partial(job.tree.timed, command)


# Each has its number of rows. One row measures start-up.
CASES = {
    "help": (plain(*RUBRICATE, "--help"), 1),
    "import": (plain(sys.executable, "-c", "from rubricate import evaluate"), 1),
    "one-row": (live, 1),
    "live": (live, 2000),
    "cached": (cached, 4000),
    "exact-match": (exact_match, 8000),
    "two-candidates": (two_candidates, 4000),
    "baseline": (baseline, 4000),
    "compare": (compare, 8000),
    "compare-unlike": (compare_unlike, 8000),
    "report": (report, 8000),
    "html": (html, 4000),
    "python": (from_python, 3000),
}


def least(case, rows, trees, judge, runs):
    """For each tree, the least CPU seconds and the least peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        commands = [case(Job(tree, judge, Path(tempfile.mkdtemp(dir=folder)), rows)) for tree in trees]
        turns = [[command() for command in commands] for _ in range(runs)]
    by_tree = zip(*turns, strict=True)
    return [(min(one.cpu for one in spent), min(one.megabytes for one in spent)) for spent in by_tree]


def measure(name, trees, judge, runs):
    case, rows = CASES[name]
    if rows == 1:
        (then, then_peak), (now, now_peak) = least(case, 1, trees, judge, 3 * runs)  # short runs vary the most
        unit, scale = "ms", 1e3
    else:
        (then, then_peak), (now, now_peak) = least(case, rows, trees, judge, runs)
        (then_start, _), (now_start, _) = least(case, 1, trees, judge, runs)
        then, now = then - then_start, now - now_start
        unit, scale = "µs a row", 1e6 / (rows - 1)
    cpu = f"{then * scale:5.0f} -> {now * scale:5.0f} {unit:8} x{now / then:.2f}"
    return f"{name:15} {cpu}   {then_peak:4.0f} -> {now_peak:4.0f} MB x{now_peak / then_peak:.2f}"


def main():
    parser = CaseParser(__doc__, CASES)
    parser.add_argument("--revision", default=RELEASE)
    parser.add_argument("--runs", type=int, default=2)
    options = parser.parse()
    print(f"{options.revision} -> the working tree, on {machine()}")
    with tempfile.TemporaryDirectory() as folder, Simulator() as judge:
        trees = Tree.at(options.revision, Path(folder, "old")), Tree.working(Path(folder, "new"))
        for name in options.names:
            print(measure(name, trees, judge, options.runs), flush=True)


if __name__ == "__main__":
    main()
