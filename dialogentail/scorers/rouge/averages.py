"""The script's bootstrap. Its seeds are fixed and its sums run in a set order, so both are kept to the last digit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dialogentail.scorers.rouge.scorer import PLACES


class Estimate(NamedTuple):
    """The mean of the bootstrap means, which differs a little from the plain mean, and its interval."""

    mean: float
    low: float
    high: float


def estimate_columns(rows: Sequence[Sequence[float]], resamples: int, confidence: float) -> list[Estimate]:
    """An estimate for each column, from resamples of the rows."""
    means = np.sort(_resampled_means(np.array(rows), resamples), axis=0)
    average = means.cumsum(axis=0)[-1] / resamples  # sum() may add in another order
    tail = resamples * ((100 - confidence) / 2) / 100
    upper = int(resamples - tail - 1)
    weight = resamples - tail - 1 - upper  # the script uses the upper end's weight at both ends

    def interpolated(rank: int) -> np.ndarray:
        below, above = means[rank], means[min(rank + 1, resamples - 1)]
        return np.asarray(below + (above - below) * weight)

    columns = np.column_stack([average, interpolated(int(tail)), interpolated(upper)]).tolist()
    return [Estimate(*(round(value, PLACES) for value in column)) for column in columns]


def _resampled_means(rows: np.ndarray, resamples: int) -> np.ndarray:
    """Resample i draws from drand48 seeded with i. All the generators step together."""
    states = np.arange(resamples, dtype=np.uint64) << 16 | 0x330E
    totals = np.zeros((resamples, rows.shape[1]))
    for _ in rows:
        states = (states * 0x5DEECE66D + 11) & (2**48 - 1)
        totals += rows.take((states / 2**48 * len(rows)).astype(np.intp), axis=0)
    return totals / len(rows)
