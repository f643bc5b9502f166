"""Keeps what the frozen networks computed on disk, so that a run that is killed loses under a minute of it."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from dialogentail.io.files import atomic_path

logger = logging.getLogger(__name__)

Item = TypeVar("Item")


class Stored(Generic[Item]):
    """`compute`, which gives an array for each item, kept in `folder` in half precision by the item's ``repr``."""

    def __init__(self, compute: Callable[[Sequence[Item]], np.ndarray], folder: Path, shard_size: int) -> None:
        self._compute, self._folder, self._shard_size = compute, folder, shard_size
        self._rows: dict[bytes, np.ndarray] = {}
        for path in sorted(folder.glob("*.npz")):
            with np.load(path) as shard:
                self._rows |= zip(map(bytes, shard["keys"]), shard["rows"], strict=True)

    def __call__(self, items: Sequence[Item]) -> np.ndarray:
        keys = [hashlib.blake2b(ascii(item).encode(), digest_size=12).digest() for item in items]
        missing = {key: item for key, item in zip(keys, items, strict=True) if key not in self._rows}
        # Items of one length are computed together, with little padding.
        waiting = sorted(missing, key=lambda key: len(str(missing[key])))
        for start in range(0, len(waiting), self._shard_size):
            logger.info("%s: %s of %s done.", self._folder.name, f"{start:,}", f"{len(waiting):,}")
            shard = waiting[start : start + self._shard_size]
            self._keep(shard, self._compute([missing[key] for key in shard]).astype(np.float16))
        return np.array([self._rows[key] for key in keys], np.float32)

    def _keep(self, keys: list[bytes], rows: np.ndarray) -> None:
        with atomic_path(self._folder / f"{keys[0].hex()}.npz") as scratch, scratch.open("wb") as stream:
            np.savez(stream, keys=np.frombuffer(b"".join(keys), np.uint8).reshape(len(keys), -1), rows=rows)
        self._rows |= zip(keys, rows, strict=True)
