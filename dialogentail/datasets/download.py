"""The data folder, and downloads that appear whole and checked or not at all."""

import hashlib
import io
import logging
import os
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote, urlsplit

from platformdirs import user_cache_path

from dialogentail.datasets.manifest import MANIFEST, TOOLKIT_BUCKET, RemoteFile
from dialogentail.errors import InputError
from dialogentail.io.files import atomic_path

logger = logging.getLogger(__name__)

CONNECT_SECONDS, STALL_SECONDS = 5.0, 15.0
MAX_DOWNLOAD_BYTES = 8 * 2**30

Check = Callable[[Path], object]
"""Parses a fresh download and raises `InputError` if it is not whole."""

_WEB_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)


class DownloadError(InputError):
    """A file is not at hand and cannot be downloaded."""


def data_dir() -> Path:
    """``DIALOGENTAIL_DATA``, or a folder in the user's cache."""
    return Path(os.environ.get("DIALOGENTAIL_DATA") or user_cache_path("dialogentail") / "data").expanduser()


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def fetch(relative_path: str, check: Check | None = None) -> Path:
    """A file of the manifest in the data folder, downloaded first if it is missing."""
    remote, path = MANIFEST[relative_path], data_dir() / relative_path
    if not path.exists():
        how = "Fetch it by hand"
        if remote.url.startswith(TOOLKIT_BUCKET):
            how = "The 2019 toolkit's own users report its files on S3 as broken. Get a copy from someone who has one"
        _download(remote, path, check, remedy=f"{how} and put it at {path}")
    elif fault := remote.fault(path):  # pooch would overwrite it, but it may be the user's own work
        raise InputError(f"the file {fault}", remedy=f"Delete it, or replace it with {remote.url}", path=path)
    return path


def fetch_url(url: str) -> Path:
    """A fresh copy of a user's address, which lasts until the process ends."""
    path = Path(_copies().name, hashlib.sha256(url.encode()).hexdigest()[:16], _file_name(url))
    _download(RemoteFile(url), path, None, remedy="Check the address, or fetch the file by hand and give its path")
    return path


@cache
def _copies() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="dialogentail-")


def _download(remote: RemoteFile, path: Path, check: Check | None, remedy: str) -> None:
    try:
        if os.environ.get("DIALOGENTAIL_DATA_OFFLINE", "").lower() not in ("", "0", "false", "no"):
            raise InputError("DIALOGENTAIL_DATA_OFFLINE is set")
        import pooch  # here, since it doubles the time of a --help

        def transfer(url: str, target: str, _: object) -> None:
            get = pooch.HTTPDownloader(sys.stderr.isatty(), 2**16, timeout=(CONNECT_SECONDS, STALL_SECONDS))
            Path(target).unlink()  # pooch made it for its owner's eyes alone, and a data folder may be shared
            with _Arriving(target, remote.size or MAX_DOWNLOAD_BYTES) as file:
                get(url, file, None)
            if fault := remote.size_fault(Path(target)):
                raise InputError(f"what arrived {fault}")

        logger.info("Downloading %s", remote.url)
        pooch.get_logger().setLevel(logging.WARNING)  # it would announce the scratch copy
        with atomic_path(path) as scratch:  # keeps a file with no hash out of sight until it has been parsed
            pooch.retrieve(remote.url, remote.sha256, scratch.name, scratch.parent, downloader=transfer)
            if check:
                check(scratch)
    except (OSError, ValueError) as error:  # requests raises the first; pooch, for a wrong hash, the second
        raise DownloadError(f"cannot download {remote.url}: {_reason(error)}", remedy=remedy) from error


def _reason(error: BaseException) -> str:
    """The first sentence of the deepest error, since requests wraps a refused connection in three others."""
    if isinstance(error, InputError):
        return error.cause
    if (response := getattr(error, "response", None)) is not None and not response.ok:
        return f"the server answered {response.status_code} {response.reason}"
    if deeper := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        return _reason(deeper)
    return getattr(error, "strerror", None) or str(error).partition(". ")[0]


class _Arriving(io.BufferedWriter):
    """Stops a transfer as soon as it cannot be the file."""

    def __init__(self, path: str, limit: int) -> None:
        super().__init__(io.FileIO(path, "w"))
        self._limit = limit

    def write(self, chunk: Any) -> int:
        # A proxy, a login form or a file viewer sends its own page with the status of success.
        if self.tell() == 0 and _WEB_PAGE.match(chunk):
            raise InputError("the server sent a web page, not the file")
        if self.tell() + len(chunk) > self._limit:
            raise InputError(f"the file is larger than {self._limit:,} bytes")
        return super().write(chunk)


def _file_name(url: str) -> str:
    """The address's last part, kept because readers and plot names go by it, and made safe as a file's name."""
    try:
        name = unquote(urlsplit(url).path).rpartition("/")[2]
    except ValueError as error:
        raise DownloadError(f"{url} is not a valid address", remedy="Check its spelling") from error
    return (
        "".join(letter if letter.isalnum() or letter in ".-" else "_" for letter in name)[-100:].lstrip(".") or "file"
    )
