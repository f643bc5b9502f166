"""The forward pass of BERT and RoBERTa, with the same results for less arithmetic.

Padding never goes through a linear layer, and where only the first token is read, the last layer computes no other.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from transformers import PreTrainedModel

from dialogentail.models.batching import Batch

Linear = Callable[[torch.Tensor], torch.Tensor]


def can_pack(model: PreTrainedModel) -> bool:
    config = model.config
    return config.model_type in {"bert", "camembert", "roberta", "xlm-roberta"} and not config.is_decoder


class PackedEncoder:
    """Runs the weights of a loaded model that `can_pack`."""

    def __init__(self, model: PreTrainedModel) -> None:
        base: Any = model.base_model
        self._embeddings = base.embeddings
        self._layers = [_Layer(layer) for layer in base.encoder.layer]

    def token_states(self, batch: Batch) -> torch.Tensor:
        """(tokens, hidden)"""
        return self._layers[-1].every_token(self._below_last_layer(batch), batch)

    def first_token_states(self, batch: Batch) -> torch.Tensor:
        """(sequences, hidden)"""
        return self._layers[-1].first_token(self._below_last_layer(batch), batch)

    def _below_last_layer(self, batch: Batch) -> torch.Tensor:
        states = batch.pack(self._embeddings(input_ids=batch.ids, token_type_ids=batch.type_ids))
        for layer in self._layers[:-1]:
            states = layer.every_token(states, batch)
        return states


class _Layer:
    def __init__(self, layer: Any) -> None:
        self._layer = layer
        attention = layer.attention.self
        self._heads = attention.num_attention_heads
        self._query, self._key, self._value = attention.query, attention.key, attention.value
        self._mix: Linear = layer.attention.output.dense
        self._expand: Linear = layer.intermediate.dense
        self._contract: Linear = layer.output.dense

    def every_token(self, states: torch.Tensor, batch: Batch) -> torch.Tensor:
        query, key, value = (
            batch.pad(project(states)).unflatten(-1, (self._heads, -1)).transpose(1, 2)
            for project in (self._query, self._key, self._value)
        )  # (sequences, heads, width, head size)
        attended = F.scaled_dot_product_attention(query, key, value, attn_mask=batch.mask[:, None, None])
        return self._after_attention(states, batch.pack(attended.transpose(1, 2).flatten(2)))

    def first_token(self, states: torch.Tensor, batch: Batch) -> torch.Tensor:
        """With one query a sequence, no key or value is needed: q·(Kx) = (qK)·x, and Σp(Vx) = V(Σpx)."""
        attention = self._layer.attention.self
        states = batch.pad(states)  # (sequences, width, hidden)
        first = states[:, 0]
        by_head = (self._heads, -1)
        query = attention.query(first).unflatten(-1, by_head)  # (sequences, heads, head size)
        # The key's bias adds the same to each of a query's scores, which softmax ignores.
        probe = torch.einsum(
            "shd,hdx->shx", query * query.shape[-1] ** -0.5, attention.key.weight.unflatten(0, by_head)
        )
        scores = (probe @ states.transpose(1, 2)).masked_fill(~batch.mask[:, None], -torch.inf)
        blend = scores.softmax(-1) @ states  # (sequences, heads, hidden)
        attended = torch.einsum("shx,hdx->shd", blend, attention.value.weight.unflatten(0, by_head))
        return self._after_attention(first, attended.flatten(1) + attention.value.bias)

    def _after_attention(self, states: torch.Tensor, attended: torch.Tensor) -> torch.Tensor:
        layer = self._layer
        states = layer.attention.output.LayerNorm(states + self._mix(attended))
        expanded = layer.intermediate.intermediate_act_fn(self._expand(states))
        states = layer.output.LayerNorm(states + self._contract(expanded))
        return states
