"""The training loop: steps, epochs, validation, early stopping, and the files that they leave."""

import json
import logging
import math
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from tqdm import tqdm

from dialogentail.dialogue import LABELS
from dialogentail.errors import InputError
from dialogentail.io.files import write_text
from dialogentail.models.allennlp.archive import ARCHIVE_NAME, CONFIG_FILE
from dialogentail.models.allennlp.elmo import exact_inference
from dialogentail.models.allennlp.esim import Esim, save_weights
from dialogentail.train.batches import length_grouped_batches, longest_first_batches
from dialogentail.train.classification import Figures, class_weights, classification_figures
from dialogentail.train.esim.config import Experiment, OptimizerConfig, TrainerConfig
from dialogentail.train.esim.data import Split
from dialogentail.train.runs import Recipe, ResumableFolder

logger = logging.getLogger(__name__)

_RUN_FILES = (
    *(ARCHIVE_NAME, CONFIG_FILE, "best.th", "training_state.th", "model_state_epoch_*.th"),
    *("metrics.json", "metrics_epoch_*.json", "vocabulary/*.txt"),
)


class SerializationFolder(ResumableFolder):
    """File names are AllenNLP's."""

    checkpoint_name = "training_state.th"
    resume_flag = "--recover"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.archive = path / ARCHIVE_NAME
        self.best_weights = path / "best.th"

    def epoch_weights(self, epoch: int) -> Path:
        return self.path / f"model_state_epoch_{epoch}.th"

    def write_json(self, name: str, value: Mapping[str, Any]) -> None:
        write_text(self.path / name, json.dumps(value, indent=2) + "\n")

    def require_free(self) -> None:
        if files := self.files(_RUN_FILES):
            remedy = "Add --recover to go on with that run or --overwrite to replace it, or choose another folder"
            raise InputError(f"already holds {files[0].name}", remedy=remedy, path=self.path)

    def require_recoverable(self) -> None:
        if not self.checkpoint.exists() and (files := self.files(_RUN_FILES)):
            remedy = "Use --overwrite to replace it, or choose another folder"
            raise InputError(
                f"holds {files[0].name}, but no {self.checkpoint.name} to go on from", remedy=remedy, path=self.path
            )

    def clear(self) -> None:
        self.remove(_RUN_FILES)


class Learner:
    """The network with its optimizer: one step, one evaluation, and the state that a run resumes from."""

    def __init__(self, network: Esim, train: Split, config: TrainerConfig, device: torch.device) -> None:
        self.network = network.to(device)
        self._train = train
        self._class_weights = torch.from_numpy(class_weights(train.labels, config.class_weights or 0)).to(device)
        self._config = config
        self._device = device
        self._trained = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        self._optimizer = _optimizer(list(self._trained.values()), config.optimizer)
        self._schedule = None
        if plateau := config.learning_rate_scheduler:
            arguments = plateau.model_dump(exclude={"type"})
            self._schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(self._optimizer, **arguments)

    @property
    def learning_rate(self) -> float:
        return float(self._optimizer.param_groups[0]["lr"])

    def step(self, batch: np.ndarray) -> tuple[float, int]:
        """Learn from the pairs at `batch`. Returns their summed loss, and how many of their labels were predicted."""
        self.network.train()
        logits = self.network([self._train.pairs[index] for index in batch])
        gold = torch.tensor([self._train.labels[index] for index in batch], device=self._device)
        loss = (F.cross_entropy(logits, gold, reduction="none") * self._class_weights[gold]).mean()
        self._optimizer.zero_grad()
        loss.backward()
        if self._config.grad_clipping:
            nn.utils.clip_grad_value_(self._trained.values(), self._config.grad_clipping)
        if self._config.grad_norm:
            nn.utils.clip_grad_norm_(self._trained.values(), self._config.grad_norm)
        self._optimizer.step()
        _require_finite(mean_loss := loss.item())
        return mean_loss * len(batch), int((logits.argmax(dim=1) == gold).sum())

    def evaluate(self, split: Split, batch_size: int) -> Figures:
        self.network.eval()
        probabilities = np.empty((len(split.pairs), len(LABELS)))
        batches = longest_first_batches(split.lengths, batch_size)
        with exact_inference():
            for batch in tqdm(batches, "evaluating", unit="batch", leave=False, disable=None):
                probabilities[batch] = self.network([split.pairs[index] for index in batch]).softmax(1).cpu().numpy()
        _require_finite(probabilities.sum())
        return classification_figures(split.labels, probabilities)

    def adapt_learning_rate(self, validation_metric: float) -> None:
        if self._schedule:
            self._schedule.step(validation_metric)

    def weights(self) -> dict[str, Tensor]:
        """A copy of the weights that training changes; a frozen ELMo, most of the network, is not among them."""
        return {name: weight.detach().cpu().clone() for name, weight in self._trained.items()}

    def set_weights(self, weights: Mapping[str, Tensor]) -> None:
        with torch.no_grad():
            for name, weight in self._trained.items():
                weight.copy_(weights[name])

    def state(self) -> dict[str, Any]:
        return {
            "weights": self.weights(),
            "optimizer": self._optimizer.state_dict(),
            "schedule": self._schedule.state_dict() if self._schedule else None,
            "random": torch.get_rng_state(),
            "cuda_random": torch.cuda.get_rng_state(self._device) if self._device.type == "cuda" else None,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.set_weights(state["weights"])
        self._optimizer.load_state_dict(state["optimizer"])
        if self._schedule:
            self._schedule.load_state_dict(state["schedule"])
        torch.set_rng_state(state["random"])
        if self._device.type == "cuda" and state["cuda_random"] is not None:
            torch.cuda.set_rng_state(state["cuda_random"], self._device)


def _optimizer(parameters: list[nn.Parameter], config: OptimizerConfig) -> torch.optim.Optimizer:
    kind = next(
        kind for name, kind in vars(torch.optim).items() if isinstance(kind, type) and name.lower() == config.type
    )
    try:
        optimizer: torch.optim.Optimizer = kind(parameters, **config.arguments)
    except (TypeError, ValueError, LookupError, RuntimeError) as error:
        raise InputError(
            f"trainer.optimizer: {error}", remedy=f"Use the arguments of torch.optim.{kind.__name__}"
        ) from error
    return optimizer


def _require_finite(value: float) -> None:
    if not math.isfinite(value):
        raise InputError("training has diverged: the loss is not finite", remedy="Lower trainer.optimizer.lr")


@dataclass
class Progress:
    """Where a run stands. Epochs count from 0, as in AllenNLP's files."""

    epoch: int = 0
    batches_done: int = 0
    pairs_done: int = 0
    summed_loss: float = 0.0
    correct: int = 0
    seconds: float = 0.0
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)


