"""The choices that make a run."""

import math
from dataclasses import dataclass

from dialogentail.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Settings:
    """With the same data, the same settings give the same model; a run is resumed only under its own.

    `train_batch_size` counts the pairs of one optimizer step, which processes and accumulation steps divide among them.
    """

    model: str = "bert-base-uncased"
    train_batch_size: int = 32
    gradient_accumulation_steps: int = 1
    num_train_epochs: float = 3.0
    max_steps: int | None = None
    max_seq_length: int = 128
    learning_rate: float = 5e-5
    warmup_proportion: float = 0.1
    class_weights: float = 0.0
    seed: int = 42

    def __post_init__(self) -> None:
        if self.gradient_accumulation_steps > self.train_batch_size:
            raise InputError(
                f"a batch of {self.train_batch_size} pairs cannot be cut into {self.gradient_accumulation_steps} parts",
                remedy="Raise --train_batch_size, which counts all the pairs of one optimizer step",
            )

    def steps_per_epoch(self, pairs: int) -> int:
        return math.ceil(pairs / self.train_batch_size)

    def total_steps(self, pairs: int) -> int:
        return self.max_steps or math.ceil(self.num_train_epochs * self.steps_per_epoch(pairs))

    def rate_at(self, step: int, total_steps: int) -> float:
        """The learning rate of `step`, counted from 0: a linear rise, then a linear fall, never 0."""
        warmup = int(self.warmup_proportion * total_steps)
        if step < warmup:
            return self.learning_rate * (step + 1) / warmup
        return self.learning_rate * (total_steps - step) / (total_steps - warmup)


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The choices that leave the weights as they are, and so may change when a run is resumed."""

    eval_batch_size: int = 8
    eval_steps: int | None = None
    save_seconds: int = 120
    cache_dir: str | None = None
    resume: bool = False
    overwrite: bool = False
