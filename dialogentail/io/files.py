"""The one way to open a user's file, and the one way to write one."""

import errno
import gzip
import io
import json
import logging
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import platformdirs

from dialogentail.errors import InputError

logger = logging.getLogger(__name__)

StrPath = str | os.PathLike[str]
UNNAMED_ROWS = "rows"  # what rows in memory are called, where they are the only source

# Limits are far above real use, so that only a damaged or hostile file meets them.
MAX_LINE_LENGTH = 10_000_000  # characters in a line, a table cell or a JSON record
MAX_DOCUMENT_BYTES = 2**30  # what has to be held in memory whole: a workbook, a pickle, a JSON document

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_HEAD_BYTES = 2**16
_CODE_PAGES = ("cp1252", "cp1250", "cp1251", "koi8-r", "cp932", "gb18030", "big5hkscs", "cp949")
_MERE_GUESS = 0.02  # chardet's confidence in a few signs such as £ and •, which are likeliest Western


def display_name(path: StrPath) -> str:
    """What messages call `path`."""
    return "stdin" if path == "-" else os.fspath(path)


def format_suffix(path: StrPath) -> str:
    """The lower-cased suffix that names the format: ``.csv`` for ``Logs.CSV.gz``."""
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


@contextmanager
def open_binary(path: StrPath) -> Iterator[io.BufferedReader]:
    """Open a file, or stdin for ``-``, unzipping it if it is gzipped. ``peek()`` shows its first 64 KiB."""
    name = display_name(path)
    with ExitStack() as stack:
        try:
            source = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).expanduser().open("rb"))
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror})", remedy="Check the path", path=name) from error
        try:
            stream = stack.enter_context(_peekable(source))
            if stream.peek().startswith(b"\x1f\x8b"):
                stream = stack.enter_context(_peekable(gzip.GzipFile(fileobj=stream)))
            yield stream
        except (EOFError, gzip.BadGzipFile, zlib.error, UnicodeDecodeError) as error:
            raise InputError(f"is cut short or damaged ({error})", remedy="Get a whole copy", path=name) from error


@contextmanager
def _peekable(source: Any) -> Iterator[io.BufferedReader]:
    # A buffer over a buffered source fills up in one read, even from a pipe. Detaching leaves stdin open.
    stream = io.BufferedReader(source, _HEAD_BYTES)
    try:
        yield stream
    finally:
        if not stream.closed:
            stream.detach()


@contextmanager
def decoded(
    stream: io.BufferedReader, name: str, encoding: str | None = None, errors: str = "strict"
) -> Iterator[TextIO]:
    """Decode a stream from `open_binary`, by default as its start suggests. Every line end becomes ``\\n``."""
    head = stream.peek()
    codec = encoding or detect_encoding(head)
    if not encoding and codec in _CODE_PAGES:
        if b"\0" in head:
            raise InputError("is not a text file", remedy="Check the path, or save it as UTF-8 text", path=name)
        logger.info("%s is not UTF-8, so it is read as %s. If it is not, pass --encoding.", name, codec)
    text = io.TextIOWrapper(stream, codec, errors)
    try:
        yield text
    except UnicodeError as error:
        place, seeming = "", codec
        if isinstance(error, UnicodeDecodeError):
            seeming = detect_encoding(error.object)
            with suppress(OSError):  # a pipe cannot tell
                place = f" (see byte {stream.tell() - len(error.object) + error.start + 1:,})"
        remedy = f"Name its encoding with --encoding {'NAME' if seeming == codec else seeming}, or save it as UTF-8"
        raise InputError(f"is not {codec} throughout{place}", remedy=remedy, path=name) from None
    finally:
        if not text.closed:
            text.detach()


@lru_cache(maxsize=1)
def detect_encoding(head: bytes) -> str:
    """The encoding of a file that starts with `head`. A damaged character does not make UTF-8 a code page."""
    unicode_form, text = json.detect_encoding(head), head.decode(errors="replace")
    if unicode_form != "utf-8" or 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")):
        return unicode_form
    import chardet

    telling = b"\n".join(line for line in head.splitlines() if not line.isascii())  # the others would drown these
    found = chardet.detect(telling, include_encodings=("utf-8", *_CODE_PAGES), compat_names=False)
    return found["encoding"] if found["encoding"] and found["confidence"] > _MERE_GUESS else "cp1252"


def decode_head(head: bytes, encoding: str | None = None) -> str:
    """The text of a file's first bytes, which may end within a character."""
    return head.decode(encoding or detect_encoding(head), "ignore").removeprefix("\ufeff")


@contextmanager
def open_text(path: StrPath, encoding: str | None = None, errors: str = "strict") -> Iterator[TextIO]:
    """Open a text file for reading, whatever its encoding and line ends."""
    with open_binary(path) as stream, decoded(stream, display_name(path), encoding, errors) as text:
        yield text


