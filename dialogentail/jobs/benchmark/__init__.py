"""Judges metrics, ours or anyone's, by their agreement with people on rated sets."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isnan
from typing import TYPE_CHECKING, Any, Unpack

from dialogentail.datasets.rated import RatedSet
from dialogentail.datasets.sources import examples_to_score, load_rated_sources
from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.io.files import StrPath
from dialogentail.io.score_cells import Record
from dialogentail.jobs.benchmark.outside import scores_in_file, scores_in_rows
from dialogentail.jobs.benchmark.reasons import measure_reasons
from dialogentail.jobs.benchmark.results import Analysis, Results, has_systems, measure
from dialogentail.jobs.benchmark.wording import tables
from dialogentail.jobs.keywords import BenchmarkKeywords, Rows
from dialogentail.jobs.results import Result, choose, figures_frame
from dialogentail.jobs.settings import JobSettings, named_sources
from dialogentail.logs.in_memory import InMemory, Input, as_source
from dialogentail.logs.labels import are_labels
from dialogentail.metrics import METRICS, MetricSpec, choose_metrics, column_spec, warn_if_fitted
from dialogentail.report.json_text import to_plain
from dialogentail.report.tables import Table
from dialogentail.scores.conversations import Verdicts, in_conversations
from dialogentail.scores.files.writing import write_records
from dialogentail.scores.scorer import Scored, Scorer
from dialogentail.scores.table import ScoreTable, judges_among
from dialogentail.stats import CORRELATIONS
from dialogentail.stats.bootstrap import Floats

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

BASELINES = ("length", "cosine")
_JUDGES = ("coherence", "llm_judge")  # how their names begin
_JUDGE_OF: dict[str | None, str] = {"consistency": "consistency", "grounding": "grounding"}
# Whoever scores the written rows with another program finds these on every one.
_ALWAYS_WRITTEN: dict[str, Any] = {"references": [], "persona": [], "rating": None}


@dataclass(frozen=True, kw_only=True)
class BenchmarkSettings(JobSettings):
    """`score_column` names someone else's scores: in `scores`, or else in the rated files themselves.

    `correlation` is Spearman's unless given. A reply is bad, for the threshold, if it is rated `bad_at` or lower.
    """

    scores: Rows | None = None
    score_column: Sequence[str] = ()
    aspect: str | None = None
    correlation: str | None = None
    bad_at: float | None = None
    baselines: bool = True
    output: StrPath | None = None


@dataclass(frozen=True, repr=False)
class Benchmark(Result):
    """What `benchmark` returns."""

    _table: ScoreTable
    _results: Results

    def to_dict(self) -> dict[str, Any]:
        return to_plain(self._results)

    def sections(self) -> list[Table]:
        return tables(self._results)

    @property
    def scores(self) -> "pd.DataFrame":
        """A row for each reply of each set, with its rating."""
        return self._table.frame.copy()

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

        names = [name for board in self._results.boards.values() for name in board.sets]
        return agreement_figure(self._results, set_name and choose(set_name, names, "set"))

    def _by_set(self, part: str) -> "pd.DataFrame":
        rows = []
        for board in self.to_dict()["boards"].values():
            means = {f"(mean of {group})": standing for group, standing in board["groups"].items()}
            means |= {"(mean)": board["mean"]} if len(board["sets"]) > 1 else {}
            for name, standing in (board["sets"] | means).items():
                about = {key: board[key] for key in ("statistic", "unit")}
                about["model_labelled"] = standing["model_labelled"]
                rows += [{"set": name, "metric": metric} | each | about for metric, each in standing[part].items()]
        return figures_frame(rows)


def benchmark(*sets: Rows | Mapping[str, Rows], **keywords: Unpack[BenchmarkKeywords]) -> Benchmark:
    """``dialogentail benchmark``: how far metrics agree with the ratings of named sets, files or rows in memory."""
    sources, names = named_sources(sets, "set")
    if names and not all(isinstance(source, InMemory) for source in sources):
        raise InputError("a file or a named set keeps its own name", remedy="Give it outside the mapping")
    settings = BenchmarkSettings.of(BenchmarkKeywords, keywords)
    scores = None if settings.scores is None else as_source(settings.scores, "scores")
    settings.guard(scores=settings.output, inputs=[*sources, scores])
    return _benchmark(load_rated_sources(sources or ["report"], settings.reading, settings.aspect), scores, settings)


def _benchmark(sets: Sequence[RatedSet], scores: Input | None, settings: BenchmarkSettings) -> Benchmark:
    reasons = {data.name: measure_reasons(data) for data in sets if are_labels(data.examples) and not settings.aspect}
    sets = [replace(data, kind="binary", scale=(0, 1)) if data.name in reasons else data for data in sets]
    _check_analysis(settings, sets)
    if scores is None:
        outside = [scores_in_rows(data, settings.score_column) for data in sets]
    else:
        outside = scores_in_file(scores, settings.score_column, sets)
    specs = _choose_metrics(settings, sets, outside=list(outside[0]))

    table, baselines = _score(sets, outside, specs, settings)
    table.log_notices()
    if settings.output:
        rows = ({"set": row["set"], **_ALWAYS_WRITTEN, **row} for row in table.rows())
        write_records(rows, settings.output, columns=["set", "id"], signatures=table.signatures)

    correlation = settings.correlation or CORRELATIONS[0]
    analysis = Analysis(correlation, settings.aspect, settings.bad_at, baselines, settings.resamples, settings.seed)
    return Benchmark(table, measure(sets, table, analysis, reasons))


def _check_analysis(settings: BenchmarkSettings, sets: Sequence[RatedSet]) -> None:
    """Scoring may take hours, so a choice that no set can heed is refused first."""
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
    judges = dict.fromkeys(_JUDGE_OF.get(data.aspect, "coherence") for data in sets)
    specs = choose_metrics(settings.metrics, settings.options, default=[] if outside else list(judges))
    if clashes := [spec.name for spec in specs if spec.name in outside]:
        raise InputError(f"{clashes[0]} is both a column of scores and one of --metrics", remedy="Rename the column")
    warn_if_fitted(specs, [data.name for data in sets])
    return specs


def _score(
    sets: Sequence[RatedSet],
    outside: Sequence[Mapping[str, Floats]],
    specs: list[MetricSpec],
    settings: BenchmarkSettings,
) -> tuple[ScoreTable, list[str]]:
    """One table of all sets, so that each model is loaded once, and the names of the baselines in it.

    Each row has its ``set``. Someone else's scores come first, and the baselines last.
    """
    examples: list[Example] = []
    given: list[Record] = []
    for data, theirs in zip(sets, outside, strict=True):
        for index, example in enumerate(examples_to_score(data)):
            numbers = {column: float(scores[index]) for column, scores in theirs.items()}
            given.append({"set": data.name} | {c: None if isnan(number) else number for c, number in numbers.items()})
            examples.append(replace(example, extra={k: v for k, v in example.extra.items() if k not in given[-1]}))
    scorer = settings.scorer(specs)
    scored = scorer.score_in_turn(examples)
    beside, baselines = _score_baselines(examples, [*outside[0], *scorer.specs], settings)

    every = [*map(column_spec, outside[0]), *specs, *beside.specs.values()]
    verdicts = Verdicts(every, judges_among(scorer.specs, scorer.columns))
    replies = (
        verdicts(example, row | ours | more)
        for row, (example, ours), (_, more) in zip(given, scored, baselines, strict=True)
    )
    table = ScoreTable(in_conversations(replies), every, scorer.signatures | beside.signatures)
    return table.load(), list(beside.specs)


def _score_baselines(
    examples: Sequence[Example], measured: Sequence[str], settings: BenchmarkSettings
) -> tuple[Scorer, list[Scored]]:
    """A judge's figure means little until it is set beside what comes for free."""

    def score(names: Iterable[str]) -> tuple[Scorer, list[Scored]]:
        scorer = settings.scorer(METRICS[name] for name in names if wanted and name not in measured)
        return scorer, scorer.score_in_turn(examples)

    wanted = settings.baselines and any(name.startswith(_JUDGES) for name in measured)
    try:
        return score(BASELINES)
    except InputError as error:  # a judge that needs no network must not come to need one through its baseline
        logger.warning("The cosine baseline is left out: %s", error)
        return score(["length"])
