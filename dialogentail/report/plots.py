"""The kinds of plot. Each takes plain numbers and returns a figure."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd
import seaborn
from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dialogentail.report.style import BLUE, GREY, INK, canvas, plain_label
from dialogentail.stats.bootstrap import Floats, Interval, Undefined
from dialogentail.stats.regression import Line

Estimate = tuple[float, Interval | None]

_JITTER = 0.1
_MOST_BOXES = 40
_MOST_VECTOR_DOTS = 5000


@dataclass(frozen=True)
class Category:
    name: str
    colour: str = BLUE
    n: int | None = None
    bold: bool = False


@dataclass(frozen=True)
class Layout:
    """A value against categories. Laid `horizontal`, the categories run down the side, with room for long names."""

    categories: Sequence[Category]
    title: str
    value_label: str
    category_label: str = ""
    horizontal: bool = False

    def xy(self, positions: Sequence[float], values: Sequence[float]) -> tuple[Sequence[float], Sequence[float]]:
        return (values, positions) if self.horizontal else (positions, values)


def box_plot(layout: Layout, groups: Sequence[Floats]) -> Figure:
    """Quartiles, with whiskers to the last value within 1.5 times their range, and a diamond at the mean."""
    with _categorical(layout) as (figure, axes):
        line = {"color": INK, "linewidth": 0.7}
        drawn = axes.boxplot(
            [group[np.isfinite(group)] for group in groups],
            positions=range(len(groups)),
            orientation="horizontal" if layout.horizontal else "vertical",
            widths=0.55,
            manage_ticks=False,
            patch_artist=True,
            showmeans=True,
            boxprops={"edgecolor": INK, "linewidth": 0.7},
            whiskerprops=line,
            capprops=line,
            medianprops={**line, "linewidth": 1.3, "solid_capstyle": "butt"},
            meanprops={"marker": "D", "ms": 3.2, "mfc": "white", "mec": INK, "mew": 0.6},
            flierprops={"marker": "o", "ms": 2.2, "mfc": GREY, "mew": 0},
        )
        for box, category in zip(drawn["boxes"], layout.categories, strict=True):
            box.set_facecolor((category.colour, 0.65))
    return figure


def line_plot(layout: Layout, means: Sequence[Estimate | None]) -> Figure:
    """Each category's mean and its interval, joined by a line."""
    with _categorical(replace(layout, value_label=f"{layout.value_label}\n(mean, 95% interval)")) as (figure, axes):
        points = {position: mean[0] for position, mean in enumerate(means) if mean}
        axes.plot(*layout.xy(list(points), list(points.values())), color=GREY, linewidth=0.8)
        _draw_estimates(axes, layout, means)
    return figure


def forest_plot(layout: Layout, estimates: Sequence[Estimate | None]) -> Figure:
    """Each category's estimate and its interval, set against zero."""
    with _categorical(layout) as (figure, axes):
        axes.plot(*layout.xy([-1, len(estimates)], [0, 0]), color=GREY, linewidth=0.8)
        _draw_estimates(axes, layout, estimates)
    return figure


def bar_plot(layout: Layout, counts: Sequence[int]) -> Figure:
    with _categorical(layout) as (figure, axes):
        bars = axes.bar(range(len(counts)), counts, width=0.6, color=[each.colour for each in layout.categories])
        axes.bar_label(bars, [f"{count:,} ({count / max(sum(counts), 1):.0%})" for count in counts], padding=2)
        _count_axis(axes, max(counts))
    return figure


def grouped_bar_plot(layout: Layout, counts: Mapping[Category, Sequence[int]], legend_title: str) -> Figure:
    """Over each of the layout's categories, a bar for each key of `counts`."""
    with _categorical(layout, height=2.9) as (figure, axes):
        table = pd.DataFrame({series.name: heights for series, heights in counts.items()})
        long_form = table.reset_index(names="place").melt("place", var_name="series")
        look = {"palette": [series.colour for series in counts], "saturation": 1, "native_scale": True}
        seaborn.barplot(long_form, x="place", y="value", hue="series", legend=False, ax=axes, **look)
        for bars, series in zip(axes.containers, counts, strict=True):
            bars.set_label(series.name)
            axes.bar_label(cast(BarContainer, bars), padding=1.5, fontsize=7)
        _count_axis(axes, max(map(max, counts.values())))
        figure.legend(
            title=legend_title, loc="outside lower center", ncols=len(counts), handlelength=1, columnspacing=1.2
        )
    return figure


