"""Each metric's figure on each set, their means, paired tests and thresholds, in the shape that ``--json`` prints."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dialogentail.datasets.rated import GROUPS, PUBLISHED, RATED_SETS, RatedSet
from dialogentail.jobs.benchmark.reasons import Reasons
from dialogentail.metrics import MetricSpec
from dialogentail.scores.table import ScoreTable
from dialogentail.stats import weighted
from dialogentail.stats.bootstrap import (
    Floats,
    Interval,
    Statistic,
    Undefined,
    bootstrap,
    p_of_zero,
    percentile_interval,
)
from dialogentail.stats.correlation import correlate_systems, why_uncorrelatable
from dialogentail.stats.labels import usual_scale
from dialogentail.stats.paired import holm
from dialogentail.stats.threshold import Threshold, cross_validated_threshold
from dialogentail.version import __version__

FORMAT_VERSION = 1

CONVERSATION_RULE = "mean"
"""How its replies' scores become a conversation's. Chosen on ieval, by ``benchmarks/conversation_rule.py``."""

FEWEST_SYSTEMS = 3
# Under these counts a percentile bootstrap is too narrow, or the interval too wide to be of use.
FEW_CONVERSATIONS, FEW_RATED, FEW_OF_A_CLASS = 30, 100, 20

Unit = Literal["response", "pair", "conversation"]
_UNITS: dict[str, Unit] = {"pairs": "pair", "conversations": "conversation"}


@dataclass(frozen=True)
class Analysis:
    """The choices that the statistics depend on. `baselines` are the metrics that nobody asked for."""

    correlation: str
    aspect: str | None
    bad_at: float | None
    baselines: Sequence[str]
    resamples: int
    seed: int


@dataclass(frozen=True)
class Figure:
    """A metric's figure over the `n` responses, pairs, conversations or systems that it scored."""

    value: float
    interval: Interval | None
    n: int


@dataclass(frozen=True)
class Lead:
    """The first metric's figure less another's. `p` is two-sided, and Holm-corrected over the other metrics."""

    value: float
    interval: Interval | None
    p: float | None


@dataclass(frozen=True)
class Standing:
    """How the metrics do on one set of `n` rated units, or on average. Each mapping is by metric."""

    n: int
    model_labelled: bool
    small_sample: bool
    metrics: dict[str, Figure | Undefined]
    first_metric_leads: dict[str, Lead | Undefined]
    published: dict[str, float]


@dataclass(frozen=True)
class Board:
    """The sets that share a statistic and a unit, and unweighted means: of all, and of each group among others."""

    statistic: str
    unit: Unit
    sets: dict[str, Standing]
    groups: dict[str, Standing]
    mean: Standing


@dataclass(frozen=True)
class Thresholds:
    """For each metric, the score past which a reply is best called bad: rated `bad_at` or lower."""

    bad_at: float
    bad_at_assumed: bool
    small_sample: bool
    metrics: dict[str, Threshold | Undefined]


@dataclass(frozen=True, kw_only=True)
class Results:
    """`data_sha256`, `system_level`, `thresholds` and `reasons` are by set."""

    format_version: int = FORMAT_VERSION
    dialogentail_version: str = __version__
    signatures: dict[str, str]
    data_sha256: dict[str, str]
    aspect: str | None
    correlation: str
    baselines: list[str]
    negated: list[str]
    truncated: dict[str, int]
    resamples: int
    seed: int
    boards: dict[str, Board]
    system_level: dict[str, dict[str, Figure | Undefined]]
    thresholds: dict[str, Thresholds]
    reasons: dict[str, Reasons]


def measure(sets: Sequence[RatedSet], table: ScoreTable, analysis: Analysis, reasons: dict[str, Reasons]) -> Results:
    """A correlation for graded replies and for conversations, ROC AUC for binary ratings, and accuracy for pairs."""
    scored = [_ScoredSet(data, table, analysis) for data in sets]
    by_board: dict[str, list[_ScoredSet]] = {}
    for each in scored:
        by_board.setdefault("conversation_" * (each.unit == "conversation") + each.statistic, []).append(each)
    return Results(
        signatures=table.signatures,
        data_sha256={data.name: data.sha256() for data in sets},
        aspect=analysis.aspect,
        correlation=analysis.correlation,
        baselines=list(analysis.baselines),
        negated=[metric for metric, spec in table.specs.items() if spec.better == "lower"],
        truncated={metric: tally.flagged["truncated"] for metric, tally in table.summary.overall.items()},
        resamples=analysis.resamples,
        seed=analysis.seed,
        boards={name: _board(members, analysis.baselines) for name, members in by_board.items()},
        system_level={each.data.name: each.by_system() for each in scored if has_systems(each.data)},
        thresholds={each.data.name: found for each in scored if (found := each.thresholds())},
        reasons=reasons,
    )


