"""Plain processes in the place of Ray's workers. They start at once, so the job's own logic is tested on them."""

import asyncio
import multiprocessing
import os
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

from rubricate.run.ray.worker import work

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["aiohttp", "rubricate.run.ray.worker"])


def _work(port, credential, cannot_see):
    def refuse(event, arguments):
        if event == "open" and arguments[0] == cannot_see:
            raise FileNotFoundError(cannot_see)

    if cannot_see:
        exists, os.path.exists = os.path.exists, lambda path: path != cannot_see and exists(path)
        sys.addaudithook(refuse)
    with suppress(ConnectionError, EOFError):  # the job ended first
        asyncio.run(work("127.0.0.1", port, credential, str(os.getpid())))


class Processes:
    """Each is a node of its own. One that is killed is started again, as by Ray Data."""

    host, workers = "127.0.0.1", 3

    def __init__(self):
        self.running, self.lost, self.cannot_see = [], set(), None

    def route(self, port):
        """Where workers reach the driver's port."""
        return port

    def run_workers(self, port, credential):
        from rubricate.run.ray.cluster import wait_for_driver  # here, or each process would import Ray Data

        self.port, self.running = port, []
        try:
            with ThreadPoolExecutor(1) as thread:
                ended = thread.submit(wait_for_driver, self.host, port, credential, {})
                arguments = self.route(port), credential, self.cannot_see
                while not ended.done():
                    self.running = [one for one in self.running if one.is_alive()]
                    while len(self.running) < self.workers:
                        (process := _context.Process(target=_work, args=arguments)).start()
                        self.running.append(process)
                    wait([ended], 0.02)
        finally:
            for one in self.running:
                one.kill()
                one.join()

    def lost_nodes(self):
        return self.lost
