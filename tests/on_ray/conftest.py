import os
import secrets
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def ray_environment():
    """With a token of its own, Ray writes none into the developer's home."""
    pytest.importorskip("rubricate.run.ray")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        patch.setenv("RAY_worker_niceness", "0")  # at the default of 15, a busy machine starves them
        yield


@pytest.fixture(scope="module")
def cluster(ray_environment):
    """Two nodes of one CPU each. They start before any test has set a key."""
    with TemporaryDirectory(prefix="ray") as folder:  # short, since it holds sockets
        command = [sys.executable, str(Path(__file__).with_name("nodes.py")), folder]
        Path(folder, "ray").mkdir()  # Ray notes the cluster's address in $RAY_TMPDIR/ray, and does not make it
        environment = os.environ | {"RAY_BACKEND_LOG_LEVEL": "info", "RAY_TMPDIR": folder}
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment)

        def kill_second_node():
            print(file=process.stdin, flush=True)
            process.stdout.readline()

        try:
            address = process.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            yield SimpleNamespace(
                address=address, pid=process.pid, folder=Path(folder), kill_second_node=kill_second_node
            )
        finally:
            process.communicate()
