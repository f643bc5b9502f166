"""What an embedding is."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np


class Embedder(Protocol):
    """Turns texts into vectors. Unknown words and special tokens never count."""

    def embed_sentences(self, texts: Sequence[str]) -> list[np.ndarray | None]:
        """One vector for each text, or None if it has no known word."""

    def embed_words(self, texts: Sequence[str]) -> list[np.ndarray]:
        """One array of shape (known words, dimensions) for each text."""
