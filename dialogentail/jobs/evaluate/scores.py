"""Scores for the responses and for the ground truths, with all that the paper's analysis needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, takewhile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dialogentail.datasets.rated import RatedSet
from dialogentail.dialogue import Example
from dialogentail.jobs.evaluate import EVALUATED_METRICS
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import MetricOptions
from dialogentail.metrics.fitted import warn_if_fitted
from dialogentail.scoring.chunks import Scored
from dialogentail.scoring.table import score_table
from dialogentail.stats.bootstrap import Floats

SECOND_ENTAILMENT = "entailment_esim"
"""ESIM's name in the results when a transformer is ``entailment``."""


@dataclass(frozen=True)
class Column:
    """A metric against the whole history (`turn` 0), the last turn (1), the turn before it (2), and so on."""

    metric: str
    turn: int = 0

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
    """`responses` is the score table of `data`, with a ``rating`` column; `ground_truths` has each true reply once."""

    data: RatedSet
    metrics: tuple[str, ...]
    responses: pd.DataFrame
    ground_truths: pd.DataFrame

    @property
    def columns(self) -> list[Column]:
        return [
            column
            for metric in self.metrics
            for column in takewhile(lambda each: each.name in self.responses, (Column(metric, t) for t in count()))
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

    def rows(self) -> Iterator[Scored]:
        """Each example with the metrics' columns alone, None where they have no value."""
        table = self.responses.drop(columns=["id", "system", "conversation_id", "rating"])
        cells = table.astype(object).where(table.notna(), None).itertuples(index=False, name=None)
        return zip(self.data.examples, (dict(zip(table.columns, row, strict=True)) for row in cells), strict=True)


def numbers(table: pd.DataFrame, column: str) -> Floats:
    """The column with NaN where it has no value."""
    return table[column].to_numpy(dtype=np.float64, na_value=np.nan)


def conversations(table: pd.DataFrame) -> NDArray[np.str_]:
    return table["conversation_id"].to_numpy(dtype=str)


def score_all(data: RatedSet, metrics: Sequence[str] | None, options: MetricOptions, *, cache: bool) -> Scores:
    """Score with `metrics` (None for the default and the paper's), and with any entailment model in `options`."""
    names = list(metrics or EVALUATED_METRICS)
    if options.entailment_model or options.esim_model:
        names.append("entailment")
    names = list(dict.fromkeys(names))
    warn_if_fitted(names, [data.name])
    examples = [*data.examples, *_ground_truths(data.examples)]
    if options.entailment_model and options.esim_model:
        table = _score_with_both_models(examples, names, options, cache)
        names.insert(names.index("entailment") + 1, SECOND_ENTAILMENT)
    else:
        table = score_table(examples, names, options, cache=cache)

    responses = table.iloc[: len(data.examples)].copy()
    responses["rating"] = np.array([example.rating for example in data.examples], dtype=np.float64)
    return Scores(data, tuple(names), responses, table.iloc[len(data.examples) :])


def _ground_truths(examples: Sequence[Example]) -> list[Example]:
    """Each first reference as a response. It keeps no references, since it would only be matched with itself."""
    distinct = {(each.history, each.persona, each.references[0]): each for each in examples if each.references}
    return [
        replace(each, response=each.references[0], system="ground_truth", references=(), ratings=())
        for each in distinct.values()
    ]


def _score_with_both_models(
    examples: Sequence[Example], metrics: Sequence[str], options: MetricOptions, cache: bool
) -> pd.DataFrame:
    """One model after the other, so that only one is in memory."""
    esim_options = replace(options, entailment_model=None, label_order=None)
    esim = create_metric("entailment", esim_options)  # first, so that a mistyped path shows at once
    table = score_table(examples, metrics, replace(options, esim_model=None), cache=cache)
    esim_table = score_table(examples, ["entailment"], esim_options, cache=cache)
    for column in esim.columns:
        table[SECOND_ENTAILMENT + column.removeprefix("entailment")] = esim_table[column]
    table.attrs["signatures"][SECOND_ENTAILMENT] = esim_table.attrs["signatures"]["entailment"]
    return table
