"""An encoder for scoring alone. The default BERTs are read without transformers, which takes seconds to import."""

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
from dialogentail.formats.json_files import read_json
from dialogentail.models.defaults import DEFAULT_MODELS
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
    default = next((model for model in DEFAULT_MODELS if model.checkpoint == checkpoint), None)
    if default and default.is_plain_bert and not trainable:
        return _read_bert(default.download())
    from dialogentail.models.transformer.loading import load_encoder

    pretrained = load_encoder(checkpoint)
    return Backbone(pretrained.model, pretrained.tokenizer, pretrained.tokenizer.sep_token, pretrained.max_length)


class Bert(nn.Module):
    """The weights of a BERT or RoBERTa under transformers' names. It has no forward pass: `PackedEncoder` is that."""

    def __init__(self, config: dict[str, Any], weights: dict[str, torch.Tensor]) -> None:
        super().__init__()
        self.config = SimpleNamespace(**{"is_decoder": False, "is_encoder_decoder": False} | config)
        self._weights = weights
        self.embeddings = _Embeddings(
            {name: self._table(f"embeddings.{name}") for name in _Embeddings.TABLES}
            | {"LayerNorm": self._norm("embeddings.LayerNorm")},
            first_position=config["pad_token_id"] + 1 if config["model_type"] == "roberta" else 0,
        )
        layers = (self._layer(f"encoder.layer.{index}") for index in range(config["num_hidden_layers"]))
        self.encoder = nn.ModuleDict({"layer": nn.ModuleList(layers)})
        del self._weights

    @property
    def base_model(self) -> "Bert":
        return self

    def _layer(self, name: str) -> nn.Module:
        heads = nn.ModuleDict(
            {part: self._linear(f"{name}.attention.self.{part}") for part in ("query", "key", "value")}
        )
        attention = nn.ModuleDict({"self": heads, "output": self._output(f"{name}.attention.output")})
        expand = nn.ModuleDict({"dense": self._linear(f"{name}.intermediate.dense"), "intermediate_act_fn": nn.GELU()})
        return nn.ModuleDict({"attention": attention, "intermediate": expand, "output": self._output(f"{name}.output")})

    def _output(self, name: str) -> nn.Module:
        return nn.ModuleDict({"dense": self._linear(f"{name}.dense"), "LayerNorm": self._norm(f"{name}.LayerNorm")})

    def _table(self, name: str) -> nn.Module:
        table: nn.Module = nn.Embedding.from_pretrained(self._weights[f"{name}.weight"].float())
        return table

    def _linear(self, name: str) -> nn.Module:
        return self._filled(nn.Linear(1, 1), name)  # at its real size, it would first be filled at random

    def _norm(self, name: str) -> nn.Module:
        return self._filled(nn.LayerNorm(self.config.hidden_size, self.config.layer_norm_eps), name)

    def _filled(self, module: nn.Module, name: str) -> nn.Module:
        for part in ("weight", "bias"):
            module.register_parameter(part, nn.Parameter(self._weights[f"{name}.{part}"].float()))
        return module


class _Embeddings(nn.ModuleDict):
    TABLES = ("word_embeddings", "token_type_embeddings", "position_embeddings")

    def __init__(self, modules: dict[str, nn.Module], first_position: int) -> None:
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
    try:
        model = Bert(read_json(folder / "config.json"), load_file(folder / "model.safetensors"))
    except SafetensorError as error:
        raise InputError(
            f"cannot be loaded ({error})", remedy="Delete it, and it is fetched again", path=folder
        ) from error
    tokens = read_json(folder / "tokenizer_config.json")
    positions = model.config.max_position_embeddings - model.embeddings.first_position
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    return Backbone(model.eval(), tokenizer, tokens["sep_token"], min(tokens["model_max_length"], positions))
