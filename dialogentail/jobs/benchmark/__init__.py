"""Judges metrics, ours or anyone's, by their agreement with people on rated sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import isnan
from typing import Any

from dialogentail.datasets.rated import FIT_SETS, REPORT_SETS, RatedSet
from dialogentail.datasets.sources import examples_to_score, load_source
from dialogentail.errors import InputError
from dialogentail.formats.examples import ReadOptions
from dialogentail.formats.files import StrPath
from dialogentail.jobs import JobSettings
from dialogentail.jobs.benchmark.outside import scores_in_file, scores_in_rows
from dialogentail.jobs.benchmark.results import Benchmark, measure
from dialogentail.jobs.benchmark.wording import tables
from dialogentail.metrics import MetricSpec, choose_metrics, column_spec, warn_if_fitted
from dialogentail.report.json_text import to_plain
from dialogentail.report.tables import Table
from dialogentail.scoring.scorer import Scorer
from dialogentail.scoring.table import ScoreTable
from dialogentail.stats.bootstrap import Floats

_GROUPS = {"report": REPORT_SETS, "fit": FIT_SETS}
# Whoever scores the written rows with another program finds these on every one.
_ALWAYS_WRITTEN: dict[str, Any] = {"references": [], "persona": [], "rating": None}


@dataclass(frozen=True, kw_only=True)
class BenchmarkSettings(JobSettings):
    """`score_columns` hold someone else's scores: in `scores_file`, or else in the rated files themselves."""

    sets: Sequence[str] = ()
    scores_file: StrPath | None = None
    score_columns: Sequence[str] = ()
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
    sets = _load_sets(settings.sets, settings.reading)
    if settings.scores_file is None:
        outside = [scores_in_rows(data, settings.score_columns) for data in sets]
    else:
        outside = scores_in_file(settings.scores_file, settings.score_columns, sets)
    specs = _choose_metrics(settings, sets, outside=list(outside[0]))
    table = _score_table(sets, outside, settings.scorer(specs))
    table.log_notices()
    if settings.output:
        table.write(settings.output)
    return BenchmarkResult(table, measure(sets, table, resamples=settings.resamples, seed=settings.seed))


def _load_sets(names: Sequence[str], options: ReadOptions) -> list[RatedSet]:
    """Named sets, files and URLs; ``report`` (the default) and ``fit`` stand for the sets of that kind."""
    sources = dict.fromkeys(source for name in names or ["report"] for source in _GROUPS.get(name, [name]))
    sets: dict[str, RatedSet] = {}
    for source in sources:
        data = load_source(source, options)
        if not any(example.ratings for example in data.examples):
            raise InputError(
                "has no ratings", remedy="Add a rating column, or name it: --columns rating=NAME", path=source
            )
        if data.name in sets:
            raise InputError(f"is the second set called {data.name!r}", remedy="Rename one", path=source)
        sets[data.name] = data
    return list(sets.values())


def _choose_metrics(settings: JobSettings, sets: Sequence[RatedSet], outside: Sequence[str]) -> list[MetricSpec]:
    """With no scores from outside, the default is the judge of what each set rates."""
    judges = dict.fromkeys("consistency" if data.aspect == "consistency" else "coherence" for data in sets)
    specs = choose_metrics(settings.metrics, settings.options, default=[] if outside else list(judges))
    if clashes := [spec.name for spec in specs if spec.name in outside]:
        raise InputError(f"{clashes[0]} is both a column of scores and one of --metrics", remedy="Rename the column")
    warn_if_fitted(specs, [data.name for data in sets])
    return specs


def _score_table(sets: Sequence[RatedSet], outside: Sequence[Mapping[str, Floats]], scorer: Scorer) -> ScoreTable:
    """All sets in one table, so that each model is loaded once. Someone else's scores come first."""
    examples, added = [], []
    for data, theirs in zip(sets, outside, strict=True):
        for index, example in enumerate(examples_to_score(data)):
            examples.append(replace(example, extra={k: v for k, v in example.extra.items() if k not in theirs}))
            numbers = {column: float(scores[index]) for column, scores in theirs.items()}
            added.append({"set": data.name} | {c: None if isnan(number) else number for c, number in numbers.items()})
    ours = ScoreTable.of(scorer.score_in_turn(examples), scorer)
    rows = (
        more | {k: v for k, v in _ALWAYS_WRITTEN.items() if k not in row} | row | more
        for row, more in zip(ours, added, strict=True)
    )
    return ScoreTable(rows, [*map(column_spec, outside[0]), *ours.specs.values()], ours.signatures).load()
