"""Every statistic of an evaluation, in the shape that ``results.json`` has."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, count, takewhile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dialogentail.datasets.rated import RatedSet
from dialogentail.dialogue import LABELS, Label
from dialogentail.errors import InputError
from dialogentail.metrics import MetricSpec
from dialogentail.scores.table import ScoreTable
from dialogentail.stats.bootstrap import Floats, Mean, Undefined, mean_with_interval
from dialogentail.stats.correlation import Correlation, WilliamsTest, correlate, correlate_systems, williams_test
from dialogentail.stats.labels import (
    PAPER_CUTS,
    LabelAgreement,
    Pair,
    RatingScale,
    Share,
    label_agreement,
    share,
    spanned_scale,
)
from dialogentail.stats.raters import RaterAgreement, rater_agreement
from dialogentail.version import __version__

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Column:
    """A metric against the whole history (`turn` 0), the last turn (1), the turn before it (2), and so on."""

    spec: MetricSpec
    turn: int = 0

    @property
    def metric(self) -> str:
        return self.spec.name

    @property
    def name(self) -> str:
        return f"{self.metric}_turn{self.turn}" if self.turn else self.metric

    @property
    def label_name(self) -> str:
        return f"{self.name}_label"

    @property
    def against(self) -> str:
        return {0: "history", 1: "last turn", 2: "turn before"}.get(self.turn, f"{self.turn} turns back")


@dataclass(frozen=True)
class Scores:
    """The score table of `data`, and the scores of each true reply, once."""

    data: RatedSet
    table: ScoreTable
    ground_truths: pd.DataFrame

    @cached_property
    def responses(self) -> pd.DataFrame:
        ratings = np.array([example.rating for example in self.data.examples], dtype=np.float64)
        return self.table.frame[["conversation_id", *self.table.score_columns]].assign(rating=ratings)

    @property
    def metrics(self) -> tuple[str, ...]:
        return tuple(self.table.specs)

    @property
    def columns(self) -> list[Column]:
        return [
            column
            for spec in self.table.specs.values()
            for column in takewhile(lambda each: each.name in self.responses, (Column(spec, t) for t in count()))
        ]

    @property
    def labelled_columns(self) -> list[Column]:
        return [column for column in self.columns if column.label_name in self.responses]

    @property
    def systems(self) -> NDArray[np.str_]:
        return np.array([example.system or "unknown" for example in self.data.examples], dtype=str)

    @property
    def by_system(self) -> dict[str, pd.DataFrame]:
        """Each system's rows, in order of first appearance."""
        return {str(system): rows for system, rows in self.responses.groupby(self.systems, sort=False)}


def numbers(table: pd.DataFrame, column: str) -> Floats:
    """The column with NaN where it has no value."""
    return table[column].to_numpy(dtype=np.float64, na_value=np.nan)


def conversations(table: pd.DataFrame) -> NDArray[np.str_]:
    return table["conversation_id"].to_numpy(dtype=str)


@dataclass(frozen=True)
class Analysis:
    """The choices that the statistics depend on."""

    rating_cuts: Pair
    rating_scale: Pair | None
    resamples: int
    seed: int


@dataclass(frozen=True)
class Group:
    """The `n` responses of a system, or the ground truths; both mappings are by column."""

    n: int
    means: dict[str, Mean | Undefined]
    label_counts: dict[str, dict[Label, int]]


@dataclass(frozen=True)
class MetricPair:
    first: str
    second: str
    test: WilliamsTest | Undefined


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """All that needs ratings. `n` counts the rated responses. With no known `scale`, they cannot become `labels`."""

    n: int
    model_labelled: bool
    scale: RatingScale | None
    scale_assumed: bool
    turn_level: dict[str, Correlation | Undefined]
    system_level: dict[str, Correlation | Undefined]
    williams: list[MetricPair]
    labels: dict[str, LabelAgreement]
    raters: RaterAgreement | Undefined

    @property
    def source(self) -> str:
        """The word to put before "rating" wherever one is shown."""
        return "model-labelled" if self.model_labelled else "human"


@dataclass(frozen=True, kw_only=True)
class Results:
    format_version: int = FORMAT_VERSION
    dialogentail_version: str = __version__
    data: str
    data_sha256: str
    responses: int
    conversations: int
    metrics: tuple[str, ...]
    signatures: dict[str, str]
    resamples: int
    seed: int
    unscored: dict[str, int]
    truncated: dict[str, int]
    systems: dict[str, Group]
    ground_truth: Group
    ground_truths_entailed: dict[str, Share | Undefined]
    agreement: Agreement | None


