"""ELMo's context-free word encoder: convolutions over a word's bytes, then highway layers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from dialogentail.models.allennlp.elmo_options import ElmoOptions

SENTENCE_START, SENTENCE_END = "<S>", "</S>"
N_CHARACTERS = 262

_MARKERS = {SENTENCE_START: 256, SENTENCE_END: 257}
_WORD_START, _WORD_END, _PADDING = 258, 259, 260
_WORD_LENGTH = 50
# At full size a word's widest feature map takes 180 kB, and its encoding 2 kB.
_WORDS_AT_ONCE = 128
_WORDS_REMEMBERED = 50_000


def character_ids(word: str) -> list[int]:
    """The word's first 48 bytes, marked and padded. Each is shifted by one, as row 0 is AllenNLP's padding."""
    body = [_MARKERS[word]] if word in _MARKERS else word.encode("utf-8", "ignore")[: _WORD_LENGTH - 2]
    padding = [_PADDING] * (_WORD_LENGTH - 2 - len(body))
    return [character + 1 for character in (_WORD_START, *body, _WORD_END, *padding)]


class Highways(nn.Module):
    def __init__(self, size: int, count: int) -> None:
        super().__init__()
        self._layers = nn.ModuleList(nn.Linear(size, 2 * size) for _ in range(count))

    def forward(self, features: Tensor) -> Tensor:
        for layer in self._layers:
            transformed, keep = layer(features).chunk(2, dim=-1)
            features = torch.lerp(transformed.relu(), features, keep.sigmoid())
        return features


class CharacterEncoder(nn.Module):
    """Words to vectors. While the weights are frozen, a word is encoded once and remembered."""

    def __init__(self, options: ElmoOptions) -> None:
        super().__init__()
        cnn = options.char_cnn
        self._char_embedding_weights = nn.Parameter(torch.zeros(N_CHARACTERS, cnn.embedding.dim))
        self._convolutions = [nn.Conv1d(cnn.embedding.dim, count, width) for width, count in cnn.filters]
        for index, convolution in enumerate(self._convolutions):
            self.add_module(f"char_conv_{index}", convolution)
        self._activation = torch.relu if cnn.activation == "relu" else torch.tanh
        self._highways = Highways(cnn.n_filters, cnn.n_highway)
        self._projection = nn.Linear(cnn.n_filters, options.lstm.projection_dim)
        self._remembered: dict[str, Tensor] = {}

    def forward(self, words: Sequence[str]) -> Tensor:
        """Distinct words to (words, projection)."""
        if self._char_embedding_weights.requires_grad:
            return self._encode(words)
        if len(self._remembered) > _WORDS_REMEMBERED:
            self._remembered.clear()
        if new := [word for word in words if word not in self._remembered]:
            self._remembered.update(zip(new, self._encode(new), strict=True))
        return torch.stack([self._remembered[word] for word in words])

    def _encode(self, words: Sequence[str]) -> Tensor:
        ids = torch.tensor([character_ids(word) for word in words], device=self._char_embedding_weights.device)
        features = torch.cat([self._convolve(chunk) for chunk in ids.split(_WORDS_AT_ONCE)])
        encoded: Tensor = self._projection(self._highways(self._activation(features)))
        return encoded

    def _convolve(self, ids: Tensor) -> Tensor:
        characters = self._char_embedding_weights[ids].transpose(1, 2)  # (words, embedding, 50)
        return torch.cat([convolution(characters).amax(dim=-1) for convolution in self._convolutions], dim=-1)
