"""A judge's networks, how each reads a conversation, and the scores that they give together."""

from collections.abc import Sequence
from functools import cache
from itertools import compress
from typing import Any, Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from dialogentail.dialogue import LABELS
from dialogentail.errors import InputError
from dialogentail.models.judge.differences import add_differences
from dialogentail.models.judge.folder import Base, JudgeFolder
from dialogentail.models.nli import Pair
from dialogentail.models.transformer.backbone import load_backbone
from dialogentail.models.transformer.batching import Batch, prepared_ahead
from dialogentail.models.transformer.checkpoint import find_checkpoint
from dialogentail.models.transformer.encoder import Encoder
from dialogentail.models.transformer.pairs import PairTokenizer, Tokens, recent_turns
from dialogentail.text import normalize

# Every stored judge was trained with these: changing one needs a new format version.
MAX_TURNS, MAX_TOKENS, MAX_REPLY_WORDS = 6, 128, 56


class CrossEncoder(nn.Module):
    """A cross-encoder with a linear head on the first token. The head starts at zero."""

    def __init__(self, base: Base, outputs: int, *, trainable: bool = True) -> None:
        super().__init__()
        backbone = load_backbone(find_checkpoint(base.source), trainable=trainable)
        self.encoder: Any = _lowest_layers(backbone.model, base.layers)
        self.head = nn.Linear(self.encoder.config.hidden_size, outputs)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)
        length = min(MAX_TOKENS, backbone.max_length)
        self._tokenizer = PairTokenizer(backbone.tokenizer, length, separator=backbone.separator)

    @classmethod
    def load(cls, folder: JudgeFolder, index: int, *, trainable: bool = True) -> Self:
        network = cls(folder.bases[index], len(folder.outputs), trainable=trainable)
        try:
            add_differences(network, load_file(folder.weights(index)))
        except (OSError, SafetensorError, ValueError, RuntimeError) as error:
            remedy = "Copy the judge's folder again, whole"
            raise InputError(f"cannot be loaded ({error})", remedy=remedy, path=folder.weights(index)) from error
        return network

    def encode(self, pairs: Sequence[Pair]) -> list[Tokens]:
        """`pairs` must be normalized, which also spells apart any special token that a user typed."""
        return self._tokenizer.encode([(turns[-MAX_TURNS:], _opening(reply)) for turns, reply in pairs])

    def forward(self, batch: Batch) -> torch.Tensor:
        """(sequences, outputs). For training: scoring goes through the quicker `Encoder`."""
        states = self.encoder(input_ids=batch.ids, token_type_ids=batch.type_ids, attention_mask=batch.mask.long())
        logits: torch.Tensor = self.head(states.last_hidden_state[:, 0])
        return logits


def _lowest_layers(model: Any, count: int) -> Any:
    model.encoder.layer = model.encoder.layer[:count]
    model.config.num_hidden_layers = len(model.encoder.layer)
    model.pooler = None
    return model


def _opening(reply: str) -> str:
    """A long reply would leave no room for the turn that it answers."""
    return " ".join(reply.split(maxsplit=MAX_REPLY_WORDS)[:MAX_REPLY_WORDS])


class Ensemble:
    """Gives coherence and, if the judge has the three labels among its outputs, serves as an `NliModel`."""

    def __init__(self, folder: JudgeFolder, device: str = "auto", fast: bool = False) -> None:
        self._outputs = folder.outputs
        self._networks = [CrossEncoder.load(folder, index, trainable=False) for index in range(len(folder.bases))]
        self._encoders = [Encoder(network.encoder, device, fast) for network in self._networks]

    def coherence(self, pairs: Sequence[Pair]) -> tuple[np.ndarray, list[bool]]:
        """Scores from 0 to 1, and whether part of each reply, or of the turn that it answers, went unread."""
        pairs = _as_read(pairs)
        logits, overflowed = self.logits(pairs)
        # Losing older turns is usual and costs little, so an overflow counts only if the last turn alone causes one.
        last_turns = [(turns[-1:], reply) for turns, reply in compress(pairs, overflowed)]
        cuts = np.array([_is_long(reply) for _, reply in pairs], bool)
        for network in self._networks:
            cuts[overflowed] |= np.array([sequence.truncated for sequence in network.encode(last_turns)], bool)
        from scipy.special import expit  # here, since the default judge starts sooner without SciPy

        return np.asarray(expit(logits[:, 0])), cuts.tolist()

    def raw_logits(self, pairs: Sequence[Pair]) -> np.ndarray:
        """(pairs, outputs), of text that is not yet normalized: for a judge that builds on this one."""
        return self.logits(_as_read(pairs))[0]

    def predict(self, pairs: Sequence[Pair]) -> np.ndarray:
        return self.predict_with_cuts(pairs)[0]

    def predict_with_cuts(self, pairs: Sequence[Pair]) -> tuple[np.ndarray, list[bool]]:
        normalized = cache(normalize)
        histories = [recent_turns(turns, MAX_TOKENS) for turns, _ in pairs]
        # InferConvAI's premise is one text, with no mark between its turns.
        premises = [[normalized(" ".join(turns))] for turns, _ in histories]
        replies = [normalized(reply) for _, reply in pairs]
        logits, overflowed = self.logits(list(zip(premises, replies, strict=True)))
        cuts = [
            history_cut or tokens_cut or _is_long(reply)
            for (_, history_cut), tokens_cut, reply in zip(histories, overflowed, replies, strict=True)
        ]
        from scipy.special import softmax

        return softmax(logits[:, [self._outputs.index(label) for label in LABELS]], axis=1), cuts

    def logits(self, normalized: Sequence[Pair]) -> tuple[np.ndarray, list[bool]]:
        """The networks' mean logits, (pairs, outputs), and whether each pair was too long for any of them."""
        logits = np.zeros((len(normalized), len(self._outputs)), np.float32)
        overflowed = np.zeros(len(normalized), bool)
        for network, encoder in zip(self._networks, self._encoders, strict=True):
            weight, bias = network.head.weight.detach().numpy(), network.head.bias.detach().numpy()
            start = 0
            for sequences in prepared_ahead(network.encode, normalized):
                rows = slice(start, start + len(sequences))
                logits[rows] += encoder.first_token_states(sequences) @ weight.T + bias
                overflowed[rows] |= [sequence.truncated for sequence in sequences]
                start = rows.stop
        return logits / len(self._networks), overflowed.tolist()


def _as_read(pairs: Sequence[Pair]) -> list[Pair]:
    normalized = cache(normalize)  # Turns recur: across systems, and from one reply of a log to the next.
    recent = [(recent_turns(turns[-MAX_TURNS:], MAX_TOKENS)[0], reply) for turns, reply in pairs]
    return [([normalized(turn) for turn in turns], normalized(reply)) for turns, reply in recent]


def _is_long(reply: str) -> bool:
    return len(reply.split(maxsplit=MAX_REPLY_WORDS)) > MAX_REPLY_WORDS
