"""Did it get better? Reads or scores several systems, tests their differences and words the result."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dialogentail.errors import InputError
from dialogentail.formats.files import StrPath
from dialogentail.formats.in_memory import Source
from dialogentail.jobs import JobSettings
from dialogentail.jobs.compare.results import Comparison, measure
from dialogentail.jobs.compare.sources import load_tables
from dialogentail.jobs.compare.systems import Systems, split_systems
from dialogentail.jobs.compare.wording import comparison_tables, verdict
from dialogentail.report.json_text import to_plain
from dialogentail.report.tables import Table, signature_lines

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class CompareSettings(JobSettings):
    """Each of `sources` holds scores, or anything that can be scored."""

    sources: Sequence[Source]
    names: Sequence[str] = ()  # one for each source, in place of what it calls its system
    fail_on_regression: bool = False
    baseline: str | None = None
    worst: int = 5
    report: StrPath | None = None


@dataclass(frozen=True)
class CompareResult:
    systems: Systems
    comparison: Comparison

    def to_dict(self) -> dict[str, Any]:
        outcome = {"verdict": verdict(self.comparison), "regression": bool(self.comparison.regressions)}
        return to_plain({"format_version": FORMAT_VERSION, **outcome, **vars(self.comparison)})

    def sections(self) -> list[str | Table]:
        signatures = [signature_lines(self.comparison.signatures)] if self.comparison.signatures else []
        return [verdict(self.comparison), *comparison_tables(self.comparison, text_width=44), *signatures]

    def failures(self) -> list[str]:
        """Why the release does not pass, if it does not."""
        comparison = self.comparison
        if not comparison.regressions and any(pair.p is None for pair in comparison.against_baselines):
            raise InputError(
                "there are too few conversations to find a regression", remedy="Give each system at least two"
            )
        for metric, better in comparison.better.items():
            if better == "neither":
                logger.warning("Neither more nor less %s is better, so it cannot regress.", metric)
        return [f"Failed: {p.candidate!r} is worse than {p.baseline!r} on {p.metric}." for p in comparison.regressions]


def compare(settings: CompareSettings) -> CompareResult:
    settings.guard(settings.report, inputs=settings.sources)
    tables = load_tables(settings.sources, settings.names, settings)
    systems = split_systems(tables, settings.baseline, named=bool(settings.names))
    systems.table.log_notices()
    if systems.table.summary.model_labelled and any("rating" in metric for metric in systems.table.specs):
        logger.warning("These ratings are model-labelled.")
    comparison = measure(systems, worst=settings.worst, resamples=settings.resamples, seed=settings.seed)
    if settings.report:
        from dialogentail.jobs.compare.page import write_page

        write_page(settings.report, systems, comparison)
    return CompareResult(systems, comparison)
