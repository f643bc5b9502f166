"""The training loop of the judge's small networks."""

from collections.abc import Callable, Sequence

import torch
from torch import nn


def optimize(
    network: nn.Module,
    loss: Callable[[torch.Tensor], torch.Tensor],
    batches: Sequence[torch.Tensor],
    learning_rate: float,
    weight_decay: float,
) -> None:
    """One step for each batch of row numbers, on a rate that warms up and then falls to nothing."""
    matrices = [parameter for parameter in network.parameters() if parameter.ndim > 1]
    others = [parameter for parameter in network.parameters() if parameter.ndim <= 1]
    groups = [{"params": matrices, "weight_decay": weight_decay}, {"params": others, "weight_decay": 0.0}]
    optimizer = torch.optim.AdamW(groups, learning_rate, fused=True)
    network.train()
    for step, rows in enumerate(batches):
        for group in optimizer.param_groups:
            group["lr"] = learning_rate * min(10 * (step + 1), len(batches) - step, len(batches)) / len(batches)
        optimizer.zero_grad()
        loss(rows).backward()
        optimizer.step()
    network.eval()


def shuffled(rows: int, epochs: int, batch_size: int) -> list[torch.Tensor]:
    return [batch for _ in range(epochs) for batch in torch.randperm(rows).split(batch_size)]
