"""Runs any loaded transformer over token ids, in as little time as the device allows."""

import logging
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from torch.nn.attention import sdpa_kernel

from dialogentail.errors import InputError
from dialogentail.models.device import ATTENTION_KERNELS, pick_device
from dialogentail.models.transformer.batching import Batch, batches
from dialogentail.models.transformer.checkpoint import SENSITIVE_TO_PADDING
from dialogentail.models.transformer.packed import PackedEncoder, can_pack, fast_dtype
from dialogentail.models.transformer.pairs import Tokens

if TYPE_CHECKING:
    from transformers import PreTrainedConfig

logger = logging.getLogger(__name__)

# A CPU is quickest while a batch's activations stay in its cache; a GPU needs large batches to be kept busy.
_TOKEN_BUDGETS = {"cpu": 1024, "mps": 8192, "cuda": 32768}
# In logits: about the size of what int8 does to the gap between two labels.
_CLOSE_CALL = 0.12


class Encoder:
    """Takes over a loaded model, for inference only. Results are float32, in the order of the input.

    Each distinct sequence is computed once, in batches of similar length.
    """

    def __init__(self, model: Any, device: str = "auto", fast: bool = False) -> None:
        self._device = pick_device(device)
        self._model: Any = model.eval().requires_grad_(False)
        self._model.to(self._device)
        dtype = fast_dtype(self._device) if fast else torch.float32
        self._packed = PackedEncoder(model, dtype) if can_pack(model) else None
        if not self._packed:
            dtype = _dtype_for_any_architecture(dtype, self._device)
        if fast and dtype == torch.float32:
            logger.info("--fast has no quicker way to run %s on this %s.", model.config.model_type, self._device.type)
        self.dtype = dtype
        self._needs_calibration = dtype == torch.int8
        self._padding_id: int | None = getattr(model.config, "pad_token_id", None)
        # A classifier that has no padding token, such as GPT-2, takes one sequence at a time.
        self._token_budget = 1 if self._padding_id is None else _TOKEN_BUDGETS[self._device.type]

    def logits(self, sequences: Sequence[Tokens]) -> np.ndarray:
        """(sequences, labels), from a sequence classifier."""
        labels = self._model.config.num_labels
        logits = self._row_each(partial(self._logits, self._packed), sequences, labels)
        if self.dtype == torch.int8 and labels > 1:
            # Rounding may swap two labels that are nearly level, so those few rows are done again exactly.
            ranked = np.sort(logits)
            close = np.flatnonzero(ranked[:, -1] - ranked[:, -2] < _CLOSE_CALL).tolist()
            logits[close] = self._row_each(partial(self._logits, self._exact), [sequences[i] for i in close], labels)
        return logits

    def first_token_states(self, sequences: Sequence[Tokens]) -> np.ndarray:
        """(sequences, hidden): the last layer's state of each first token, before any pooler."""
        return self._row_each(self._first_token_states, sequences, self._model.config.hidden_size)

    def layer_means(self, sequences: Sequence[Tokens], layers: list[int]) -> np.ndarray:
        """(sequences, layers * hidden): the mean state after each of `layers`, from 0, of a model that `can_pack`."""
        packed = cast(PackedEncoder, self._packed)
        size = len(layers) * self._model.config.hidden_size
        return self._row_each(lambda batch: packed.layer_means(batch)[:, layers].flatten(1), sequences, size)

    def token_states(self, sequences: Sequence[Tokens]) -> list[np.ndarray]:
        """(tokens, hidden) for each sequence: the last layer's states."""
        if not sequences:
            return []
        distinct, order = _distinct_longest_first(sequences)
        ends = np.cumsum([len(sequence.ids) for sequence in distinct])
        states = np.split(self._run(self._token_states, distinct), ends[:-1])
        return [states[index] for index in order]

    def _row_each(self, forward: Callable[[Batch], torch.Tensor], sequences: Sequence[Tokens], size: int) -> np.ndarray:
        if not sequences:
            return np.empty((0, size), np.float32)
        distinct, order = _distinct_longest_first(sequences)
        return self._run(forward, distinct)[order]

    def _run(self, forward: Callable[[Batch], torch.Tensor], longest_first: Sequence[Tokens]) -> np.ndarray:
        if self._needs_calibration:
            self._needs_calibration = False
            self._run(self._token_states, _calibration_sample(longest_first[0], self._model.config))
        while True:
            try:
                with torch.inference_mode(), sdpa_kernel(ATTENTION_KERNELS):
                    # Nothing is read back until the end, so a GPU works on one batch while the next is built.
                    outputs = [
                        forward(Batch.of(batch, self._padding_id or 0, self._device))
                        for group in self._groups(longest_first)
                        for batch in batches(group, self._token_budget)
                    ]
                    return torch.cat([output.float().cpu() for output in outputs]).numpy()
            except RuntimeError as error:
                if "out of memory" not in str(error):  # MPS does not raise torch.OutOfMemoryError.
                    raise
                if self._token_budget < 2 * len(longest_first[0].ids):
                    raise InputError(
                        f"{self._device} runs out of memory even for the smallest batch",
                        remedy="Free its memory, or use --device cpu",
                    ) from error
            self._token_budget //= 2
            logger.info("%s ran out of memory: going on with batches of %d tokens.", self._device, self._token_budget)

    def _groups(self, longest_first: Sequence[Tokens]) -> list[Sequence[Tokens]]:
        """The sequences that may share a batch: all or, where padding would change the result, those of one length."""
        if self._model.config.model_type not in SENSITIVE_TO_PADDING:
            return [longest_first]
        return [list(group) for _, group in groupby(longest_first, key=lambda sequence: len(sequence.ids))]

    @cached_property
    def _exact(self) -> PackedEncoder:
        return PackedEncoder(self._model, torch.float32)

    def _logits(self, packed: PackedEncoder | None, batch: Batch) -> torch.Tensor:
        if not packed:
            return cast(torch.Tensor, self._call(self._model, batch).logits)
        states = packed.first_token_states(batch)[:, None]
        pooler = self._model.base_model.pooler  # BERT has one; RoBERTa's head does its own pooling.
        return cast(torch.Tensor, self._model.classifier(pooler(states) if pooler else states))

    def _first_token_states(self, batch: Batch) -> torch.Tensor:
        if self._packed:
            return self._packed.first_token_states(batch)
        return self._padded_states(batch)[:, 0].clone()

    def _token_states(self, batch: Batch) -> torch.Tensor:
        return self._packed.token_states(batch) if self._packed else batch.pack(self._padded_states(batch))

    def _padded_states(self, batch: Batch) -> torch.Tensor:
        network = self._model.get_encoder() if self._model.config.is_encoder_decoder else self._model.base_model
        states: torch.Tensor = self._call(network, batch).last_hidden_state
        return states

    def _call(self, network: torch.nn.Module, batch: Batch) -> Any:
        # Models without segments reject the argument; those with them take zeros as the default.
        segments = {"token_type_ids": batch.type_ids} if batch.type_ids.any() else {}
        with nullcontext() if self.dtype == torch.float32 else torch.autocast(self._device.type, self.dtype):
            return network(input_ids=batch.ids, attention_mask=batch.mask.long(), **segments)


