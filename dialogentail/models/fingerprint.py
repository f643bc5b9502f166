"""How a signature names the model that a score came from: by a hash of its files, and by its precision."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from dialogentail.errors import InputError
from dialogentail.io.files import cache_dir, private_cache_dir, write_text

_REMEMBER_FROM_BYTES = 64 * 2**20
_DIGITS = 16


def fingerprint(path: Path, patterns: Iterable[str] = ("**/*",)) -> str:
    """A hash of a file's content, or of the names and contents of a folder's files that match `patterns`."""
    if not path.exists():
        raise InputError("there is no such file or folder", remedy="Check the path", path=path)
    if not path.is_dir():
        return _file_hash(path)
    files = sorted({file for pattern in patterns for file in path.glob(pattern) if file.is_file()})
    return _text_hash("\n".join(f"{file.relative_to(path).as_posix()} {_file_hash(file)}" for file in files))


def identify(path: Path, patterns: Iterable[str] = ("**/*",)) -> str:
    """The same wherever the file or folder lies and whatever its name, and different once it is edited."""
    return f"local@{fingerprint(path, patterns)}"


def _file_hash(path: Path) -> str:
    status = path.stat()
    if status.st_size < _REMEMBER_FROM_BYTES:
        return _read_and_hash(path)
    # Hashing gigabytes takes seconds. Every edit moves ctime, even one that restores the modification time.
    state = f"{path.resolve()!r} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    note = cache_dir() / "hashes" / _text_hash(state)
    with suppress(OSError, ValueError):
        if len(remembered := note.read_text(encoding="ascii")) == _DIGITS:
            return remembered
    digest = _read_and_hash(path)
    with suppress(OSError, InputError):
        private_cache_dir("hashes")
        write_text(note, digest)
    return digest


def _read_and_hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:_DIGITS]


def _text_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:_DIGITS]


def precision_setting(fast: bool) -> dict[str, str]:
    """What a signature says of ``--fast``, under which the same model gives slightly different scores."""
    return {"precision": "fast"} if fast else {}
