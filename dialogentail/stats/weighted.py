"""Coefficients of many resamples at once.

Each function takes two columns (rows,) and weights (rows, resamples), and gives for each resample what SciPy or
scikit-learn would give with every row repeated as often as its weight. The columns are the same in all resamples,
so they are sorted for all of them together, and what is left is sums.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dialogentail.stats.bootstrap import Floats

Levels = NDArray[np.intp]


def pearson(x: Floats, y: Floats, weights: Floats) -> Floats:
    x, y = _standardize(x), _standardize(y)
    mean_x, mean_y, xx, yy, xy = np.stack([x, y, x * x, y * y, x * y]) @ weights / weights.sum(axis=0)
    variances = np.stack([xx - mean_x**2, yy - mean_y**2])
    # What rounding leaves of a constant resample's variance must not pass for spread.
    variances[variances < 1e-12] = np.nan
    return _ratio(xy - mean_x * mean_y, variances[0], variances[1])


def spearman(x: Floats, y: Floats, weights: Floats) -> Floats:
    rank_x, rank_y = _centred_ranks(x, weights), _centred_ranks(y, weights)
    weighted_x = weights * rank_x
    return _ratio(_dot(weighted_x, rank_y), _dot(weighted_x, rank_x), _dot(weights * rank_y, rank_y))


def kendall(x: Floats, y: Floats, weights: Floats) -> Floats:
    """Tau-b, by Knight's (1966) count of ties and of discordant pairs."""
    coarse, fine = sorted((_levels(x), _levels(y)), key=np.max)
    joint = _levels(fine * (coarse.max() + 1) + coarse)
    untied_fine, untied_coarse, untied_joint = (_untied_pairs(levels, weights) for levels in (fine, coarse, joint))
    order = np.argsort(joint)
    discordant = _inversions(coarse[order], weights[order])
    return _ratio(untied_fine + untied_coarse - untied_joint - 2 * discordant, untied_fine, untied_coarse)


def roc_auc(scores: Floats, labels: Floats, weights: Floats) -> Floats:
    """The chance that a row labelled 1 outscores a row labelled 0, a tie counting half."""
    positives, negatives = labels @ weights, (1 - labels) @ weights
    auc: Floats = 0.5 + labels @ (weights * _centred_ranks(scores, weights)) / (positives * negatives)
    return auc


def _standardize(values: Floats) -> Floats:
    standardized: Floats = (values - values.mean()) / values.std()
    return standardized


def _ratio(covariance: Floats, variance_x: Floats, variance_y: Floats) -> Floats:
    return np.clip(covariance / np.sqrt(variance_x * variance_y), -1, 1)


def _dot(left: Floats, right: Floats) -> Floats:
    products: Floats = np.einsum("ij,ij->j", left, right)
    return products


def _levels(values: Floats | Levels) -> Levels:
    """0 for the least value, 1 for the next, and so on."""
    return np.unique(values, return_inverse=True)[1]


def _weight_of_levels(levels: Levels, weights: Floats) -> Floats:
    membership = sparse.csr_array((np.ones(len(levels)), (levels, np.arange(len(levels)))))
    return np.asarray(membership @ weights)


def _centred_ranks(values: Floats, weights: Floats) -> Floats:
    """Each row's rank in each resample, less the mean rank; tied rows share the mean of their ranks."""
    levels = _levels(values)
    tied = _weight_of_levels(levels, weights)
    up_to = tied.cumsum(axis=0)
    ranks: Floats = up_to - (tied + up_to[-1]) / 2
    return ranks[levels]


def _untied_pairs(levels: Levels, weights: Floats) -> Floats:
    tied = _weight_of_levels(levels, weights)
    pairs: Floats = (tied.sum(axis=0) ** 2 - _dot(tied, tied)) / 2
    return pairs


def _inversions(levels: Levels, weights: Floats) -> Floats:
    """The pairs in which the earlier row has the higher level, each counted at the highest bit where they differ."""
    total = np.zeros(weights.shape[1])
    counts = weights.astype(np.int32)  # running sums take most of the time, and whole numbers halve it
    for bit in range(int(levels.max()).bit_length()):
        higher_bits = levels >> (bit + 1)
        order = np.argsort(higher_bits, kind="stable")
        is_one = (levels[order] >> bit) & 1 == 1
        ones, zeros = order[is_one], order[~is_one]
        # A zero is inverted with the ones before it that share its higher bits: a slice of `ones`.
        start, stop = np.searchsorted(higher_bits[ones], higher_bits[zeros]), is_one.cumsum()[~is_one]
        running = np.zeros((len(ones) + 1, weights.shape[1]), dtype=np.int32)
        np.cumsum(counts[ones], axis=0, dtype=np.int32, out=running[1:])
        total += np.einsum("ij,ij->j", counts[zeros], running[stop] - running[start], dtype=np.float64)
    return total
