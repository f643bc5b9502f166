"""A least-squares line and its bootstrap band."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from dialogentail.stats import RESAMPLES, SEED
from dialogentail.stats.bootstrap import Floats, Interval, Undefined, bootstrap, percentile_interval
from dialogentail.stats.correlation import why_uncorrelatable

_POINTS = 30


@dataclass(frozen=True)
class Line:
    """Fitted scores `y` at evenly spaced ratings `x`, each with its interval."""

    x: Floats
    y: Floats
    band: list[Interval | None]


def fit_line(
    ratings: Floats, scores: Floats, conversations: ArrayLike, *, resamples: int = RESAMPLES, seed: int = SEED
) -> Line | Undefined:
    kept = np.isfinite(ratings) & np.isfinite(scores)
    x, y = ratings[kept], scores[kept]
    if problem := why_uncorrelatable(y, x):
        return problem
    grid = np.linspace(x.min(), x.max(), _POINTS)

    def fitted(weights: Floats) -> Floats:
        mean_x, mean_y, xx, xy = np.stack([x, y, x * x, x * y]) @ weights / weights.sum(axis=0)
        slope = (xy - mean_x * mean_y) / (xx - mean_x**2)
        return np.asarray(mean_y + slope * (grid[:, None] - mean_x))

    draws = bootstrap(fitted, np.asarray(conversations)[kept], resamples=resamples, seed=seed)
    return Line(grid, fitted(np.ones((len(x), 1)))[:, 0], [percentile_interval(row) for row in draws])
