"""A comparison as an HTML report."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from dialogentail.io.files import StrPath
from dialogentail.jobs.compare.results import Differences
from dialogentail.jobs.compare.systems import Systems
from dialogentail.jobs.compare.wording import drop_tables, score_tables
from dialogentail.report.breakdowns import count_tables
from dialogentail.report.html import Page
from dialogentail.report.plots import Category, Layout, distribution_figure, forest_plot
from dialogentail.report.style import BLUE, GREY, VERMILION, plain_label
from dialogentail.report.wording import listed

if TYPE_CHECKING:
    from dialogentail.jobs.compare import Comparison

_COLOURS = {"better": BLUE, "worse": VERMILION}


def write_page(path: StrPath, result: "Comparison") -> None:
    systems, comparison = result.sides, result.differences
    names = list(systems.conversations)
    Page(f"Comparing {listed(names) if len(names) < 5 else f'{len(names)} systems'}", systems.table).write(
        path,
        verdict=result.verdict,
        passed=result.passed if result.gates else None,
        breakdowns=result.breakdowns,
        tables=[
            *result.gate_tables(),
            *count_tables(result.breakdowns),
            *score_tables(comparison),
            *drop_tables(comparison, text_width=200),
        ],
        figures=figures(systems, comparison, systems.table.specs),
    )


def figures(systems: Systems, comparison: Differences, metrics: Iterable[str]) -> Iterator[tuple[str, Figure]]:
    """Two captioned plots for each metric: the differences from the baselines, then the spread of the scores."""
    for metric in metrics:
        pairs = [pair for pair in comparison.against_baselines if pair.metric == metric]
        if not pairs:
            continue
        categories = [Category(pair.candidate, _COLOURS.get(pair.outcome, GREY)) for pair in pairs]
        label = f"difference in {plain_label(metric)}"
        layout = Layout(categories, title="", value_label=label, horizontal=True)
        baselines = listed(list(dict.fromkeys(pair.baseline for pair in pairs)))
        colours = "" if comparison.better[metric] == "neither" else ": blue is better, orange worse, grey unclear"
        caption = f"Against {baselines}, with 95% intervals{colours}"
        yield caption, forest_plot(layout, [(pair.difference, pair.interval) for pair in pairs])
        yield distribution_figure(
            metric, {name: np.asarray(systems.scores(name, metric)) for name in systems.conversations}
        )
