"""The training loop: one step, the steps from a checkpoint to the end, and predictions for validation."""

import itertools
import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from accelerate import Accelerator
from numpy.typing import NDArray
from torch.nn.attention import sdpa_kernel
from tqdm import tqdm
from transformers import PreTrainedModel

from dialogentail.dialogue import LABELS
from dialogentail.errors import InputError
from dialogentail.models.device import ATTENTION_KERNELS
from dialogentail.train.batches import length_grouped_batches, longest_first_batches
from dialogentail.train.bert.data import TokenizedPairs
from dialogentail.train.bert.folder import VALIDATION_COLUMNS, LogRow
from dialogentail.train.bert.settings import Settings
from dialogentail.train.classification import Figures, class_weights

logger = logging.getLogger(__name__)

_WEIGHT_DECAY = 0.01
_MAX_GRADIENT_NORM = 1.0


class Learner:
    """Trains `model`, whose outputs are in `LABELS` order, on `pairs`. Every process must make the same calls."""

    def __init__(
        self, model: PreTrainedModel, pairs: TokenizedPairs, settings: Settings, accelerator: Accelerator
    ) -> None:
        self.model, self.pairs, self.settings, self.accelerator = model, pairs, settings, accelerator
        self._weights = class_weights(pairs.labels, settings.class_weights)[pairs.labels]
        self._parallel_model = accelerator.prepare(model)
        groups = [
            {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": _WEIGHT_DECAY},
            {"params": [p for p in model.parameters() if p.ndim <= 1], "weight_decay": 0.0},  # biases and norms
        ]
        fused = accelerator.device.type in ("cpu", "cuda")
        self._optimizer = accelerator.prepare(torch.optim.AdamW(groups, eps=1e-6, fused=fused))

    def step(self, number: int, batch: NDArray[np.intp], learning_rate: float) -> torch.Tensor:
        """Learn from the pairs at `batch`. Returns this process's share of the loss, left on the device."""
        accelerator = self.accelerator
        # Seeding each step makes dropout the same in a resumed run, with no generator state to save.
        seed = np.random.SeedSequence([self.settings.seed, number, accelerator.process_index])
        torch.manual_seed(int(seed.generate_state(1)[0]))
        self.model.train()
        share = batch[accelerator.process_index :: accelerator.num_processes]
        parts = np.array_split(share, self.settings.gradient_accumulation_steps)
        total = torch.zeros((), device=accelerator.device)
        for part in parts:
            with nullcontext() if part is parts[-1] else accelerator.no_sync(self._parallel_model):
                # An epoch's short batch can leave a part empty, but the other processes wait for its gradient.
                loss = self._summed_loss(part) / len(batch) if len(part) else self._summed_loss(batch[:1]) * 0
                accelerator.backward(loss * accelerator.num_processes)  # processes average their gradients
            total += loss.detach()
        accelerator.clip_grad_norm_(self.model.parameters(), _MAX_GRADIENT_NORM)
        for group in self._optimizer.param_groups:
            group["lr"] = learning_rate
        self._optimizer.step()
        self._optimizer.zero_grad()
        return total

    def state(self) -> dict[str, Any]:
        scaler = self.accelerator.scaler
        return {
            "model": self.model.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "scaler": scaler.state_dict() if scaler else None,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        self._optimizer.load_state_dict(state["optimizer"])
        if self.accelerator.scaler and state["scaler"]:
            self.accelerator.scaler.load_state_dict(state["scaler"])

    def _summed_loss(self, rows: NDArray[np.intp]) -> torch.Tensor:
        device = self.accelerator.device
        logits = _logits(self._parallel_model, self.pairs, rows, device)
        losses = F.cross_entropy(logits, _to_device(self.pairs.labels[rows], device), reduction="none")
        return (losses * _to_device(self._weights[rows], device)).sum()


@torch.no_grad()
def predict(model: PreTrainedModel, pairs: TokenizedPairs, batch_size: int, accelerator: Accelerator) -> np.ndarray:
    """The probabilities of all `pairs`, of shape (pairs, 3), on every process; each computes a share."""
    device = accelerator.device
    model.eval()
    probabilities = torch.zeros(len(pairs), len(LABELS), device=device)
    share = longest_first_batches(pairs.lengths, batch_size)[accelerator.process_index :: accelerator.num_processes]
    with accelerator.autocast():
        for rows in tqdm(share, "Validating", leave=False, disable=None if accelerator.is_main_process else True):
            probabilities[_to_device(rows, device)] = _logits(model, pairs, rows, device).softmax(dim=-1)
    return np.asarray(accelerator.reduce(probabilities, "sum").cpu().numpy())


def _logits(
    model: torch.nn.Module, pairs: TokenizedPairs, rows: NDArray[np.intp], device: torch.device
) -> torch.Tensor:
    inputs = {name: _to_device(array, device) for name, array in pairs.padded(rows).items()}
    with sdpa_kernel(ATTENTION_KERNELS):
        logits: torch.Tensor = model(**inputs).logits
    return logits.float()


def _to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    tensor = torch.from_numpy(array)
    if device.type == "cuda":  # a copy from pinned memory does not make the host wait for the GPU
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


# Reading the loss makes the host wait for the GPU, so long runs read it only this often.
_MOST_STEPS_PER_ROW = 20


@dataclass
class Progress:
    """How far a run has come. `seconds` is the time spent on steps, without validation and checkpoints."""

    step: int = 0
    pairs: int = 0
    seconds: float = 0.0
    log: list[LogRow] = field(default_factory=list)


def train(
    learner: Learner,
    progress: Progress,
    *,
    validate: Callable[[], Figures] | None,
    eval_steps: int,
    save: Callable[[], None],
    save_seconds: float,
) -> Figures | None:
    """Go on from `progress` to the last step, updating it, and return the figures of the last validation."""
    settings, accelerator = learner.settings, learner.accelerator
    total = settings.total_steps(len(learner.pairs))
    per_epoch = settings.steps_per_epoch(len(learner.pairs))
    log_steps = min(_MOST_STEPS_PER_ROW, math.ceil(total / 100))
    figures = None
    losses: list[torch.Tensor] = []
    last_row = last_save = time.monotonic()
    hidden = None if accelerator.is_main_process else True
    with tqdm(desc="Training", initial=progress.step, total=total, unit="step", disable=hidden) as bar:
        for batch in itertools.islice(batches_from(progress.step, learner), total - progress.step):
            rate = settings.rate_at(progress.step, total)
            losses.append(learner.step(progress.step, batch, rate))
            progress.step += 1
            progress.pairs += len(batch)
            bar.update()

            step = progress.step
            validation_due = step % eval_steps == 0 or step == total
            if step % log_steps and not validation_due:
                continue
            loss = accelerator.reduce(torch.stack(losses).mean(), "sum").item()
            losses.clear()
            progress.seconds += time.monotonic() - last_row
            if not math.isfinite(loss):
                raise InputError(f"the loss is {loss} at step {step}", remedy="Lower --learning_rate")
            row: LogRow = {"step": step, "epoch": step / per_epoch, "learning_rate": rate, "train_loss": loss}
            bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
            if validate and validation_due:
                figures = validate()
                row |= {column: getattr(figures, name) for column, name in VALIDATION_COLUMNS.items()}
            progress.log.append(row)
            if validation_due:
                _announce(row, total)
            if step < total and time.monotonic() - last_save >= save_seconds:
                save()
                last_save = time.monotonic()
            last_row = time.monotonic()
    return figures


def batches_from(step: int, learner: Learner) -> Iterator[NDArray[np.intp]]:
    """The batches of `step` and all later steps, without end."""
    settings, lengths = learner.settings, learner.pairs.lengths
    first_epoch, done = divmod(step, settings.steps_per_epoch(len(lengths)))
    for epoch in itertools.count(first_epoch):
        yield from length_grouped_batches(lengths, settings.train_batch_size, seed=settings.seed, epoch=epoch)[done:]
        done = 0


def _announce(row: LogRow, total: int) -> None:
    shown = [name for name in ("train_loss", "eval_loss", "accuracy", "macro_f1") if name in row]
    with tqdm.external_write_mode():
        logger.info("Step %d of %d: %s.", row["step"], total, ", ".join(f"{name} {row[name]:.3f}" for name in shown))
