"""The numbers of a comparison, and the replies where a candidate fell furthest behind."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import Literal

import numpy as np

from dialogentail.jobs.compare.systems import Systems
from dialogentail.metrics import MetricSpec
from dialogentail.scores.conversations import ScoredReply
from dialogentail.stats.bootstrap import Interval, Mean, mean_with_interval
from dialogentail.stats.paired import Sample, conversation_gaps, difference, holm, tie_margin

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
    """Both systems' replies at one point of a conversation. The texts are empty if the files hold only scores.

    `reason` and `quote` are what a judge found wrong with the candidate's reply, if any did.
    """

    conversation_id: str
    last_turn: str
    baseline_response: str
    baseline_score: float
    candidate_response: str
    candidate_score: float
    reason: str | None
    quote: str | None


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
class Differences:
    """`baselines` maps each system to the one that it must not fall behind; `better` gives each metric's direction.

    A system with no score on a metric has no mean and no pairs there. Gaps up to `tie_margins` count as none.
    """

    baselines: Mapping[str, str]
    systems: list[SystemMean]
    pairs: list[Pair]
    signatures: Mapping[str, str]
    better: Mapping[str, str]
    tie_margins: Mapping[str, float]
    min_drops: Mapping[str, float]

    @property
    def against_baselines(self) -> list[Pair]:
        return [pair for pair in self.pairs if self.baselines.get(pair.candidate) == pair.baseline]

    @property
    def regressions(self) -> list[Pair]:
        return list(filter(self.is_regression, self.against_baselines))

    def is_regression(self, pair: Pair) -> bool:
        return (
            pair.outcome == "worse"
            and abs(pair.difference) + self.tie_margins[pair.metric] >= self.min_drops[pair.metric]
        )


def measure(systems: Systems, *, min_drops: Mapping[str, float], worst: int, resamples: int, seed: int) -> Differences:
    """Test every pair of systems on every metric. Holm's correction covers all of those tests together."""
    specs = systems.table.specs
    columns = [_Column(systems, spec) for spec in specs.values()]
    means = [column.mean(name, resamples, seed) for column in columns for name in column.samples]
    pairs = [column.pair(*names, worst) for column in columns for names in combinations(column.samples, 2)]
    corrected = iter(holm([pair.p for pair in pairs if pair.p is not None]))
    judged = [pair if pair.p is None else _judged(pair, specs[pair.metric], next(corrected)) for pair in pairs]
    better = {metric: spec.better for metric, spec in specs.items()}
    ties = {column.spec.name: column.tie for column in columns}
    return Differences(systems.baselines, means, judged, systems.table.signatures, better, ties, min_drops)


class _Column:
    """One metric's scores, grouped once by system and conversation, since every pair of systems needs them so."""

    def __init__(self, systems: Systems, spec: MetricSpec) -> None:
        self.spec, self._systems = spec, systems
        scored = {name: systems.scored(name, spec.name) for name in systems.conversations}
        self.tie = tie_margin([reply.scores[spec.name] for replies in scored.values() for reply in replies])
        ids = sorted({reply.example.conversation_id for replies in scored.values() for reply in replies})
        numbers = {name: number for number, name in enumerate(ids)}
        self._replies: dict[tuple[str, int], list[ScoredReply]] = {}
        self._conversations: dict[str, list[int]] = {}
        for name, replies in scored.items():
            for reply in replies:
                number = numbers[reply.example.conversation_id]
                self._replies.setdefault((name, number), []).append(reply)
                self._conversations.setdefault(name, []).append(number)
        self.samples = {
            name: Sample.of(systems.scores(name, spec.name), conversations)
            for name, conversations in self._conversations.items()
        }

    def mean(self, name: str, resamples: int, seed: int) -> SystemMean:
        metric = self.spec.name
        scores = self._systems.scores(name, metric)
        mean = mean_with_interval(scores, self._conversations[name], resamples=resamples, seed=seed)
        assert isinstance(mean, Mean)
        tally = self._systems.table.summary.by_system[name][metric]
        cut = tally.flagged["truncated"]
        return SystemMean(metric, name, mean.value, mean.interval, mean.n, tally.null, cut, len(self.samples[name]))

    def pair(self, baseline: str, candidate: str, worst: int) -> Pair:
        before, after = self.samples[baseline], self.samples[candidate]
        shared, gaps = conversation_gaps(before, after)
        gains = self.spec.sign * gaps
        wins, losses = int((gains > self.tie).sum()), int((gains < -self.tie).sum())
        shown = 0 if self.spec.better == "neither" else min(worst, losses)
        tested = difference(before, after, self.tie)
        return Pair(
            metric=self.spec.name,
            baseline=baseline,
            candidate=candidate,
            difference=tested.value,
            interval=tested.interval,
            paired=tested.paired,
            shared=len(shared),
            wins=wins,
            ties=len(shared) - wins - losses,
            losses=losses,
            worst=[
                self._largest_drop(self._replies[baseline, number], self._replies[candidate, number])
                for number in shared[np.argsort(gains, kind="stable")[:shown]]
            ],
            p=tested.p,
        )

    def _largest_drop(self, before: Sequence[ScoredReply], after: Sequence[ScoredReply]) -> Drop:
        """In one conversation, the reply that lost most against the baseline's at the nearest turn."""
        metric, before = self.spec.name, sorted(before, key=_turn)
        turns = list(map(_turn, before))
        midpoints = [(earlier + later) / 2 for earlier, later in pairwise(turns)]
        matched = [(before[bisect_left(midpoints, _turn(reply))], reply) for reply in after]
        old, new = min(matched, key=lambda both: self.spec.sign * (both[1].scores[metric] - both[0].scores[metric]))
        reason, quote = next(((finding.reason, finding.quote) for finding in new.findings), (None, None))
        replies = (old.example.response, old.scores[metric], new.example.response, new.scores[metric])
        return Drop(new.example.conversation_id, new.last_turn, *replies, reason, quote)


def _judged(pair: Pair, spec: MetricSpec, p_holm: float) -> Pair:
    if p_holm >= SIGNIFICANCE:
        return replace(pair, p_holm=p_holm, outcome="no clear difference")
    if spec.better == "neither":
        return replace(pair, p_holm=p_holm, outcome="higher" if pair.difference > 0 else "lower")
    return replace(pair, p_holm=p_holm, outcome="better" if spec.sign * pair.difference > 0 else "worse")


def _turn(reply: ScoredReply) -> int:
    return reply.turn or len(reply.example.history)
