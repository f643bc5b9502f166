"""ESIM (Chen et al. 2017) in plain torch: its inputs, the network, its weights, and an archive as an entailment model.

Attribute names are AllenNLP's, so that weights move between the two as they are.
"""

import warnings
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from dialogentail.dialogue import LABELS
from dialogentail.errors import InputError
from dialogentail.io.files import StrPath, atomic_path
from dialogentail.models.allennlp.archive import UNKNOWN, WEIGHTS_FILE, Vocabulary, open_archive
from dialogentail.models.allennlp.config import (
    Activation,
    ElmoConfig,
    EmbeddingConfig,
    EsimConfig,
    FeedForwardConfig,
    LstmConfig,
    WordIndexer,
)
from dialogentail.models.allennlp.elmo import MAX_TOKENS, BiLm, exact_inference, token_batches
from dialogentail.models.device import pick_device
from dialogentail.models.nli import Pair
from dialogentail.text import tokenize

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


_ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "linear": lambda values: values,
    "relu": torch.relu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "elu": F.elu,
    "gelu": F.gelu,
    "leaky_relu": F.leaky_relu,
}


class FeedForward(nn.Module):
    def __init__(self, config: FeedForwardConfig) -> None:
        super().__init__()
        self.config = config
        sizes = pairwise([config.input_dim, *config.hidden_dims])
        self._linear_layers = nn.ModuleList(nn.Linear(inputs, outputs) for inputs, outputs in sizes)

    def forward(self, values: Tensor) -> Tensor:
        for layer, name, dropout in zip(self._linear_layers, self.config.activations, self.config.dropout, strict=True):
            values = F.dropout(_ACTIVATIONS[name](layer(values)), dropout, self.training)
        return values


class Encoder(nn.Module):
    """An LSTM over padded texts; its output is zero at the padding."""

    def __init__(self, config: LstmConfig, input_dropout: float) -> None:
        super().__init__()
        self._module = nn.LSTM(**config.model_dump(exclude={"type"}), batch_first=True)
        self._input_dropout = nn.Dropout(input_dropout)

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        # Variational dropout: one mask for all the tokens of a text.
        inputs = inputs * self._input_dropout(torch.ones_like(inputs[:, :1]))
        outputs, _ = self._module(pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False))
        return pad_packed_sequence(outputs, batch_first=True)[0]


