"""The one check on where results will go, made before the work that could be lost."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from dialogentail.errors import InputError
from dialogentail.io.files import StrPath
from dialogentail.scores.files.writing import score_format


def guard_outputs(
    *outputs: StrPath | None, scores: StrPath | None = None, inputs: Iterable[StrPath | None] = ()
) -> None:
    """Refuse an output that cannot be written, or that would replace an input or another output.

    `scores` is the output that will be a score file. ``-`` is stdout among the outputs, and stdin among the inputs.
    """
    read = {_identity(name) for name in inputs if name} - {None}
    written = set()
    for name in (scores, *outputs):
        if not name or name == "-":
            continue
        path, identity = Path(os.path.realpath(Path(name).expanduser())), _identity(name)
        if identity in read:
            raise InputError("would replace an input of this run", remedy="Choose a new name", path=name)
        if (identity or path) in written:
            raise InputError("would replace another file of this run", remedy="Choose a new name", path=name)
        if path.is_dir():
            raise InputError("is a folder", remedy="Name a file to write", path=name)
        folder = next(parent for parent in path.parents if parent.exists())
        if not (path.is_char_device() or (folder.is_dir() and os.access(folder, os.W_OK))):
            raise InputError(f"cannot be written in {folder}", remedy="Choose another place", path=name)
        written.add(identity or path)
    if scores and scores != "-":
        score_format(Path(scores))


def _identity(name: StrPath) -> tuple[int, int] | None:
    """What all names of a regular file share: a link, another spelling, or a shell's ``< file``."""
    with suppress(OSError, ValueError, AttributeError):  # stdin may be closed, or no file at all
        status = os.fstat(sys.stdin.fileno()) if name == "-" else Path(name).expanduser().stat()
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return None
