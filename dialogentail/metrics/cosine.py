"""The cosine, for metrics that compare vectors."""

import numpy as np


def cosine(first: np.ndarray | None, second: np.ndarray | None) -> float | None:
    """None where either vector is missing or has no direction."""
    if first is None or second is None:
        return None
    first, second = first.astype(np.float64), second.astype(np.float64)
    lengths = float(np.linalg.norm(first) * np.linalg.norm(second))
    return max(-1.0, min(float(first @ second) / lengths, 1.0)) if lengths > 0 else None
