"""Joining a Ray cluster, or starting one that neither reaches out nor listens beyond this machine."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
import ray.data  # its import sets the level of its logger, so it comes before that is changed

from rubricate.core.errors import UsageError

_ENVIRONMENT = {  # which the processes that Ray starts inherit
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_USAGE_DISABLED": "1",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too: use 127.0.0.1, and open no socket to find an address
    "RAY_enable_metrics_collection": "0",
    "RAY_enable_gpu_metrics_collection": "0",
}
# On a machine with TPUs, Ray would ask the cloud's metadata server about them.
LOCAL_NODE: dict[str, Any] = {"include_dashboard": False, "object_store_memory": 100 << 20, "resources": {"TPU": 0}}


@contextmanager
def private_ray() -> Iterator[None]:
    """Inside, a node that is started stays on loopback and reports nothing. Only here are Ray's internals touched."""
    added = _ENVIRONMENT | {"RAY_BACKEND_LOG_LEVEL": os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")}
    with (
        ExitStack() as restore,
        # Even with the dashboard and usage statistics off, this process probes three clouds' metadata servers.
        patch("ray._private.node.Node.start_api_server", lambda *_, **__: None),
        # Ray has read these two switches from the environment on import, which the host program may have done.
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch("ray._private.auto_init_hook.enable_auto_connect", False),
        # Under `uv run`, Ray would copy the working folder, with any keys in it, to its own and to every node.
        patch("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        # SIGTERM is the program's to handle. Ray's two handlers would exit at once, or abort while the run winds down.
        patch("ray._private.utils.set_sigterm_handler", lambda handler: None),
        patch("ray._private.ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True),
    ):
        for name, value in added.items():
            if name in os.environ:
                restore.callback(os.environ.update, {name: os.environ[name]})
            restore.callback(os.environ.pop, name, None)
            os.environ[name] = value
        yield


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A connection that the host program has made is used as it is, and left open."""
    with ExitStack() as restore:
        logger = logging.getLogger("ray.data")  # it would log progress, and errors that the run reports itself
        restore.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        if not ray.is_initialized():
            if address not in ("local", "auto"):
                _check_reachable(address)
            restore.enter_context(private_ray())
            restore.callback(ray.shutdown)
            try:
                node = LOCAL_NODE if address == "local" else {}
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **node)
            except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                raise UsageError(f"--ray {address}: {error.__cause__ or error}") from None
        elif address not in ("auto", ray.get_runtime_context().gcs_address):
            raise UsageError('This program is already connected to a Ray cluster. Pass ray="auto" to use that one.')
        yield


def _check_reachable(address: str) -> None:
    """Ray itself would keep trying for many minutes."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port or "/" in address:
        raise UsageError(
            f"--ray takes local, auto, or the head node's HOST:PORT, not {address!r}. "
            "Run the command on a node of the cluster: Ray Data does not work through ray://."
        )
    try:
        socket.create_connection((host, port), timeout=10).close()
    except OSError as error:
        raise UsageError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from None
