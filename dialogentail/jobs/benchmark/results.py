"""Each metric's figure on each set, their mean, and paired tests, in the shape that ``--json`` prints."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

import numpy as np
import pandas as pd

from dialogentail.datasets.rated import PUBLISHED, RatedSet
from dialogentail.metrics import MetricSpec
from dialogentail.scoring.table import ScoreTable
from dialogentail.stats import weighted
from dialogentail.stats.bootstrap import Floats, Interval, Undefined, bootstrap, p_of_zero, percentile_interval
from dialogentail.stats.correlation import why_uncorrelatable
from dialogentail.stats.paired import holm
from dialogentail.version import __version__

FORMAT_VERSION = 1

Statistic = Literal["spearman", "roc_auc"]


@dataclass(frozen=True)
class Figure:
    """A metric's figure over the `n` rated responses that it scored."""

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
    """How the metrics do on one set of `n` rated responses, or on average. Each mapping is by metric."""

    n: int
    model_labelled: bool
    metrics: dict[str, Figure | Undefined]
    first_metric_leads: dict[str, Lead | Undefined]
    published: dict[str, float]


@dataclass(frozen=True)
class Board:
    """The sets that share a statistic, and the unweighted mean over them."""

    sets: dict[str, Standing]
    mean: Standing


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    format_version: int = FORMAT_VERSION
    dialogentail_version: str = __version__
    signatures: dict[str, str]
    negated: list[str]
    truncated: dict[str, int]
    resamples: int
    seed: int
    boards: dict[Statistic, Board]


@dataclass(frozen=True)
class _Resampled:
    value: float
    draws: Floats
    n: int


_Measured = Mapping[str, _Resampled | Undefined]


def measure(sets: Sequence[RatedSet], table: ScoreTable, *, resamples: int, seed: int) -> Benchmark:
    """Spearman's correlation on the sets with graded ratings, and ROC AUC on the binary ones."""
    kinds: dict[Statistic, list[RatedSet]] = {}
    for data in sets:
        kinds.setdefault("roc_auc" if data.binary else "spearman", []).append(data)
    return Benchmark(
        signatures=table.signatures,
        negated=[metric for metric, spec in table.specs.items() if spec.better == "lower"],
        truncated={metric: tally.flagged["truncated"] for metric, tally in table.summary.overall.items()},
        resamples=resamples,
        seed=seed,
        boards={statistic: _board(members, table, resamples, seed) for statistic, members in kinds.items()},
    )


def _board(sets: Sequence[RatedSet], table: ScoreTable, resamples: int, seed: int) -> Board:
    measured, standings = [], {}
    for data in sets:
        rows = table.frame[table.frame["set"] == data.name]
        measured.append({name: _resample(data, rows, spec, resamples, seed) for name, spec in table.specs.items()})
        published = {metric: by_set[data.name] for metric, by_set in PUBLISHED.items() if data.name in by_set}
        n = sum(bool(example.ratings) for example in data.examples)
        standings[data.name] = _standing(measured[-1], n, data.model_labelled, published)
    each = standings.values()
    mean = _standing(
        {metric: _mean([on_set[metric] for on_set in measured]) for metric in measured[0]},
        sum(standing.n for standing in each),
        any(standing.model_labelled for standing in each),
        {m: fmean(s.published[m] for s in each) for m in PUBLISHED if all(m in s.published for s in each)},
    )
    return Board(standings, mean)


def _resample(
    data: RatedSet, rows: pd.DataFrame, spec: MetricSpec, resamples: int, seed: int
) -> _Resampled | Undefined:
    examples = data.examples
    scores = spec.sign * rows[spec.name].to_numpy(dtype=np.float64)
    ratings = np.array([example.rating for example in examples], dtype=np.float64)
    kept = np.isfinite(scores) & np.isfinite(ratings)
    scores, ratings = scores[kept], ratings[kept]
    if problem := why_uncorrelatable(scores, ratings):
        return problem
    statistic = weighted.roc_auc if data.binary else weighted.spearman
    # Drawn from all conversations, whichever rows this metric scored, so that every metric meets the same resamples.
    conversations = [example.conversation_id for example in examples]
    draws = bootstrap(
        lambda weights: statistic(scores, ratings, weights[kept]), conversations, resamples=resamples, seed=seed
    )
    return _Resampled(float(statistic(scores, ratings, np.ones((len(scores), 1)))[0]), draws, len(scores))


def _mean(on_sets: Sequence[_Resampled | Undefined]) -> _Resampled | Undefined:
    defined = [each for each in on_sets if isinstance(each, _Resampled)]
    if len(defined) < len(on_sets):
        return Undefined("needs a figure on every set")
    # The sets share a seed; shifted against one another, their resamples are independent.
    draws = np.mean([np.roll(each.draws, shift) for shift, each in enumerate(defined)], axis=0)
    return _Resampled(fmean(each.value for each in defined), draws, sum(each.n for each in defined))


def _standing(measured: _Measured, n: int, model_labelled: bool, published: dict[str, float]) -> Standing:
    figures = {
        metric: each if isinstance(each, Undefined) else Figure(each.value, percentile_interval(each.draws), each.n)
        for metric, each in measured.items()
    }
    return Standing(n, model_labelled, figures, _leads(measured), published)


def _leads(measured: _Measured) -> dict[str, Lead | Undefined]:
    (_, first), *others = measured.items()
    leads = {}
    for metric, other in others:
        if isinstance(first, _Resampled) and isinstance(other, _Resampled):
            draws = first.draws - other.draws
            leads[metric] = Lead(first.value - other.value, percentile_interval(draws), p_of_zero(draws))
    tested = {metric: lead.p for metric, lead in leads.items() if lead.p is not None}
    for metric, p in zip(tested, holm(list(tested.values())), strict=True):
        leads[metric] = replace(leads[metric], p=p)
    return {metric: leads.get(metric, Undefined("needs a figure for both metrics")) for metric, _ in others}
