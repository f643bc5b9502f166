"""Groups token sequences into batches, and prepares the next ones while the device works."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Self, TypeVar

import numpy as np
import torch

from dialogentail.models.transformer.pairs import Tokens

Item = TypeVar("Item")
Prepared = TypeVar("Prepared")

_FIRST_SLICE = 128


@dataclass(frozen=True)
class Batch:
    """Sequences padded on the right to the longest, and the way between that layout and one without padding."""

    runs: list[tuple[int, int]]  # the number and length of the sequences in each run of equal lengths
    ids: torch.Tensor  # (sequences, width)
    type_ids: torch.Tensor  # (sequences, width)
    mask: torch.Tensor  # (sequences, width), True for a real token
    real: torch.Tensor  # (tokens,): each real token's place in the flattened padded layout
    slots: torch.Tensor  # (sequences, width): each place's real token; padding repeats the one before

    @classmethod
    def of(cls, sequences: Sequence[Tokens], padding_id: int, device: torch.device) -> Self:
        # The indices are worked out here because selecting by a mask on a GPU would wait for its queue to empty.
        lengths = np.array([len(sequence.ids) for sequence in sequences])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids, type_ids = np.full(mask.shape, padding_id, np.int64), np.zeros(mask.shape, np.int64)
        ids[mask] = np.fromiter(chain.from_iterable(sequence.ids for sequence in sequences), np.int64)
        type_ids[mask] = np.fromiter(chain.from_iterable(sequence.type_ids for sequence in sequences), np.int64)
        arrays = ids, type_ids, mask, np.flatnonzero(mask), mask.cumsum().reshape(mask.shape) - 1
        tensors = [torch.from_numpy(array).to(device, non_blocking=device.type == "cuda") for array in arrays]
        runs = [(len(list(run)), length) for length, run in groupby(lengths.tolist())]
        return cls(runs, *tensors)

    def pack(self, padded: torch.Tensor) -> torch.Tensor:
        """(sequences, width, features) to (tokens, features)."""
        return padded.flatten(0, 1).index_select(0, self.real)

    def pad(self, packed: torch.Tensor) -> torch.Tensor:
        """(tokens, features) to (sequences, width, features)."""
        return packed.index_select(0, self.slots.flatten()).view(*self.slots.shape, -1)


def batches(longest_first: Sequence[Tokens], token_budget: int) -> Iterator[Sequence[Tokens]]:
    """Runs of sequences that fill at most `token_budget` places once padded, and hold at least one sequence."""
    start = 0
    while start < len(longest_first):
        size = max(token_budget // len(longest_first[start].ids), 1)
        yield longest_first[start : start + size]
        start += size


def prepared_ahead(
    prepare: Callable[[Sequence[Item]], Prepared], items: Sequence[Item], largest: int = 2048
) -> Iterator[Prepared]:
    """`prepare` of one slice of `items` after another, each computed in a thread while the last is being used.

    Slices grow up to `largest` items, so that the device starts soon and later has enough to fill its batches.
    """
    if not items:
        return
    current, start = prepare(items[:_FIRST_SLICE]), _FIRST_SLICE
    with ThreadPoolExecutor(max_workers=1) as thread:
        while start < len(items):
            end = start + min(3 * start, largest)
            upcoming = thread.submit(prepare, items[start:end])
            yield current
            current, start = upcoming.result(), end
    yield current
