"""Starts sim_judge.py in its own process, for tests and benchmarks."""

import json
import subprocess
import sys
import urllib.request
from pathlib import Path

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Simulator:
    def __init__(self, *flags):
        command = [sys.executable, str(Path(__file__).with_name("sim_judge.py")), *map(str, flags)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.address = f"http://127.0.0.1:{int(self.process.stdout.readline())}"
        self.url = f"{self.address}/v1"
        self.options = {"judge": "openai:sim", "base_url": self.url}
        self.flags = ["--judge", "openai:sim", "--base-url", self.url]

    def stats(self):
        with _direct.open(f"{self.address}/stats") as response:
            return json.load(response)

    def reset(self):
        _direct.open(f"{self.address}/reset", data=b"").close()

    def stop(self):
        self.process.kill()
        self.process.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
