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
from ray._private import auto_init_hook, ray_constants, worker
from ray._private.node import Node

from rubricate.core.errors import UsageError

OBJECT_STORE_BYTES = 256 << 20  # it holds only the blocks in flight
_CONNECT_SECONDS = 10

# Processes that Ray starts inherit these.
_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_USAGE_DISABLED": "1",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too: use 127.0.0.1, and open no socket to find an address
    "RAY_enable_metrics_collection": "0",
    "RAY_enable_gpu_metrics_collection": "0",
}

# On a machine with TPUs, Ray would ask the cloud's metadata server about them.
LOCAL_NODE: dict[str, Any] = {
    "include_dashboard": False,
    "object_store_memory": OBJECT_STORE_BYTES,
    "resources": {"TPU": 0},
}


@contextmanager
def private_ray() -> Iterator[None]:
    """Inside, a node that is started stays on loopback and reports nothing. The host's settings come back after."""
    with ExitStack() as restore:
        # Ray's C++ side prints advice for Ray's own developers to the terminal, as errors.
        quiet = {"RAY_BACKEND_LOG_LEVEL": os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")}
        for name, value in (_ENVIRONMENT | quiet).items():
            if name in os.environ:
                restore.callback(os.environ.__setitem__, name, os.environ[name])
            else:
                restore.callback(os.environ.pop, name, None)
            os.environ[name] = value
        for owner, name, setting in (
            (ray_constants, "ENABLE_RAY_CLUSTER", False),
            (auto_init_hook, "enable_auto_connect", False),  # else a late call would start a cluster with defaults
            # Even with the dashboard and usage statistics off, this process probes three clouds' metadata servers.
            (Node, "start_api_server", lambda *_, **__: None),
            (Node, "start_monitor", lambda *_, **__: None),  # the autoscaler, and its metrics port
        ):
            restore.enter_context(patch.object(owner, name, setting))
        yield


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A connection that the host program has made is used as it is, and left open."""
    with ExitStack() as restore:
        # Ray Data would log its progress, and tracebacks of errors that the run reports itself.
        logger = logging.getLogger("ray.data")
        restore.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        # Ray prints each retry on standard output, where the results go.
        restore.enter_context(patch.object(worker, "print_to_stdstream", lambda *_, **__: None))
        if not ray.is_initialized():
            restore.enter_context(_own_connection(address))
        elif address not in ("auto", ray.get_runtime_context().gcs_address):
            raise UsageError('This program is already connected to a Ray cluster. Pass ray="auto" to use that one.')
        yield


@contextmanager
def _own_connection(address: str) -> Iterator[None]:
    if address not in ("local", "auto"):
        _check_reachable(address)
    with private_ray():
        try:
            try:
                node = LOCAL_NODE if address == "local" else {}
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **node)
            except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                raise UsageError(f"--ray {address}: {error.__cause__ or error}") from None
            yield
        finally:
            ray.shutdown()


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
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except OSError as error:
        raise UsageError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from None
