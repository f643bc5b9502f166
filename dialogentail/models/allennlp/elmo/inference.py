"""How ELMo, and ESIM above it, are run to score: in batches of bounded size, at full precision."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import torch

MAX_TOKENS = 512
"""The most tokens read of one text. AllenNLP has no limit, but time and memory must have one."""

# At full size the LSTM's input product takes 64 kB a token.
_TOKENS_PER_BATCH = 4096

T = TypeVar("T")


def token_batches(lengths: dict[T, int]) -> Iterator[Sequence[T]]:
    """The keys, in their order, in batches of a bounded number of tokens, padding included."""
    batch: list[T] = []
    longest = 0
    for item, length in lengths.items():
        if batch and (len(batch) + 1) * max(longest, length) > _TOKENS_PER_BATCH:
            yield batch
            batch, longest = [], 0
        batch.append(item)
        longest = max(longest, length)
    if batch:
        yield batch


@contextmanager
def exact_inference() -> Iterator[None]:
    """cuDNN would round convolutions and LSTMs to TF32, and a GPU's scores would differ from a CPU's."""
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield
