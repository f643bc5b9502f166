"""Each group's share of broken replies, and whether it is above the rest's, with the conversation as the unit.

A chat that goes wrong tends to stay wrong, so its ten replies tell less than ten from different chats. Each count is
therefore shrunk to the number of independent replies that it is worth, and exact binomial methods run on that, as in
Korn and Graubard's interval. Unlike a bootstrap, this needs only a few sums, and holds at shares of 0 and 1.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import stats

from dialogentail.stats.bootstrap import Interval
from dialogentail.stats.paired import holm

FEWEST_CONVERSATIONS = 5
_LEVEL = 0.05


@dataclass(frozen=True)
class Sums:
    """Over a group's conversations, each with `n` judged replies of which `b` broke."""

    conversations: int = 0
    n: int = 0
    b: int = 0
    nn: int = 0
    nb: int = 0
    bb: int = 0

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*map(int.__add__, vars(self).values(), vars(other).values()))

    def __sub__(self, other: "Sums") -> "Sums":
        return Sums(*map(int.__sub__, vars(self).values(), vars(other).values()))

    @property
    def share(self) -> float:
        return self.b / self.n

    @property
    def inflation(self) -> float | None:
        """The share's variance over that of independent replies; None where nothing varies that could show it."""
        if self.conversations < 2 or self.b in (0, self.n):
            return None
        squares = self.bb - 2 * self.share * self.nb + self.share**2 * self.nn
        return squares / (self.b * (1 - self.share)) * self.conversations / (self.conversations - 1)


@dataclass(frozen=True)
class Standing:
    """`p` is one-sided and corrected for the number of groups; None for a group that is too small to test."""

    interval: Interval | None = None
    p: float | None = None

    @property
    def is_worse(self) -> bool:
        return self.p is not None and self.p < _LEVEL


def standings(groups: Sequence[Sums]) -> list[Standing]:
    """Each group's 95% interval, and Fisher's exact test against all the others together, with Holm's correction."""
    whole = sum(groups, Sums())
    correlation = _correlation(groups)
    p_values = {
        place: _p_of_higher(group, whole - group, correlation)
        for place, group in enumerate(groups)
        if min(group.conversations, whole.conversations - group.conversations) >= FEWEST_CONVERSATIONS
    }
    corrected = dict(zip(p_values, holm(list(p_values.values())), strict=True))
    return [Standing(_interval(group, correlation), corrected.get(place)) for place, group in enumerate(groups)]


def _correlation(groups: Sequence[Sums]) -> float:
    """How alike two replies of one conversation are, from 0 to 1. All groups tell it, since a small one cannot.

    Each tells it around its own share, or a group that is truly worse would pass for chats that hang together.
    """
    excess = most = 0.0
    for group in groups:
        if (inflation := group.inflation) is not None:
            variance = group.b * (1 - group.share)
            excess += variance * (inflation - 1)
            most += variance * (group.nn / group.n - 1)
    return min(max(excess / most, 0.0), 1.0) if most else 1.0


def _effective_size(group: Sums, correlation: float) -> float:
    """From the number of replies, where they are independent, down to one for each conversation of equal length."""
    length = group.nn / group.n  # of the conversation that the average reply is in
    inflation = max(1 + correlation * (length - 1), group.inflation or 1)
    doubt = float(stats.t.isf(_LEVEL / 2, group.conversations - 1) / stats.norm.isf(_LEVEL / 2)) ** 2
    return group.n / min(inflation * doubt, length)


def _interval(group: Sums, correlation: float) -> Interval | None:
    """Clopper and Pearson's."""
    if group.conversations < 2:
        return None
    size = _effective_size(group, correlation)
    broken, sound = size * group.share, size * (1 - group.share)
    low = stats.beta.ppf(_LEVEL / 2, broken, sound + 1) if broken else 0
    high = stats.beta.isf(_LEVEL / 2, broken + 1, sound) if sound else 1
    return Interval(float(low), float(high))


def _p_of_higher(group: Sums, rest: Sums, correlation: float) -> float:
    size, others = (round(_effective_size(each, correlation)) for each in (group, rest))
    # The test counts whole replies, and both roundings go against a mark.
    broken, broken_others = size * group.b // group.n, math.ceil(others * rest.b / rest.n)
    return float(stats.hypergeom.sf(broken - 1, size + others, broken + broken_others, size))
