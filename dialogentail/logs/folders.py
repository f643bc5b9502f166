"""The files that several paths, a folder or a glob stand for."""

import glob
import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

from dialogentail.errors import InputError
from dialogentail.io.files import StrPath, format_suffix

logger = logging.getLogger(__name__)

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".parquet", ".transcript")
_ROTATED = re.compile(r"\.\d+(?=(\.gz)?$)")


def is_many(path: StrPath) -> bool:
    """Whether a path is a folder or a glob. A file that has ``[`` or ``*`` in its name is neither."""
    given = Path(path).expanduser()
    return given.is_dir() or (not given.exists() and any(sign in os.fspath(path) for sign in "*?["))


def expanded(paths: Sequence[StrPath]) -> list[str]:
    """Each file once, in the order given. Those of a folder or a glob go by name, with ``day2`` before ``day10``."""
    files: dict[Path, str] = {}
    for path in map(str, paths):
        for file in _matches(path) if is_many(path) else [path]:
            files.setdefault(Path(file).expanduser().resolve(), file)
    return list(files.values())


def _matches(path: str) -> list[str]:
    given = Path(path).expanduser()
    if not given.is_dir():
        found = sorted(glob.glob(str(given), recursive=True), key=_natural)  # noqa: PTH207 (it may be absolute)
        # With ** the files in a folder are matched themselves.
        folders = [] if "**" in path else [name for name in found if Path(name).is_dir()]
        files = [
            file for name in found for file in (_matches(name) if name in folders else [name] * Path(name).is_file())
        ]
        if not files:
            raise InputError("matches no file", remedy="Check the pattern", path=path)
        return files
    visible = (
        file for file in given.rglob("*") if not any(part.startswith(".") for part in file.relative_to(given).parts)
    )
    names = sorted((str(file) for file in visible if file.is_file()), key=_natural)
    others = [name for name in names if format_suffix(_ROTATED.sub("", name)) not in _SUFFIXES]
    if len(others) == len(names):
        remedy = f"Name files of other kinds with a glob, such as '{given / '*.log'}'"
        raise InputError(f"holds no file that ends in {', '.join(_SUFFIXES)}", remedy=remedy, path=path)
    if others:
        more = f" and {len(others) - 1:,} more" * (len(others) > 1)
        logger.warning(
            "%s: left out %s%s, by the name's ending. A glob takes any file.", path, Path(others[0]).name, more
        )
    return sorted(set(names) - set(others), key=_natural)


def _natural(name: str) -> tuple[list[str | int], str]:
    return [int(piece) if place % 2 else piece for place, piece in enumerate(re.split(r"(\d+)", name))], name
