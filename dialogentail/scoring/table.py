"""The score table: one row for each example, one or more columns for each metric."""

import gc
from collections.abc import Iterable, Sequence

import pandas as pd

from dialogentail.dialogue import Example
from dialogentail.metrics.base import MetricOptions
from dialogentail.scoring.chunks import Scorer, create_metrics
from dialogentail.scoring.records import record_columns, records


def score_table(
    examples: Sequence[Example], metrics: Sequence[str], options: MetricOptions, *, cache: bool = True
) -> pd.DataFrame:
    """Score `examples` with one metric after another, so that peak memory is one metric's.

    The columns are ``id``, ``system``, ``conversation_id`` and those of the metrics.
    ``attrs["signatures"]`` maps each metric to its signature.
    """
    names = ["id", "system", "conversation_id"]
    table = pd.DataFrame([(e.id, e.system, e.conversation_id) for e in examples], columns=names)
    signatures: dict[str, str] = {}
    # All are built first, so that a mistake in the last one's settings shows before the first one runs.
    waiting = create_metrics(metrics, options) if metrics else {}
    for name in list(waiting):
        scorer = Scorer({name: waiting.pop(name)}, cache=cache)
        scores = pd.DataFrame([row for _, row in scorer.score(examples)], columns=scorer.columns)
        table = table.join(scores.astype({name: float}) if scores[name].isna().all() else scores)
        signatures |= scorer.signatures
        del scorer
        if waiting:
            gc.collect()  # a network holds reference cycles, and must be gone before the next one loads
    table.attrs["signatures"] = signatures
    return table


def record_table(examples: Iterable[Example], scorer: Scorer) -> pd.DataFrame:
    """The rows that ``dialogentail score`` writes, with their signatures in ``attrs``."""
    rows = [record for _, record in records(scorer.score(examples), list(scorer.metrics))]
    table = pd.DataFrame(rows, columns=None if rows else record_columns(scorer.columns))
    table = table.astype(dict.fromkeys(scorer.metrics, float))
    table.attrs["signatures"] = scorer.signatures
    return table
