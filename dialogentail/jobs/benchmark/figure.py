"""A benchmark as a plot."""

from matplotlib.figure import Figure

from dialogentail.jobs.benchmark.results import Results
from dialogentail.jobs.benchmark.wording import measure_name
from dialogentail.report.plots import Category, Layout, forest_plot
from dialogentail.report.style import BLUE, GREY, plain_label
from dialogentail.stats.bootstrap import Undefined


def agreement_figure(benchmark: Results, set_name: str | None) -> Figure:
    """Each metric on one set, or else on average over the sets of the first board. Baselines are grey."""
    board = next(board for board in benchmark.boards.values() if set_name is None or set_name in board.sets)
    standing = board.mean if set_name is None else board.sets[set_name]
    name = set_name or (f"Mean of {len(board.sets)} sets" if len(board.sets) > 1 else next(iter(board.sets)))
    metrics = [
        Category(metric + ", negated" * (metric in benchmark.negated), GREY if metric in benchmark.baselines else BLUE)
        for metric in standing.metrics
    ]
    title = plain_label(name) + " (model-labelled)" * standing.model_labelled
    label = measure_name(board, benchmark).replace("$", r"\$") + "\n(95% interval)"
    estimates = [None if isinstance(f, Undefined) else (f.value, f.interval) for f in standing.metrics.values()]
    return forest_plot(Layout(metrics, title, label, horizontal=True), estimates)
