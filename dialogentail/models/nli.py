"""What an entailment model is."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

Pair = tuple[Sequence[str], str]
"""The turns of a history, oldest first, and the reply."""


class NliModel(Protocol):
    def predict(self, pairs: Sequence[Pair]) -> np.ndarray:
        """Probabilities of shape (pairs, 3), in the order of `dialogue.LABELS`."""

    def predict_with_cuts(self, pairs: Sequence[Pair]) -> tuple[np.ndarray, list[bool]]:
        """The probabilities, and for each pair whether it had to be cut to fit the model."""
