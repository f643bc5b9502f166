"""ESIM's inputs: ELMo's mixed layers, a table of word vectors, or both side by side."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dialogentail.models.allennlp.config import ElmoConfig, EmbeddingConfig, EsimConfig, WordIndexer
from dialogentail.models.allennlp.elmo.bilm import BiLm
from dialogentail.models.allennlp.vocabulary import UNKNOWN

Tokens = tuple[str, ...]


class ScalarMix(nn.Module):
    def __init__(self, layers: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(1))
        self.scalar_parameters = nn.ParameterList(nn.Parameter(torch.zeros(1)) for _ in range(layers))

    def forward(self, layers: Tensor) -> Tensor:
        weights = torch.cat(list(self.scalar_parameters)).softmax(dim=0)
        return self.gamma * (weights[:, None, None] * layers).sum(dim=0)


class ElmoTokens(nn.Module):
    def __init__(self, config: ElmoConfig, bilm: BiLm) -> None:
        super().__init__()
        size, mix = 2 * bilm.options.lstm.projection_dim, ScalarMix(bilm.options.lstm.n_layers + 1)
        self._elmo = nn.ModuleDict({"_elmo_lstm": bilm.requires_grad_(config.requires_grad), "scalar_mix_0": mix})
        self._dropout = nn.Dropout(config.dropout)
        self._projection = nn.Linear(size, config.projection_dim) if config.projection_dim else nn.Identity()
        self.output_size = config.projection_dim or size

    def forward(self, premises: Sequence[Tokens], hypotheses: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        bilm, mix = self._elmo["_elmo_lstm"], self._elmo["scalar_mix_0"]
        # Several replies usually answer one history, which need be read only once.
        distinct: dict[Tokens, int] = {}
        rows = [distinct.setdefault(premise, len(distinct)) for premise in premises]
        premise_layers, states = bilm(list(distinct))
        # AllenNLP's ELMo keeps its state between calls, so its models learned to read a hypothesis from there.
        hypothesis_layers, _ = bilm(hypotheses, states[rows])
        mixed = mix(premise_layers).split([len(premise) for premise in distinct])
        return self._finish(torch.cat([mixed[row] for row in rows])), self._finish(mix(hypothesis_layers))

    def _finish(self, vectors: Tensor) -> Tensor:
        finished: Tensor = self._projection(self._dropout(vectors))
        return finished


class WordTokens(nn.Module):
    def __init__(self, config: EmbeddingConfig, indexer: WordIndexer, words: Sequence[str]) -> None:
        super().__init__()
        size = config.embedding_dim
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(len(words), size)), config.trainable)
        self._projection = nn.Linear(size, config.projection_dim) if config.projection_dim else nn.Identity()
        self._rows = {word: row for row, word in enumerate(words)}
        self._lowercase = indexer.lowercase_tokens
        self.output_size = config.projection_dim or size

    def forward(self, premises: Sequence[Tokens], hypotheses: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        return self._look_up(premises), self._look_up(hypotheses)

    def _look_up(self, texts: Sequence[Tokens]) -> Tensor:
        unknown = self._rows[UNKNOWN]
        rows = [self._rows.get(word.lower() if self._lowercase else word, unknown) for text in texts for word in text]
        vectors: Tensor = self._projection(F.embedding(torch.tensor(rows, device=self.weight.device), self.weight))
        return vectors


class PairEmbedder(nn.Module):
    """Gives the premises' token vectors end to end, and the hypotheses'."""

    def __init__(self, config: EsimConfig, words: Sequence[str], bilm: BiLm | None) -> None:
        super().__init__()
        self.output_size = 0
        for key, settings in sorted(config.model.text_field_embedder.token_embedders.items()):
            embedder: ElmoTokens | WordTokens
            if isinstance(settings, ElmoConfig):
                assert bilm is not None
                embedder = ElmoTokens(settings, bilm)
            else:
                assert config.word_indexer is not None
                embedder = WordTokens(settings, config.word_indexer, words)
            self.add_module(f"token_embedder_{key}", embedder)
            self.output_size += embedder.output_size

    def forward(self, premises: Sequence[Tokens], hypotheses: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        of_premises, of_hypotheses = zip(*(embedder(premises, hypotheses) for embedder in self.children()), strict=True)
        return torch.cat(of_premises, dim=-1), torch.cat(of_hypotheses, dim=-1)
