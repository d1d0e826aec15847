"""A job on Ray. Workers take shards of rows through targets and judges, and borrow all else from the driver.

Ray reads some of its settings only as it is imported, so that happens here, before any module of this package.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_USAGE_DISABLED": "1",
    "RAY_enable_metrics_collection": "0",
    "RAY_enable_gpu_metrics_collection": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too: use 127.0.0.1, and open no socket to find an address
    "RAY_ENABLE_AUTO_CONNECT": "0",  # or a thread that outlives the run would start a cluster with Ray's defaults
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or `uv run` would copy the working folder, keys and all, to every node
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # on SIGTERM it would abort while the run winds down
    "RAY_BACKEND_LOG_LEVEL": os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal"),
}


@contextmanager
def settings() -> Iterator[None]:
    """In the environment, which the processes that Ray starts inherit."""
    before = {name: os.environ[name] for name in _SETTINGS if name in os.environ}
    os.environ.update(_SETTINGS)
    try:
        yield
    finally:
        for name in _SETTINGS:
            os.environ.pop(name, None)
        os.environ.update(before)


HAS_SETTINGS = "ray" not in sys.modules
with settings():
    import ray  # noqa: F401