def regression_plot(
    ratings: Floats, scores: Floats, line: Line | Undefined, *, title: str, note: str, x_label: str, y_label: str
) -> Figure:
    """Scores against ratings. The dots are jittered so that equal ratings show."""
    with canvas(height=2.8) as (figure, axes):
        count = len(ratings)
        jittered = ratings + np.random.default_rng(0).uniform(-_JITTER, _JITTER, count)
        alpha = float(np.clip(10 / np.sqrt(count), 0.05, 0.7))
        axes.scatter(jittered, scores, s=9, color=BLUE, alpha=alpha, linewidths=0, rasterized=count > _MOST_VECTOR_DOTS)
        if isinstance(line, Line):
            low, high = np.array([(each.low, each.high) if each else (np.nan, np.nan) for each in line.band]).T
            axes.fill_between(line.x, low, high, color=INK, alpha=0.18, linewidth=0)
            axes.plot(line.x, line.y, color=INK, linewidth=1.2)
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.set_title(title, pad=16)
        axes.annotate(note, (0, 1), (0, 5), xycoords="axes fraction", textcoords="offset points", fontsize=7)
        axes.locator_params(nbins=7, steps=[1, 2, 5, 10])
        axes.grid(axis="y")
    return figure


def distribution_figure(metric: str, scores: Mapping[str, Floats]) -> tuple[str, Figure]:
    """A caption and its plot: a box for each of a few systems, or else one histogram."""
    if not 1 < len(scores) <= _MOST_BOXES:
        return f"How many replies got each {metric} score", _histogram(metric, np.concatenate(list(scores.values())))
    layout = Layout([Category(system) for system in scores], title="", value_label=plain_label(metric), horizontal=True)
    caption = f"The spread of {metric} by system: quartiles, with a diamond at the mean"
    return caption, box_plot(layout, list(scores.values()))


def _histogram(metric: str, values: Floats) -> Figure:
    with canvas(3.4, 1.9) as (figure, axes):
        axes.hist(values[np.isfinite(values)], bins=20, color=BLUE, alpha=0.75, rwidth=0.9)
        axes.set(xlabel=plain_label(metric), ylabel="replies")
        axes.yaxis.set_major_locator(MaxNLocator(nbins=4, integer=True))
    return figure


@contextmanager
def _categorical(layout: Layout, height: float = 2.5) -> Iterator[tuple[Figure, Axes]]:
    count = len(layout.categories)
    names = [plain_label(each.name) + ("" if each.n is None else f"\nn = {each.n:,}") for each in layout.categories]
    width = 3.4
    if layout.horizontal:
        # Long names widen the figure rather than squeeze the data.
        width, height = max(width, 2.7 + 0.06 * max(map(len, names))), min(1 + 0.24 * count, 30)
    with canvas(width, height) as (figure, axes):
        axes.set_title(layout.title)
        along, across = (axes.yaxis, axes.xaxis) if layout.horizontal else (axes.xaxis, axes.yaxis)
        along.set_ticks(range(count), names)
        along.set_tick_params(length=0, pad=5)
        along.set_label_text(layout.category_label)
        across.set_label_text(layout.value_label)
        across.set_major_locator(MaxNLocator(nbins=6, steps=[1, 2, 5, 10]))
        across.grid(True)
        for label, category in zip(along.get_ticklabels(), layout.categories, strict=True):
            label.set_fontweight("bold" if category.bold else "normal")
        if layout.horizontal:
            axes.set_ylim(count - 0.5, -0.5)
        else:
            axes.set_xlim(-0.5, count - 0.5)
        yield figure, axes


def _draw_estimates(axes: Axes, layout: Layout, estimates: Sequence[Estimate | None]) -> None:
    for position, (category, estimate) in enumerate(zip(layout.categories, estimates, strict=True)):
        if estimate:
            value, interval = estimate
            if interval:
                ends = layout.xy([position, position], [interval.low, interval.high])
                axes.plot(*ends, color=category.colour, linewidth=1.6, solid_capstyle="butt")
            axes.plot(*layout.xy([position], [value]), marker="o", ms=5.5, color=category.colour, mec="white", mew=0.8)


def _count_axis(axes: Axes, tallest: int) -> None:
    axes.grid(False)  # each bar carries its count
    axes.set_ylim(0, 1.12 * max(tallest, 1))
    axes.yaxis.set_major_locator(MaxNLocator(nbins=5, steps=[1, 2, 5, 10], integer=True))
