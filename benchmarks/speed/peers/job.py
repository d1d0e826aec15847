"""The job that every tool is given. A peer is run as `python run_PEER.py BASE_URL ROWS.jsonl`, in its own venv."""

import json
import math
import sys

MODEL = "gpt-4o-mini"  # a name that every peer knows to take a schema
CRITERIA = {
    "answers": "The response directly answers the question in the prompt.",
    "english": "The response is written in clear, grammatical English.",
    "example": "The response gives at least one concrete example.",
    "concise": "The response contains no repeated or irrelevant material.",
    "tone": "The response keeps a neutral and professional tone.",
}


def start():
    """The judge's address, and the rows."""
    with open(sys.argv[2], encoding="utf-8") as lines:
        return sys.argv[1], [json.loads(line) for line in lines]


def finish(verdicts):
    """Prints how many rows got a score, given a list of verdicts for each."""
    print("\n", sum(bool(row) and not any(one is None or math.isnan(one) for one in row) for row in verdicts))
