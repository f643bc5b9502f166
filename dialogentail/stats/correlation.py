"""How far a metric's scores go with people's ratings, response by response and system by system."""

import math
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from dialogentail.stats import RESAMPLES, SEED, weighted
from dialogentail.stats.bootstrap import Floats, Interval, Undefined, bootstrap, percentile_interval

_FEWEST_POINTS = 3
_MOST_POINTS_FOR_EXACT_P = 8


@dataclass(frozen=True)
class Coefficient:
    """A coefficient, its two-sided p against no correlation, and its bootstrap interval."""

    value: float
    p: float
    interval: Interval | None


@dataclass(frozen=True)
class Correlation:
    n: int
    pearson: Coefficient
    spearman: Coefficient
    kendall: Coefficient


@dataclass(frozen=True)
class WilliamsTest:
    """`difference` is the first metric's Pearson correlation less the second's; `p` is two-sided."""

    n: int
    difference: float
    t: float
    p: float


def correlate(
    scores: ArrayLike, ratings: ArrayLike, conversations: ArrayLike, *, resamples: int = RESAMPLES, seed: int = SEED
) -> Correlation | Undefined:
    """Correlate the rows that have both a score and a rating.

    The p values take rows to be independent; the intervals take only conversations to be, so trust them more.
    """
    (x, y), kept = _complete_rows(scores, ratings)
    if problem := why_uncorrelatable(x, y):
        return problem

    def coefficients(weights: Floats) -> Floats:
        return np.stack([each(x, y, weights) for each in (weighted.pearson, weighted.spearman, weighted.kendall)])

    draws = bootstrap(coefficients, np.asarray(conversations)[kept], resamples=resamples, seed=seed)
    return _correlation(x, y, draws)


def correlate_systems(
    scores: ArrayLike,
    ratings: ArrayLike,
    conversations: ArrayLike,
    systems: ArrayLike,
    *,
    resamples: int = RESAMPLES,
    seed: int = SEED,
) -> Correlation | Undefined:
    """Correlate the systems' mean scores with their mean ratings.

    The intervals are for these systems on other conversations; they say nothing of other systems.
    """
    columns, kept = _complete_rows(scores, ratings)
    system_of_row = np.asarray(systems)[kept]
    rows_of_systems = [np.flatnonzero(system_of_row == system) for system in np.unique(system_of_row)]
    x, y = (np.array([column[rows].mean() for rows in rows_of_systems]) for column in columns)
    if problem := why_uncorrelatable(x, y, unit="system"):
        return problem

    def coefficients(weights: Floats) -> Floats:
        means = [columns[:, rows] @ weights[rows] / weights[rows].sum(axis=0) for rows in rows_of_systems]
        return _coefficients_by_column(*np.stack(means, axis=1))

    draws = bootstrap(coefficients, np.asarray(conversations)[kept], resamples=resamples, seed=seed)
    return _correlation(x, y, draws)


def williams_test(first: ArrayLike, second: ArrayLike, ratings: ArrayLike) -> WilliamsTest | Undefined:
    """Test whether two metrics differ in their Pearson correlation with the same ratings.

    From Williams (1959), as Graham and Baldwin (2014) apply it to metrics. Both metrics must point the same way, and
    the test takes rows to be independent and roughly normal.
    """
    columns, _ = _complete_rows(first, second, ratings)
    n = columns.shape[1]
    if n < 4:
        return Undefined(f"needs at least 4 rated responses, not {n}")
    if problem := why_uncorrelatable(columns[0], columns[2]) or why_uncorrelatable(columns[1], columns[2]):
        return problem
    matrix = np.asarray(np.corrcoef(columns))
    r1, r2, between = float(matrix[0, 2]), float(matrix[1, 2]), float(matrix[0, 1])
    spread = 2 * np.linalg.det(matrix) * (n - 1) / (n - 3) + ((r1 + r2) / 2) ** 2 * (1 - between) ** 3
    if 1 - abs(between) < 1e-12 or spread <= 0:
        return Undefined("one column is a linear function of the others")
    t = (r1 - r2) * math.sqrt((n - 1) * (1 + between) / spread)
    return WilliamsTest(n, r1 - r2, t, float(2 * stats.t.sf(abs(t), n - 3)))


def why_uncorrelatable(scores: Floats, ratings: Floats, unit: str = "response") -> Undefined | None:
    if len(scores) < _FEWEST_POINTS:
        return Undefined(f"needs at least {_FEWEST_POINTS} {unit}s with a score and a rating, not {len(scores)}")
    for name, values in (("score", scores), ("rating", ratings)):
        # Means of equal numbers can differ in their last digits.
        if np.ptp(values) <= 1e-12 * np.abs(values).max():
            return Undefined(f"every {unit} has the same {name}")
    return None


def _complete_rows(*columns: ArrayLike) -> tuple[Floats, NDArray[np.bool_]]:
    table = np.stack([np.asarray(column, dtype=np.float64) for column in columns])
    kept = np.isfinite(table).all(axis=0)
    return table[:, kept], np.asarray(kept)


def _correlation(x: Floats, y: Floats, draws: Floats) -> Correlation:
    pearson, spearman, kendall = stats.pearsonr(x, y), stats.spearmanr(x, y), stats.kendalltau(x, y)
    spearman_p = _exact_spearman_p(x, y) if len(x) <= _MOST_POINTS_FOR_EXACT_P else spearman.pvalue
    return Correlation(
        len(x),
        Coefficient(float(pearson.statistic), float(pearson.pvalue), percentile_interval(draws[0])),
        Coefficient(float(spearman.statistic), float(spearman_p), percentile_interval(draws[1])),
        Coefficient(float(kendall.statistic), float(kendall.pvalue), percentile_interval(draws[2])),
    )


def _exact_spearman_p(x: Floats, y: Floats) -> float:
    """SciPy's approximation gives p = 0 to four systems in the right order, which chance matches one time in 12."""
    rank_x, rank_y = (stats.rankdata(values) - (len(values) + 1) / 2 for values in (x, y))
    return float(np.mean(np.abs(np.array(list(permutations(rank_x))) @ rank_y) >= abs(rank_x @ rank_y)))


def _coefficients_by_column(x: Floats, y: Floats) -> Floats:
    """Pearson, Spearman and Kendall (3, resamples) of means (systems, resamples). Each is a cosine."""

    def products(a: Floats, b: Floats) -> Floats:
        return np.stack([(a * b).sum(axis=0), (a * a).sum(axis=0), (b * b).sum(axis=0)])

    rank_x, rank_y = stats.rankdata(x, axis=0), stats.rankdata(y, axis=0)
    sums = [
        products(x - x.mean(axis=0), y - y.mean(axis=0)),
        products(rank_x - rank_x.mean(axis=0), rank_y - rank_y.mean(axis=0)),
        sum(products(np.sign(x[i] - x[:i]), np.sign(y[i] - y[:i])) for i in range(len(x))),
    ]
    ab, aa, bb = np.stack(sums, axis=1)
    return np.asarray(np.clip(ab / np.sqrt(aa * bb), -1, 1))
