"""The small networks that a judge puts over its frozen encoder: all that training changes."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from dialogentail.errors import InputError
from dialogentail.models.judge.differences import save_differences
from dialogentail.models.judge.vectors import Reading

KINDS = ("content", "request", "social", "filler", "error", "refusal", "again", "garbled", "amnesia")
"""What a passage can be. `again` asks for something to be repeated; `amnesia`, which format 2 lacks, denies knowing."""

FOLDS = 3
"""The networks that read vectors come in this many copies, each trained without one fold of the data.

The heads above them thus learn from outputs on unseen text, as they will meet it. Scoring takes the copies' mean.
"""

Tensors = Mapping[str, torch.Tensor]
Network = TypeVar("Network", bound=nn.Module)


class Standardize(nn.Module):
    """Also holds each input within the range seen in training, so that a huge reply cannot push a head anywhere."""

    mean: torch.Tensor
    spread: torch.Tensor
    low: torch.Tensor
    high: torch.Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        for name in ("mean", "spread", "low", "high"):
            self.register_buffer(name, torch.zeros(size))

    def fit(self, inputs: torch.Tensor) -> None:
        spread, self.mean = torch.std_mean(inputs, dim=0)
        self.spread = spread + 0.05 * spread.mean()
        self.low, self.high = inputs.amin(0), inputs.amax(0)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return inputs.clamp(self.low, self.high).sub_(self.mean).div_(self.spread)


def _mlp(inputs: int, hidden: int, outputs: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Dropout(dropout), nn.Linear(hidden, outputs))


class PassageClassifier(nn.Module):
    """From a passage's vectors to a logit for each of `KINDS`."""

    def __init__(self, size: int, kinds: int) -> None:
        super().__init__()
        self.standardize = Standardize(size)
        self.layers = nn.Sequential(nn.Dropout(0.2), _mlp(size, 128, kinds, dropout=0.2))

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.layers(self.standardize(vectors))
        return logits


class Relevance(nn.Module):
    """Two towers whose product is the log-odds that a reply is the true one, rather than another conversation's.

    It has two terms. The topical one is a cosine with the turns, weighted by what the prompt is like: after "And why?"
    the older turns count. The learned one knows that "How many?" wants a number, which shares no topic with it.
    """

    _CONTEXTS, _REPLIES, _NARROW, _OUT = 4, 2, 128, 64

    def __init__(self, size: int, hidden: int) -> None:
        super().__init__()
        self.standardize = Standardize(size)
        self.narrow = nn.Linear(size, self._NARROW)
        self.context = _mlp(self._CONTEXTS * self._NARROW, 256, self._OUT + self._CONTEXTS, dropout=0.2)
        self.reply = _mlp(self._REPLIES * self._NARROW, 256, self._OUT, dropout=0.2)
        self.stretch = nn.Parameter(torch.ones(hidden))
        self.bias = nn.Parameter(torch.tensor(-2.0))

    @staticmethod
    def inputs(reading: Reading) -> torch.Tensor:
        """(exchanges, 6, size): the prompt, its end, the turn before and all older ones; the reply, its start."""
        end, start = reading.batch.vectors[[reading.prompt.rows[:, -1], reading.reply.rows[:, 0]], ...]
        six = reading.of_prompt, end, reading.of_own_turn, reading.background, reading.of_reply, start
        return torch.from_numpy(np.stack(six, axis=1)).flatten(2)

    def towers(self, inputs: torch.Tensor) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """The context's and the reply's side of the topical term, and of the learned one."""
        narrow = F.dropout(self.narrow(self.standardize(inputs)), 0.2, self.training)
        context, weights = self.context(narrow[:, : self._CONTEXTS].flatten(1)).split(self._OUT, dim=1)
        reply = self.reply(narrow[:, self._CONTEXTS :].flatten(1))
        meanings = inputs[:, :, : len(self.stretch)]
        topic = (4 * F.softplus(weights)[:, :, None] * meanings[:, : self._CONTEXTS]).sum(1)
        return [(topic * self.stretch, meanings[:, self._CONTEXTS]), (context / 4, reply)]

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """(exchanges, 2): the topical and the learned term."""
        return torch.stack([(context * reply).sum(1) for context, reply in self.towers(inputs)], dim=1)


