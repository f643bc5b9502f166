"""How far raters agree with one another: the yardstick for any metric's agreement with them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from dialogentail.stats.bootstrap import Undefined
from dialogentail.stats.correlation import why_uncorrelatable


@dataclass(frozen=True)
class RaterAgreement:
    """Agreement over the `n` responses that have two or more ratings.

    `alpha` is Krippendorff's, for interval data. `spearman` sets each rating against the mean of the response's others.
    """

    n: int
    raters_per_response: float
    alpha: float
    spearman: float


def rater_agreement(ratings: Sequence[Sequence[float]]) -> RaterAgreement | Undefined:
    """`ratings` has one sequence for each response. Raters need not be the same people, or as many, throughout."""
    shared = [each for each in ratings if len(each) > 1]
    if not shared:
        return Undefined("no response has two or more raters")
    sizes = np.array([len(each) for each in shared])
    response = np.repeat(np.arange(len(shared)), sizes)
    values = np.concatenate(shared, dtype=np.float64)
    totals, size = np.bincount(response, values)[response], sizes[response]
    others = (totals - values) / (size - 1)
    if problem := why_uncorrelatable(others, values):
        return Undefined("every rating is the same") if np.ptp(values) == 0 else problem

    variance_within = np.mean((values - totals / size) ** 2 * size / (size - 1))
    alpha = 1 - variance_within / values.var(ddof=1)
    return RaterAgreement(len(shared), float(sizes.mean()), float(alpha), float(stats.spearmanr(values, others)[0]))