def has_systems(data: RatedSet) -> bool:
    """Whether there are enough to correlate."""
    return len({example.system for example in data.examples if example.ratings} - {None}) >= FEWEST_SYSTEMS


@dataclass(frozen=True)
class _Resampled:
    value: float
    draws: Floats
    n: int


_Measured = Mapping[str, _Resampled | Undefined]


class _ScoredSet:
    """A set's ratings and scores, a row for each response or, where those were rated, for each conversation."""

    def __init__(self, data: RatedSet, table: ScoreTable, analysis: Analysis) -> None:
        self.data, self._specs, self._analysis = data, table.specs, analysis
        self.unit = _UNITS.get(data.kind, "response")
        self.statistic = {"binary": "roc_auc", "pairs": "accuracy"}.get(data.kind, analysis.correlation)
        self._resampling = {"resamples": analysis.resamples, "seed": analysis.seed}

        rows = table.frame[table.frame["set"] == data.name]
        scores = pd.DataFrame({name: spec.sign * rows[name].to_numpy() for name, spec in table.specs.items()})
        examples = data.examples
        if data.kind == "conversations":
            scores = scores.groupby(np.array([e.conversation_id for e in examples]), sort=False).agg(CONVERSATION_RULE)
            examples = [turns[0] for turns in data.conversations()]
        self._scores = {name: scores[name].to_numpy(dtype=np.float64) for name in table.specs}  # higher is better
        self._ratings = np.array([example.rating for example in examples], dtype=np.float64)
        self._conversations = np.array([example.conversation_id for example in examples])
        self._systems = [example.system for example in examples]

        rated = np.isfinite(self._ratings)
        self.n = int(rated.sum()) // (2 if data.kind == "pairs" else 1)
        self.small_sample = self.n < FEW_RATED or len(set(self._conversations[rated])) < FEW_CONVERSATIONS

    def figures(self) -> _Measured:
        measure = self._accuracy if self.unit == "pair" else self._agreement
        return {metric: measure(scores) for metric, scores in self._scores.items()}

    def published(self) -> dict[str, float]:
        comparable = self.statistic == "spearman" and self.data.aspect in ("overall", "coherence")
        name = self.data.name
        return {metric: by_set[name] for metric, by_set in PUBLISHED.items() if comparable and name in by_set}

    def by_system(self) -> dict[str, Figure | Undefined]:
        """Mean scores against mean ratings, which for pairs are win rates."""
        ratings = np.where([system is None for system in self._systems], np.nan, self._ratings)
        figures: dict[str, Figure | Undefined] = {}
        for metric, scores in self._scores.items():
            found = correlate_systems(
                scores, ratings, self._conversations, np.array(self._systems, str), **self._resampling
            )
            if isinstance(found, Undefined):
                figures[metric] = found
            else:
                coefficient = getattr(found, self._analysis.correlation)
                figures[metric] = Figure(coefficient.value, coefficient.interval, found.n)
        return figures

    def thresholds(self) -> Thresholds | None:
        """For a user's own ratings, and for any ratings of replies once the user says which are bad."""
        bad_at, given = self._analysis.bad_at, self._ratings[np.isfinite(self._ratings)]
        if not self.data.rates_replies or (bad_at is None and self.data.scale):
            return None
        if bad_at is None:
            low, high = usual_scale(float(given.min()), float(given.max()))
            bad_at = low + (high - low) / 3
        bad = self._ratings <= bad_at + 1e-9  # a mean of ratings may miss the number that it equals
        metrics = {name: self._threshold(spec, bad) for name, spec in self._specs.items()}
        small = self.small_sample or min(bad.sum(), len(given) - bad.sum()) < FEW_OF_A_CLASS
        return Thresholds(bad_at, self._analysis.bad_at is None, bool(small), metrics)

    def _threshold(self, spec: MetricSpec, bad: NDArray[np.bool_]) -> Threshold | Undefined:
        scores = self._scores[spec.name]
        kept = np.isfinite(scores) & np.isfinite(self._ratings)
        found = cross_validated_threshold(scores[kept], bad[kept], self._conversations[kept], **self._resampling)
        return found if isinstance(found, Undefined) else replace(found, value=spec.sign * found.value)

    def _agreement(self, all_scores: Floats) -> _Resampled | Undefined:
        kept = np.isfinite(all_scores) & np.isfinite(self._ratings)
        scores, ratings = all_scores[kept], self._ratings[kept]
        statistic = getattr(weighted, self.statistic)
        return why_uncorrelatable(scores, ratings, self.unit) or self._resample(
            partial(statistic, scores, ratings), kept
        )

    def _accuracy(self, scores: Floats) -> _Resampled | Undefined:
        """The share of pairs in which the preferred reply scores higher, a tie counting a half."""
        margins = (scores[::2] - scores[1::2]) * (self._ratings[::2] - self._ratings[1::2])
        scored = np.flatnonzero(np.isfinite(margins))
        if not len(scored):
            return Undefined("no pair has two scores")
        wins = (np.sign(margins[scored]) + 1) / 2
        return self._resample(lambda weights: wins @ weights / weights.sum(axis=0), 2 * scored)

    def _resample(self, statistic: Statistic, rows: NDArray[Any]) -> _Resampled:
        # Drawn from all conversations, whichever rows this metric scored, so that all metrics meet the same resamples.
        draws = bootstrap(lambda weights: statistic(weights[rows]), self._conversations, **self._resampling)
        n = len(self._conversations[rows])
        return _Resampled(float(statistic(np.ones((n, 1)))[0]), draws, n)