@dataclass
class TrainingLoop:
    experiment: Experiment
    splits: Mapping[str, Split]
    learner: Learner
    folder: SerializationFolder
    recipe: Recipe
    progress: Progress = field(default_factory=Progress)
    _saved_at: float = field(default_factory=time.monotonic)

    def restore(self, checkpoint: Mapping[str, Any]) -> None:
        self.learner.restore(checkpoint["learner"])
        self.progress = Progress(**checkpoint["progress"])

    def run(self) -> dict[str, Any]:
        """Train to the end, leave the learner with its best weights, and return the metrics."""
        while not self._finished():
            self._train_epoch()
            self._end_epoch()
            self.save()
        self.learner.set_weights(self.progress.best_weights)
        return self.progress.metrics

    def _finished(self) -> bool:
        trainer, epoch = self.experiment.trainer, self.progress.epoch
        if epoch and trainer.patience and epoch - 1 - self.progress.metrics["best_epoch"] >= trainer.patience:
            logger.info("Stopping early: the best epoch is still %d.", self.progress.metrics["best_epoch"])
            return True
        return epoch >= trainer.num_epochs

    def _train_epoch(self) -> None:
        progress, train, batching = self.progress, self.splits["train"], self.experiment.batching
        lengths = train.lengths if batching.type == "bucket" else np.zeros(len(train.pairs))
        batches = length_grouped_batches(
            lengths, batching.batch_size, seed=self.experiment.random_seed, epoch=progress.epoch
        )
        done, title = progress.batches_done, f"epoch {progress.epoch}"
        with tqdm(
            batches[done:], title, total=len(batches), initial=done, unit="batch", leave=False, disable=None
        ) as bar:
            for batch in bar:
                summed_loss, correct = self.learner.step(batch)
                progress.batches_done += 1
                progress.pairs_done += len(batch)
                progress.summed_loss += summed_loss
                progress.correct += correct
                bar.set_postfix(self._training_figures(), refresh=False)
                if time.monotonic() - self._saved_at >= self.experiment.trainer.model_save_interval:
                    self.save()

    def _training_figures(self) -> dict[str, float]:
        progress = self.progress
        return {"loss": progress.summed_loss / progress.pairs_done, "accuracy": progress.correct / progress.pairs_done}

    def _end_epoch(self) -> None:
        progress, epoch = self.progress, self.progress.epoch
        metrics = progress.metrics | {"epoch": epoch, "learning_rate": self.learner.learning_rate}
        metrics |= prefixed("training", self._training_figures())
        figures: dict[str, Any] = {}
        is_best = True
        if validation := self.splits.get("validation"):
            figures = asdict(self.learner.evaluate(validation, self.experiment.batching.batch_size))
            sign, name = self.experiment.trainer.validation_metric[0], self.experiment.trainer.validation_metric[1:]
            if (best := metrics.get(f"best_validation_{name}")) is not None:
                is_best = figures[name] > best if sign == "+" else figures[name] < best
            self.learner.adapt_learning_rate(figures[name])
        metrics |= prefixed("validation", figures)
        best_weights = progress.best_weights
        if is_best:
            metrics |= {"best_epoch": epoch} | prefixed("best_validation", figures)
            best_weights = self.learner.weights()
        metrics["training_duration"] = str(
            timedelta(seconds=round(progress.seconds + time.monotonic() - self._saved_at))
        )

        self._keep_epoch_weights(epoch)
        self.folder.write_json(f"metrics_epoch_{epoch}.json", metrics)
        shown = ("training_loss", "training_accuracy", "validation_loss", "validation_accuracy", "validation_macro_f1")
        summary = ", ".join(f"{name.replace('_', ' ')} {metrics[name]:.4f}" for name in shown if name in metrics)
        logger.info("Epoch %d: %s.", epoch, summary)
        self.progress = Progress(epoch + 1, seconds=progress.seconds, best_weights=best_weights, metrics=metrics)

    def _keep_epoch_weights(self, epoch: int) -> None:
        kept = self.experiment.trainer.num_serialized_models_to_keep
        if kept != 0:
            save_weights(self.learner.network, self.folder.epoch_weights(epoch))
        if kept is not None and kept > 0:
            self.folder.epoch_weights(epoch - kept).unlink(missing_ok=True)

    def save(self) -> None:
        self.progress.seconds += time.monotonic() - self._saved_at
        self._saved_at = time.monotonic()
        self.folder.save_state(self.recipe, {"learner": self.learner.state(), "progress": vars(self.progress)})


def prefixed(prefix: str, figures: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}_{name}": value for name, value in figures.items()}
