"""Whether two systems differ, with the conversation as the unit.

A system's mean is taken over replies, but replies of one conversation are not independent. Each conversation
therefore gives one value, its influence on the mean (the delta method for a ratio), and a t-test runs on those.
With one reply a conversation this is exactly the paired t-test or, if none is shared, Welch's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from dialogentail.stats.bootstrap import Floats, Interval

_RELATIVE_TIE = 1e-4  # scores are reproducible to this share of their size


@dataclass(frozen=True)
class Sample:
    """One system's scores, added up for each of its `conversations`, which are sorted."""

    conversations: NDArray[Any]
    totals: Floats
    counts: NDArray[np.intp]

    @classmethod
    def of(cls, scores: ArrayLike, conversations: ArrayLike) -> Self:
        """From each reply's score, none missing, and its conversation."""
        names, places = np.unique(np.asarray(conversations), return_inverse=True)
        totals = np.bincount(places, np.asarray(scores, dtype=np.float64))
        return cls(names, totals.astype(np.float64), np.bincount(places))

    def __len__(self) -> int:
        return len(self.conversations)

    def __getitem__(self, places: NDArray[np.intp]) -> "Sample":
        return Sample(self.conversations[places], self.totals[places], self.counts[places])

    @property
    def mean(self) -> float:
        return float(self.totals.sum() / self.counts.sum())

    @property
    def errors(self) -> Floats:
        """Each conversation's influence on the mean, scaled so that the squares add up to the mean's variance."""
        errors: Floats = (self.totals - self.mean * self.counts) / self.counts.sum()
        return errors * float(np.sqrt(len(self) / (len(self) - 1)))


@dataclass(frozen=True)
class Difference:
    """A candidate's mean minus its baseline's. Fewer than two conversations give no interval and no p."""

    value: float
    interval: Interval | None
    p: float | None
    paired: bool


def tie_margin(scores: ArrayLike) -> float:
    """The largest gap that is no gap in a column of `scores`. Neither zeros nor a few outliers set its scale."""
    sizes = np.abs(np.asarray(scores, dtype=np.float64))
    sizes = sizes[sizes > 0]
    return _RELATIVE_TIE * float(np.quantile(sizes, 0.9, method="lower")) if len(sizes) else 0.0


def conversation_gaps(baseline: Sample, candidate: Sample) -> tuple[NDArray[Any], Floats]:
    """The conversations that both answered, and in each the candidate's mean minus the baseline's."""
    in_baseline, in_candidate = _shared(baseline, candidate)
    before, after = baseline[in_baseline], candidate[in_candidate]
    return before.conversations, after.totals / after.counts - before.totals / before.counts


def difference(baseline: Sample, candidate: Sample, tie: float) -> Difference:
    """Paired if the shared conversations are 80% of the candidate's and half of the baseline's; else over all data.

    A gap that is the same in every conversation has no error, and so a p of 0.
    """
    in_baseline, in_candidate = _shared(baseline, candidate)
    shared = len(in_baseline)
    paired = shared >= 2 and 5 * shared >= 4 * len(candidate) and 2 * shared >= len(baseline)
    if paired:
        baseline, candidate = baseline[in_baseline], candidate[in_candidate]
        in_baseline = in_candidate = np.arange(shared)
    value = candidate.mean - baseline.mean
    if min(len(baseline), len(candidate)) < 2:
        return Difference(value, None, None, paired)

    before, after = baseline.errors, candidate.errors
    # What a conversation does to both means cancels, even where too few are shared to test those alone.
    both = after[in_candidate] - before[in_baseline]
    error = float(np.linalg.norm(np.r_[both, np.delete(before, in_baseline), np.delete(after, in_candidate)]))
    if error == 0:
        return Difference(value, Interval(value, value), float(abs(value) <= tie), paired)
    freedom = shared - 1 if paired else min(_welch_freedom(before, after), len(before) + len(after) - shared - 1)
    margin = float(stats.t.isf(0.025, freedom)) * error
    p = 1.0 if abs(value) <= tie else 2 * float(stats.t.sf(abs(value) / error, freedom))
    return Difference(value, Interval(value - margin, value + margin), p, paired)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) step-down correction, in the order given."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return [min(1.0, float(p)) for p in corrected]


def _shared(baseline: Sample, candidate: Sample) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The places of the shared conversations in each."""
    return np.intersect1d(baseline.conversations, candidate.conversations, assume_unique=True, return_indices=True)[1:]


def _welch_freedom(before: Floats, after: Floats) -> float:
    share = float(before @ before / (before @ before + after @ after))
    return 1 / (share**2 / (len(before) - 1) + (1 - share) ** 2 / (len(after) - 1))
