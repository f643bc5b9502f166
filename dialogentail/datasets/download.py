"""The data folder, and downloads that appear whole and checked or not at all."""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Mapping
from http import HTTPStatus
from pathlib import Path
from urllib.parse import unquote, urlsplit

from platformdirs import user_cache_path

from dialogentail.datasets import transfer
from dialogentail.datasets.manifest import MANIFEST, RemoteFile
from dialogentail.errors import InputError
from dialogentail.formats.files import atomic_path, cache_dir, write_text

logger = logging.getLogger(__name__)

Check = Callable[[Path], object]
"""Parses a fresh download and raises `InputError` if it is not whole."""

_CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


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
        try:
            _download(remote, path, check, {})
        except transfer.TransferError as error:
            raise _failure(remote.url, path, error) from error
    elif fault := remote.fault(path):
        raise InputError(f"the file {fault}", remedy=f"Delete it, or replace it with {remote.url}", path=path)
    return path


def fetch_url(url: str) -> Path:
    """A cached copy of a user's address, renewed if the server says that it has changed."""
    path = cache_dir() / "downloads" / hashlib.sha256(url.encode()).hexdigest()[:16] / _file_name(url)
    conditions_file = path.parent.with_suffix(".json")
    conditions = json.loads(conditions_file.read_bytes()) if path.exists() and conditions_file.exists() else {}
    try:
        if headers := _download(RemoteFile(url), path, None, conditions):
            # A transfer with no stated end may have been cut unnoticed, so such a copy is never kept as current.
            whole = "Content-Length" in headers or "Transfer-Encoding" in headers
            renewed = {asked: headers[name] for name, asked in _CONDITIONS.items() if whole and name in headers}
            write_text(conditions_file, json.dumps(renewed))
    except transfer.TransferError as error:
        if not (path.exists() and isinstance(error, transfer.UnreachableError)):
            raise _failure(url, path, error) from error
        logger.warning("Using the cached copy of %s, which may be out of date: %s.", url, error)
    return path


def _download(
    remote: RemoteFile, path: Path, check: Check | None, conditions: Mapping[str, str]
) -> Mapping[str, str] | None:
    """The answer's headers, or None if `path` is still current."""
    if os.environ.get("DIALOGENTAIL_DATA_OFFLINE", "").lower() not in ("", "0", "false", "no"):
        raise transfer.UnreachableError("DIALOGENTAIL_DATA_OFFLINE is set")
    with transfer.request(remote.url, conditions) as response:
        if conditions and response.status_code == HTTPStatus.NOT_MODIFIED:
            return None
        if response.status_code != HTTPStatus.OK:
            raise transfer.TransferError(f"the server answered {response.status_code} {response.reason}")
        logger.info("Downloading %s", remote.url)
        try:
            with atomic_path(path) as scratch:
                transfer.save(response, scratch, title=path.name, max_bytes=remote.size)
                if fault := remote.fault(scratch):
                    raise transfer.TransferError(f"what arrived {fault}")
                if check:
                    check(scratch)
        except InputError as error:
            # The message is of a scratch copy that is gone, so it is said of the file's own name.
            place = f"{path.name}:{error.line}" if error.line else path.name
            raise transfer.TransferError(f"{place}: {error.cause}") from error
        except OSError as error:
            raise transfer.TransferError(f"{path.name}: cannot be written ({error.strerror})") from error
        return response.headers


def _file_name(url: str) -> str:
    """The address's last part, kept because readers and plot names go by it, and made safe as a file's name."""
    try:
        name = unquote(urlsplit(url).path).rpartition("/")[2]
    except ValueError as error:
        raise DownloadError(f"{url} is not a valid address", remedy="Check its spelling") from error
    return (
        "".join(letter if letter.isalnum() or letter in ".-" else "_" for letter in name)[-100:].lstrip(".") or "file"
    )


def _failure(url: str, path: Path, error: Exception) -> DownloadError:
    return DownloadError(f"cannot download {url}: {error}", remedy=f"Fetch it by hand and put it at {path}")
