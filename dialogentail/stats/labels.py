"""Predicted entailment labels against people's ratings, as in Dziri et al. (2019)."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from dialogentail.dialogue import LABELS, Label
from dialogentail.stats.bootstrap import Floats, Undefined

Pair = tuple[float, float]

PAPER_SCALE = (0.0, 3.0)
PAPER_CUTS = (1.0, 2.0)
_USUAL_SCALES = ((0, 1), (0, 3), (1, 5), (0, 4), (0, 5), (1, 7), (1, 10), (0, 10), (0, 100))


@dataclass(frozen=True)
class RatingScale:
    """The ends of a rating scale, and the ratings on it from which a response counts as neutral and as entailment."""

    low: float
    high: float
    neutral_from: float
    entailment_from: float

    @classmethod
    def cut(cls, ends: Pair, cuts: Pair = PAPER_CUTS) -> Self:
        """Carry `cuts` over, linearly, from the paper's 0 to 3 to the scale with these `ends`."""
        neutral_from, entailment_from = np.interp(cuts, PAPER_SCALE, ends).tolist()
        return cls(float(ends[0]), float(ends[1]), neutral_from, entailment_from)

    def labels(self, ratings: Floats) -> NDArray[np.str_]:
        # The mean of 2, 2 and 3 is exactly on the first cut of a 1 to 5 scale, whatever rounding makes of the two.
        nudged = ratings + 1e-9 * (self.high - self.low)
        reached = [nudged >= self.entailment_from, nudged >= self.neutral_from]
        return np.select(reached, ["entailment", "neutral"], "contradiction")


@dataclass(frozen=True)
class Share:
    count: int
    n: int
    value: float


@dataclass(frozen=True)
class TTest:
    """Welch's test of the ratings under two predicted labels. `difference` is the first's mean less the second's."""

    difference: float
    t: float
    p: float


@dataclass(frozen=True)
class LabelAgreement:
    """`accuracy_by_label` is over the responses with that predicted label; `t_tests` has keys like ``a_vs_b``."""

    accuracy: Share | Undefined
    accuracy_by_label: dict[Label, Share | Undefined]
    t_tests: dict[str, TTest | Undefined]


def usual_scale(lowest: float, highest: float) -> Pair:
    """The narrowest scale in common use that holds these ratings, or else their own range."""
    fitting = (ends for ends in _USUAL_SCALES if ends[0] <= lowest and highest <= ends[1])
    return next(fitting, (min(lowest, highest - 1), highest))


def spanned_scale(lowest: float, highest: float) -> Pair | None:
    """The scale in common use whose two ends these ratings reach. Ratings of 1 to 3 may be of any of several."""
    return (lowest, highest) if (lowest, highest) in _USUAL_SCALES else None


def share(hits: NDArray[np.bool_], if_empty: str) -> Share | Undefined:
    return Share(int(hits.sum()), len(hits), float(hits.mean())) if len(hits) else Undefined(if_empty)


def label_agreement(predicted: ArrayLike, ratings: ArrayLike, scale: RatingScale) -> LabelAgreement:
    """Compare the rows that have both a predicted label and a rating."""
    labels, numbers = np.asarray(predicted, dtype=str), np.asarray(ratings, dtype=np.float64)
    kept = np.isin(labels, LABELS) & np.isfinite(numbers)
    labels, numbers = labels[kept], numbers[kept]
    correct = labels == scale.labels(numbers)
    return LabelAgreement(
        share(correct, "no response has both a label and a rating"),
        {label: share(correct[labels == label], "never predicted") for label in LABELS},
        {f"{a}_vs_{b}": _welch_test(numbers[labels == a], numbers[labels == b]) for a, b in combinations(LABELS, 2)},
    )


def _welch_test(first: Floats, second: Floats) -> TTest | Undefined:
    if min(len(first), len(second)) < 2:
        return Undefined("too few responses")
    if np.ptp(first) == np.ptp(second) == 0:
        return Undefined("constant ratings")
    # From summaries, because `ttest_ind` warns of lost precision when one group is constant.
    t, p = stats.ttest_ind_from_stats(
        first.mean(), first.std(ddof=1), len(first), second.mean(), second.std(ddof=1), len(second), equal_var=False
    )
    return TTest(float(first.mean() - second.mean()), float(t), float(p))
