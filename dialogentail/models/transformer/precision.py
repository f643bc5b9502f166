"""The lower precisions of ``--fast``, as stand-ins for a linear layer."""

from collections.abc import Callable

import torch
import torch.nn.functional as F

Linear = Callable[[torch.Tensor], torch.Tensor]


def fast_dtype(device: torch.device) -> torch.dtype:
    """The quickest type for matrix products that `device` computes natively."""
    if device.type != "cpu":
        return torch.float16  # As quick as bfloat16 on a GPU, with three more bits of precision.
    if torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.int8 if torch.cpu._is_avx2_supported() and torch.backends.mkldnn.is_available() else torch.float32


def make_linear(weight: torch.Tensor, bias: torch.Tensor, dtype: torch.dtype) -> Linear:
    if dtype == torch.int8:
        return Int8Linear(weight, bias)
    weight, bias = weight.to(dtype), bias.to(dtype)
    return lambda inputs: F.linear(inputs.to(dtype), weight, bias)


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