class Esim(nn.Module):
    def __init__(self, config: EsimConfig, vocabulary: Vocabulary, bilm: BiLm | None) -> None:
        super().__init__()
        model = config.model
        self._text_field_embedder = PairEmbedder(config, vocabulary.words, bilm)
        if (given := model.encoder.input_size) != (needed := self._text_field_embedder.output_size):
            raise InputError(
                f"model.encoder.input_size is {given}, but the token embedders give {needed} values",
                remedy="Mend the config, or check that the ELMo options are this model's",
            )
        self._encoder = Encoder(model.encoder, model.dropout)
        self._projection_feedforward = FeedForward(model.projection_feedforward)
        self._inference_encoder = Encoder(model.inference_encoder, model.dropout)
        self._dropout = nn.Dropout(model.dropout)
        self._output_feedforward = FeedForward(model.output_feedforward)
        self._output_logit = FeedForward(model.output_logit)
        self._columns = [vocabulary.labels.index(label) for label in LABELS]

    def forward(self, pairs: Sequence[tuple[Tokens, Tokens]]) -> Tensor:
        """Logits of shape (pairs, 3) in the order of `LABELS`, whatever the vocabulary's. No text may be empty."""
        premises, hypotheses = zip(*pairs, strict=True)
        premise_vectors, hypothesis_vectors = self._text_field_embedder(premises, hypotheses)
        premise, premise_mask = self._encode(premise_vectors, premises)
        hypothesis, hypothesis_mask = self._encode(hypothesis_vectors, hypotheses)

        similarity = premise @ hypothesis.mT  # (pairs, premise tokens, hypothesis tokens)
        pooled = [
            self._compare(premise, _attend(similarity, hypothesis, hypothesis_mask), premise_mask),
            self._compare(hypothesis, _attend(similarity.mT, premise, premise_mask), hypothesis_mask),
        ]
        logits: Tensor = self._output_logit(self._output_feedforward(self._dropout(torch.cat(pooled, dim=-1))))
        return logits[:, self._columns]

    def _encode(self, vectors: Tensor, texts: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        lengths = torch.tensor([len(text) for text in texts])
        mask = (torch.arange(int(lengths.max())) < lengths[:, None]).to(vectors.device)
        return self._encoder(_pad(vectors, mask), lengths), mask

    def _compare(self, text: Tensor, attended: Tensor, mask: Tensor) -> Tensor:
        """Each token against what it attended to in the other text, pooled by mean and by maximum."""
        text, attended, lengths = text[mask], attended[mask], mask.sum(dim=1)
        projected = self._projection_feedforward(torch.cat([text, attended, text - attended, text * attended], dim=-1))
        inferred = self._inference_encoder(_pad(projected, mask), lengths.cpu())
        mean = inferred.sum(dim=1) / lengths[:, None]
        return torch.cat([mean, inferred.masked_fill(~mask[..., None], -torch.inf).amax(dim=1)], dim=-1)


def _attend(similarity: Tensor, other: Tensor, other_mask: Tensor) -> Tensor:
    return similarity.masked_fill(~other_mask[:, None], -torch.inf).softmax(dim=-1) @ other


def _pad(vectors: Tensor, mask: Tensor) -> Tensor:
    """(all tokens, size) to (texts, longest, size)."""
    return vectors.new_zeros(*mask.shape, vectors.shape[-1]).index_put_((mask,), vectors)


def _load_weights(network: nn.Module, file: Path, *, shown_as: StrPath) -> None:
    """Give a network made on the meta device the weights in `file`, all of which must fit."""
    weights = _read_tensors(file, shown_as)
    expected = {name: tuple(weight.shape) for name, weight in network.state_dict().items()}
    found = {name: tuple(weight.shape) for name, weight in weights.items()}
    for name in expected | found:
        if expected.get(name) != found.get(name):
            raise InputError(
                f"{name} is {found.get(name, 'absent')} here, but {expected.get(name, 'absent')} by the config",
                remedy="The weights, the config, the vocabulary and any ELMo options must be one model's",
                path=shown_as,
            )
        if not weights[name].isfinite().all():
            raise InputError(f"{name} holds NaN or infinity", remedy="Train the model again", path=shown_as)
    network.load_state_dict({name: weight.float() for name, weight in weights.items()}, assign=True)


def save_weights(network: nn.Module, file: Path) -> None:
    """Write ``weights.th`` so that the torch of AllenNLP 0.8 can read it."""
    # Cloned because on a GPU an LSTM's weights are views of one buffer.
    weights = {name: weight.cpu().clone() for name, weight in network.state_dict().items()}
    with atomic_path(file) as scratch:
        torch.save(weights, scratch, _use_new_zipfile_serialization=False)


def _read_tensors(file: Path, shown_as: StrPath) -> dict[str, Tensor]:
    refusal = InputError(
        "is damaged, or holds more than tensors; pickled code is never run",
        remedy="Copy the model again",
        path=shown_as,
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            weights = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise refusal from error
    if not isinstance(weights, dict) or not all(isinstance(weight, Tensor) for weight in weights.values()):
        raise refusal
    return weights


class EsimClassifier:
    """Loads ``model.tar.gz`` of AllenNLP 0.8 to 2.10 or of ``dialogentail train esim``, packed or not.

    `elmo_options` names ELMo's ``options.json`` for an archive that does not hold it.
    """

    def __init__(self, archive: StrPath, elmo_options: StrPath | None = None, device: str = "auto") -> None:
        place = pick_device(device)
        with open_archive(archive, elmo_options) as opened:
            with torch.device("meta"):
                bilm = BiLm(opened.elmo_options) if opened.elmo_options else None
                network = Esim(opened.config, opened.vocabulary, bilm)
            _load_weights(network, opened.weights_file, shown_as=opened.path / WEIGHTS_FILE)
        self._network = network.requires_grad_(False).eval().to(place)

    def predict(self, pairs: Sequence[Pair]) -> np.ndarray:
        """Probabilities of shape (pairs, 3) in the order of `LABELS`; NaN where history or reply has no token."""
        return self.predict_with_cuts(pairs)[0]

    def predict_with_cuts(self, pairs: Sequence[Pair]) -> tuple[np.ndarray, list[bool]]:
        """The probabilities, and for each pair whether it lost its oldest history or the end of its reply."""
        whole = [(_newest_tokens(turns), tuple(tokenize(reply))) for turns, reply in pairs]
        read = [(premise[-MAX_TOKENS:], hypothesis[:MAX_TOKENS]) for premise, hypothesis in whole]
        # Longest first, with the replies to one history side by side so that they share its ELMo pass.
        ordered = sorted(filter(all, read), key=lambda pair: (-len(pair[0]), pair))
        scored: dict[tuple[Tokens, Tokens], np.ndarray] = {}
        for batch in token_batches({pair: len(pair[0]) + len(pair[1]) for pair in ordered}):
            with exact_inference():
                scored.update(zip(batch, self._network(batch).softmax(dim=-1).cpu().numpy(), strict=True))
        unscored = np.full(len(LABELS), np.nan, dtype=np.float32)
        probabilities = np.array([scored.get(pair, unscored) for pair in read]).reshape(-1, len(LABELS))
        return probabilities, [kept != given for kept, given in zip(read, whole, strict=True)]


def _newest_tokens(turns: Sequence[str]) -> Tokens:
    """The tokens of the last turns, going back no further than is needed to pass the limit."""
    tokens: list[str] = []
    for turn in reversed(turns):
        tokens[:0] = tokenize(turn)
        if len(tokens) > MAX_TOKENS:
            break
    return tuple(tokens)
