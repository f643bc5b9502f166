"""Batches of similar length, so that little of each is padding."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Sorting a pool at a time, not the whole set, gives each example new neighbours in each epoch.
_BATCHES_PER_POOL = 50


def length_grouped_batches(lengths: ArrayLike, batch_size: int, *, seed: int, epoch: int) -> list[NDArray[np.intp]]:
    """One epoch: every index once, in ``ceil(n / batch_size)`` batches in random order.

    The result depends on the arguments alone, so a resumed run finds its place by counting batches.
    """
    lengths = np.asarray(lengths)
    random = np.random.default_rng([seed, epoch])
    batches: list[NDArray[np.intp]] = []
    for pool in _cut(random.permutation(len(lengths)), batch_size * _BATCHES_PER_POOL):
        batches += _cut(pool[np.argsort(lengths[pool], kind="stable")], batch_size)
    return [batches[index] for index in random.permutation(len(batches))]


def longest_first_batches(lengths: ArrayLike, batch_size: int) -> list[NDArray[np.intp]]:
    """Batches for evaluation. The longest comes first, so that a lack of memory shows at once."""
    return _cut(np.argsort(lengths, kind="stable")[::-1].copy(), batch_size)


def _cut(indices: NDArray[np.intp], size: int) -> list[NDArray[np.intp]]:
    return [indices[start : start + size] for start in range(0, len(indices), size)]
