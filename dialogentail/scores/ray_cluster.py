"""Joining a Ray cluster, or starting a private one that speaks to no other address."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

from dialogentail.errors import InputError
from dialogentail.scores import LOCAL_RAY

try:
    import ray
except ImportError as error:
    raise InputError("--ray needs Ray", remedy="Install it with `pip install 'ray[data]'`") from error

__all__ = ["PRIVATE_NODE", "kept_private", "ray", "ray_cluster"]

_PRIVATE_ENVIRONMENT = {
    # Despite its name this holds on Linux too. Off, Ray listens on loopback alone, and does not look for this
    # machine's address by opening a socket towards a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Ray Data has statistics of its own, for which it asks localhost:9090 for a Prometheus.
    "RAY_DATA_USAGE_DISABLED": "1",
    # Otherwise every run prints an "error" about how Ray Data builds its own workers.
    "RAY_BACKEND_LOG_LEVEL": "fatal",
    # The workers do the command's work. At Ray's usual priority they starve on a busy machine.
    "RAY_worker_niceness": "0",
}
# Where Ray finds a TPU, it asks Google's metadata address about it.
PRIVATE_NODE: dict[str, Any] = {"include_dashboard": False, "resources": {"TPU": 0}}
# These are private names of Ray's, which is why pyproject.toml bounds its version.
_PATCHES = {
    # This process read the first of the variables above when it imported Ray.
    "ray._private.ray_constants.ENABLE_RAY_CLUSTER": False,
    # With the dashboard and usage statistics both off, Ray still starts their server, whose first act is to ask
    # three cloud metadata addresses where it runs. No setting stops that, and Ray Data needs nothing from it.
    "ray._private.node.Node.start_api_server": mock.DEFAULT,
}


@contextmanager
def ray_cluster(address: str) -> Iterator[None]:
    """Be connected to Ray inside the block. A connection that the caller already has is used, and left open."""
    with ExitStack() as stack:
        if not ray.is_initialized():
            if address == LOCAL_RAY:
                stack.enter_context(kept_private())
            stack.callback(ray.shutdown)
            _connect(address)
        yield


@contextmanager
def kept_private() -> Iterator[None]:
    """A node that starts inside the block, with the settings `PRIVATE_NODE`, speaks to no address but loopback."""
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, _PRIVATE_ENVIRONMENT))
        for name, value in _PATCHES.items():
            try:
                stack.enter_context(mock.patch(name, value))
            except (AttributeError, ImportError) as error:
                raise InputError(
                    f"Ray {ray.__version__} has no {name}, so it cannot be kept from contacting other addresses",
                    remedy="Install the Ray that dialogentail's [ray] extra names, or give --ray a cluster's address",
                ) from error
        yield


def _connect(address: str) -> None:
    local = PRIVATE_NODE if address == LOCAL_RAY else {}
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False, **local)
    except Exception as error:  # Ray reports a node that did not start with a bare Exception
        if local:
            raise InputError(f"Ray did not start ({error})", remedy="Try again, or leave out --ray") from error
        remedy = "Give the head node's HOST:PORT, or --ray alone for a local one"
        raise InputError(f"could not join a Ray cluster at {address!r} ({error})", remedy=remedy) from error
