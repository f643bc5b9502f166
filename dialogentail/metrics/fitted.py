"""Which of our metrics learned from which rated sets, and so cannot be fairly measured on them."""

import logging
from collections.abc import Iterable, Sequence

from dialogentail.datasets.rated import FIT_SETS

logger = logging.getLogger(__name__)

_FITTED_ON = {"coherence": FIT_SETS, "coherence_large": FIT_SETS, "entailment": FIT_SETS, "consistency": ("dnli",)}


def warn_if_fitted(metrics: Iterable[str], set_names: Sequence[str]) -> None:
    for metric in metrics:
        if seen := [name for name in set_names if name in _FITTED_ON.get(metric, ())]:
            logger.warning("The %s that ships was fitted on %s: figures there flatter it.", metric, ", ".join(seen))
