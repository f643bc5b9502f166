"""Joining a Ray cluster, or starting a private one that speaks to no other address."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

from dialogentail.errors import InputError
from dialogentail.scoring import LOCAL_RAY

try:
    import ray
except ImportError as error:
    raise InputError("--ray needs Ray", remedy="Install it with `pip install 'dialogentail[ray]'`") from error

_PRIVATE_ENVIRONMENT = {
    # Despite its name this holds on Linux too. Off, Ray listens on loopback alone, and does not look for this
    # machine's address by opening a socket towards a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}


@contextmanager
def ray_cluster(address: str) -> Iterator[None]:
    """Be connected to Ray inside the block. A connection that the caller already has is used, and left open."""
    if ray.is_initialized():
        yield
        return
    try:
        if address == LOCAL_RAY:
            with mock.patch.dict(os.environ, _PRIVATE_ENVIRONMENT), _start_local():
                yield
        else:
            _join(address)
            yield
    finally:
        ray.shutdown()


@contextmanager
def _start_local() -> Iterator[None]:
    # Ray reads the variable above once, on import. And with the dashboard and usage statistics both off it still
    # starts their server, whose first act is to ask three cloud metadata addresses where it runs. No setting stops
    # that, and Ray Data needs nothing from the server.
    with (
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        ray.init(address=LOCAL_RAY, include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
        yield


def _join(address: str) -> None:
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        remedy = "Give the head node's HOST:PORT, or --ray alone for a local one"
        raise InputError(f"no Ray cluster answers at {address!r} ({error})", remedy=remedy) from error
