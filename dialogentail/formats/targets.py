"""Checks on where results will go, made before the work that could be lost."""

import os
from collections.abc import Iterable
from pathlib import Path

from dialogentail.errors import InputError


def check_targets(targets: Iterable[str | None], *, inputs: Iterable[str | None]) -> None:
    """Refuse a target that cannot be written, or that would replace an input or another target."""
    taken = {os.path.realpath(Path(name).expanduser()) for name in inputs if name and name != "-"}
    for name in targets:
        if not name or name == "-":
            continue
        path = Path(os.path.realpath(Path(name).expanduser()))
        if str(path) in taken:
            raise InputError("would replace another file of this run", remedy="Choose a new name", path=name)
        if path.is_dir():
            raise InputError("is a folder", remedy="Name a file to write", path=name)
        folder = next(parent for parent in path.parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"cannot be written in {folder}", remedy="Choose another place", path=name)
        taken.add(str(path))
