"""Low-rank adapters (LoRA; Hu et al. 2022). Scoring never meets them: `add_differences` merges them as it loads."""

import logging
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import nn
from transformers import get_linear_schedule_with_warmup

from dialogentail.models.judge.differences import Tensors
from dialogentail.train.runs import Recipe, ResumableFolder

logger = logging.getLogger(__name__)

Batch = TypeVar("Batch")

_STEPS_PER_CHECKPOINT = 100


class LoraLinear(nn.Module):
    """A frozen linear layer and a low-rank addition, kept apart: the first needs no gradient."""

    def __init__(self, frozen: nn.Linear, rank: int, dtype: torch.dtype) -> None:
        super().__init__()
        outputs, inputs = frozen.weight.shape
        self.frozen = frozen.requires_grad_(False).to(dtype)
        self.down = nn.Parameter(torch.randn(rank, inputs) * inputs**-0.5)
        self.up = nn.Parameter(torch.zeros(outputs, rank))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.flatten(0, -2).to(self.frozen.weight.dtype)
        outputs: torch.Tensor = self.frozen(rows)
        outputs.addmm_(F.linear(rows, self.down.to(rows.dtype)), self.up.T.to(outputs.dtype))
        return outputs.view(*inputs.shape[:-1], -1)


def add_adapters(network: nn.Module, under: str, rank: int, dtype: torch.dtype = torch.float32) -> Tensors:
    """Freeze the submodule `under`, and give each linear layer in it an adapter. The frozen layers go to `dtype`.

    Returns the weights to train, by the names that `add_differences` knows them by.
    """
    weights: Tensors = {}
    for name, module in list(network.get_submodule(under).requires_grad_(False).named_modules(prefix=under)):
        if isinstance(module, nn.Linear):
            network.set_submodule(name, adapter := LoraLinear(module, rank, dtype))
            weights |= {f"{name}.weight.down": adapter.down, f"{name}.weight.up": adapter.up}
    return weights


def tune(
    groups: Sequence[tuple[Tensors, float]],
    batches: Sequence[Batch],
    loss: Callable[[Batch], torch.Tensor],
    folder: ResumableFolder,
    recipe: Recipe,
    warmup: float = 0.04,
) -> Tensors:
    """A step for each batch, from the last checkpoint in `folder`. Each group of weights has its own learning rate.

    No random state is saved, so a resumed run gives the same weights only if `loss` uses no dropout.
    """
    weights = {name: weight for group, _ in groups for name, weight in group.items()}
    rates = [{"params": list(group.values()), "lr": rate} for group, rate in groups]
    optimizer = torch.optim.AdamW(rates, betas=(0.9, 0.98), weight_decay=0, fused=True)
    scheduler = get_linear_schedule_with_warmup(optimizer, int(warmup * len(batches)), len(batches))
    if state := folder.saved_state(recipe):
        for name, weight in weights.items():
            weight.data.copy_(state["weights"][name])
        optimizer.load_state_dict(state["optimizer"])
        scheduler.load_state_dict(state["scheduler"])

    losses = []
    for step, batch in list(enumerate(batches, 1))[scheduler.last_epoch :]:
        (value := loss(batch)).backward()
        nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
        losses.append(value.item())
        if step % _STEPS_PER_CHECKPOINT == 0 or step == len(batches):
            progress = {"optimizer": optimizer.state_dict(), "scheduler": scheduler.state_dict()}
            folder.save_state(recipe, {"weights": {name: each.detach() for name, each in weights.items()}, **progress})
            logger.info("Step %d of %d: loss %.3f", step, len(batches), fmean(losses[-_STEPS_PER_CHECKPOINT:]))
    return as_stored(weights)


def as_stored(weights: Mapping[str, torch.Tensor]) -> Tensors:
    """For `save_differences`."""
    return {name: weight.detach().cpu().half() for name, weight in weights.items()}
