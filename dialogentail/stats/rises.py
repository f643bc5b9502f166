"""Whether any of several shares rose, with one error rate for them all (Westfall and Young 1993, the min-p test).

If nothing changed, a conversation's two sides could as well be swapped, and a conversation that only one system had
could as well be the other's. Shuffling them so keeps the ties between replies of one chat and between the shares. It
holds for counts too small for a t-test, and a share that never moves costs the others nothing.
"""

from collections.abc import Hashable, Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from dialogentail.stats import SEED
from dialogentail.stats.bootstrap import Floats

_SHUFFLES = 10_000
_AT_ONCE = 500


def rise_p_values(
    baseline: Mapping[Hashable, ArrayLike], candidate: Mapping[Hashable, ArrayLike], seed: int = SEED
) -> Floats:
    """A one-sided, corrected p for each share. Each conversation gives a row ``(count, whole)`` for each share."""
    before, after = (np.array(list(side.values()), dtype=np.float64) for side in (baseline, candidate))
    counts, wholes = (before.sum(0) + after.sum(0)).T
    pooled = counts / np.maximum(wholes, 1)
    # Both the excess over the pooled share and the bare count must be high. Alone, the first would take one fault in
    # shorter conversations for a clear rise, and the second would do so for the same share of longer ones.
    before, after = (np.hstack([side[..., 0] - pooled * side[..., 1], side[..., 0]]) for side in (before, after))

    places = {name: place for place, name in enumerate(baseline)}
    is_shared = np.array([name in places for name in candidate])
    partners = [places[name] for name in candidate if name in places]
    gaps, own = (after[is_shared] - before[partners]) / 2, after[~is_shared]
    unshared = np.concatenate([own, np.delete(before, partners, axis=0)])

    # Conversations with equal counts are drawn together, so that the cost does not grow with the log.
    gap_kinds, gap_counts = np.unique(gaps, axis=0, return_counts=True)
    kinds, kind_counts = np.unique(unshared, axis=0, return_counts=True)
    random = np.random.default_rng(seed)
    sums = [[gaps.sum(0) + own.sum(0)]]  # the first row is what was seen
    for _ in range(_SHUFFLES // _AT_ONCE):
        shuffled = (2 * random.binomial(gap_counts, 0.5, (_AT_ONCE, len(gap_counts))) - gap_counts) @ gap_kinds
        if len(own):
            shuffled += random.multivariate_hypergeometric(kind_counts, len(own), _AT_ONCE) @ kinds
        sums.append(shuffled)
    as_high = rankdata(-np.concatenate(sums).round(6), method="max", axis=0)
    as_high = np.maximum(*np.hsplit(as_high, 2))  # [shuffles, shares]
    p_values: Floats = (as_high.min(1, keepdims=True) <= as_high[0]).mean(0)
    return p_values
