"""The ESIM network. Attribute names are AllenNLP's, so that weights move between the two as they are."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from dialogentail.dialogue import LABELS
from dialogentail.errors import InputError
from dialogentail.models.allennlp.config import Activation, EsimConfig, FeedForwardConfig, LstmConfig
from dialogentail.models.allennlp.elmo.bilm import BiLm
from dialogentail.models.allennlp.esim.embedders import PairEmbedder, Tokens
from dialogentail.models.allennlp.vocabulary import Vocabulary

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