class Rater(nn.Module):
    """A linear guess at how people rate a chatbot's reply, from its vectors and their products with the prompt's."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.standardize = Standardize(size)
        self.weight = nn.Parameter(torch.zeros(2 * size))

    def terms(self, inputs: torch.Tensor) -> torch.Tensor:
        """From the inputs of `Relevance` to (exchanges, 2 * size)."""
        prompt, reply = self.standardize(inputs[:, 0]), self.standardize(inputs[:, 4])
        return torch.cat([reply, 0.6 * reply * prompt], dim=1)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.terms(inputs) @ self.weight


class Head(nn.Module):
    """From features to one logit: the mean of a few small networks, each beside a linear term.

    Unlike trees it is smooth, so the last bits of a feature, which vary with the batch, cannot move a score.
    """

    _MEMBERS, _HIDDEN = 4, 24

    def __init__(self, size: int) -> None:
        super().__init__()
        self.standardize = Standardize(size)
        self.hidden = nn.Linear(size, self._MEMBERS * self._HIDDEN)
        self.out = nn.Parameter(torch.zeros(self._MEMBERS, self._HIDDEN))
        self.linear = nn.Linear(size, 1)
        nn.init.zeros_(self.linear.weight)

    @classmethod
    def like(cls, weights: Tensors, prefix: str = "") -> Self:
        return cls(len(weights[f"{prefix}standardize.mean"]))

    def members(self, features: torch.Tensor) -> torch.Tensor:
        """(rows, members)"""
        if (given := features.shape[1]) != (learned := self.linear.in_features):
            cause = f"a judge's judge.json names {given} features for a head that learned from {learned}"
            raise InputError(cause, remedy="Copy the judge's folder again, whole")
        inputs = self.standardize(features)
        hidden = F.dropout(F.gelu(self.hidden(inputs)), 0.1, self.training).unflatten(1, self.out.shape)
        logits: torch.Tensor = (hidden * self.out).sum(2) + self.linear(inputs)
        return logits

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.members(features).mean(1)


class Readers(nn.Module):
    """One copy of the networks that read vectors."""

    def __init__(self, size: int, hidden: int, kinds: int = len(KINDS), *, rates: bool) -> None:
        super().__init__()
        self.classifier, self.relevance = PassageClassifier(size, kinds), Relevance(size, hidden)
        self.rater = Rater(size) if rates else None

    @classmethod
    def like(cls, weights: Tensors, prefix: str = "") -> Self:
        names = "classifier.standardize.mean", "relevance.stretch", "classifier.layers.1.3.bias"
        return cls(*(len(weights[prefix + name]) for name in names), rates=f"{prefix}rater.weight" in weights)


class Detectors(nn.Module):
    """All but the quality head. A head in `faults` is above zero where it is sure of its fault."""

    def __init__(self, readers: Sequence[Readers], faults: Mapping[str, Head]) -> None:
        super().__init__()
        self.readers = list(readers)
        self.copies, self.faults = nn.ModuleList(readers), nn.ModuleDict(faults)

    @classmethod
    def like(cls, weights: Tensors) -> Self:
        readers = [Readers.like(weights, f"copies.{fold}.") for fold in range(FOLDS)]
        names = sorted({key.split(".")[1] for key in weights if key.startswith("faults.")})
        return cls(readers, {name: Head.like(weights, f"faults.{name}.") for name in names})


def save_weights(network: nn.Module, path: Path) -> None:
    """In half precision, to which `network` is rounded too, so that it scores as its file will."""
    weights = {name: weight.half() for name, weight in network.state_dict().items()}
    network.load_state_dict(weights)
    save_differences(weights, path)


def load_weights(build: Callable[[Tensors], Network], path: Path) -> Network:
    try:
        weights = load_file(path)
        network = build(weights)
        network.load_state_dict(weights)
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"cannot be loaded ({reason})", remedy="Copy the judge's folder again, whole", path=path
        ) from error
    return network.eval()
