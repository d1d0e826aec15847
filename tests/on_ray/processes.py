"""Plain processes in the place of Ray's workers. They start at once, so the job's own logic is tested on them."""

import asyncio
import multiprocessing
import os
import socket
import sys
from contextlib import suppress
from multiprocessing.connection import wait

from rubricate.run.ray.worker import work

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["aiohttp", "rubricate.run.ray.worker"])


def _work(port, secret, cannot_see):
    def refuse(event, arguments):
        if event == "open" and arguments[0] == cannot_see:
            raise FileNotFoundError(cannot_see)

    if cannot_see:
        exists, os.path.exists = os.path.exists, lambda path: path != cannot_see and exists(path)
        sys.addaudithook(refuse)
    with suppress(ConnectionError, EOFError):  # the job ended first
        asyncio.run(work("127.0.0.1", port, secret, str(os.getpid())))


class Processes:
    """Each is a node of its own. One that is killed is started again, as by Ray Data."""

    host, workers = "127.0.0.1", 3

    def __init__(self):
        self.running, self.lost, self.cannot_see = [], set(), None

    def run_workers(self, port, secret):
        self.port, self.running = port, []
        try:
            with socket.create_connection((self.host, port)) as driver:
                while driver not in wait(
                    [driver, *(one.sentinel for one in self.running)], None if self.running else 0
                ):
                    self.running = [one for one in self.running if one.is_alive()]
                    while len(self.running) < self.workers:
                        (process := _context.Process(target=_work, args=(port, secret, self.cannot_see))).start()
                        self.running.append(process)
        finally:
            for one in self.running:
                one.kill()
                one.join()

    def lost_nodes(self):
        return self.lost
