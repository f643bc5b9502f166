"""What the trainers share about a run: its folder, the lock on it, and the checkpoint that it resumes from.

A *recipe* is all that decides a run's weights, such as its settings and a digest of its data. A checkpoint records
it, so that no run is ever resumed as another.
"""

import os
import pickle
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import torch
from filelock import FileLock, Timeout

from dialogentail.errors import InputError, newer_format
from dialogentail.io.files import atomic_path

Recipe = Mapping[str, Any]

_CHECKPOINT_VERSION = 1


class RunFolder:
    """Where one run writes. Files that its trainer does not name are the user's, and are never touched."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise InputError("is a file", remedy="Name a folder to write", path=path)
        self.path = path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. The system frees the lock of a run that is killed."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout as error:
            raise InputError("is in use by another run", remedy="Choose another folder", path=self.path) from error
        with lock:
            yield

    def files(self, patterns: Iterable[str]) -> list[Path]:
        return [file for pattern in patterns for file in self.path.glob(pattern)]

    def remove(self, patterns: Iterable[str]) -> None:
        for file in self.files(patterns):
            file.unlink()


class ResumableFolder(RunFolder):
    """Holds the state of an unfinished run in one file, which a kill cannot leave half-written."""

    checkpoint_name: ClassVar[str]
    resume_flag: ClassVar[str]

    @property
    def checkpoint(self) -> Path:
        return self.path / self.checkpoint_name

    def save_state(self, recipe: Recipe, state: Mapping[str, Any]) -> None:
        save_checkpoint(self.checkpoint, {"recipe": recipe, **state})

    def saved_state(self, recipe: Recipe) -> dict[str, Any] | None:
        """The checkpoint, if there is one. It must be of `recipe`."""
        if not self.checkpoint.exists():
            return None
        state = load_checkpoint(self.checkpoint)
        began = state.get("recipe", {})
        if changed := [key for key in {**began, **recipe} if began.get(key) != recipe.get(key)]:
            changes = "; ".join(f"{key} {began.get(key, 'unset')}, not {recipe.get(key, 'unset')}" for key in changed)
            remedy = f"Repeat its settings and data, or start anew with --overwrite in place of {self.resume_flag}"
            raise InputError(f"the run there has {changes}", remedy=remedy, path=self.path)
        return state


def save_checkpoint(path: Path, state: Mapping[str, Any]) -> None:
    """Replace the checkpoint at `path`. `state` may hold tensors and plain Python values, but no NumPy ones."""
    with atomic_path(path) as scratch, scratch.open("wb") as stream:
        torch.save({"format_version": _CHECKPOINT_VERSION, **state}, stream)
        # On disk before the rename, or a power cut could lose the old checkpoint and the new.
        stream.flush()
        os.fsync(stream.fileno())


def load_checkpoint(path: Path) -> dict[str, Any]:
    """Read what `save_checkpoint` wrote, onto the CPU, running no pickled code."""
    damaged = InputError("is damaged, or is not a training checkpoint", remedy="Start anew with --overwrite", path=path)
    with path.open("rb") as stream:
        try:
            state = torch.load(stream, map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, OSError, ValueError) as error:
            raise damaged from error
    if not isinstance(state, dict) or not isinstance(state.get("format_version"), int):
        raise damaged
    if (version := state.pop("format_version")) > _CHECKPOINT_VERSION:
        raise newer_format("a checkpoint", version, _CHECKPOINT_VERSION, path)
    return state
