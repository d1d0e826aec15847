"""Joining a Ray cluster, or starting one that neither reaches out nor listens beyond this machine."""

import logging
import signal
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
import ray.data  # its import sets the level of its logger, so it comes before that is changed

from rubricate.core.errors import RubricateError, UsageError
from rubricate.run.ray import HAS_SETTINGS, settings

# On a machine with TPUs, Ray would ask the cloud's metadata server about them.
LOCAL_NODE: dict[str, Any] = {"include_dashboard": False, "object_store_memory": 100 << 20, "resources": {"TPU": 0}}


@contextmanager
def private_ray() -> Iterator[None]:
    """Inside, a node that is started stays on loopback and reports nothing."""
    if not HAS_SETTINGS:
        raise UsageError(
            "Ray was imported too early to be kept from listening beyond loopback or uploading this folder. "
            'Put `import rubricate.run.ray` before that import, or call ray.init() yourself and pass ray="auto".'
        )
    # The one use of Ray's internals. With the dashboard off, its process would still probe clouds' metadata servers.
    with settings(), patch("ray._private.node.Node.start_api_server", lambda *_, **__: None):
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
            _connect(address)
        elif address not in ("auto", ray.get_runtime_context().gcs_address):
            raise UsageError('This program is already connected to a Ray cluster. Pass ray="auto" to use that one.')
        yield


def _connect(address: str) -> None:
    handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **LOCAL_NODE if address == "local" else {})
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise UsageError(f"--ray {address}: {error.__cause__ or error}") from None
    except SystemExit:  # from Ray's handler of SIGTERM
        raise RubricateError("Interrupted.") from None
    finally:
        if signal.getsignal(signal.SIGTERM) is not handler:  # Ray replaces it only on the main thread
            signal.signal(signal.SIGTERM, handler or signal.SIG_DFL)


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
