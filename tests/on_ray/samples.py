import json
import re
import time

KEY = "sk-test-0123456789abcdef"


def rows(count, answer="Answer", prompts=None):
    return [
        {"id": n, "prompt": f"Question {n % (prompts or count)}?", "response": f"{answer} {n}."} for n in range(count)
    ]


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def timeless(text):
    """Without the time in the run's record."""
    return re.sub(r'"time":"[^"]*"', "", text)


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found
