"""One network of a judge, and how it reads a conversation."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from dialogentail.errors import InputError
from dialogentail.models.judge.differences import add_differences
from dialogentail.models.judge.folder import Base, JudgeFolder
from dialogentail.models.nli import Pair
from dialogentail.models.transformer.batching import Batch
from dialogentail.models.transformer.checkpoint import find_checkpoint
from dialogentail.models.transformer.loading import load_encoder
from dialogentail.models.transformer.pairs import PairTokenizer, Tokens

# Every stored judge was trained with these: changing one needs a new format version.
MAX_TURNS, MAX_TOKENS, MAX_REPLY_WORDS = 6, 128, 56


class Member(nn.Module):
    """A cross-encoder with a linear head on the first token. The head starts at zero."""

    def __init__(self, base: Base, outputs: int) -> None:
        super().__init__()
        pretrained = load_encoder(find_checkpoint(base.source))
        self.encoder: Any = _lowest_layers(pretrained.model, base.layers)
        self.head = nn.Linear(self.encoder.config.hidden_size, outputs)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)
        length = min(MAX_TOKENS, pretrained.max_length)
        self._tokenizer = PairTokenizer(pretrained.tokenizer, length, separator=pretrained.tokenizer.sep_token)

    @classmethod
    def load(cls, folder: JudgeFolder, index: int) -> Self:
        member = cls(folder.bases[index], len(folder.outputs))
        try:
            add_differences(member, load_file(folder.weights(index)))
        except (OSError, SafetensorError, ValueError, RuntimeError) as error:
            remedy = "Copy the judge's folder again, whole"
            raise InputError(f"cannot be loaded ({error})", remedy=remedy, path=folder.weights(index)) from error
        return member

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
