"""Which pairs a run reads, and their token ids, held flat so that a million of them take little memory."""

import hashlib
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm
from transformers import PreTrainedTokenizerBase

from dialogentail.datasets.published import inferconvai
from dialogentail.dialogue import LABELS, NliPair
from dialogentail.errors import InputError
from dialogentail.logs.nli import read_nli_pairs
from dialogentail.models.transformer.pairs import PairTokenizer


@dataclass(frozen=True)
class Source:
    """One split of a file or archive, or of InferConvAI where there is no `path`."""

    path: str | None
    split: str

    def __str__(self) -> str:
        return self.path or f"InferConvAI {self.split}"

    def read(self) -> list[NliPair]:
        pairs = read_nli_pairs(self.path or inferconvai(self.split), self.split)
        if not pairs:
            raise InputError("holds no labelled pairs", remedy="Name a file of entailment pairs", path=str(self))
        return pairs


def validation_source(train_dataset: str | None, eval_dataset: str | None, *, required: bool) -> Source | None:
    """The pairs named, or else those that come with the training pairs; InferConvAI's only if some are `required`."""
    if eval_dataset:
        return Source(eval_dataset, "validation")
    if train_dataset and train_dataset.lower().endswith((".tar", ".tar.gz", ".tgz")):
        return Source(train_dataset, "validation")
    return Source(None, "validation") if required or not train_dataset else None


_CHUNK_PAIRS = 20_000


class TokenizedPairs:
    """Pairs encoded exactly as the ``entailment`` metric will encode them, the oldest history cut first."""

    def __init__(self, pairs: Sequence[NliPair], tokenizer: PreTrainedTokenizerBase, max_length: int) -> None:
        if tokenizer.pad_token_id is None:
            cause = "its tokenizer has no padding token"
            raise InputError(cause, remedy="Name an encoder, such as a BERT or RoBERTa", path=tokenizer.name_or_path)
        self._tokenizer = tokenizer
        encoder = PairTokenizer(tokenizer, max_length)
        ids, types, lengths, self.truncated = [], [], [], 0
        for start in tqdm(range(0, len(pairs), _CHUNK_PAIRS), "Tokenizing", leave=False, disable=None, delay=2):
            chunk = encoder.encode([([pair.premise], pair.hypothesis) for pair in pairs[start : start + _CHUNK_PAIRS]])
            ids.append(_flat((tokens.ids for tokens in chunk), np.int32))
            types.append(_flat((tokens.type_ids for tokens in chunk), np.int8))
            lengths += [len(tokens.ids) for tokens in chunk]
            self.truncated += sum(tokens.truncated for tokens in chunk)
        self._ids, self._types = np.concatenate(ids), np.concatenate(types)
        self.lengths = np.array(lengths, dtype=np.int64)
        self.labels = np.array([LABELS.index(pair.label) for pair in pairs], dtype=np.int64)
        self._starts = np.cumsum(self.lengths) - self.lengths

    def __len__(self) -> int:
        return len(self.labels)

    def digest(self) -> str:
        """Changes with any token or label, and not with the file's name or layout."""
        digest = hashlib.sha256()
        for array in (self._ids, self.lengths, self.labels):
            digest.update(array.data)
        return digest.hexdigest()[:16]

    def width(self, rows: NDArray[np.intp]) -> int:
        """The length that a batch is padded to."""
        return int(self.lengths[rows].max())

    def padded(self, rows: NDArray[np.intp]) -> dict[str, NDArray[np.int64]]:
        """A model's inputs for `rows`, each of shape (rows, width)."""
        lengths, width = self.lengths[rows, None], self.width(rows)
        positions = np.arange(width) - (width - lengths if self._tokenizer.padding_side == "left" else 0)
        is_token = (positions >= 0) & (positions < lengths)
        places = np.where(is_token, self._starts[rows, None] + positions, 0)
        inputs = {
            "input_ids": np.where(is_token, self._ids[places], self._tokenizer.pad_token_id),
            "attention_mask": is_token,
        }
        if "token_type_ids" in self._tokenizer.model_input_names:
            inputs["token_type_ids"] = np.where(is_token, self._types[places], self._tokenizer.pad_token_type_id)
        return {name: array.astype(np.int64) for name, array in inputs.items()}


def _flat(sequences: Iterable[Sequence[int]], dtype: type[np.integer]) -> NDArray[np.integer]:
    return np.fromiter(itertools.chain.from_iterable(sequences), dtype)
