"""Did it get better? Reads or scores several systems, tests their differences and words the result."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Unpack

from dialogentail.errors import GateError, InputError
from dialogentail.jobs.compare.gates import Rivals
from dialogentail.jobs.compare.results import Differences, measure
from dialogentail.jobs.compare.scripts import count_silence
from dialogentail.jobs.compare.sources import load_tables
from dialogentail.jobs.compare.systems import Systems, split_systems
from dialogentail.jobs.compare.wording import FEW_SYSTEMS, drop_tables, score_tables, verdict
from dialogentail.jobs.gate_keywords import CompareKeywords
from dialogentail.jobs.gates import AGAINST_A_BASELINE, Gate, GatedResult, GateSettings
from dialogentail.jobs.keywords import Rows
from dialogentail.jobs.results import Result, choose, figures_frame
from dialogentail.jobs.settings import named_sources
from dialogentail.logs.in_memory import Input
from dialogentail.metrics import MetricSpec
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
    min_drop: float | Mapping[str, float] = field(default_factory=dict)

    @property
    def is_gated(self) -> bool:
        return self.fail_on_regression or super().is_gated

    def min_drops(self, specs: Mapping[str, MetricSpec]) -> dict[str, float]:
        if not isinstance(self.min_drop, Mapping):
            return dict.fromkeys(specs, self.min_drop)
        if unknown := [metric for metric in self.min_drop if metric not in specs]:
            raise InputError(f"--min_drop names {unknown[0]!r}", remedy=f"Choose from {', '.join(specs)}")
        return {metric: self.min_drop.get(metric, spec.min_drop) for metric, spec in specs.items()}

    def require_a_direction(self, specs: Sequence[MetricSpec]) -> None:
        neither = [spec.name for spec in specs if spec.better == "neither"] * self.fail_on_regression
        if len(neither) == len(specs):
            cause = f"--fail_on_regression could not fail: neither more nor less {neither[0]} is better"
            raise InputError(cause, remedy="Add coherence to --metrics, or gate silence alone with --max_empty")
        for metric in neither:
            logger.warning("Neither more nor less %s is better, so it cannot regress.", metric)


@dataclass(frozen=True, repr=False)
class Comparison(GatedResult, Result):
    """What `compare` returns."""

    sides: Systems
    differences: Differences
    verdict: str
    is_regression: bool

    def to_dict(self) -> dict[str, Any]:
        outcome = {"verdict": self.verdict, "regression": self.is_regression, "passed": self.passed}
        checks = {"breakdowns": self.breakdowns.to_dict(), "gates": [gate.to_dict() for gate in self.gates]}
        return to_plain({"format_version": FORMAT_VERSION, **outcome, **vars(self.differences), **checks})

    def sections(self) -> list[str | Table]:
        differences, is_brief = self.differences, len(self.sides.conversations) > FEW_SYSTEMS
        return [
            self.verdict,
            *score_tables(differences, every_pair=not is_brief),
            *count_tables(self.breakdowns),
            *drop_tables(differences, text_width=44, most=FEW_SYSTEMS - 1 if is_brief else None),
            *worst_replies(self.breakdowns),
            *([signature_lines(differences.signatures)] if differences.signatures else []),
            *self.gate_sections(),
        ]

    @property
    def scores(self) -> "pd.DataFrame":
        """A row for each reply of each system."""
        return self.sides.table.frame.copy()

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

        drawn = figures(self.sides, self.differences, [choose(metric, self.sides.table.specs, "metric")])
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
        raise GateError(failures, result)
    return result


def _compare(settings: CompareSettings) -> Comparison:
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
        count_silence(systems.conversations[baseline], systems.conversations[name], breakdowns.by_system[name])
    differences = measure(
        systems,
        min_drops=settings.min_drops(systems.table.specs),
        worst=settings.worst,
        resamples=settings.resamples,
        seed=settings.seed,
    )
    checks = list(_checks(settings, systems, differences, breakdowns))
    _require_scores(systems, checks, settings)
    gates = [gate for gate in checks if settings.fail_on_regression or gate.kind not in AGAINST_A_BASELINE]
    result = Comparison(
        systems,
        differences,
        verdict(differences, checks),
        is_regression=any(gate.kind in AGAINST_A_BASELINE and gate.outcome == "failed" for gate in checks),
        gates=gates if settings.is_gated else [],
        breakdowns=breakdowns,
    )
    if settings.junit:
        result.write_junit(settings.junit, "dialogentail compare")
    if settings.report:
        from dialogentail.jobs.compare.page import write_page

        write_page(settings.report, result)
    return result


def _checks(
    settings: CompareSettings, systems: Systems, differences: Differences, breakdowns: Breakdowns
) -> Iterator[Gate]:
    """Every gate that could be asked for, since the verdict tells of a failed one either way. Baselines have none."""
    for name in systems.baselines:
        rivals = Rivals(systems, breakdowns, name)
        yield rivals.rise_gate(settings.seed)
        yield from rivals.regression_gates(differences)
        yield rivals.coverage_gate()
        yield from settings.reply_gates(breakdowns.by_system[name], name, breakdowns)


def _require_scores(systems: Systems, checks: Sequence[Gate], settings: CompareSettings) -> None:
    """A system with no score is a mistake in the input, unless it has no rows or fails a gate for its silence."""
    silent = {gate.system for gate in checks if gate.kind == "empty" and not gate.passed and settings.is_gated}
    for metric in systems.table.specs:
        for name, conversations in systems.conversations.items():
            if conversations and name not in silent and not systems.scored(name, metric):
                remedy = "Check that its replies are not empty and have what the metric needs, such as references"
                raise InputError(f"no row of {name!r} has a {metric} score", remedy=remedy)
