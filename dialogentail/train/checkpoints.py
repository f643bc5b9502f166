"""The state of an unfinished run, in one file that a kill cannot leave half-written."""

import os
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from dialogentail.errors import InputError, newer_format
from dialogentail.formats.files import atomic_path

_FORMAT_VERSION = 1


def save_checkpoint(path: Path, state: Mapping[str, Any]) -> None:
    """Replace the checkpoint at `path`. `state` may hold tensors and plain Python values, but no NumPy ones."""
    with atomic_path(path) as scratch, scratch.open("wb") as stream:
        torch.save({"format_version": _FORMAT_VERSION, **state}, stream)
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
    if (version := state.pop("format_version")) > _FORMAT_VERSION:
        raise newer_format("a checkpoint", version, _FORMAT_VERSION, path)
    return state
