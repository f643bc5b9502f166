"""The one training loop of the cross-encoder judges."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch.nn.attention import sdpa_kernel
from tqdm import tqdm
from transformers import get_linear_schedule_with_warmup

from dialogentail.dialogue import LABELS
from dialogentail.models.device import ATTENTION_KERNELS
from dialogentail.models.judge.ensemble import CrossEncoder
from dialogentail.models.transformer.batching import Batch
from dialogentail.models.transformer.pairs import Tokens
from dialogentail.train.batches import length_grouped_batches, longest_first_batches
from dialogentail.train.judge.data import TrainingExample

_WARMUP = 0.06
_NO_LABEL = -100
_LABEL_INDEX: dict[str, int] = {label: index for index, label in enumerate(LABELS)}
# Hard labels give far larger gradients than a teacher's soft scores, and coherence is the main job.
_LABEL_LOSS_WEIGHT = 0.1


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float


def fit(
    network: CrossEncoder, examples: Sequence[TrainingExample], schedule: Schedule, device: torch.device, seed: int
) -> None:
    """Train the parameters that require a gradient: output 0 on targets, and outputs 1-3 on entailment labels."""
    torch.manual_seed(seed)
    sequences = _encode(network, examples)
    lengths = np.array([len(sequence.ids) for sequence in sequences])
    targets = torch.tensor([example.target for example in examples])
    labels = torch.tensor([_LABEL_INDEX.get(example.kind, _NO_LABEL) for example in examples])
    batches = [
        batch
        for epoch in range(schedule.epochs)
        for batch in length_grouped_batches(lengths, schedule.batch_size, seed=seed, epoch=epoch)
    ]
    network.to(device).train()
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, schedule.learning_rate, (0.9, 0.98), weight_decay=0, fused=True)
    scheduler = get_linear_schedule_with_warmup(optimizer, int(_WARMUP * len(batches)), len(batches))

    for batch in tqdm(batches, desc="training", unit="step", leave=False, disable=None):
        for start in range(0, len(batch), _at_once(device)):
            part = batch[start : start + _at_once(device)]
            logits = _forward(network, [sequences[index] for index in part], device)  # (examples, outputs)
            (_losses(logits, targets[part].to(device), labels[part].to(device)).sum() / len(batch)).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
    network.eval()


def predict(network: CrossEncoder, examples: Sequence[TrainingExample], device: torch.device) -> np.ndarray:
    """The coherence that a network in training gives to each example."""
    return predict_logits(network, examples, device)[:, 0].sigmoid().double().numpy()


@torch.no_grad()
def predict_logits(network: CrossEncoder, examples: Sequence[TrainingExample], device: torch.device) -> torch.Tensor:
    """(examples, outputs), on the CPU."""
    sequences = _encode(network.to(device).eval(), examples)
    logits = torch.empty(len(examples), len(network.head.bias))
    for batch in longest_first_batches([len(s.ids) for s in sequences], _at_once(device)):
        logits[batch] = _forward(network, [sequences[index] for index in batch], device).cpu()
    return logits


def _at_once(device: torch.device) -> int:
    """Examples in one forward pass. In single precision, a whole batch of the large judge overflows 24 GB."""
    return 512 if device.type == "cuda" else 16


def _losses(logits: torch.Tensor, targets: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    losses = F.binary_cross_entropy_with_logits(logits[:, 0], targets, reduction="none") * (labels == _NO_LABEL)
    if logits.shape[1] == 1:
        return losses
    label_losses = F.cross_entropy(logits[:, 1:], labels, ignore_index=_NO_LABEL, reduction="none")
    return losses + _LABEL_LOSS_WEIGHT * label_losses


def _encode(network: CrossEncoder, examples: Sequence[TrainingExample]) -> list[Tokens]:
    return network.encode([(example.history, example.reply) for example in examples])


def _forward(network: CrossEncoder, sequences: Sequence[Tokens], device: torch.device) -> torch.Tensor:
    with torch.autocast("cuda", torch.bfloat16, enabled=device.type == "cuda"), sdpa_kernel(ATTENTION_KERNELS):
        logits: torch.Tensor = network(Batch.of(sequences, network.encoder.config.pad_token_id, device))
    return logits.float()
