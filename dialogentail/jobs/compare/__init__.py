"""Did it get better? Reads or scores several systems, tests their differences and words the result."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Unpack

from dialogentail.errors import GateError, InputError
from dialogentail.jobs.compare.gates import count_stopped, coverage_gate, regression_gates
from dialogentail.jobs.compare.results import Comparison as Differences
from dialogentail.jobs.compare.results import measure
from dialogentail.jobs.compare.sources import load_tables
from dialogentail.jobs.compare.systems import Systems, split_systems
from dialogentail.jobs.compare.wording import FEW_SYSTEMS, drop_tables, score_tables, verdict
from dialogentail.jobs.gate_keywords import CompareKeywords
from dialogentail.jobs.gates import Gate, GatedResult, GateSettings
from dialogentail.jobs.keywords import Rows
from dialogentail.jobs.results import Result, choose, figures_frame
from dialogentail.jobs.settings import named_sources
from dialogentail.logs.in_memory import Input
from dialogentail.report.breakdowns import count_tables, worst_replies
from dialogentail.report.json_text import to_plain
from dialogentail.report.tables import Table, signature_lines
from dialogentail.scores.breakdowns import Breakdowns

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class CompareSettings(GateSettings):
    """Each of `sources` holds scores, or anything that can be scored. `min_drop` is for all metrics, or for each."""

    sources: Sequence[Input]
    names: Sequence[str] = ()  # one for each source, in place of what it calls its system
    baseline: str | None = None
    fail_on_regression: bool = False
    min_drop: float | Mapping[str, float] = 0.0

    @property
    def is_gated(self) -> bool:
        return self.fail_on_regression or super().is_gated

    def min_drops(self, metrics: Sequence[str]) -> dict[str, float]:
        if not isinstance(self.min_drop, Mapping):
            return dict.fromkeys(metrics, self.min_drop)
        if unknown := [metric for metric in self.min_drop if metric not in metrics]:
            raise InputError(f"--min_drop names {unknown[0]!r}", remedy=f"Choose from {', '.join(metrics)}")
        return {metric: self.min_drop.get(metric, 0.0) for metric in metrics}


@dataclass(frozen=True)
class CompareResult(GatedResult):
    systems: Systems
    comparison: Differences
    verdict: str

    def to_dict(self) -> dict[str, Any]:
        outcome = {"verdict": self.verdict, "regression": bool(self.comparison.regressions), "passed": self.passed}
        checks = {"breakdowns": self.breakdowns.to_dict(), "gates": [gate.to_dict() for gate in self.gates]}
        return to_plain({"format_version": FORMAT_VERSION, **outcome, **vars(self.comparison), **checks})

    def sections(self) -> list[str | Table]:
        comparison, is_brief = self.comparison, len(self.systems.rows) > FEW_SYSTEMS
        return [
            self.verdict,
            *score_tables(comparison, every_pair=not is_brief),
            *count_tables(self.breakdowns),
            *drop_tables(comparison, text_width=44, most=FEW_SYSTEMS - 1 if is_brief else None),
            *worst_replies(self.breakdowns),
            *([signature_lines(comparison.signatures)] if comparison.signatures else []),
        ]


class Comparison(Result):
    """What `compare` returns."""

    def __init__(self, result: CompareResult) -> None:
        self.result = result

    def to_dict(self) -> dict[str, Any]:
        return self.result.to_dict()

    def sections(self) -> list[str | Table]:
        return self.result.sections()

    @property
    def verdict(self) -> str:
        return str(self.to_dict()["verdict"])

    @property
    def scores(self) -> "pd.DataFrame":
        """A row for each reply of each system."""
        return self.result.systems.table.frame.copy()

    @property
    def systems(self) -> "pd.DataFrame":
        """Each system's mean on each metric."""
        return figures_frame(self.to_dict()["systems"])

    @property
    def pairs(self) -> "pd.DataFrame":
        """The difference and its test, for each metric and pair of systems."""
        return figures_frame(self.to_dict()["pairs"])

    def plot(self, metric: str | None = None, kind: Literal["difference", "distribution"] = "difference") -> "Figure":
        """Each system's difference from its baseline, or the spread of its scores; by default on the first metric."""
        from dialogentail.jobs.compare.page import figures

        systems, comparison = self.result.systems, self.result.comparison
        drawn = figures(systems, comparison, [choose(metric, systems.table.specs, "metric")])
        by_kind = {name: figure for name, (_, figure) in zip(("difference", "distribution"), drawn, strict=False)}
        return by_kind[choose(kind, by_kind, "plot")]


