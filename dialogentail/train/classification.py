"""Class weights and validation figures for three-way entailment. Labels are indices into `LABELS`."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from random import Random
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import confusion_matrix, f1_score, roc_auc_score

from dialogentail.dialogue import LABELS

logger = logging.getLogger(__name__)

Item = TypeVar("Item")

_ENTAILMENT, _CONTRADICTION = LABELS.index("entailment"), LABELS.index("contradiction")
_NEGLECTED_BELOW = 0.05  # of the pairs that have the label
_SAMPLE_SIZE = 1000


def class_weights(gold: ArrayLike, balance: float = 1.0) -> NDArray[np.float32]:
    """A weight for each label, proportional to ``count ** -balance``, with a mean of 1 over `gold`.

    A `balance` of 0 weighs every pair alike, and 1 every label.
    """
    counts = np.bincount(np.asarray(gold), minlength=len(LABELS))
    weights = np.maximum(counts, 1.0) ** -balance
    return np.asarray(weights / np.average(weights, weights=counts), dtype=np.float32)


@dataclass(frozen=True)
class Figures:
    """How well a classifier did. None marks a figure that the labels in the data leave undefined.

    The majority figures are those of always answering the data's commonest label. Word salad is easy to spot, so
    `auc_true_vs_neutral` leaves contradictions out: it is the chance that a true turn gets a higher P(entailment)
    than a neutral one. `confusion` is indexed by gold label, then predicted label.
    """

    pairs: int
    loss: float
    accuracy: float
    macro_f1: float
    majority_accuracy: float
    majority_macro_f1: float
    entailment_recall: float | None
    auc_true_vs_neutral: float | None
    confusion: list[list[int]]

    def as_text(self) -> str:
        """``key = value`` lines, with one for each row of the confusion matrix."""
        values = asdict(self)
        values["confusion_columns"] = " ".join(f"predicted_{label}" for label in LABELS)
        for label, row in zip(LABELS, values.pop("confusion"), strict=True):
            values[f"confusion_gold_{label}"] = " ".join(map(str, row))
        return "".join(f"{key} = {_spell(value)}\n" for key, value in values.items())


def classification_figures(gold: ArrayLike, probabilities: ArrayLike) -> Figures:
    """Judge `probabilities` of shape (n, 3), in `LABELS` order, against the n `gold` labels."""
    gold, probabilities = np.asarray(gold), np.asarray(probabilities, dtype=np.float64)
    predicted = probabilities.argmax(axis=1)
    majority = np.full_like(gold, np.bincount(gold).argmax())
    of_gold = probabilities[np.arange(len(gold)), gold]
    is_true, is_turn = gold == _ENTAILMENT, gold != _CONTRADICTION
    auc = None
    if is_true.any() and not is_true[is_turn].all():
        auc = float(roc_auc_score(is_true[is_turn], probabilities[is_turn, _ENTAILMENT]))
    return Figures(
        pairs=len(gold),
        loss=float(-np.log(np.maximum(of_gold, np.finfo(np.float32).tiny)).mean()),
        accuracy=float(np.mean(predicted == gold)),
        macro_f1=float(f1_score(gold, predicted, average="macro")),
        majority_accuracy=float(np.mean(majority == gold)),
        majority_macro_f1=float(f1_score(gold, majority, average="macro")),
        entailment_recall=float(np.mean(predicted[is_true] == _ENTAILMENT)) if is_true.any() else None,
        auc_true_vs_neutral=auc,
        confusion=confusion_matrix(gold, predicted, labels=range(len(LABELS))).tolist(),
    )


def training_sample(items: Sequence[Item]) -> list[Item]:
    """Enough of the training data to show a neglected label, in a run that has no validation pairs."""
    return Random(0).sample(items, min(len(items), _SAMPLE_SIZE))


def warn_of_neglected_labels(confusion: ArrayLike, remedy: str) -> None:
    """Accuracy hides a model that all but never gives a label. `confusion` is as in `Figures`."""
    counts = np.asarray(confusion)
    for label, gold, predicted in zip(LABELS, counts.sum(axis=1), counts.sum(axis=0), strict=True):
        if predicted < _NEGLECTED_BELOW * gold:
            message = "The model all but never predicts %s: it does for %d of %d pairs, and %d have that label. %s."
            logger.warning(message, label, predicted, counts.sum(), gold, remedy)


def _spell(value: object) -> str:
    if value is None:
        return "undefined"
    return f"{value:.4f}" if isinstance(value, float) else str(value)
