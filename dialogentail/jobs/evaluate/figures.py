"""Which plots an evaluation gets, under the names that the 2019 toolkit gave them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from dialogentail.dialogue import LABELS, Label
from dialogentail.jobs.evaluate.results import (
    Agreement,
    Analysis,
    Column,
    Results,
    Scores,
    column_mean,
    conversations,
    numbers,
)
from dialogentail.report import plots
from dialogentail.report.plots import Category, Estimate, Layout
from dialogentail.report.style import BLUE, GREEN, GREY, ORANGE, SKY, VERMILION, plain_label
from dialogentail.report.wording import format_coefficient
from dialogentail.stats.bootstrap import Interval, Undefined
from dialogentail.stats.correlation import Correlation
from dialogentail.stats.regression import fit_line

Groups = list[tuple[Category, pd.DataFrame]]

_LABEL_COLOURS: dict[Label, str] = dict(zip(LABELS[::-1], (VERMILION, GREY, BLUE), strict=True))
_PREFIXES = {"semantic_similarity": "SS_", "semantic_distance": "SD_", "entailment": "", "entailment_esim": "esim_"}

KINDS_WITHOUT_RATINGS = ("box", "line", "gt_included_box", "gt_included_line", "bar", "gt_bar")
KINDS = (
    *KINDS_WITHOUT_RATINGS,
    *("correlation", "agreement", "entail_box", "entail_line"),
    *("human_infer_bar", "human_score_box", "human_score_line"),
)


@dataclass(frozen=True)
class Plot:
    """A plot that is not drawn yet. One with a `caption` also goes in the report."""

    column: str
    kind: str
    draw: Callable[[], Figure]
    caption: str | None = None

    @property
    def name(self) -> str:
        """The file's, less the data's stem and the suffix."""
        return f"{self.column}_{self.kind}" if self.column else self.kind


@dataclass(frozen=True)
class Gallery:
    """The plots of one evaluation that its scores and ratings allow."""

    scores: Scores
    results: Results
    analysis: Analysis

    def __iter__(self) -> Iterator[Plot]:
        agreement = self.results.agreement
        columns = [column for column in self.scores.columns if self.scores.responses[column.name].notna().any()]
        if agreement and columns:
            yield self._overview(columns, agreement)
        for column in columns:
            labelled = column in self.scores.labelled_columns
            if labelled:
                yield from self._label_plots(column)
            elif column.metric == "semantic_similarity":
                yield from self._similarity_plots(column)
            elif column.metric != "semantic_distance":
                yield from self._spread(column, "", self._systems(column, with_ground_truth=True))
            if agreement and not (labelled and column.turn):
                yield self._correlation(column, column.name if labelled else _stem(column), agreement)

    def _similarity_plots(self, column: Column) -> Iterator[Plot]:
        yield from self._spread(column, "", self._systems(column, with_ground_truth=False))
        if self.scores.ground_truths[column.name].notna().any():
            yield from self._spread(column, "gt_included_", self._systems(column, with_ground_truth=True))
        if (agreement := self.results.agreement) and agreement.scale:
            rated = self.scores.responses.dropna(subset=["rating", column.name])
            groups = _by_label(rated, agreement.scale.labels(numbers(rated, "rating")))
            layout = self._layout(groups, column, _quantity(column), f"Label of the {agreement.source} rating")
            yield from self._box_and_line(_stem(column), "entail_", layout, groups, column.name)

    def _label_plots(self, column: Column) -> Iterator[Plot]:
        stem, responses, truths = f"{_stem(column)}_label", self.scores.responses, self.scores.ground_truths
        predicted = "Label predicted by ESIM" if column.metric == "entailment_esim" else "Predicted label"
        labels = [Category(label, colour) for label, colour in _LABEL_COLOURS.items()]
        title = self._title(column)
        for kind, counted, table in ("bar", "Responses", responses), ("gt_bar", "Ground truths", truths):
            if any(counts := [int((table[column.label_name] == label.name).sum()) for label in labels]):
                yield Plot(stem, kind, partial(plots.bar_plot, Layout(labels, title, counted, predicted), counts))
        if agreement := self.results.agreement:
            rated = responses.dropna(subset=["rating", column.name])
            groups = _by_label(rated, rated[column.label_name].to_numpy(dtype=str))
            if agreement.scale:
                human = [agreement.scale.labels(numbers(rows, "rating")) for _, rows in groups]
                crossed = {label: [int((each == label.name).sum()) for each in human] for label in labels}
                layout = Layout(labels, title, "Responses", predicted)
                legend = f"Label of the {agreement.source} rating"
                yield Plot(stem, "human_infer_bar", partial(plots.grouped_bar_plot, layout, crossed, legend))
            layout = self._layout(groups, column, _rating(agreement), predicted)
            yield from self._box_and_line(stem, "human_score_", layout, groups, "rating")

    def _systems(self, column: Column, *, with_ground_truth: bool) -> Groups:
        groups = [(Category(system, BLUE), rows) for system, rows in self.scores.by_system.items()]
        if with_ground_truth and self.scores.ground_truths[column.name].notna().any():
            groups.append((Category("ground truth", ORANGE), self.scores.ground_truths))
        return groups

    def _spread(self, column: Column, variant: str, groups: Groups) -> Iterator[Plot]:
        layout = replace(self._layout(groups, column, _quantity(column), ""), horizontal=True)
        caption = None if column.turn or variant else f"{_quantity(column)} by system"
        yield from self._box_and_line(_stem(column), variant, layout, groups, column.name, caption)

    def _box_and_line(
        self, stem: str, variant: str, layout: Layout, groups: Groups, values: str, caption: str | None = None
    ) -> Iterator[Plot]:
        def line() -> Figure:
            means = [column_mean(rows, values, self.analysis) for _, rows in groups]
            return plots.line_plot(layout, [None if isinstance(m, Undefined) else (m.value, m.interval) for m in means])

        box = partial(plots.box_plot, layout, [numbers(rows, values) for _, rows in groups])
        yield Plot(stem, f"{variant}box", box, caption)
        yield Plot(stem, f"{variant}line", line)

    def _correlation(self, column: Column, stem: str, agreement: Agreement) -> Plot:
        caption = None if column.turn else f"{_quantity(column)} against {agreement.source} ratings"
        return Plot(stem, "correlation", partial(self._draw_correlation, column, agreement), caption)

    def _draw_correlation(self, column: Column, agreement: Agreement) -> Figure:
        found, responses = agreement.turn_level[column.name], self.scores.responses
        if isinstance(found, Undefined):
            note = "No correlation can be computed"
        else:
            pearson, spearman = format_coefficient(found.pearson.value, 2), format_coefficient(found.spearman.value, 2)
            note = f"Pearson {pearson}, Spearman {spearman}, n = {found.n:,}".replace("-", "−")
        ratings, scores = numbers(responses, "rating"), numbers(responses, column.name)
        resamples, seed = self.analysis.resamples, self.analysis.seed
        return plots.regression_plot(
            ratings,
            scores,
            fit_line(ratings, scores, conversations(responses), resamples=resamples, seed=seed),
            title=self._title(column),
            note=note,
            x_label=_rating(agreement),
            y_label=_quantity(column),
        )

    def _overview(self, columns: list[Column], agreement: Agreement) -> Plot:
        rows, estimates = [], []
        for column in columns:
            negated = column.spec.better == "lower"
            name = _quantity(column) + (", negated" if negated else "")
            rows.append(Category(f"{column.against} only", SKY) if column.turn else Category(name, bold=True))
            estimates.append(_spearman(agreement.turn_level[column.name], negated=negated))
        if not isinstance(agreement.raters, Undefined):
            rows.append(Category("One rater against the rest", GREEN, bold=True))
            estimates.append((agreement.raters.spearman, None))
        caption = f"Spearman with {agreement.source} ratings"
        layout = Layout(rows, plain_label(self.results.data), f"{caption}\n(95% interval)", horizontal=True)
        return Plot("", "agreement", partial(plots.forest_plot, layout, estimates), caption)

    def _layout(self, groups: Groups, column: Column, value_label: str, category_label: str) -> Layout:
        return Layout([category for category, _ in groups], self._title(column), value_label, category_label)

    def _title(self, column: Column) -> str:
        return _title(self.results.data, column)


def _by_label(rows: pd.DataFrame, labels: NDArray[np.str_]) -> Groups:
    parts = {label: rows[labels == label] for label in _LABEL_COLOURS}
    return [(Category(label, _LABEL_COLOURS[label], len(part)), part) for label, part in parts.items()]


def _spearman(found: Correlation | Undefined, *, negated: bool) -> Estimate | None:
    if isinstance(found, Undefined):
        return None
    value, interval = found.spearman.value, found.spearman.interval
    return (-value, interval and Interval(-interval.high, -interval.low)) if negated else (value, interval)


def _stem(column: Column) -> str:
    """The column's name in the 2019 style, such as ``SS_Utt_-1``, for the paper's metrics."""
    if column.metric not in _PREFIXES:
        return column.name
    return _PREFIXES[column.metric] + (f"Utt_-{column.turn}" if column.turn else "context")


def _title(data_name: str, column: Column) -> str:
    if column.turn:
        return f"{plain_label(data_name)}: {column.against}"
    return plain_label(data_name) + (": whole history" if column.metric in _PREFIXES else "")


def _quantity(column: Column) -> str:
    return column.spec.label or plain_label(column.metric.replace("_", " ").capitalize())


def _rating(agreement: Agreement) -> str:
    return f"{agreement.source.capitalize()} rating"
