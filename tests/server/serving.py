"""A server on a thread, a judge that remembers its prompts, and requests as Google's SDK writes them."""

import asyncio
import copy
import json
import random
import threading
from concurrent.futures import Future
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from rubricate.google.server.intake import Intake
from rubricate.google.server.judges import Judges
from rubricate.google.server.listening import listening
from rubricate.judges.settings import JudgeSettings
from tools.sim_judge import Instances

PARENT = "/v1beta1/projects/local/locations/local"
EVALUATE, RUBRICS = f"{PARENT}/:evaluateInstances", f"{PARENT}/:generateInstanceRubrics"

_STYLE = SimpleNamespace(array_len=2, string="Item {i}.", random_values=False)

# Sent by google-cloud-aiplatform 2.13.0.
_LINES = Path(__file__).with_name("recorded.jsonl").read_text(encoding="utf-8").splitlines()
RECORDED = {call["name"]: call for call in map(json.loads, _LINES)}


def recorded(name):
    return copy.deepcopy(RECORDED[name]["body"])


def say(text, role=None):
    return {"parts": [{"text": text}]} | ({"role": role} if role else {})


def contents(*items):
    return {"contents": {"contents": list(items)}}


def metric(name, **parameters):
    return {"predefined_metric_spec": {"metric_spec_name": name, "metric_spec_parameters": parameters or None}}


def request(name="general_quality_v3", prompt="Name a herb.", response="Basil.", **instance):
    texts = {"prompt": prompt, "response": response}
    fields = {key: {"text": value} if isinstance(value, str) else value for key, value in texts.items()}
    return {"metrics": [metric(name) if isinstance(name, str) else name], "instance": fields | instance}


class Judge:
    """Gives the first answer that the schema allows, as `edit` changes it."""

    def __init__(self, edit=None):
        self.prompts, self.media, self.edit = [], [], edit
        self.open = threading.Event()
        self.open.set()

    async def __call__(self, prompt, schema, media):
        self.prompts.append(prompt)
        self.media += media
        while not self.open.is_set():
            await asyncio.sleep(0.01)
        answer = Instances(schema, _STYLE, random.Random(0)).build(schema) if schema else "Hello."
        return (self.edit and self.edit(answer)) or answer


class Reply(NamedTuple):
    status: int
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    def refusal(self, http, status):
        """The message, once the shape is seen to be Google's."""
        error = self.json["error"]
        assert (self.status, error["code"], error["status"]) == (http, http, status), self.text
        assert self.headers["Content-Type"].startswith("application/json")
        return error["message"]


class Client:
    def __init__(self, address):
        self.address, self.port = address, int(address.rpartition(":")[2])

    def send(self, method, path, body=None, headers=None):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            data = json.dumps(body).encode() if isinstance(body, dict | list) else body
            connection.request(method, path, data, {"Content-Type": "application/json"} | (headers or {}))
            response = connection.getresponse()
            return Reply(response.status, dict(response.headers), response.read().decode())
        finally:
            connection.close()

    def post(self, body, path=EVALUATE, headers=None):
        return self.send("POST", path, body, headers)

    def result(self, body):
        reply = self.post(body)
        assert reply.status == 200, reply.text
        (result,) = reply.json["metricResults"]
        return result

    def counter(self, name):
        lines = self.send("GET", "/metrics").text.splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name))


class Server(Client):
    def __init__(self, judge=None, *, allow=(), token=None, max_body=1_000_000, max_queue=2000, **settings):
        self.judge = judge or Judge()
        judges = Judges(JudgeSettings(judge=self.judge, cache=False, **settings), allow)
        ready = Future()

        async def run():
            self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
            async with listening("127.0.0.1", 0, token, judges, Intake(max_body, max_queue)) as address:
                ready.set_result(address)
                await self._stop.wait()

        self._thread = threading.Thread(target=asyncio.run, args=(run(),), daemon=True)
        self._thread.start()
        super().__init__(ready.result(30))

    def stop(self):
        if isinstance(self.judge, Judge):
            self.judge.open.set()
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join(30)
