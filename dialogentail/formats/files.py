"""The one way to open a user's text file, and the one way to write a file."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from dialogentail.errors import InputError

StrPath = str | os.PathLike[str]


@contextmanager
def open_text(path: StrPath) -> Iterator[TextIO]:
    """Open a text file for reading, whatever its encoding and line ends."""
    try:
        stream = Path(path).open(encoding="utf-8-sig")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", remedy="Check the path", path=path) from error
    with stream:
        yield stream


def read_lines(path: StrPath) -> Iterator[tuple[int, str]]:
    """Each line's number, from 1, and its text without the line end."""
    with open_text(path) as stream:
        for number, line in enumerate(stream, start=1):
            yield number, line.rstrip("\n")


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path beside `path`, moved into place only if the block succeeds."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex[:8]}.partial{target.suffix}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: StrPath, text: str) -> None:
    """Write UTF-8 text, whole or not at all."""
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
