"""A seeded bootstrap that resamples whole conversations.

Responses to one history are alike, so resampling rows one by one would give intervals that are too narrow.
A resample is held as a weight for each row, the number of times that its conversation was drawn, which lets a
statistic work through many resamples at once.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dialogentail.stats import RESAMPLES, SEED

Floats = NDArray[np.float64]
Statistic = Callable[[Floats], Floats]
"""From weights (rows, resamples) to values (..., resamples), NaN for a resample that has none."""

_WEIGHTS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Undefined:
    """Stands in for a statistic that the data cannot give, and says why."""

    reason: str


@dataclass(frozen=True)
class Interval:
    """A 95% percentile interval."""

    low: float
    high: float


@dataclass(frozen=True)
class Mean:
    """The mean of `n` values. One conversation alone gives no interval."""

    value: float
    interval: Interval | None
    n: int


def bootstrap(
    statistic: Statistic, conversations: ArrayLike, *, resamples: int = RESAMPLES, seed: int = SEED
) -> Floats:
    """The statistic of each resample, given the conversation of each row (at least one).

    The same conversations and seed give the same resamples in any row order, so two calls can be paired.
    """
    names, conversation_of_row = np.unique(np.asarray(conversations), return_inverse=True)
    count = len(names)
    rng = np.random.default_rng(seed)
    block = max(1, _WEIGHTS_AT_ONCE // len(conversation_of_row))
    values = []
    for start in range(0, resamples, block):
        drawn = [rng.integers(count, size=count) for _ in range(min(block, resamples - start))]
        times_drawn = np.stack([np.bincount(draw, minlength=count) for draw in drawn], axis=1, dtype=np.float64)
        with np.errstate(divide="ignore", invalid="ignore"):
            values.append(statistic(times_drawn[conversation_of_row]))
    draws = np.concatenate(values, axis=-1)
    # Every resample of one conversation is the same, and would pass for certainty.
    return draws if count > 1 else np.full_like(draws, np.nan)


def percentile_interval(draws: Floats) -> Interval | None:
    """The middle 95% of the resamples that have a value; None unless most of them have one."""
    defined = draws[np.isfinite(draws)]
    if 2 * len(defined) <= len(draws):
        return None
    low, high = np.percentile(defined, [2.5, 97.5])
    return Interval(float(low), float(high))


def p_of_zero(draws: Floats) -> float | None:
    """The two-sided p of a resampled difference: twice the share of resamples on the far side of zero."""
    defined = draws[np.isfinite(draws)]
    if 2 * len(defined) <= len(draws):
        return None
    far_side = min(np.count_nonzero(defined <= 0), np.count_nonzero(defined >= 0))
    return min(1.0, 2 * (int(far_side) + 1) / (len(defined) + 1))


def mean_with_interval(
    values: ArrayLike, conversations: ArrayLike, *, resamples: int = RESAMPLES, seed: int = SEED
) -> Mean | Undefined:
    """The mean over rows, leaving out those that are NaN or None."""
    numbers = np.asarray(values, dtype=np.float64)
    scored = np.isfinite(numbers)
    if not scored.any():
        return Undefined("no row has a score")
    kept = numbers[scored]
    draws = bootstrap(
        lambda weights: kept @ weights / weights.sum(axis=0),
        np.asarray(conversations)[scored],
        resamples=resamples,
        seed=seed,
    )
    return Mean(float(kept.mean()), percentile_interval(draws), len(kept))