def _board(sets: Sequence[_ScoredSet], baselines: Sequence[str]) -> Board:
    measured = {each.data.name: each.figures() for each in sets}
    standings = {
        each.data.name: Standing(
            each.n,
            each.data.model_labelled,
            each.small_sample,
            *_figures_and_leads(measured[each.data.name], baselines),
            each.published(),
        )
        for each in sets
    }

    def mean(names: Sequence[str]) -> Standing:
        each = [standings[name] for name in names]
        means = {metric: _mean([measured[name][metric] for name in names]) for metric in measured[names[0]]}
        return Standing(
            sum(standing.n for standing in each),
            any(standing.model_labelled for standing in each),
            any(standing.small_sample for standing in each),
            *_figures_and_leads(means, baselines),
            {m: fmean(s.published[m] for s in each) for m in PUBLISHED if all(m in s.published for s in each)},
        )

    groups = {}
    for group, members in GROUPS.items():
        alike = [name for name in members if RATED_SETS[name].kind == sets[0].data.kind]
        if len(alike) > 1 and set(alike) < set(standings):
            groups[group] = mean(alike)
    return Board(sets[0].statistic, sets[0].unit, standings, groups, mean(list(standings)))


def _mean(on_sets: Sequence[_Resampled | Undefined]) -> _Resampled | Undefined:
    defined = [each for each in on_sets if isinstance(each, _Resampled)]
    if len(defined) < len(on_sets):
        return Undefined("needs a figure on every set")
    # The sets share a seed; shifted against one another, their resamples are independent.
    draws = np.mean([np.roll(each.draws, shift) for shift, each in enumerate(defined)], axis=0)
    return _Resampled(fmean(each.value for each in defined), draws, sum(each.n for each in defined))


def _figures_and_leads(
    measured: _Measured, baselines: Sequence[str]
) -> tuple[dict[str, Figure | Undefined], dict[str, Lead | Undefined]]:
    figures = {
        metric: each if isinstance(each, Undefined) else Figure(each.value, percentile_interval(each.draws), each.n)
        for metric, each in measured.items()
    }
    (_, first), *others = measured.items()
    # Two families of tests, so that the baselines cost the user's own comparisons no power.
    asked_for = _leads(first, {metric: each for metric, each in others if metric not in baselines})
    return figures, asked_for | _leads(first, {metric: measured[metric] for metric in baselines})


def _leads(first: _Resampled | Undefined, others: _Measured) -> dict[str, Lead | Undefined]:
    leads = {}
    for metric, other in others.items():
        if isinstance(first, _Resampled) and isinstance(other, _Resampled):
            draws = first.draws - other.draws
            leads[metric] = Lead(first.value - other.value, percentile_interval(draws), p_of_zero(draws))
    tested = {metric: lead.p for metric, lead in leads.items() if lead.p is not None}
    for metric, p in zip(tested, holm(list(tested.values())), strict=True):
        leads[metric] = replace(leads[metric], p=p)
    return {metric: leads.get(metric, Undefined("needs a figure for both metrics")) for metric in others}
