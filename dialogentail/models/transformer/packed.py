"""The forward pass of BERT and RoBERTa, with the same results for less arithmetic.

Padding never goes through a linear layer, and where only the first token is read, the last layer computes no other.
The lower precisions of ``--fast`` are stand-ins for the linear layers.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch
import torch.nn.functional as F

from dialogentail.models.transformer.batching import Batch

if TYPE_CHECKING:
    from transformers import PreTrainedModel

Linear = Callable[[torch.Tensor], torch.Tensor]

_USUAL_ROWS = 1024


def can_pack(model: "PreTrainedModel") -> bool:
    config = model.config
    return config.model_type in {"bert", "camembert", "roberta", "xlm-roberta"} and not config.is_decoder


class PackedEncoder:
    """Runs the weights of a loaded model that `can_pack`.

    The linear layers that see every token multiply in `dtype`. Residuals and layer norms stay in float32.
    """

    def __init__(self, model: "PreTrainedModel", dtype: torch.dtype) -> None:
        base: Any = model.base_model
        self._embeddings = base.embeddings
        self._layers = [_Layer(layer, model.config.num_attention_heads, dtype) for layer in base.encoder.layer]

    def token_states(self, batch: Batch) -> torch.Tensor:
        """(tokens, hidden)"""
        return self._layers[-1].every_token(self._below_last_layer(batch), batch)

    def first_token_states(self, batch: Batch) -> torch.Tensor:
        """(sequences, hidden)"""
        return self._layers[-1].first_token(self._below_last_layer(batch), batch)

    def layer_means(self, batch: Batch) -> torch.Tensor:
        """(sequences, layers, hidden): the mean of each sequence's tokens after each layer."""
        weights = batch.mask / batch.mask.sum(1, keepdim=True)
        states, means = self._embedded(batch), []
        for layer in self._layers:
            states = layer.every_token(states, batch)
            means.append(weights[:, None] @ batch.pad(states))
        return torch.cat(means, dim=1)

    def _below_last_layer(self, batch: Batch) -> torch.Tensor:
        states = self._embedded(batch)
        for layer in self._layers[:-1]:
            states = layer.every_token(states, batch)
        return states

    def _embedded(self, batch: Batch) -> torch.Tensor:
        return batch.pack(self._embeddings(input_ids=batch.ids, token_type_ids=batch.type_ids))


class _Layer:
    def __init__(self, layer: Any, heads: int, dtype: torch.dtype) -> None:
        self._layer = layer
        attention = layer.attention.self
        self._heads = heads
        three = attention.query, attention.key, attention.value
        self._project = make_linear(torch.cat([m.weight for m in three]), torch.cat([m.bias for m in three]), dtype)
        self._exact_dense = layer.attention.output.dense, layer.intermediate.dense, layer.output.dense
        self._dense = [make_linear(dense.weight, dense.bias, dtype) for dense in self._exact_dense]

    def every_token(self, states: torch.Tensor, batch: Batch) -> torch.Tensor:
        attend = _attend_by_length if states.is_cpu else _attend_padded
        return self._after_attention(states, attend(self._project(states), batch, self._heads), self._dense)

    def first_token(self, states: torch.Tensor, batch: Batch) -> torch.Tensor:
        """With one query a sequence, no key or value is needed: q·(Kx) = (qK)·x, and Σp(Vx) = V(Σpx)."""
        attention = self._layer.attention.self
        key, value = (linear.weight.unflatten(0, (self._heads, -1)) for linear in (attention.key, attention.value))
        states = batch.pad(states)  # (sequences, width, hidden)
        query = attention.query(states[:, 0]).unflatten(-1, (self._heads, -1))  # (sequences, heads, head size)
        # The key's bias adds the same to each of a query's scores, which softmax ignores.
        probe = torch.einsum("shd,hdx->shx", query * query.shape[-1] ** -0.5, key)
        scores = (probe @ states.transpose(1, 2)).masked_fill(~batch.mask[:, None], -torch.inf)
        attended = torch.einsum("shx,hdx->shd", scores.softmax(-1) @ states, value).flatten(1) + attention.value.bias
        return self._after_attention(states[:, 0], attended, self._exact_dense)

    def _after_attention(self, states: torch.Tensor, attended: torch.Tensor, dense: Sequence[Linear]) -> torch.Tensor:
        layer, (mix, expand, contract) = self._layer, dense
        states = layer.attention.output.LayerNorm(states + mix(attended))
        expanded = layer.intermediate.intermediate_act_fn(expand(states))
        output: torch.Tensor = layer.output.LayerNorm(states + contract(expanded))
        return output


