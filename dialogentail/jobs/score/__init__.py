"""Score each response, in one pass and in flat memory, and hold the means against the user's minimums."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from dialogentail.datasets.sources import stream_source
from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.formats.files import StrPath, display_name
from dialogentail.formats.in_memory import InMemory, Source
from dialogentail.formats.parallel import read_parallel
from dialogentail.jobs import JobSettings
from dialogentail.jobs.score.printing import means_table
from dialogentail.metrics import MetricSpec, choose_metrics
from dialogentail.report.tables import Table, signature_lines
from dialogentail.report.wording import format_count
from dialogentail.scoring.scorer import Scorer, Workers
from dialogentail.scoring.table import ScoreTable

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1


@dataclass(frozen=True)
class ParallelFiles:
    """Text files with a line for each response."""

    responses: StrPath
    contexts: StrPath | None = None
    references: Sequence[StrPath] = ()


@dataclass(frozen=True, kw_only=True)
class ScoreSettings(JobSettings):
    """`source` is a path, an address, a named set, ``-`` for stdin, or rows in memory.

    With `keep_rows` the result's table holds the rows, and memory is no longer flat.
    """

    source: Source | ParallelFiles
    keep_rows: bool = False
    output: StrPath | None = None
    report: StrPath | None = None
    minimums: Mapping[str, float] = field(default_factory=dict)
    ray: str | None = None
    ray_workers: int | None = None


@dataclass(frozen=True)
class Gate:
    """A floor under a metric's mean. With nothing scored it fails, so that an empty file cannot pass a release."""

    metric: str
    minimum: float
    mean: float | None

    @property
    def passed(self) -> bool:
        return self.mean is not None and self.mean >= self.minimum

    def __str__(self) -> str:
        if self.mean is None:
            return f"Failed: no row has a {self.metric} score to hold against {self.minimum:g}."
        outcome, relation = ("Passed", "at least") if self.passed else ("Failed", "under")
        # Rounding must not make a failure read as "0.6 is under 0.6".
        shown = f"{self.mean:.3f}" if abs(self.mean - self.minimum) > 0.001 else repr(self.mean)
        return f"{outcome}: the mean {self.metric} of {shown} is {relation} {self.minimum:g}."


@dataclass(frozen=True)
class ScoreResult:
    table: ScoreTable
    gates: list[Gate]

    def to_dict(self) -> dict[str, Any]:
        gates = [vars(gate) | {"passed": gate.passed} for gate in self.gates]
        summary = self.table.summary.to_dict()
        return {"format_version": FORMAT_VERSION, **summary, "gates": gates, "signatures": self.table.signatures}

    def sections(self) -> list[Table]:
        return [means_table(self.table.summary), signature_lines(self.table.signatures)]

    def failures(self) -> list[str]:
        return [str(gate) for gate in self.gates if not gate.passed]


def score(settings: ScoreSettings, take_rows: Callable[[ScoreTable], object] | None = None) -> ScoreResult:
    """The rows stream to `settings.output` or, if there is none, to `take_rows`."""
    files = _files(settings.source)
    settings.guard(settings.report, scores=settings.output, inputs=files)
    scorer = settings.scorer(choose_metrics([*settings.metrics, *settings.minimums], settings.options))
    for metric, minimum in settings.minimums.items():
        check_minimum(scorer.specs[metric], minimum)
    table = ScoreTable.of(scorer.score(_examples(settings), _workers(settings, scorer)), scorer)

    page = None
    if settings.report:
        from dialogentail.jobs.score.page import ScorePage

        page = ScorePage(f"Scores of {PurePath(display_name(files[0])).name}" if files else "Scores", table)
    if settings.keep_rows:
        table.load()
    if settings.output:
        table.write(settings.output)
        logger.info("Wrote %s to %s", format_count(table.summary.rows, "row"), settings.output)
    elif take_rows:
        take_rows(table)
    else:
        deque(table, maxlen=0)  # only the means are wanted
    table.log_notices()

    gates = [Gate(metric, least, table.summary.overall[metric].mean) for metric, least in settings.minimums.items()]
    if page and settings.report:
        page.write(settings.report, verdict=" ".join(map(str, gates)))
    return ScoreResult(table, gates)


def check_minimum(spec: MetricSpec, minimum: float) -> None:
    if spec.better == "lower":
        cause = f"a lower {spec.name} is better, so a minimum would pass the worst replies"
        raise InputError(cause, remedy="Set the minimum on another metric, such as semantic_similarity")
    if minimum > spec.range[1]:
        logger.warning("%s is never above %g, so a minimum of %g cannot be met.", spec.name, spec.range[1], minimum)


def _files(source: Source | ParallelFiles) -> list[StrPath]:
    if isinstance(source, ParallelFiles):
        return [path for path in (source.responses, source.contexts, *source.references) if path]
    return [] if isinstance(source, InMemory) else [source]


def _examples(settings: ScoreSettings) -> Iterable[Example]:
    source = settings.source
    if isinstance(source, ParallelFiles):
        return read_parallel(source.contexts, source.responses, source.references, settings.reading)
    return stream_source(source, settings.reading)


def _workers(settings: ScoreSettings, scorer: Scorer) -> Workers | None:
    if not settings.ray:
        return None
    from dialogentail.scoring.ray_workers import RayWorkers

    return RayWorkers(settings.ray, scorer, settings.ray_workers)
