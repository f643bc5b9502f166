"""The numbers of a comparison, and the replies where a candidate fell furthest behind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import pandas as pd

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.jobs.compare.systems import Systems
from dialogentail.metrics import MetricSpec
from dialogentail.scoring.table import row_example
from dialogentail.stats.bootstrap import Interval, Mean, mean_with_interval
from dialogentail.stats.paired import TIE, conversation_gaps, difference, holm

SIGNIFICANCE = 0.05

Outcome = Literal["better", "worse", "higher", "lower", "no clear difference", "too few conversations"]


@dataclass(frozen=True)
class SystemMean:
    metric: str
    system: str
    mean: float
    interval: Interval | None
    scored: int
    null: int
    truncated: int
    conversations: int


@dataclass(frozen=True)
class Drop:
    """Both systems' replies at one point of a conversation. The texts are empty if the files hold only scores."""

    conversation_id: str
    last_turn: str
    baseline_response: str
    baseline_score: float
    candidate_response: str
    candidate_score: float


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
    """`baselines` maps each system to the one that it must not fall behind; `better` gives each metric's direction."""

    baselines: Mapping[str, str]
    systems: list[SystemMean]
    pairs: list[Pair]
    signatures: Mapping[str, str]
    better: Mapping[str, str]

    @property
    def against_baselines(self) -> list[Pair]:
        return [pair for pair in self.pairs if self.baselines.get(pair.candidate) == pair.baseline]

    @property
    def regressions(self) -> list[Pair]:
        return [pair for pair in self.against_baselines if pair.outcome == "worse"]


def measure(systems: Systems, *, worst: int, resamples: int, seed: int) -> Comparison:
    """Test every pair of systems on every metric. Holm's correction covers all of those tests together."""
    specs = systems.table.specs
    means = [_mean(systems, name, metric, resamples, seed) for metric in specs for name in systems.frames]
    pairs = [
        _pair(systems, spec, baseline, candidate, worst)
        for spec in specs.values()
        for baseline, candidate in combinations(systems.frames, 2)
    ]
    corrected = iter(holm([pair.p for pair in pairs if pair.p is not None]))
    judged = [pair if pair.p is None else _judged(pair, specs[pair.metric], next(corrected)) for pair in pairs]
    better = {metric: spec.better for metric, spec in specs.items()}
    return Comparison(systems.baselines, means, judged, systems.table.signatures, better)


def _mean(systems: Systems, name: str, metric: str, resamples: int, seed: int) -> SystemMean:
    scores = systems.scores(name, metric)
    mean = mean_with_interval(scores, pd.factorize(scores.index, sort=True)[0], resamples=resamples, seed=seed)
    if not isinstance(mean, Mean):
        remedy = "Check that its replies are not empty and have what the metric needs, such as references"
        raise InputError(f"no row of {name!r} has a {metric} score", remedy=remedy)
    tally = systems.table.summary.by_system[name][metric]
    cut = tally.flagged["truncated"]
    return SystemMean(metric, name, mean.value, mean.interval, mean.n, tally.null, cut, scores.index.nunique())


def _pair(systems: Systems, spec: MetricSpec, baseline: str, candidate: str, worst: int) -> Pair:
    metric = spec.name
    before, after = systems.scores(baseline, metric), systems.scores(candidate, metric)
    gains = spec.sign * conversation_gaps(before, after)
    lost = gains[gains <= -TIE]
    wins = int((gains >= TIE).sum())
    tested = difference(before, after)
    conversations = [] if spec.better == "neither" else list(lost.nsmallest(worst).index)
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
        worst=_largest_drops(systems.frames[baseline], systems.frames[candidate], conversations, metric, spec.sign),
        p=tested.p,
    )


def _judged(pair: Pair, spec: MetricSpec, p_holm: float) -> Pair:
    if p_holm >= SIGNIFICANCE:
        return replace(pair, p_holm=p_holm, outcome="no clear difference")
    if spec.better == "neither":
        return replace(pair, p_holm=p_holm, outcome="higher" if pair.difference > 0 else "lower")
    return replace(pair, p_holm=p_holm, outcome="better" if spec.sign * pair.difference > 0 else "worse")


def _largest_drops(
    baseline: pd.DataFrame, candidate: pd.DataFrame, conversations: Sequence[str], metric: str, sign: int
) -> list[Drop]:
    """In each of `conversations`, the reply that lost most against the baseline's at the nearest turn."""
    drops = []
    for conversation in conversations:
        before, after = (_replies(table, conversation, metric) for table in (baseline, candidate))
        matched = [(_nearest(before, example), (example, score)) for example, score in after]
        (old, old_score), (new, new_score) = min(matched, key=lambda pair: sign * (pair[1][1] - pair[0][1]))
        last_turn = new.history[-1].content if new.history else ""
        drops.append(Drop(conversation, last_turn, old.response, old_score, new.response, new_score))
    return drops


def _replies(table: pd.DataFrame, conversation: str, metric: str) -> list[tuple[Example, float]]:
    rows = table[(table["conversation_id"] == conversation) & table[metric].notna()]
    return [(row_example(row), row[metric]) for row in rows.to_dict("records")]


def _nearest(replies: Sequence[tuple[Example, float]], example: Example) -> tuple[Example, float]:
    return min(replies, key=lambda reply: abs(len(reply[0].history) - len(example.history)))
