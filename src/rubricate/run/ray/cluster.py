"""How many workers a cluster can hold, and running them on Ray Data."""

import asyncio
import os
import socket
from contextlib import suppress
from functools import partial
from typing import Any

import ray
import ray.data

from rubricate.run.ray.job import Job
from rubricate.run.ray.tls import tls_context
from rubricate.run.ray.worker import work

MOST_WORKERS = 256  # more would only wait for the driver
BUILTIN_CPUS, BUILTIN_BYTES = 4, 3 << 30  # its model is small, so copies use a large node better than threads do


class Cluster:
    """Each worker reserves what its copy of a model needs, so Ray never puts more on a node than fit."""

    def __init__(self, job: Job, rows: int) -> None:
        self.host: str = ray.util.get_node_ip_address()
        # A server at localhost can be reached only from this machine.
        self._place = {f"node:{self.host}": 0.001} if job.calls_localhost else {}
        nodes = [
            one["Resources"] for one in ray.nodes() if one["Alive"] and self._place.keys() <= one["Resources"].keys()
        ]
        most = {name: int(max(node.get(name, 0) for node in nodes)) for name in ("CPU", "GPU", "memory")}
        models = {model.spec.partition(":")[0] for model in job.models if model.in_process}
        self._needs, self._threads = {"CPU": min(1, most["CPU"])}, 1
        if "hf" in models and most["GPU"]:
            self._needs = {"GPU": 1}
        elif "hf" in models:  # its size is unknown, so no node gets two
            self._needs, self._threads = {"CPU": min(most["CPU"], most["CPU"] // 2 + 1)}, most["CPU"]
        elif models:
            self._threads = min(BUILTIN_CPUS, most["CPU"])
            self._needs = {"CPU": self._threads, "memory": min(BUILTIN_BYTES, most["memory"])}
        needs = {name: need for name, need in self._needs.items() if need} or {"CPU": 1}
        fit = sum(min(node.get(name, 0) // need for name, need in needs.items()) for node in nodes)
        self.workers = max(1, min(int(fit), rows, MOST_WORKERS))

    def run_workers(self, port: int, credential: bytes) -> None:
        """Returns once the driver closes its connections. Ray Data restarts workers that die before that."""
        workers = ray.data.from_items(list(range(self.workers)), override_num_blocks=self.workers)
        workers.context.enable_progress_bars = workers.context.print_on_execution_start = False
        workers.context.execution_no_progress_timeout_s = -1
        working = workers.map_batches(
            _Worker,  # type: ignore[arg-type]
            fn_args=(self.host, port, credential, max(1, self._threads)),
            batch_size=1,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(size=self.workers, max_tasks_in_flight_per_actor=1),
            num_cpus=self._needs.get("CPU", 0),
            num_gpus=self._needs.get("GPU", 0),
            memory=self._needs.get("memory"),
            resources=self._place,
        )
        # Ray Data stops only when it has its output, and the workers may be stuck or waiting for a node.
        ending = ray.data.from_items([0]).map(partial(wait_for_driver, self.host, port, credential), num_cpus=0)
        working.union(ending).take(1)

    def lost_nodes(self) -> set[str]:
        return {node["NodeID"] for node in ray.nodes() if not node["Alive"]}


def wait_for_driver(host: str, port: int, credential: bytes, row: dict[str, Any]) -> dict[str, Any]:
    with tls_context(credential).wrap_socket(socket.create_connection((host, port))) as connection, suppress(OSError):
        connection.recv(1)
    return row


class _Worker:
    def __call__(self, batch: Any, host: str, port: int, credential: bytes, threads: int) -> Any:
        os.environ["OMP_NUM_THREADS"] = str(threads)  # read when a model is loaded
        asyncio.run(work(host, port, credential, ray.get_runtime_context().get_node_id()))
        return batch
