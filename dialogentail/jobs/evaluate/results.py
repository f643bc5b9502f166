"""Every statistic of an evaluation, in the shape that ``results.json`` has."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from dialogentail.datasets.rated import RatedSet
from dialogentail.dialogue import LABELS, Label
from dialogentail.errors import InputError
from dialogentail.jobs.evaluate.scores import Scores, conversations, numbers
from dialogentail.metrics import LOWER_IS_BETTER
from dialogentail.stats import RESAMPLES, SEED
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
    usual_scale,
)
from dialogentail.stats.raters import RaterAgreement, rater_agreement
from dialogentail.version import __version__

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`rating_cuts` are on the paper's 0 to 3; `rating_scale` is None to take the data's own."""

    rating_cuts: Pair = PAPER_CUTS
    rating_scale: Pair | None = None
    resamples: int = RESAMPLES
    seed: int = SEED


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
    """All that needs ratings. `n` counts the rated responses."""

    n: int
    model_labelled: bool
    scale: RatingScale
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


def analyse(scores: Scores, settings: Settings) -> Results:
    table, truths = scores.responses, scores.ground_truths
    columns = [column.name for column in scores.columns]
    labelled = [column.label_name for column in scores.labelled_columns]
    rated = bool(table["rating"].notna().any())
    averaged = ["rating", *columns] if rated else columns
    return Results(
        data=scores.data.name,
        responses=len(table),
        conversations=table["conversation_id"].nunique(),
        metrics=scores.metrics,
        signatures=table.attrs["signatures"],
        resamples=settings.resamples,
        seed=settings.seed,
        unscored={column: int(table[column].isna().sum()) for column in columns},
        truncated={
            m: int((numbers(table, f"{m}_truncated") > 0).sum()) for m in scores.metrics if f"{m}_truncated" in table
        },
        systems={name: _group(rows, averaged, labelled, settings) for name, rows in scores.by_system.items()},
        ground_truth=_group(truths, columns, labelled, settings),
        ground_truths_entailed={
            name: share(truths[name].dropna().to_numpy(dtype=str) == "entailment", "no ground truth")
            for name in labelled
        },
        agreement=_agreement(scores, settings) if rated else None,
    )


def column_mean(rows: pd.DataFrame, column: str, settings: Settings) -> Mean | Undefined:
    return mean_with_interval(
        numbers(rows, column), conversations(rows), resamples=settings.resamples, seed=settings.seed
    )


def check_ratings(data: RatedSet, settings: Settings) -> None:
    ends = settings.rating_scale
    if ends and (outside := [r for example in data.examples for r in example.ratings if not ends[0] <= r <= ends[1]]):
        raise InputError(
            f"{len(outside)} of the ratings, such as {outside[0]:g}, are outside the scale {ends[0]:g} to {ends[1]:g}",
            remedy="Give the lowest and highest possible rating with --rating_scale",
            path=data.name,
        )


def _group(rows: pd.DataFrame, averaged: list[str], labelled: list[str], settings: Settings) -> Group:
    return Group(
        len(rows),
        {column: column_mean(rows, column, settings) for column in averaged},
        {column: {label: int((rows[column] == label).sum()) for label in LABELS} for column in labelled},
    )


def _agreement(scores: Scores, settings: Settings) -> Agreement:
    table, data = scores.responses, scores.data
    ratings, groups, systems = numbers(table, "rating"), conversations(table), scores.systems
    values = {column.name: numbers(table, column.name) for column in scores.columns}
    resampling = {"resamples": settings.resamples, "seed": settings.seed}

    stated = settings.rating_scale or data.scale
    given = [rating for example in data.examples for rating in example.ratings]
    scale = RatingScale.cut(stated or usual_scale(min(given), max(given)), settings.rating_cuts)

    def upward(metric: str) -> Floats:
        return -values[metric] if metric in LOWER_IS_BETTER else values[metric]

    return Agreement(
        n=int(np.isfinite(ratings).sum()),
        model_labelled=data.model_labelled,
        scale=scale,
        scale_assumed=stated is None,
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
        },
        raters=rater_agreement([example.ratings for example in data.examples]),
    )
