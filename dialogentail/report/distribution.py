"""The plot of how a metric's scores spread."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dialogentail.report.plots import Category, Layout, box_plot
from dialogentail.report.style import BLUE, canvas, plain_label
from dialogentail.stats.bootstrap import Floats

_MOST_BOXES = 40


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