def compare(*systems: Rows | Mapping[str, Rows], **keywords: Unpack[CompareKeywords]) -> Comparison:
    """``dialogentail compare``, of logs or of their scores: ``compare({"old": old_logs, "new": new_logs})``.

    The first system is the baseline, unless ``baseline=`` names another. A gate that fails raises `GateError`.
    """
    sources, names = named_sources(systems, "system")
    if not sources:
        raise InputError("compare needs at least one source", remedy='Write compare({"old": logs, "new": logs})')
    result = _compare(CompareSettings.of(CompareKeywords, keywords, sources=sources, names=names))
    if failures := result.failures():
        raise GateError(failures, Comparison(result))
    return Comparison(result)


def _compare(settings: CompareSettings) -> CompareResult:
    settings.require_a_gate(junit=settings.junit)
    settings.guard(settings.report, settings.junit, inputs=settings.sources)
    tables = load_tables(settings.sources, settings.names, settings)
    systems = split_systems(tables, settings.baseline, named=bool(settings.names))
    metrics = list(systems.table.specs)
    systems.table.log_notices()
    if systems.table.summary.model_labelled and any("rating" in metric for metric in metrics):
        logger.warning("These ratings are model-labelled.")

    breakdowns = Breakdowns(systems.table, settings.worst, systems.baselines)
    for name, baseline in systems.baselines.items():
        breakdowns.by_system[name].stopped += count_stopped(systems.rows[baseline], systems.rows[name], metrics)
    comparison = measure(
        systems,
        min_drops=settings.min_drops(metrics),
        worst=settings.worst,
        resamples=settings.resamples,
        seed=settings.seed,
    )
    checks = list(_checks(settings, systems, comparison, breakdowns))
    _require_scores(systems, checks, settings)
    gates = [gate for gate in checks if settings.fail_on_regression or gate.kind != "regression"]
    result = CompareResult(
        systems,
        comparison,
        verdict(comparison, checks),
        gates=gates if settings.is_gated else [],
        breakdowns=breakdowns,
    )
    if settings.fail_on_regression:
        for metric in (metric for metric in metrics if comparison.better[metric] == "neither"):
            logger.warning("Neither more nor less %s is better, so it cannot regress.", metric)
    if settings.junit:
        result.write_junit(settings.junit, "dialogentail compare")
    if settings.report:
        from dialogentail.jobs.compare.page import write_page

        write_page(settings.report, result)
    return result


def _checks(
    settings: CompareSettings, systems: Systems, comparison: Differences, breakdowns: Breakdowns
) -> Iterator[Gate]:
    """Every gate that could be asked for, since the verdict tells of a failed one either way. Baselines have none."""
    for name in systems.baselines:
        counts = breakdowns.by_system[name]
        yield from regression_gates(comparison, breakdowns, name)
        yield coverage_gate(systems, name, counts.never_replied)
        yield from settings.reply_gates(counts, name, breakdowns.judges)


def _require_scores(systems: Systems, checks: Sequence[Gate], settings: CompareSettings) -> None:
    """A system with no score is a mistake in the input, unless it has no rows or fails a gate for its silence."""
    silent = {gate.system for gate in checks if gate.kind == "empty" and not gate.passed and settings.is_gated}
    for metric in systems.table.specs:
        for name, rows in systems.rows.items():
            if rows and name not in silent and not systems.scores(name, metric):
                remedy = "Check that its replies are not empty and have what the metric needs, such as references"
                raise InputError(f"no row of {name!r} has a {metric} score", remedy=remedy)
