"""Whether two systems differ, with the conversation as the unit.

A system's mean is taken over replies, but replies of one conversation are not independent. Each conversation
therefore gives one value, its influence on the mean (the delta method for a ratio), and a t-test runs on those.
With one reply a conversation this is exactly the paired t-test, or Welch's.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from dialogentail.stats.bootstrap import Floats, Interval

TIE = 1e-4
"""Scores are reproducible to this much, so a smaller gap is no gap."""


@dataclass(frozen=True)
class Difference:
    """A candidate's mean minus its baseline's. Fewer than two conversations give no interval and no p."""

    value: float
    interval: Interval | None
    p: float | None
    paired: bool


def conversation_gaps(baseline: "pd.Series[float]", candidate: "pd.Series[float]") -> "pd.Series[float]":
    """The candidate's mean minus the baseline's in each conversation that both answered.

    Here and in `difference`, a series holds one system's scores, none missing, indexed by conversation.
    """
    return (candidate.groupby(level=0).mean() - baseline.groupby(level=0).mean()).dropna()


def difference(baseline: "pd.Series[float]", candidate: "pd.Series[float]") -> Difference:
    """Paired over the conversations that both answered; unpaired over all of them if they share fewer than two."""
    shared = baseline.index.unique().intersection(candidate.index.unique())
    paired = len(shared) >= 2
    if paired:
        baseline, candidate = baseline[baseline.index.isin(shared)], candidate[candidate.index.isin(shared)]
    before, after = _influences(baseline), _influences(candidate)
    value = float(after.mean() - before.mean())
    if min(len(before), len(after)) < 2:
        return Difference(value, None, None, paired)
    samples = [after - before] if paired else [after, before]
    if all(np.ptp(sample) < TIE for sample in samples):
        return Difference(
            value, Interval(value, value), _p_without_spread(value, len(before), len(after), paired), paired
        )
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples])
    freedom = variances.sum() ** 2 / (variances**2 / [len(sample) - 1 for sample in samples]).sum()
    error = float(np.sqrt(variances.sum()))
    margin = float(stats.t.isf(0.025, freedom)) * error
    p = 1.0 if abs(value) < TIE else 2 * float(stats.t.sf(abs(value) / error, freedom))
    return Difference(value, Interval(value - margin, value + margin), p, paired)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) step-down correction, in the order given."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return [min(1.0, float(p)) for p in corrected]


def _influences(scores: "pd.Series[float]") -> Floats:
    """One value for each conversation, sorted by name, whose mean is the mean over replies."""
    mean = scores.mean()
    totals = (scores - mean).groupby(level=0).sum().to_numpy(dtype=np.float64)
    return float(mean) + totals * len(totals) / len(scores)


def _p_without_spread(value: float, first: int, second: int, paired: bool) -> float:
    """The permutation test's exact p. A t-test would call any constant gap certain, even from two conversations."""
    if abs(value) < TIE:
        return 1.0
    return (
        2.0 ** (1 - first) if paired else min(1.0, 2 * float(stats.hypergeom.pmf(first, first + second, first, first)))
    )
