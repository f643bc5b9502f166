"""What the functions return: the command's JSON and text, DataFrames of its figures, and plots.

pandas and matplotlib load when they are asked for, so that scoring one reply needs neither.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from dialogentail.errors import InputError
from dialogentail.report.tables import format_html, format_sections
from dialogentail.stats import CORRELATIONS

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from dialogentail.jobs import Result
    from dialogentail.jobs.benchmark import BenchmarkResult
    from dialogentail.jobs.compare import CompareResult
    from dialogentail.jobs.evaluate import EvaluateResult


class Scores(dict[str, Any]):
    """One reply's scores, as ``scores["coherence"]`` or ``scores.coherence``. What cannot be scored is None."""

    signatures: dict[str, str]

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"there is no score named {name!r}, only {', '.join(self)}") from None


class _Report:
    def __init__(self, result: "Result") -> None:
        self._result = result

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with ``--json``."""
        return self._result.to_dict()

    def to_text(self, table: Literal["latex", "markdown"] | None = None) -> str:
        """What the command prints, with or without ``--table``."""
        style = table and _choose(table, ("latex", "markdown"), "kind of table")
        return format_sections(self._result.sections(), style)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return format_html(self._result.sections())


class Comparison(_Report):
    """What `compare` returns."""

    _result: "CompareResult"

    @property
    def verdict(self) -> str:
        return str(self.to_dict()["verdict"])

    @property
    def scores(self) -> "pd.DataFrame":
        """A row for each reply of each system."""
        return self._result.systems.table.frame.copy()

    @property
    def systems(self) -> "pd.DataFrame":
        """Each system's mean on each metric."""
        return _frame(self.to_dict()["systems"])

    @property
    def pairs(self) -> "pd.DataFrame":
        """The difference and its test, for each metric and pair of systems."""
        return _frame(self.to_dict()["pairs"])

    def plot(self, metric: str | None = None, kind: Literal["difference", "distribution"] = "difference") -> "Figure":
        """Each system's difference from its baseline, or the spread of its scores; by default on the first metric."""
        from dialogentail.jobs.compare.page import figures

        systems, comparison = self._result.systems, self._result.comparison
        drawn = figures(systems, comparison, [_choose(metric, systems.table.specs, "metric")])
        by_kind = {name: figure for name, (_, figure) in zip(("difference", "distribution"), drawn, strict=False)}
        return by_kind[_choose(kind, by_kind, "plot")]


class Benchmark(_Report):
    """What `benchmark` returns."""

    _result: "BenchmarkResult"

    @property
    def scores(self) -> "pd.DataFrame":
        """A row for each reply of each set, with its rating."""
        return self._result.table.frame.copy()

    @property
    def agreement(self) -> "pd.DataFrame":
        """Each metric's figure on each set, then on each group of sets, then on average."""
        return self._by_set("metrics")

    @property
    def leads(self) -> "pd.DataFrame":
        """How far the first metric is ahead of each other one, with the paired test."""
        return self._by_set("first_metric_leads")

    def plot(self, set_name: str | None = None) -> "Figure":
        """Each metric's figure and interval on one set, or by default on average over those of the first table."""
        from dialogentail.jobs.benchmark.figure import agreement_figure

        benchmark = self._result.benchmark
        names = [name for board in benchmark.boards.values() for name in board.sets]
        return agreement_figure(benchmark, set_name and _choose(set_name, names, "set"))

    def _by_set(self, part: str) -> "pd.DataFrame":
        rows = []
        for board in self.to_dict()["boards"].values():
            means = {f"(mean of {group})": standing for group, standing in board["groups"].items()}
            means |= {"(mean)": board["mean"]} if len(board["sets"]) > 1 else {}
            for name, standing in (board["sets"] | means).items():
                about = {key: board[key] for key in ("statistic", "unit")}
                about["model_labelled"] = standing["model_labelled"]
                rows += [{"set": name, "metric": metric} | each | about for metric, each in standing[part].items()]
        return _frame(rows)


class Evaluation(_Report):
    """What `evaluate` returns."""

    _result: "EvaluateResult"

    @property
    def scores(self) -> "pd.DataFrame":
        """A row for each reply, as in ``scores.csv``."""
        return self._result.scores.table.frame.copy()

    @property
    def systems(self) -> "pd.DataFrame":
        """Each system's mean rating, and its mean on each metric."""
        return _frame(
            {"system": system, "metric": metric} | mean
            for system, group in self.to_dict()["systems"].items()
            for metric, mean in group["means"].items()
        )

    @property
    def agreement(self) -> "pd.DataFrame":
        """Each metric's correlations with the ratings, over replies and over systems. Empty without ratings."""
        agreement = self.to_dict()["agreement"]
        return _frame(
            {"metric": metric, "level": level, "statistic": statistic}
            | (found if "undefined" in found else found[statistic] | {"n": found["n"]})
            | {"model_labelled": agreement["model_labelled"]}
            for level in (("turn", "system") if agreement else ())
            for metric, found in agreement[f"{level}_level"].items()
            for statistic in CORRELATIONS
        )

    @property
    def plots(self) -> list[str]:
        """The names that `plot` takes: those of the command's files, less the data's name."""
        return [plot.name for plot in self._result.plots]

    def plot(self, name: str | None = None) -> "Figure":
        """One of `plots`, by default the first."""
        plots = {plot.name: plot for plot in self._result.plots}
        return plots[_choose(name, plots, "plot")].draw()


def _frame(rows: Iterable[Mapping[str, Any]]) -> "pd.DataFrame":
    """An interval becomes ``low`` and ``high``, and a figure that has no value NaN beside its ``undefined`` reason."""
    import pandas as pd

    flat = []
    for row in rows:
        cells: dict[str, Any] = {}
        for name, cell in row.items():
            if name == "interval":
                cells |= cell or {"low": math.nan, "high": math.nan}
            elif name == "undefined":
                cells |= {"value": math.nan, "low": math.nan, "high": math.nan, name: cell}
            else:
                cells[name] = cell
        flat.append(cells)
    return pd.DataFrame(flat)


def _choose(name: str | None, choices: Collection[str], kind: str) -> str:
    if not choices:
        raise InputError(f"this result has no {kind}")
    if name is not None and name not in choices:
        raise InputError(f"there is no {kind} named {name!r}", remedy=f"Choose from {', '.join(choices)}")
    return next(iter(choices)) if name is None else name