def read_lines(path: StrPath, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """Each line's number, from 1, and its text without the line end."""
    with open_text(path, encoding) as text:
        yield from numbered_lines(text, display_name(path))


def numbered_lines(text: TextIO, name: str) -> Iterator[tuple[int, str]]:
    """`read_lines` for a stream that is already open."""
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE_LENGTH + 1), ""), start=1):
        line = line.removesuffix("\n")
        if len(line) > MAX_LINE_LENGTH:
            cause = f"the line is longer than the limit of {MAX_LINE_LENGTH:,} characters"
            raise InputError(cause, remedy="Check that this is the right file", path=name, line=number)
        yield number, line.removeprefix("\ufeff")  # files joined by `cat` keep their byte-order marks


def read_whole(stream: BinaryIO, name: str) -> bytes:
    """All of a stream, for the formats that cannot be read piece by piece."""
    whole = io.BytesIO()
    while piece := stream.read(2**20):
        whole.write(piece)
        if whole.tell() > MAX_DOCUMENT_BYTES:
            cause = f"is larger than the limit of {MAX_DOCUMENT_BYTES:,} bytes for a file that is read whole"
            raise InputError(cause, remedy="Split it, or save it as JSON lines", path=name)
    return whole.getvalue()


@dataclass
class BadRows:
    """The bad rows of the file called `name`. `advice` follows the remedy of one that stops the run."""

    name: str
    skip: bool = False
    advice: str = ""
    count: int = 0
    in_memory: bool = False  # rows have numbers, rather than lines of a file

    def report(self, error: InputError, line: int) -> None:
        """Raise `error` with its place filled in or, when skipping, list it."""
        row = f"{self.name}, row {line}".removeprefix(f"{UNNAMED_ROWS}, ")
        path, at = (row, None) if self.in_memory else (self.name, line)
        if not self.skip:
            remedy = ". ".join(filter(None, (error.remedy, self.advice)))
            raise InputError(error.cause, remedy=remedy, path=path, line=at) from None
        self.count += 1
        logger.warning("skipped %s", InputError(error.cause, path=path, line=at))

    def summarize(self, *, any_kept: bool) -> None:
        if self.count and not any_kept:
            raise InputError(f"no row could be read ({self.count:,} skipped)", remedy="See above", path=self.name)
        if self.count:
            logger.warning("%s: skipped %s bad row%s.", self.name, f"{self.count:,}", "s" * (self.count > 1))


def cache_dir() -> Path:
    """Where results that can be computed again are kept. The folder may not exist yet."""
    return Path(os.environ.get("DIALOGENTAIL_CACHE") or platformdirs.user_cache_dir("dialogentail")).expanduser()


def private_cache_dir(below: str = "") -> Path:
    """The cache folder, or one `below` it, made for its owner alone. A folder that the user made keeps its mode."""
    for folder in (cache_dir(), cache_dir() / below):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if below or not os.environ.get("DIALOGENTAIL_CACHE"):
        with suppress(OSError):  # earlier releases left it open to all; a read-only one may still be read
            folder.chmod(0o700)
    return folder


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path beside `path`, moved into place only if the block succeeds."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise InputError("is a folder", remedy="Name a file to write", path=path)
    if target.exists() and not target.is_file():
        with writing_to(path):
            yield target  # a device or a pipe is written to, never replaced
        return
    with _scratch_folder(target.resolve().parent, path) as folder:
        scratch = folder / target.name
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target.resolve())


@contextmanager
def atomic_folder(path: StrPath) -> Iterator[Path]:
    """Yield a scratch folder that becomes `path` only if the block succeeds.

    If `path` exists, its entries of the same names are replaced and its other entries stay.
    """
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_dir():
        raise InputError("is a file", remedy="Name a folder to write", path=path)
    with _scratch_folder(target if target.exists() else target.parent, path) as folder:
        scratch = folder / "new"
        scratch.mkdir()
        yield scratch
        if not target.exists():
            scratch.rename(target)
            return
        for entry in list(scratch.iterdir()):
            old = target / entry.name
            if old.is_dir() or (entry.is_dir() and old.exists()):
                old.rename(folder / f"old-{entry.name}")
            entry.replace(old)


@contextmanager
def writing_to(path: StrPath) -> Iterator[None]:
    """A failed ``write()`` does not say which file it was. If room ran out in this block, `path` is named."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM and (error.filename is None or ".partial" in str(error.filename)):
            raise OSError(error.errno, os.strerror(error.errno), os.fspath(path)) from error
        raise


@contextmanager
def _scratch_folder(parent: Path, path: StrPath) -> Iterator[Path]:
    try:
        parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(".partial", ".", parent, ignore_cleanup_errors=True)
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror})", remedy="Choose another place", path=path) from error
    with scratch as folder, writing_to(path):
        yield Path(folder)


def write_text(path: StrPath, text: str) -> None:
    """Write UTF-8 text, whole or not at all."""
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