def analyse(scores: Scores, analysis: Analysis) -> Results:
    table, truths = scores.responses, scores.ground_truths
    columns = [column.name for column in scores.columns]
    labelled = [column.label_name for column in scores.labelled_columns]
    rated = bool(table["rating"].notna().any())
    averaged = ["rating", *columns] if rated else columns
    tallies = scores.table.summary.overall
    return Results(
        data=scores.data.name,
        data_sha256=scores.data.sha256(),
        responses=len(table),
        conversations=table["conversation_id"].nunique(),
        metrics=scores.metrics,
        signatures=scores.table.signatures,
        resamples=analysis.resamples,
        seed=analysis.seed,
        unscored={column: int(table[column].isna().sum()) for column in columns},
        truncated={m: tally.flagged["truncated"] for m, tally in tallies.items() if f"{m}_truncated" in table},
        systems={name: _group(rows, averaged, labelled, analysis) for name, rows in scores.by_system.items()},
        ground_truth=_group(truths, columns, labelled, analysis),
        ground_truths_entailed={
            name: share(truths[name].dropna().to_numpy(dtype=str) == "entailment", "no ground truth")
            for name in labelled
        },
        agreement=_agreement(scores, analysis) if rated else None,
    )


def column_mean(rows: pd.DataFrame, column: str, analysis: Analysis) -> Mean | Undefined:
    return mean_with_interval(
        numbers(rows, column), conversations(rows), resamples=analysis.resamples, seed=analysis.seed
    )


def rating_ends(data: RatedSet, analysis: Analysis) -> Pair | None:
    """The scale that the user or the set states, or else a usual one whose ends the ratings reach."""
    given = [rating for example in data.examples for rating in example.ratings]
    return analysis.rating_scale or data.scale or (spanned_scale(min(given), max(given)) if given else None)


def check_ratings(data: RatedSet, analysis: Analysis) -> None:
    if analysis.rating_cuts != PAPER_CUTS and not rating_ends(data, analysis):
        remedy = "Give the lowest and highest possible rating with --rating_scale"
        raise InputError("--rating_cuts needs ratings on a known scale", remedy=remedy, path=data.name)
    ends = analysis.rating_scale
    if ends and (outside := [r for example in data.examples for r in example.ratings if not ends[0] <= r <= ends[1]]):
        raise InputError(
            f"{len(outside)} of the ratings, such as {outside[0]:g}, are outside the scale {ends[0]:g} to {ends[1]:g}",
            remedy="Give the lowest and highest possible rating with --rating_scale",
            path=data.name,
        )


def _group(rows: pd.DataFrame, averaged: list[str], labelled: list[str], analysis: Analysis) -> Group:
    return Group(
        len(rows),
        {column: column_mean(rows, column, analysis) for column in averaged},
        {column: {label: int((rows[column] == label).sum()) for label in LABELS} for column in labelled},
    )


def _agreement(scores: Scores, analysis: Analysis) -> Agreement:
    table, data = scores.responses, scores.data
    ratings, groups, systems = numbers(table, "rating"), conversations(table), scores.systems
    values = {column.name: numbers(table, column.name) for column in scores.columns}
    resampling = {"resamples": analysis.resamples, "seed": analysis.seed}

    ends = rating_ends(data, analysis)
    scale = RatingScale.cut(ends, analysis.rating_cuts) if ends else None

    def upward(metric: str) -> Floats:
        return scores.table.specs[metric].sign * values[metric]

    return Agreement(
        n=int(np.isfinite(ratings).sum()),
        model_labelled=data.model_labelled,
        scale=scale,
        scale_assumed=bool(ends) and not (analysis.rating_scale or data.scale),
        turn_level={name: correlate(each, ratings, groups, **resampling) for name, each in values.items()},
        system_level={
            name: correlate_systems(each, ratings, groups, systems, **resampling) for name, each in values.items()
        },
        williams=[
            MetricPair(a, b, williams_test(upward(a), upward(b), ratings)) for a, b in combinations(scores.metrics, 2)
        ],
        labels={
            column.label_name: label_agreement(table[column.label_name], ratings, scale)
            for column in scores.labelled_columns
            if scale
        },
        raters=rater_agreement([example.ratings for example in data.examples]),
    )
