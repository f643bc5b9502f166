"""What an entailment model is."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

Pair = tuple[Sequence[str], str]
"""The turns of a history, oldest first, and the reply."""


class NliModel(Protocol):
    def predict(self, pairs: Sequence[Pair]) -> np.ndarray:
        """Probabilities of shape (pairs, 3), in the order of `dialogue.LABELS`."""
