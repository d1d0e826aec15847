"""The HTML report at scale: writing it, opening it and searching it.

python -m benchmarks.speed.report [ROWS...]

Each row has two candidates, each with five verdicts and a judge's exchange. The words are random, so that they compress
no better than prose.
"""

import os
import random
import string
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path

from rubricate.core.case import Case
from rubricate.core.conversation import Conversation, Step, Turn
from rubricate.core.question import Exchange
from rubricate.core.rubric import Rubric, RubricVerdict
from rubricate.data.results_writer import encode_row
from rubricate.metrics.procedures.verdicts import score_verdicts
from rubricate.metrics.prompting import prompt as instructions
from tools.browser import chromium


def write_results(path, rows):
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8))) for _ in range(5000)]
    corpus = rng.choices(words, cum_weights=list(accumulate(1 / rank for rank in range(1, 5001))), k=1_000_000)

    def text(length):
        start = rng.randrange(len(corpus) - length)
        return " ".join(corpus[start : start + length])

    with path.open("wb") as file:
        for number in range(rows):
            prompt, rubrics = text(30), [Rubric.of(text(10), type=f"kind {kind}") for kind in range(5)]
            for candidate, rate in (("old", 0.85), ("new", 0.9)):
                response = text(100) + (" needle" if number == rows - 1 else "")
                verdicts = [RubricVerdict(rubric, rng.random() < rate, text(15)) for rubric in rubrics]
                score = score_verdicts(verdicts)
                score.id, score.candidate, score.metric = f"q{number}", candidate, "general_quality_v2"
                score.case = Case(Conversation((Turn(prompt, (Step(response),)),)), score.id)
                score.prompt_key = score.case.prompt_key
                task = "\n".join([*(rubric.description for rubric in rubrics), instructions("judge_criteria")])
                reply = " ".join(verdict.reasoning for verdict in verdicts)
                score.exchanges = (Exchange("invented", task, reply, f"{prompt}\n{response}"),)
                file.write(encode_row([score]))


class Watch:
    """Wall time, and beside it the CPU time of the page's process, which a busy machine changes less."""

    def __init__(self, page):
        self.page, self.wall, self.cpu = page, time.perf_counter(), 0.0

    def until(self, ready, *, restart=True):
        ready.wait_for()
        wall = time.perf_counter() - self.wall
        session = self.page.context.new_cdp_session(self.page)
        session.send("Performance.enable")
        cpu = next(m["value"] for m in session.send("Performance.getMetrics")["metrics"] if m["name"] == "ProcessTime")
        figure = f"{wall:.1f} s (CPU {cpu - self.cpu:.1f} s)"
        if restart:
            self.wall, self.cpu = time.perf_counter(), cpu
        return figure


def measure(rows, folder):
    results, html = folder / "results.jsonl", folder / "report.html"
    write_results(results, rows)
    command = [sys.executable, "-m", "rubricate", "report", results, "--html", html]
    _, status, used = os.wait4(subprocess.Popen(command, stderr=subprocess.DEVNULL).pid, 0)
    assert status == 0
    figures = {
        "Results": f"{results.stat().st_size / 1e6:.0f} MB",
        "Report": f"{html.stat().st_size / 1e6:.0f} MB",
        "CPU to write": f"{used.ru_utime + used.ru_stime:.1f} s",
        "Peak memory": f"{used.ru_maxrss / 1e3:.0f} MB",
    }
    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(300_000)
        table = page.locator("main[aria-busy=false] tbody tr").first
        watch = Watch(page)
        page.goto(html.as_uri(), wait_until="commit")
        figures["Decision"] = watch.until(page.locator(".verdict"), restart=False)
        page.locator("nav .tab").last.click()
        figures["Table"] = watch.until(table)
        page.locator("[name=sort]").select_option("regressed")
        figures["Sort"] = watch.until(table)
        page.locator("[name=q]").fill("needle")
        figures["Search"] = watch.until(page.locator("[role=status] button"))
        assert page.locator("tbody .id").all_text_contents() == [f"q{rows - 1}"]
    return figures


if __name__ == "__main__":
    for rows in map(int, sys.argv[1:] or (10_000, 100_000)):
        with tempfile.TemporaryDirectory() as folder:
            print(f"{rows:,} rows:", ", ".join(f"{k} {v}" for k, v in measure(rows, Path(folder)).items()), flush=True)
