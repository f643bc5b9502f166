"""The score table: one row for each example, one or more columns for each metric."""

from collections.abc import Sequence

import pandas as pd

from dialogentail.dialogue import Example
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import MetricOptions
from dialogentail.version import __version__


def score_table(
    examples: Sequence[Example], metrics: Sequence[str], options: MetricOptions, *, cache: bool = True
) -> pd.DataFrame:
    """Score `examples` with one metric after another, so that peak memory is one metric's.

    The columns are ``id``, ``system``, ``conversation_id`` and those of the metrics.
    ``attrs["signatures"]`` maps each metric to its signature.
    """
    table = pd.DataFrame(
        [(e.id, e.system, e.conversation_id) for e in examples], columns=["id", "system", "conversation_id"]
    )
    signatures = {}
    for name in metrics:
        metric = create_metric(name, options)
        signatures[name] = "|".join([f"v:{__version__}", name, *(f"{k}:{v}" for k, v in metric.settings.items())])
        table = table.join(pd.DataFrame(metric.score(examples), columns=list(metric.columns)))
    table.attrs["signatures"] = signatures
    return table