def _dtype_for_any_architecture(dtype: torch.dtype, device: torch.device) -> torch.dtype:
    """Of the lower precisions only bfloat16 is safe unseen: T5, for one, overflows float16."""
    if dtype == torch.float16 and device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0):
        return torch.bfloat16
    return dtype if dtype == torch.bfloat16 else torch.float32


def _calibration_sample(any_input: Tokens, config: "PreTrainedConfig") -> list[Tokens]:
    """Common words at random, between the special tokens that every input starts and ends with.

    The user's own rows would do as well, but each score would then depend on which rows came first.
    """
    start, end = any_input.ids[0], any_input.ids[-1]
    half = min(15, config.max_position_embeddings // 4)
    types = (0,) * (half + 2) + (min(config.type_vocab_size - 1, 1),) * (half + 1)
    words = np.random.RandomState(0).randint(config.vocab_size // 16, config.vocab_size // 8 + 1, (8, 2, half))
    return [Tokens((start, *first, end, *second, end), types) for first, second in words.tolist()]


def _distinct_longest_first(sequences: Sequence[Tokens]) -> tuple[list[Tokens], list[int]]:
    """The distinct sequences, and where among them each of `sequences` is."""
    distinct = sorted(dict.fromkeys(sequences), key=lambda sequence: -len(sequence.ids))
    place = {sequence: index for index, sequence in enumerate(distinct)}
    return distinct, [place[sequence] for sequence in sequences]
