"""The server under load: evaluations a second, its CPU for each, and whether any request is lost.

    python -m benchmarks.speed.server [NAME...]

The client, `rubricate serve` and the simulated judge are three processes on this machine. Requests are shaped as
Google's SDK shapes them, each with a prompt of its own, and the cache is on. Exits 1 if a request gets no score.
"""

import asyncio
import json
import subprocess
import sys
import tempfile
import time

import aiohttp

from benchmarks.speed.arguments import CaseParser
from rubricate.google.server.listening import allow_many_connections
from tools.simulator import Simulator

PATH = "/v1beta1/projects/local/locations/local/:evaluateInstances"
CLIENTS = 500

# The metric, the number of requests, and the judge's latency in milliseconds.
SCENARIOS = {
    "one-call": ("final_response_match_v4", 10_000, 0),
    "two-calls": ("general_quality_v3", 10_000, 0),
    "slow-judge": ("general_quality_v3", 10_000, 200),
}


def body(metric, number):
    prompt = {"parts": [{"text": f"Order {number}: when does the shop open, and when does it shut?"}]}
    response = {"parts": [{"text": "The shop opens at nine and shuts at five. " * 10}]}
    events = [{"author": "user", "content": prompt}, {"author": "model", "content": response}]
    instance = {
        "prompt": {"contents": {"contents": [prompt]}},
        "response": {"contents": {"contents": [response]}},
        "reference": {"contents": {"contents": [{"parts": [{"text": f"From nine to five, for order {number}."}]}]}},
        "agent_eval_data": {"turns": [{"turn_index": 0, "turn_id": "turn_0", "events": events}]},
    }
    return json.dumps({"metrics": [{"predefined_metric_spec": {"metric_spec_name": metric}}], "instance": instance})


async def server_cpu(session):
    async with session.get("/metrics") as response:
        lines = (await response.text()).splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith("process_cpu_seconds_total"))


async def load(address, bodies):
    """How many requests got no score, and the figures."""
    waiting, scored = iter(bodies), 0

    async def client():
        nonlocal scored
        for data in waiting:
            async with session.post(PATH, data=data, headers={"Content-Type": "application/json"}) as response:
                answer = await response.json()
            scored += response.status == 200 and "score" in answer["metricResults"][0]

    async with aiohttp.ClientSession(address, connector=aiohttp.TCPConnector(limit=0)) as session:
        cpu, started = await server_cpu(session), time.perf_counter()
        await asyncio.gather(*(client() for _ in range(CLIENTS)))
        seconds = time.perf_counter() - started
        cpu = await server_cpu(session) - cpu
    lost = len(bodies) - scored
    return lost, f"{scored / seconds:,.0f} a second, {cpu / len(bodies) * 1000:.2f} ms of server CPU each, {lost} lost"


def measure(name):
    metric, count, latency = SCENARIOS[name]
    with Simulator("--latency-ms", latency) as sim, tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "rubricate", "serve", "--port", "0", "--cache", cache, *sim.flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                address = server.stdout.readline().split()[-1]
                asyncio.run(load(address, [body(metric, -1)]))  # imports are not an evaluation's cost
                bodies = [body(metric, number).encode() for number in range(count)]
                runs = {label: asyncio.run(load(address, bodies)) for label in ("new", "cached")}
            finally:
                server.terminate()
    for label, (_, figures) in runs.items():
        print(f"{name}, {label}: {figures}", flush=True)
    return sum(lost for lost, _ in runs.values())


if __name__ == "__main__":
    allow_many_connections()
    sys.exit(int(sum(map(measure, CaseParser(__doc__, SCENARIOS).parse().names)) > 0))
