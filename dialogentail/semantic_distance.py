"""The 2019 toolkit's semantic distance."""

from dialogentail.compat.rows import SemanticRowsOf2019
from dialogentail.metrics.semantic import Distance

__all__ = ["SemanticDistance"]


class SemanticDistance(SemanticRowsOf2019):
    """Rows hold ``SS_context``, ``SS_Utt_-1``, and so on, and each one's ``delta_`` from the ground truth."""

    _metric_class = Distance
