"""Judges metrics, ours or anyone's, by their agreement with people on rated sets."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isnan
from typing import Any

from dialogentail.datasets.rated import RatedSet
from dialogentail.datasets.sources import examples_to_score, load_rated_sources
from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.io.files import StrPath
from dialogentail.io.score_cells import Record
from dialogentail.jobs import JobSettings
from dialogentail.jobs.benchmark.outside import scores_in_file, scores_in_rows
from dialogentail.jobs.benchmark.results import Analysis, Benchmark, has_systems, measure
from dialogentail.jobs.benchmark.wording import tables
from dialogentail.logs.in_memory import Input
from dialogentail.metrics import METRICS, MetricSpec, choose_metrics, column_spec, warn_if_fitted
from dialogentail.report.json_text import to_plain
from dialogentail.report.tables import Table
from dialogentail.scores.table import ScoreTable
from dialogentail.stats import CORRELATIONS
from dialogentail.stats.bootstrap import Floats

logger = logging.getLogger(__name__)

BASELINES = ("length", "cosine")
_JUDGES = ("coherence", "llm_judge")  # how their names begin
# Whoever scores the written rows with another program finds these on every one.
_ALWAYS_WRITTEN: dict[str, Any] = {"references": [], "persona": [], "rating": None}


@dataclass(frozen=True, kw_only=True)
class BenchmarkSettings(JobSettings):
    """`score_columns` hold someone else's scores: in `scores_file`, or else in the rated files themselves.

    `correlation` is Spearman's unless given. A reply is bad, for the threshold, if it is rated `bad_at` or lower.
    """

    sets: Sequence[Input] = ()
    scores_file: Input | None = None
    score_columns: Sequence[str] = ()
    aspect: str | None = None
    correlation: str | None = None
    bad_at: float | None = None
    baselines: bool = True
    output: StrPath | None = None


@dataclass(frozen=True)
class BenchmarkResult:
    """`table` has the rows of all sets, told apart by their ``set``."""

    table: ScoreTable
    benchmark: Benchmark

    def to_dict(self) -> dict[str, Any]:
        return to_plain(self.benchmark)

    def sections(self) -> list[Table]:
        return tables(self.benchmark)


def benchmark(settings: BenchmarkSettings) -> BenchmarkResult:
    settings.guard(scores=settings.output, inputs=[*settings.sets, settings.scores_file])
    sets = load_rated_sources(settings.sets or ["report"], settings.reading, settings.aspect)
    _check_analysis(settings, sets)
    if settings.scores_file is None:
        outside = [scores_in_rows(data, settings.score_columns) for data in sets]
    else:
        outside = scores_in_file(settings.scores_file, settings.score_columns, sets)
    specs = _choose_metrics(settings, sets, outside=list(outside[0]))

    examples, theirs = _rows(sets, outside)
    ours = _score(examples, specs, settings)
    baselines = _score_baselines(examples, [*outside[0], *ours.specs], settings)
    table = _join(theirs, list(outside[0]), ours, baselines)
    table.log_notices()
    if settings.output:
        table.write(settings.output)

    correlation = settings.correlation or CORRELATIONS[0]
    analysis = Analysis(
        correlation, settings.aspect, settings.bad_at, list(baselines.specs), settings.resamples, settings.seed
    )
    return BenchmarkResult(table, measure(sets, table, analysis))


def _check_analysis(settings: BenchmarkSettings, sets: Sequence[RatedSet]) -> None:
    """Scoring may take hours, so a choice that no set can heed is refused first."""
    if settings.correlation not in (None, *CORRELATIONS):
        raise InputError(
            f"there is no correlation named {settings.correlation!r}", remedy=f"Choose from {', '.join(CORRELATIONS)}"
        )
    if settings.correlation and not any(d.kind in ("graded", "conversations") or has_systems(d) for d in sets):
        raise InputError("these sets are judged by accuracy or ROC AUC alone", remedy="Leave out --correlation")
    if settings.bad_at is None:
        return
    ratings = [e.rating for data in sets if data.rates_replies for e in data.examples if e.rating is not None]
    if not ratings:
        raise InputError(
            "a threshold needs a rating of each reply, and these sets have none", remedy="Leave out --bad_at"
        )
    if not min(ratings) <= settings.bad_at < max(ratings):
        span = f"{min(ratings):g} to {max(ratings):g}"
        cause = f"--bad_at {settings.bad_at:g} does not divide the ratings, which run from {span}"
        raise InputError(cause, remedy="Give the highest rating that counts as bad")


def _choose_metrics(settings: JobSettings, sets: Sequence[RatedSet], outside: Sequence[str]) -> list[MetricSpec]:
    """With no scores from outside, the default is the judge of what each set rates."""
    judges = dict.fromkeys("consistency" if data.aspect == "consistency" else "coherence" for data in sets)
    specs = choose_metrics(settings.metrics, settings.options, default=[] if outside else list(judges))
    if clashes := [spec.name for spec in specs if spec.name in outside]:
        raise InputError(f"{clashes[0]} is both a column of scores and one of --metrics", remedy="Rename the column")
    warn_if_fitted(specs, [data.name for data in sets])
    return specs


def _rows(sets: Sequence[RatedSet], outside: Sequence[Mapping[str, Floats]]) -> tuple[list[Example], list[Record]]:
    """The examples of all sets, so that each model is loaded once, and each one's set and outside scores."""
    examples, added = [], []
    for data, theirs in zip(sets, outside, strict=True):
        for index, example in enumerate(examples_to_score(data)):
            examples.append(replace(example, extra={k: v for k, v in example.extra.items() if k not in theirs}))
            numbers = {column: float(scores[index]) for column, scores in theirs.items()}
            added.append({"set": data.name} | {c: None if isnan(number) else number for c, number in numbers.items()})
    return examples, added


def _score(examples: Sequence[Example], specs: Iterable[MetricSpec], settings: JobSettings) -> ScoreTable:
    scorer = settings.scorer(specs)
    return ScoreTable.of(scorer.score_in_turn(examples), scorer)


def _score_baselines(examples: Sequence[Example], measured: Sequence[str], settings: BenchmarkSettings) -> ScoreTable:
    """A judge's figure means little until it is set beside what comes for free."""
    wanted = settings.baselines and any(name.startswith(_JUDGES) for name in measured)
    specs = [METRICS[name] for name in BASELINES if wanted and name not in measured]
    try:
        return _score(examples, specs, settings)
    except InputError as error:  # a judge that needs no network must not come to need one through its baseline
        logger.warning("The cosine baseline is left out: %s", error)
        return _score(examples, [spec for spec in specs if spec.name != "cosine"], settings)


def _join(theirs: Sequence[Record], columns: Sequence[str], ours: ScoreTable, baselines: ScoreTable) -> ScoreTable:
    """Someone else's scores come first, and the baselines last."""
    rows = []
    for added, row, baseline_row in zip(theirs, ours, baselines, strict=True):
        absent = {key: value for key, value in _ALWAYS_WRITTEN.items() if key not in row}
        more = {key: value for key, value in baseline_row.items() if key not in row or key in baselines.score_columns}
        rows.append(added | absent | row | added | more)
    specs = [*map(column_spec, columns), *ours.specs.values(), *baselines.specs.values()]
    return ScoreTable(rows, specs, ours.signatures | baselines.signatures).load()
