"""The training loop: batches in, a log and checkpoints out."""

import itertools
import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from dialogentail.errors import InputError
from dialogentail.train.batches import length_grouped_batches
from dialogentail.train.bert.curve import VALIDATION_COLUMNS, LogRow
from dialogentail.train.bert.learner import Learner
from dialogentail.train.classification import Figures

logger = logging.getLogger(__name__)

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
