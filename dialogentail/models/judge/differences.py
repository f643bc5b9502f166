"""Stores a fine-tuned network as its difference from the hub model that it began as.

A weight that changed is kept under its own name, with one of three endings:

- ``.down`` and ``.up``: a low-rank difference, ``up @ down``, in half precision;
- ``.steps`` and ``.scale``: a matrix's difference in 8-bit steps, with one scale for each row;
- ``.delta``: any other difference, in half precision.

Differences are far smaller than the weights, so rounding them costs far less than rounding the weights would.
"""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import save
from torch import nn

from dialogentail.io.files import atomic_path

Tensors = dict[str, torch.Tensor]

_LARGEST_STEP = 127
_SMALLEST_MATRIX_TO_ROUND = 2**16


def differences(tuned: nn.Module, base: nn.Module) -> Tensors:
    packed: Tensors = {}
    for name, weight in tuned.named_parameters():
        delta = weight.detach().cpu() - base.get_parameter(name).detach()
        if not delta.any():
            continue
        if delta.ndim == 2 and delta.numel() >= _SMALLEST_MATRIX_TO_ROUND:
            scale = delta.abs().amax(dim=1, keepdim=True).clamp_min(1e-12) / _LARGEST_STEP
            packed |= {f"{name}.steps": (delta / scale).round().to(torch.int8), f"{name}.scale": scale}
        else:
            packed[f"{name}.delta"] = delta.half()
    return packed


def save_differences(packed: Tensors, path: Path) -> None:
    # Not `save_file`, which leaves a file that only its owner may read.
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(packed))


@torch.no_grad()
def add_differences(base: nn.Module, packed: Mapping[str, torch.Tensor]) -> None:
    """Raises ValueError for any tensor that has no place in `base`, so that none is silently left out."""
    weights = dict(base.named_parameters())
    by_weight: dict[str, Tensors] = {}
    for key, tensor in packed.items():
        name, _, ending = key.rpartition(".")
        by_weight.setdefault(name, {})[ending] = tensor.float()
    for name, parts in by_weight.items():
        match sorted(parts):
            case ["down", "up"]:
                delta = parts["up"] @ parts["down"]
            case ["scale", "steps"]:
                delta = parts["steps"] * parts["scale"]
            case ["delta"]:
                delta = parts["delta"]
            case endings:
                raise ValueError(f"{name} is stored as {' and '.join(endings)}")
        if name not in weights or weights[name].shape != delta.shape:
            raise ValueError(f"the base model has no {name} of shape {tuple(delta.shape)}")
        weights[name].add_(delta)
