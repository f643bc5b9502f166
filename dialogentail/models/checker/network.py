"""A DeBERTa-v3 NLI model (He et al. 2021) that also takes each token's marks, and points at the words that clash.

It is written out here, and not taken from transformers, to project the relative positions once, and to multiply by
only those that a batch can have.
"""

import math
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from dialogentail.dialogue import LABELS
from dialogentail.io.json_files import read_json
from dialogentail.models.checker.windows import Mark
from dialogentail.models.transformer.backbone import Weights

_LONGEST = 256  # tokens; no window is longer


class Network(nn.Module):
    """Until it is tuned, it gives the checkpoint's own odds, since all that it adds starts at zero."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        config = read_json(folder / "config.json")
        weights = Weights(folder, config["layer_norm_eps"])
        self.body, self.head = Body(config, weights), Head(config, weights)


class Body(nn.Module):
    """Called as transformers' models are, so that an `Encoder` can run it."""

    def __init__(self, config: Mapping[str, Any], weights: Weights) -> None:
        super().__init__()
        self.config = SimpleNamespace(**{"is_encoder_decoder": False, **config})
        self.words = weights.table("deberta.embeddings.word_embeddings")
        self.marks = nn.Parameter(torch.zeros(config["num_hidden_layers"], len(Mark), config["hidden_size"]))
        self.norm = weights.norm("deberta.embeddings.LayerNorm")
        with torch.no_grad():
            buckets = _bucket_of_each_distance(config["position_buckets"], config["max_position_embeddings"])
            positions = weights.norm("deberta.encoder.LayerNorm")(
                weights.table("deberta.encoder.rel_embeddings")(buckets)
            )
            self.layers = nn.ModuleList(
                _Layer(weights, f"deberta.encoder.layer.{index}", config["num_attention_heads"], positions)
                for index in range(config["num_hidden_layers"])
            )

    @property
    def base_model(self) -> "Body":
        return self

    def forward(self, input_ids: torch.Tensor, token_type_ids: torch.Tensor, attention_mask: torch.Tensor) -> Any:
        bits = token_type_ids[..., None] >> torch.arange(len(Mark), device=input_ids.device) & 1
        states = self.norm(self.words(input_ids))
        padding = torch.where(attention_mask.bool(), 0, -torch.inf)[:, None]  # (sequences, 1, width)
        # Every layer is told anew, so none has to spend its few tuned weights on passing the marks up.
        for layer, marks in zip(self.layers, self.marks, strict=True):
            states = layer(states + bits.float() @ marks, padding)
        return SimpleNamespace(last_hidden_state=states)


class Head(nn.Module):
    def __init__(self, config: Mapping[str, Any], weights: Weights) -> None:
        super().__init__()
        self.pooler, self.classifier = weights.linear("pooler.dense"), weights.linear("classifier")
        self.pointer = nn.Parameter(torch.zeros(config["hidden_size"]))
        self._columns = [config["label2id"][label] for label in LABELS]

    def forward(self, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """(..., width, hidden) to the log-odds of each of `LABELS` (..., 3), and each token's blame (..., width)."""
        logits = self.classifier(F.gelu(self.pooler(states[..., 0, :])))[..., self._columns]
        return logits - torch.logaddexp(logits.roll(1, -1), logits.roll(2, -1)), states @ self.pointer


class _Layer(nn.Module):
    position_queries: torch.Tensor  # (heads, head size, distances), by a query's place less a key's
    position_keys: torch.Tensor  # the same, by a key's place less a query's

    def __init__(self, weights: Weights, name: str, heads: int, positions: torch.Tensor) -> None:
        super().__init__()
        self._heads = heads
        self.project = weights.linear(*(f"{name}.attention.self.{part}_proj" for part in ("query", "key", "value")))
        self.mix = weights.linear(f"{name}.attention.output.dense")
        self.attention_norm = weights.norm(f"{name}.attention.output.LayerNorm")
        self.expand = weights.linear(f"{name}.intermediate.dense")
        self.contract = weights.linear(f"{name}.output.dense")
        self.output_norm = weights.norm(f"{name}.output.LayerNorm")
        # Tuning leaves these as the checkpoint has them.
        queries, keys, _ = self.project(positions).unflatten(1, (3, heads, -1)).permute(1, 2, 3, 0)
        self._scale = (3 * queries.shape[1]) ** -0.5  # three products are summed
        self.register_buffer("position_queries", queries * self._scale)
        self.register_buffer("position_keys", keys.flip(-1) * self._scale)

    def forward(self, states: torch.Tensor, padding: torch.Tensor) -> torch.Tensor:
        # Each of the three is (heads, sequences, width, head size).
        query, key, value = self.project(states).unflatten(-1, (3, self._heads, -1)).permute(2, 3, 0, 1, 4).contiguous()
        by_place = _by_distance(query, self.position_keys) + _by_distance(key, self.position_queries).mT
        scores = by_place.add_(padding.to(by_place.dtype)).flatten(0, 1)
        scores = torch.baddbmm(scores, query.flatten(0, 1), key.flatten(0, 1).mT, alpha=self._scale)
        attended = (scores.softmax(-1) @ value.flatten(0, 1)).view_as(value).permute(1, 2, 0, 3).flatten(2)
        states = self.attention_norm(states + self.mix(attended))
        output: torch.Tensor = self.output_norm(states + self.contract(F.gelu(self.expand(states))))
        return output


def _by_distance(content: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
    """(heads, sequences, width, width): row i, column j is token i's product with the vector of distance j - i."""
    heads, sequences, width, _ = content.shape
    products = content.flatten(1, 2) @ positions[..., _LONGEST - width + 1 : _LONGEST + width + 1]
    # Each row starts one distance earlier than the one above, which a stride says without a copy (Dai et al. 2019).
    strides = 2 * sequences * width**2, 2 * width**2, 2 * width - 1, 1
    return products.as_strided((heads, sequences, width, width), strides, width - 1)


def _bucket_of_each_distance(buckets: int, farthest: int) -> torch.Tensor:
    """Near distances have a bucket each, and far ones share buckets on a logarithmic scale."""
    distances, near = torch.arange(-_LONGEST, _LONGEST + 1), buckets // 2
    far = (
        torch.log(distances.abs().clamp(min=near) / near) / math.log((farthest - 1) / near) * (near - 1)
    ).ceil() + near
    return (torch.where(distances.abs() <= near, distances, far.long() * distances.sign()) + buckets).clamp(
        0, 2 * buckets - 1
    )
