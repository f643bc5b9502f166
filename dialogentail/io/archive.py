"""Tar archives, read without letting a member's name, link or size decide what is written where."""

import gzip
import lzma
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from dialogentail.errors import InputError
from dialogentail.io.files import StrPath

MAX_UNPACKED_BYTES = 8 * 2**30

_DAMAGE = (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError)
_BLOCK = 1 << 20


@contextmanager
def open_members(path: StrPath) -> Iterator[Iterator[tuple[str, IO[bytes]]]]:
    """Yield an iterator over each regular file's name and content, in one pass. Links and devices are left out."""
    if not Path(path).is_file():
        raise InputError("no such file", remedy="Check the path", path=path)
    try:
        with tarfile.open(path) as archive:
            yield _regular_files(archive, path)
    except _DAMAGE as error:
        raise InputError("cut off, damaged or not a tar archive", remedy="Copy it again", path=path) from error


@contextmanager
def unpacked(path: StrPath, wanted: Callable[[str], bool]) -> Iterator[dict[str, Path]]:
    """Yield a scratch copy of each wanted member, by name. The copies are numbered, so no name reaches the disk."""
    with tempfile.TemporaryDirectory(prefix="dialogentail-") as scratch:
        copies = {}
        with open_members(path) as members:
            for number, (name, content) in enumerate(members):
                if wanted(name):
                    copies[name] = Path(scratch, str(number))
                    with copies[name].open("wb") as copy:
                        shutil.copyfileobj(content, copy, _BLOCK)
        yield copies


def _regular_files(archive: tarfile.TarFile, path: StrPath) -> Iterator[tuple[str, IO[bytes]]]:
    total = 0
    for member in archive:
        total += tarfile.BLOCKSIZE + member.size
        _check_size(total, path)
        if member.isfile() and (content := archive.extractfile(member)):
            yield str(PurePosixPath(member.name)), content
    # The checksum of a compressed stream comes after tar's own end mark.
    while archive.fileobj and (rest := archive.fileobj.read(_BLOCK)):
        total += len(rest)
        _check_size(total, path)


def _check_size(total: int, path: StrPath) -> None:
    if total > MAX_UNPACKED_BYTES:
        raise InputError(
            f"unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes",
            remedy="Unpack it yourself if you trust it, and name what was inside",
            path=path,
        )
