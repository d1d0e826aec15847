"""A small project to view, and a client for its viewer."""

import json
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from scripted import ScriptedJudge

from rubricate import Rubric, evaluate, runs
from rubricate.data.labels import read_labels
from rubricate.viewer.runs import Runs

METRIC = "grounding_v2"
CONTEXT = ["The shop opens at nine."]


def rows(count=12, fault="Parking is free."):
    """The even ones say something that the context does not."""
    return [
        {
            "id": f"q{number}",
            "prompt": f"When does shop {number} open?",
            "response": f"Shop {number} opens at nine. {'' if number % 2 else fault}".strip(),
            "context": CONTEXT,
        }
        for number in range(count)
    ]


def run(data=None, judge=None, metrics=("grounding",), **options):
    """Returns the kept run's id."""
    judge = judge or ScriptedJudge({"Parking": "unsupported"})
    Path("bot.jsonl").write_text("".join(json.dumps(row) + "\n" for row in data or rows()))
    evaluate(None, list(metrics), judge=judge, cache=False, **options)
    return runs()[0]["id"]


def run_with_criteria():
    rubrics = [Rubric.of("Gives the hour."), Rubric.of("Greets the customer.")]
    return run(judge=ScriptedJudge({"Greets": "no"}), metrics=["general_quality"], rubrics=rubrics)


def labels():
    return {(one.id, one.criterion or one.sentence): one for one in read_labels()}


def send(viewer, path="", method="GET", body=None, headers=None, **query):
    """A path that begins with a slash leaves out the secret."""
    address = urlsplit(viewer.address)
    connection = HTTPConnection(address.netloc, timeout=20)
    path = path if path.startswith("/") else address.path + path
    usual = {} if body is None else {"Content-Type": "application/json"}
    body = body if body is None or isinstance(body, bytes) else json.dumps(body)
    try:
        connection.request(method, f"{path}?{urlencode(query)}", body, usual | (headers or {}))
        response = connection.getresponse()
        response.body = response.read()
    finally:
        connection.close()
    response.json = json.loads(response.body) if "json" in response.getheader("Content-Type") else None
    return response


def opened(viewer, run_id, *named):
    """Opens a run's page, and gives what that page then sends with each request."""
    assert send(viewer, run=run_id).status == 200
    return {"run": run_id, "version": Runs(named).find(run_id).version}


def change(row="q0", label="pass", **more):
    return {"id": row, "metric": METRIC, "candidate": "bot", "label": label} | more
