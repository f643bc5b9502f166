"""The data folder, and downloads that appear whole and checked or not at all."""

import hashlib
import json
import logging
import os
import re
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from platformdirs import user_cache_path

from dialogentail.datasets.manifest import MANIFEST, TOOLKIT_BUCKET, RemoteFile
from dialogentail.errors import InputError
from dialogentail.io.files import atomic_path, cache_dir, write_text
from dialogentail.version import __version__

# pooch and requests are imported where they are used: most runs download nothing, and they double the time of a --help.
if TYPE_CHECKING:
    import requests

logger = logging.getLogger(__name__)

ANSWER_SECONDS = 5.0
STALL_SECONDS = 15.0
MAX_DOWNLOAD_BYTES = 8 * 2**30

Check = Callable[[Path], object]
"""Parses a fresh download and raises `InputError` if it is not whole."""

_CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_WEB_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)


class DownloadError(InputError):
    """A file is not at hand and cannot be downloaded."""


class _TransferError(Exception):
    """Why a transfer failed, as a lower-case clause."""


class _UnreachableError(_TransferError):
    """The server gave no answer at all."""


class _UnchangedError(_TransferError):
    """The server says that our copy is current."""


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
        except _TransferError as error:
            raise _failure(remote.url, path, error) from error
    elif fault := remote.fault(path):  # pooch would overwrite it, but it may be the user's own work
        raise InputError(f"the file {fault}", remedy=f"Delete it, or replace it with {remote.url}", path=path)
    return path


def fetch_url(url: str) -> Path:
    """A cached copy of a user's address, renewed if the server says that it has changed."""
    path = cache_dir() / "downloads" / hashlib.sha256(url.encode()).hexdigest()[:16] / _file_name(url)
    conditions_file = path.parent.with_suffix(".json")
    conditions = json.loads(conditions_file.read_bytes()) if path.exists() and conditions_file.exists() else {}
    try:
        headers = _download(RemoteFile(url), path, None, conditions)
    except _TransferError as error:
        if not (path.exists() and isinstance(error, _UnreachableError | _UnchangedError)):
            raise _failure(url, path, error) from error
        if isinstance(error, _UnreachableError):
            logger.warning("Using the cached copy of %s, which may be out of date: %s.", url, error)
    else:
        # A transfer with no stated end may have been cut unnoticed, so such a copy is never kept as current.
        whole = "Content-Length" in headers or "Transfer-Encoding" in headers
        renewed = {asked: headers[name] for name, asked in _CONDITIONS.items() if whole and name in headers}
        write_text(conditions_file, json.dumps(renewed))
    return path


def _download(remote: RemoteFile, path: Path, check: Check | None, conditions: Mapping[str, str]) -> Mapping[str, str]:
    """Put the file at `path`, and give the headers that came with it."""
    if os.environ.get("DIALOGENTAIL_DATA_OFFLINE", "").lower() not in ("", "0", "false", "no"):
        raise _UnreachableError("DIALOGENTAIL_DATA_OFFLINE is set")
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)  # it would announce the scratch copy
    downloader = _Downloader(remote, path.name, conditions)
    try:
        # pooch checks the hash. The scratch folder keeps a file with no hash out of sight until it has been parsed.
        with atomic_path(path) as scratch:
            pooch.retrieve(remote.url, remote.sha256, scratch.name, scratch.parent, downloader=downloader)
            if check:
                check(scratch)
    except InputError as error:
        # The message is of a scratch copy that is gone, so it is said of the file's own name.
        place = f"{path.name}:{error.line}" if error.line else path.name
        raise _TransferError(f"{place}: {error.cause}") from error
    except ValueError as error:
        raise _TransferError(f"what arrived does not have the SHA-256 {remote.sha256}") from error
    except OSError as error:
        raise _TransferError(f"{path.name}: cannot be written ({error.strerror})") from error
    return downloader.headers


class _Downloader:
    """pooch's HTTP downloader, made to give up within seconds and to take no more than the file's size."""

    def __init__(self, remote: RemoteFile, title: str, conditions: Mapping[str, str]) -> None:
        self.headers: Mapping[str, str] = {}
        self._remote, self._title, self._conditions = remote, title, conditions
        self._limit = remote.size or MAX_DOWNLOAD_BYTES
        self._answered = threading.Event()

    def __call__(self, url: str, output_file: Any, *_: Any, **__: Any) -> None:
        from tqdm import tqdm

        target, outcome = Path(output_file), Future[None]()
        target.unlink()  # pooch made it for its owner's eyes alone, and a data folder may be shared
        self._progress = tqdm(desc=self._title, unit="B", unit_scale=True, leave=False, disable=None)
        # A socket's timeout covers neither a stuck name lookup nor a host's many addresses, so a thread does the
        # waiting. Once it is given up on, the file is closed and its next write ends it.
        with target.open("wb") as self._file, self._progress:
            threading.Thread(target=self._transfer, args=(url, outcome), daemon=True).start()
            if not self._answered.wait(ANSWER_SECONDS):
                raise _UnreachableError(f"no answer within {ANSWER_SECONDS:g} seconds")
            outcome.result()
        if fault := self._remote.size_fault(target):
            raise _TransferError(f"what arrived {fault}")

    def _transfer(self, url: str, outcome: Future[None]) -> None:
        import pooch

        headers = {"User-Agent": f"dialogentail/{__version__}", "Accept-Encoding": "identity", **self._conditions}
        hooks = {"response": self._on_answer}
        download = pooch.HTTPDownloader(chunk_size=2**16, timeout=STALL_SECONDS, headers=headers, hooks=hooks)
        try:
            outcome.set_result(download(url, self, None))
        except Exception as error:
            outcome.set_exception(self._explained(error))
        self._answered.set()

    def _on_answer(self, response: "requests.Response", **_: object) -> None:
        if response.is_redirect:
            return
        self._answered.set()
        if response.status_code != HTTPStatus.OK:
            response.close()
            kind = _UnchangedError if response.status_code == HTTPStatus.NOT_MODIFIED else _TransferError
            raise kind(f"the server answered {response.status_code} {response.reason}")
        logger.info("Downloading %s", self._remote.url)
        self.headers = response.headers
        self._progress.total = int(response.headers.get("Content-Length", 0)) or None

    def write(self, chunk: bytes) -> None:
        # A proxy, a login form or a file viewer sends its own page with the status of success.
        if self._file.tell() == 0 and _WEB_PAGE.match(chunk):
            raise _TransferError("the server sent a web page, not the file")
        if max(self._progress.total or 0, self._file.tell() + len(chunk)) > self._limit:
            raise _TransferError(f"the file is larger than {self._limit:,} bytes")
        self._progress.update(self._file.write(chunk))

    def flush(self) -> None:
        self._file.flush()

    def _explained(self, error: Exception) -> Exception:
        import requests

        if not isinstance(error, requests.RequestException | ValueError):
            return error
        if self._answered.is_set():
            return _TransferError("the transfer was cut short")
        if isinstance(error, requests.exceptions.SSLError):
            return _TransferError("no secure connection could be made")
        if isinstance(error, requests.ConnectionError | requests.Timeout):
            return _UnreachableError("the server cannot be reached")
        if isinstance(error, requests.TooManyRedirects):
            return _TransferError("the server redirects without end")
        return _TransferError("the address is not valid")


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
    how = "Fetch it by hand"
    if url.startswith(TOOLKIT_BUCKET):
        how = "The 2019 toolkit's own users report its files on S3 as broken. Get a copy from someone who has one"
    return DownloadError(f"cannot download {url}: {error}", remedy=f"{how} and put it at {path}")