def _attend_by_length(projected: torch.Tensor, batch: Batch, heads: int) -> torch.Tensor:
    """One call for each length. Without padding, a sequence's rounding is the same in any batch, which int8 needs."""
    groups = zip(projected.split([count * length for count, length in batch.runs]), batch.runs, strict=True)
    return torch.cat([_attend(group.unflatten(0, shape), heads).flatten(0, 1) for group, shape in groups])


def _attend_padded(projected: torch.Tensor, batch: Batch, heads: int) -> torch.Tensor:
    """One call in all: a GPU loses more to many small calls than to padding."""
    return batch.pack(_attend(batch.pad(projected), heads, batch.mask[:, None, None]))


def _attend(projected: torch.Tensor, heads: int, mask: torch.Tensor | None = None) -> torch.Tensor:
    """(sequences, width, query + key + value) to (sequences, width, hidden)."""
    query, key, value = projected.unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    return F.scaled_dot_product_attention(query, key, value, attn_mask=mask).transpose(1, 2).flatten(2)


def fast_dtype(device: torch.device) -> torch.dtype:
    """The quickest type for matrix products that `device` computes natively."""
    if device.type != "cpu":
        return torch.float16  # As quick as bfloat16 on a GPU, with three more bits of precision.
    if torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    if torch.cpu._is_avx512_supported() and not torch.cpu._is_vnni_supported():
        return torch.float32  # Its wide float units are as quick as int8 without VNNI.
    return torch.int8 if torch.cpu._is_avx2_supported() and torch.backends.mkldnn.is_available() else torch.float32


def make_linear(weight: torch.Tensor, bias: torch.Tensor, dtype: torch.dtype) -> Linear:
    if dtype == torch.int8:
        return Int8Linear(weight, bias)
    weight, bias = weight.to(dtype), bias.to(dtype)
    if not (weight.is_cpu and _has_onednn_kernels(dtype)):
        return lambda inputs: F.linear(inputs.to(dtype), weight, bias)
    # `F.linear` lays the weights out for the CPU anew on every call, and in float32 goes to MKL, which is slow on AMD.
    weight = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
    return lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs.to(dtype), weight, bias, "none", [], "")


def _has_onednn_kernels(dtype: torch.dtype) -> bool:
    native = {torch.float32: torch.cpu._is_avx2_supported(), torch.bfloat16: torch.cpu._is_avx512_bf16_supported()}
    return native.get(dtype, False) and torch.backends.mkldnn.is_available()


class Int8Linear:
    """A linear layer that multiplies in 8 bits. Its first input is taken as a sample of all that will follow.

    Each token has its own scale, so that no score depends on its neighbours in a batch. A transformer has a few
    channels that are far larger than the rest and would use up that scale, so every channel is first centred and
    part of its spread moved into the weights (SmoothQuant, Xiao et al. 2023).
    """

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor) -> None:
        self._uncalibrated: tuple[torch.Tensor, torch.Tensor] | None = weight, bias

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        if self._uncalibrated:
            self._calibrate(*self._uncalibrated, inputs)
            self._uncalibrated = None
        smooth = torch.addcmul(self._shift, inputs, self._shrink)
        low = smooth.amin(1, keepdim=True)
        step = ((smooth.amax(1, keepdim=True) - low) / 255).clamp_(min=1e-12)
        levels = torch.addcmul(0.5 - low / step, smooth, step.reciprocal(), out=smooth).to(torch.uint8)
        product: torch.Tensor = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self._weight, self._weight_step, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias, product, step, out=product).addcmul_(low, self._row_sums)

    def _calibrate(self, weight: torch.Tensor, bias: torch.Tensor, sample: torch.Tensor) -> None:
        spread, centre = torch.std_mean(sample, dim=0)
        # The floors keep a channel that happens to be quiet in the sample, or unused, from being blown up.
        scale = (_floored(spread) / _floored(weight.norm(dim=0))).sqrt()
        self._shrink, self._shift = 1 / scale, -centre / scale
        self._bias = bias + weight @ centre
        weight = weight * scale
        # Without VNNI, the CPU adds neighbouring products in 16 bits: 255 times a pair's sum has to fit in them.
        pair_sums = F.pad(weight, (0, weight.shape[1] % 2)).unflatten(1, (-1, 2)).sum(2)
        self._weight_step = (torch.maximum(weight.abs().amax(1), pair_sums.abs().amax(1)) / 127).clamp(min=1e-12)
        levels = (weight / self._weight_step[:, None]).round()
        self._row_sums = levels.sum(1) * self._weight_step
        self._weight = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.int64)


def _floored(sizes: torch.Tensor) -> torch.Tensor:
    return sizes + 0.3 * sizes.mean() + 1e-12
