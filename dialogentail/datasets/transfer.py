"""HTTP that gives up within seconds and shows its progress."""

import re
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING

from dialogentail.version import __version__

# Imported where they are used: most runs download nothing, and these two double the time of a --help.
if TYPE_CHECKING:
    import requests

ANSWER_SECONDS = 5.0
STALL_SECONDS = 15.0
MAX_DOWNLOAD_BYTES = 8 * 2**30

_WEB_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)


class TransferError(Exception):
    """Why a transfer failed, as a lower-case clause."""


class UnreachableError(TransferError):
    """The server gave no answer at all."""


def request(url: str, headers: Mapping[str, str]) -> "requests.Response":
    """The server's answer, with its body still to be read."""
    import requests

    # A socket's timeout covers neither a stuck name lookup nor a host's many addresses, so a thread does the waiting.
    answer: Future[requests.Response] = Future()
    all_headers = {"User-Agent": f"dialogentail/{__version__}", "Accept-Encoding": "identity", **headers}

    def ask() -> None:
        try:
            answer.set_result(requests.get(url, headers=all_headers, stream=True, timeout=STALL_SECONDS))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    try:
        return answer.result(timeout=ANSWER_SECONDS)
    except (TimeoutError, requests.Timeout) as error:
        raise UnreachableError(f"no answer within {ANSWER_SECONDS:g} seconds") from error
    except requests.exceptions.SSLError as error:
        raise TransferError("no secure connection could be made") from error
    except requests.ConnectionError as error:
        raise UnreachableError("the server cannot be reached") from error
    except requests.TooManyRedirects as error:
        raise TransferError("the server redirects without end") from error
    except (requests.RequestException, ValueError) as error:
        raise TransferError("the address is not valid") from error


def save(response: "requests.Response", path: Path, *, title: str, max_bytes: int | None) -> None:
    import requests
    from tqdm import tqdm

    limit = max_bytes or MAX_DOWNLOAD_BYTES
    stated = response.headers.get("Content-Length", "")
    total = int(stated) if stated.isdecimal() else None
    progress = tqdm(desc=title, total=total, unit="B", unit_scale=True, leave=False, disable=None)
    with path.open("wb") as file, progress:
        try:
            for chunk in response.iter_content(2**16):
                # A proxy, a login form or a file viewer sends its own page with the status of success.
                if file.tell() == 0 and _WEB_PAGE.match(chunk):
                    raise TransferError("the server sent a web page, not the file")
                if max(total or 0, file.tell() + len(chunk)) > limit:
                    raise TransferError(f"the file is larger than {limit:,} bytes")
                progress.update(file.write(chunk))
        except requests.RequestException as error:
            raise TransferError("the transfer was cut short") from error
