"""Vectors from the last layer of a sentence-transformers or plain transformer checkpoint."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from dialogentail.errors import InputError
from dialogentail.models.transformer.batching import prepared_ahead
from dialogentail.models.transformer.checkpoint import Checkpoint
from dialogentail.models.transformer.encoder import Encoder
from dialogentail.models.transformer.loading import load_encoder
from dialogentail.models.transformer.pairs import Tokens

_TEXTS_HELD_AT_ONCE = 256


@dataclass(frozen=True)
class _Text:
    windows: list[Tokens]
    counts: np.ndarray  # For each token of the windows, whether it is part of a known word.
    words: np.ndarray  # For each token that counts, its word's number.


class TransformerEmbedder:
    """A sentence is the mean of its word pieces, and so is a word. A text too long for the model is read in windows."""

    def __init__(self, checkpoint: Checkpoint, device: str = "auto", fast: bool = False) -> None:
        pretrained = load_encoder(checkpoint)
        self._tokenizer = pretrained.tokenizer
        if not self._tokenizer.is_fast:
            cause = "its tokenizer does not tell where words begin"
            raise InputError(cause, remedy="Name a checkpoint that has a tokenizer.json", path=checkpoint.source)
        sample = self._tokenizer("a", return_special_tokens_mask=True)
        text = np.flatnonzero(np.equal(sample["special_tokens_mask"], 0))
        self._before, self._after = sample["input_ids"][: text[0]], sample["input_ids"][text[-1] + 1 :]
        # XLNet and Funnel give their classification token a segment of its own.
        types = tuple(sample.get("token_type_ids", [0] * len(sample["input_ids"])))
        self._types = types[: text[0]], types[text[0]], types[text[-1] + 1 :]
        self._room = pretrained.max_length - len(self._before) - len(self._after)
        self._uncounted = set(self._tokenizer.all_special_ids)
        self._nothing = np.empty((0, pretrained.model.config.hidden_size), np.float32)
        self._encoder = Encoder(pretrained.model, device, fast)

    def embed_sentences(self, texts: Sequence[str]) -> list[np.ndarray | None]:
        return [pieces.mean(axis=0) if len(pieces) else None for pieces, _ in self._pieces(texts)]

    def embed_words(self, texts: Sequence[str]) -> list[np.ndarray]:
        vectors = []
        for pieces, words in self._pieces(texts):
            _, starts, sizes = np.unique(words, return_index=True, return_counts=True)
            vectors.append(np.add.reduceat(pieces, starts) / sizes[:, None].astype(np.float32))
        return vectors

    def _pieces(self, texts: Sequence[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each text, the states of the tokens that count and the word that each belongs to."""
        for prepared in prepared_ahead(self._tokenize, texts, largest=_TEXTS_HELD_AT_ONCE):
            states = iter(self._encoder.token_states([window for text in prepared for window in text.windows]))
            for text in prepared:
                yield np.concatenate([self._nothing, *islice(states, len(text.windows))])[text.counts], text.words

    def _tokenize(self, texts: Sequence[str]) -> list[_Text]:
        encoded = self._tokenizer(list(texts), add_special_tokens=False, verbose=False)
        return [self._split(ids, encoded.word_ids(index)) for index, ids in enumerate(encoded["input_ids"])]

    def _split(self, ids: list[int], words: list[int | None]) -> _Text:
        # Windows of equal size, so that the last is not a few words without their context.
        size = math.ceil(len(ids) / math.ceil(len(ids) / self._room)) if ids else 1
        windows = [(*self._before, *ids[start : start + size], *self._after) for start in range(0, len(ids), size)]
        before, within, after = self._types
        return _Text(
            [Tokens(window, (*before, *[within] * (len(window) - len(before + after)), *after)) for window in windows],
            np.array([token not in self._uncounted for window in windows for token in window], bool),
            np.array([word for word, token in zip(words, ids, strict=True) if token not in self._uncounted], np.int64),
        )
