"""The network with its optimizer: one step, one evaluation, and the state that a run resumes from."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from tqdm import tqdm

from dialogentail.dialogue import LABELS
from dialogentail.errors import InputError
from dialogentail.models.allennlp.elmo.inference import exact_inference
from dialogentail.models.allennlp.esim.network import Esim
from dialogentail.train.batches import longest_first_batches
from dialogentail.train.classification import Figures, class_weights, classification_figures
from dialogentail.train.esim.config import OptimizerConfig, TrainerConfig
from dialogentail.train.esim.data import Split


class Learner:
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
        """Learn from the training pairs at `batch`. Returns its summed loss, and how many of its labels were predicted."""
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
