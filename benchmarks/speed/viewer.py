"""The viewer over a long history: opening it, opening a run, saving a label and following a case.

python -m benchmarks.speed.viewer [RUNS [ROWS]]

The results are those of report.py, and the labels file already holds a label for each row. The viewer is a
process of its own. Times are taken in Chromium, from the address or the key to the finished page.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from statistics import median

from msgspec.structs import replace

from benchmarks.speed.report import write_results
from rubricate.analysis.sides import join_results
from rubricate.analysis.summary import summarise
from rubricate.core.score import RunRecord
from rubricate.data.labels import Label, append_labels
from rubricate.data.results_file import read_results
from rubricate.run.history import PROJECT_FILE, RUNS_FOLDER, RunKeeper
from tools.browser import chromium

LABELS = 50

# From the key to the frame after the page says "Saved".
SAVE = """() => new Promise((done) => {
  const start = performance.now();
  addEventListener("labelled", () => requestAnimationFrame(() => done(performance.now() - start)), { once: true });
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "d", bubbles: true }));
})"""


def write_project(runs, rows):
    """Every run is a link to one results file, under a summary of its own."""
    rng, results = random.Random(0), Path("results.jsonl")
    PROJECT_FILE.touch()
    write_results(results, rows)
    means = summarise(join_results(results)).summary_metrics
    for number in range(runs):
        record = RunRecord(time=f"2026-01-01T{number // 60 % 24:02}:{number % 60:02}:00+00:00", complete=True)
        keeper = RunKeeper(record)
        keeper.close(record, [replace(one, mean_score=rng.uniform(one.ci_low, one.ci_high)) for one in means])
        (RUNS_FOLDER / f"{keeper.id}.jsonl").unlink()
        os.link(results, RUNS_FOLDER / f"{keeper.id}.jsonl")
    append_labels(Label.of(score, "pass") for score in read_results(results) if score.candidate == "old")
    return keeper.id


def seconds(page, address, selector):
    start = time.perf_counter()
    page.goto(address)
    page.wait_for_selector(selector, timeout=600_000)
    return time.perf_counter() - start


def main(runs=200, rows=1000):
    with tempfile.TemporaryDirectory() as folder, chdir(folder), chromium() as browser:
        newest, page = write_project(runs, rows), browser.new_page()
        with subprocess.Popen([sys.executable, "-m", "rubricate", "view"], stdout=subprocess.PIPE, text=True) as viewer:
            try:
                address = viewer.stdout.readline().strip()
                print(f"{runs} runs of {rows} rows")
                print(f"history opens: {seconds(page, address, '.runs tbody tr'):.2f} s")
                row = f"{address}?run={newest}#view=row&id=q"
                print(f"a run opens:   {seconds(page, f'{row}0', '.labeller.current'):.2f} s")
                saves = []
                for number in range(min(LABELS, rows)):
                    seconds(page, f"{row}{number}", f"main[aria-busy=false] h1:text-is('q{number}')")
                    saves.append(page.evaluate(SAVE))
                print(f"label saved:   median {median(saves):.0f} ms, slowest {max(saves):.0f} ms of {len(saves)}")
                print(f"one case:      {seconds(page, f'{address}#view=case&id=q0', '.moment'):.2f} s")
            finally:
                viewer.terminate()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
