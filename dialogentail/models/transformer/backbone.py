"""An encoder for scoring alone. The default BERTs are read without transformers, which takes seconds to import."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import nn

from dialogentail.errors import InputError
from dialogentail.io.json_files import read_json
from dialogentail.models.defaults import default_model
from dialogentail.models.transformer.checkpoint import Checkpoint
from dialogentail.models.transformer.pairs import AnyTokenizer


@dataclass(frozen=True)
class Backbone:
    """`model` is for an `Encoder` to run, and `tokenizer` for a `PairTokenizer` or `TextTokenizer`."""

    model: Any
    tokenizer: AnyTokenizer
    separator: str
    max_length: int


def load_backbone(checkpoint: Checkpoint, *, trainable: bool = False) -> Backbone:
    """Only the default models take the short way: the tests hold each of those to what transformers makes of it."""
    default = default_model(checkpoint)
    if default and default.is_plain_bert and not trainable:
        return _read_bert(default.download())
    from dialogentail.models.transformer.loading import load_encoder

    pretrained = load_encoder(checkpoint)
    return Backbone(pretrained.model, pretrained.tokenizer, pretrained.tokenizer.sep_token, pretrained.max_length)


class Weights:
    """The tensors of a checkpoint's folder, as modules that take them over without a copy."""

    def __init__(self, folder: Path, norm_epsilon: float) -> None:
        try:
            self._tensors = load_file(folder / "model.safetensors")
        except SafetensorError as error:
            remedy = "Delete it, and it is fetched again"
            raise InputError(f"cannot be loaded ({error})", remedy=remedy, path=folder) from error
        self._norm_epsilon = norm_epsilon

    def table(self, name: str) -> nn.Embedding:
        table: nn.Embedding = nn.Embedding.from_pretrained(self._tensors[f"{name}.weight"].float())
        return table

    def linear(self, *names: str) -> nn.Module:
        """Several layers that read the same input become one."""
        return self._filled(nn.Linear(1, 1), names)  # at its real size, it would first be filled at random

    def norm(self, name: str) -> nn.Module:
        return self._filled(nn.LayerNorm(len(self._tensors[f"{name}.weight"]), self._norm_epsilon), [name])

    def _filled(self, module: nn.Module, names: Sequence[str]) -> nn.Module:
        for part in ("weight", "bias"):
            tensors = [self._tensors[f"{name}.{part}"].float() for name in names]
            module.register_parameter(part, nn.Parameter(torch.cat(tensors) if names[1:] else tensors[0]))
        return module


class Bert(nn.Module):
    """The weights of a BERT or RoBERTa under transformers' names. It has no forward pass: `PackedEncoder` is that."""

    def __init__(self, config: dict[str, Any], weights: Weights) -> None:
        super().__init__()
        self.config = SimpleNamespace(**{"is_decoder": False, "is_encoder_decoder": False} | config)
        self.embeddings = _Embeddings(
            {name: weights.table(f"embeddings.{name}") for name in _Embeddings.TABLES}
            | {"LayerNorm": weights.norm("embeddings.LayerNorm")},
            first_position=config["pad_token_id"] + 1 if config["model_type"] == "roberta" else 0,
        )
        layers = (_layer(weights, f"encoder.layer.{index}") for index in range(config["num_hidden_layers"]))
        self.encoder = nn.ModuleDict({"layer": nn.ModuleList(layers)})

    @property
    def base_model(self) -> "Bert":
        return self


def _layer(weights: Weights, name: str) -> nn.Module:
    def output(name: str) -> nn.Module:
        return nn.ModuleDict({"dense": weights.linear(f"{name}.dense"), "LayerNorm": weights.norm(f"{name}.LayerNorm")})

    heads = nn.ModuleDict({part: weights.linear(f"{name}.attention.self.{part}") for part in ("query", "key", "value")})
    attention = nn.ModuleDict({"self": heads, "output": output(f"{name}.attention.output")})
    expand = nn.ModuleDict({"dense": weights.linear(f"{name}.intermediate.dense"), "intermediate_act_fn": nn.GELU()})
    return nn.ModuleDict({"attention": attention, "intermediate": expand, "output": output(f"{name}.output")})


class _Embeddings(nn.ModuleDict):
    TABLES = ("word_embeddings", "token_type_embeddings", "position_embeddings")

    def __init__(self, modules: Mapping[str, nn.Module], first_position: int) -> None:
        super().__init__(modules)
        self.first_position = first_position

    def forward(self, input_ids: torch.Tensor, token_type_ids: torch.Tensor) -> torch.Tensor:
        positions = torch.arange(input_ids.shape[1], device=input_ids.device)
        if self.first_position:  # RoBERTa counts on from its padding id, and passes over padding
            real = input_ids != self.first_position - 1
            positions = real.cumsum(1) * real + self.first_position - 1
        words, types, places = (self[name] for name in self.TABLES)
        states: torch.Tensor = self["LayerNorm"](words(input_ids) + types(token_type_ids) + places(positions))
        return states


def _read_bert(folder: Path) -> Backbone:
    config = read_json(folder / "config.json")
    model = Bert(config, Weights(folder, config["layer_norm_eps"]))
    tokens = read_json(folder / "tokenizer_config.json")
    positions = model.config.max_position_embeddings - model.embeddings.first_position
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    return Backbone(model.eval(), tokenizer, tokens["sep_token"], min(tokens["model_max_length"], positions))
