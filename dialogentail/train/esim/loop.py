"""Epochs, validation, early stopping and checkpoints."""

import logging
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from typing import Any

import numpy as np
from torch import Tensor
from tqdm import tqdm

from dialogentail.models.allennlp.esim.weights import save_weights
from dialogentail.train.batches import length_grouped_batches
from dialogentail.train.checkpoints import save_checkpoint
from dialogentail.train.esim.config import Experiment
from dialogentail.train.esim.data import Split
from dialogentail.train.esim.folder import RunFolder
from dialogentail.train.esim.learner import Learner

logger = logging.getLogger(__name__)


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
    folder: RunFolder
    recipe: Mapping[str, Any]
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
        shown = ("training_loss", "training_accuracy", "validation_loss", "validation_accuracy")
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
        state = {"recipe": self.recipe, "learner": self.learner.state(), "progress": vars(self.progress)}
        save_checkpoint(self.folder.checkpoint, state)


def prefixed(prefix: str, figures: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}_{name}": value for name, value in figures.items()}
