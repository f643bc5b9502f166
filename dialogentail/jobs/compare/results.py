"""The numbers of a comparison."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import pandas as pd

from dialogentail.errors import InputError
from dialogentail.jobs.compare.drops import Drop, largest_drops
from dialogentail.jobs.compare.systems import Systems
from dialogentail.metrics import LOWER_IS_BETTER
from dialogentail.stats import RESAMPLES, SEED
from dialogentail.stats.bootstrap import Interval, Mean, mean_with_interval
from dialogentail.stats.paired import TIE, conversation_gaps, difference, holm

SIGNIFICANCE = 0.05

Outcome = Literal["better", "worse", "no clear difference", "too few conversations"]


@dataclass(frozen=True)
class SystemMean:
    metric: str
    system: str
    mean: float
    interval: Interval | None
    scored: int
    null: int
    conversations: int


@dataclass(frozen=True)
class Pair:
    """A candidate against a baseline. Wins, ties and losses count the `shared` conversations."""

    metric: str
    baseline: str
    candidate: str
    difference: float
    interval: Interval | None
    paired: bool
    shared: int
    wins: int
    ties: int
    losses: int
    worst: list[Drop]
    p: float | None
    p_holm: float | None = None
    outcome: Outcome = "too few conversations"


@dataclass(frozen=True)
class Comparison:
    """`baselines` maps each system to the one that it must not fall behind."""

    baselines: Mapping[str, str]
    systems: list[SystemMean]
    pairs: list[Pair]
    signatures: Mapping[str, str]

    @property
    def against_baselines(self) -> list[Pair]:
        return [pair for pair in self.pairs if self.baselines.get(pair.candidate) == pair.baseline]

    @property
    def regressions(self) -> list[Pair]:
        return [pair for pair in self.against_baselines if pair.outcome == "worse"]


def compare(systems: Systems, *, worst: int = 5, resamples: int = RESAMPLES, seed: int = SEED) -> Comparison:
    """Test every pair of systems on every metric. Holm's correction covers all of those tests together."""
    means = [_mean(systems, name, metric, resamples, seed) for metric in systems.metrics for name in systems.tables]
    pairs = [
        _pair(systems, metric, baseline, candidate, worst)
        for metric in systems.metrics
        for baseline, candidate in combinations(systems.tables, 2)
    ]
    corrected = iter(holm([pair.p for pair in pairs if pair.p is not None]))
    judged = [pair if pair.p is None else _judged(pair, next(corrected)) for pair in pairs]
    return Comparison(systems.baselines, means, judged, systems.signatures)


def direction(metric: str) -> int:
    """1 where a higher score is better, -1 where a lower one is."""
    return -1 if metric in LOWER_IS_BETTER else 1


def _mean(systems: Systems, name: str, metric: str, resamples: int, seed: int) -> SystemMean:
    scores = systems.scores(name, metric)
    mean = mean_with_interval(scores, pd.factorize(scores.index, sort=True)[0], resamples=resamples, seed=seed)
    if not isinstance(mean, Mean):
        remedy = "Check that its replies are not empty and have what the metric needs, such as references"
        raise InputError(f"no row of {name!r} has a {metric} score", remedy=remedy)
    null = len(systems.tables[name]) - mean.n
    return SystemMean(metric, name, mean.value, mean.interval, mean.n, null, scores.index.nunique())


def _pair(systems: Systems, metric: str, baseline: str, candidate: str, worst: int) -> Pair:
    before, after = systems.scores(baseline, metric), systems.scores(candidate, metric)
    gains = direction(metric) * conversation_gaps(before, after)
    lost = gains[gains <= -TIE]
    wins = int((gains >= TIE).sum())
    tested = difference(before, after)
    conversations = list(lost.nsmallest(worst).index)
    return Pair(
        metric=metric,
        baseline=baseline,
        candidate=candidate,
        difference=tested.value,
        interval=tested.interval,
        paired=tested.paired,
        shared=len(gains),
        wins=wins,
        ties=len(gains) - wins - len(lost),
        losses=len(lost),
        worst=largest_drops(
            systems.tables[baseline], systems.tables[candidate], conversations, metric, direction(metric)
        ),
        p=tested.p,
    )


def _judged(pair: Pair, p_holm: float) -> Pair:
    if p_holm >= SIGNIFICANCE:
        return replace(pair, p_holm=p_holm, outcome="no clear difference")
    return replace(pair, p_holm=p_holm, outcome="better" if direction(pair.metric) * pair.difference > 0 else "worse")
