"""Score each response, in one pass and in flat memory, and hold the result against the user's gates."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Unpack

from dialogentail.datasets.sources import Log, stream_source
from dialogentail.dialogue import Example
from dialogentail.errors import GateError, InputError
from dialogentail.io.files import StrPath, display_name
from dialogentail.jobs.frames import in_input_order
from dialogentail.jobs.gate_keywords import ScoreKeywords
from dialogentail.jobs.gates import Gate, GatedResult, GateSettings, outcome
from dialogentail.jobs.keywords import Rows
from dialogentail.jobs.score.printing import means_table
from dialogentail.jobs.settings import as_log
from dialogentail.logs.parallel import read_parallel
from dialogentail.metrics import BESIDE_COHERENCE, MetricSpec, choose_metrics
from dialogentail.report.breakdowns import count_tables, worst_replies
from dialogentail.report.tables import Table, signature_lines
from dialogentail.report.wording import UNNAMED, format_count, format_score
from dialogentail.scores.breakdowns import Breakdowns, ReplyCounts
from dialogentail.scores.scorer import Scorer, Workers
from dialogentail.scores.summary import Tally
from dialogentail.scores.table import ScoreTable

if TYPE_CHECKING:
    import pandas as pd

    from dialogentail.report.slices import Slicer, Slices

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_LONG_HISTORY = 100  # turns


@dataclass(frozen=True, kw_only=True)
class ScoreSettings(GateSettings):
    """`source` is paths, an address, a named set, ``-`` for stdin, or rows in memory; None for parallel text.

    With `keep_rows` the result's table holds the rows, and memory is no longer flat.
    """

    source: Log | None
    contexts: StrPath | None = None
    responses: StrPath | None = None
    references: Sequence[StrPath] = ()
    keep_rows: bool = False
    output: StrPath | None = None
    by: Sequence[str] = ()
    history_turns: int | None = None
    fail_under: Mapping[str, float] = field(default_factory=dict)
    ray: str | None = None
    ray_workers: int | None = None

    def __post_init__(self) -> None:
        if self.ray_workers and not self.ray:
            raise InputError("--ray_workers needs --ray", remedy="Add --ray")
        if (self.contexts or self.references) and not self.responses:
            raise InputError("--contexts and --references need --responses", remedy="Name the file of responses")
        if self.source is not None and self.responses:
            raise InputError("both FILE and --responses were given", remedy="Give one of them")

    @property
    def is_gated(self) -> bool:
        return bool(self.fail_under) or super().is_gated


@dataclass(frozen=True)
class ScoreResult(GatedResult):
    table: ScoreTable
    settings: ScoreSettings
    slices: Sequence["Slices"] = ()

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            **self.table.summary.to_dict(),
            "breakdowns": self.breakdowns.to_dict(),
            "slices": [each.to_dict() for each in self.slices],
            "gates": [gate.to_dict() for gate in self.gates],
            "passed": self.passed,
            "signatures": self.table.signatures,
        }

    def sections(self, *, means_only: bool = False) -> list[str | Table]:
        broke = [] if means_only else [*count_tables(self.breakdowns), *worst_replies(self.breakdowns)]
        sliced: list[str | Table] = [each.table() for each in self.slices]
        if self.slices:
            from dialogentail.report.slices import worse_in_words

            sliced += filter(None, [worse_in_words(self.slices)])
        ending = [signature_lines(self.table.signatures), *self.gate_sections()]
        return [means_table(self.table.summary), *sliced, *broke, *ending]


def score_batch(rows: Rows | None = None, *more: StrPath, **keywords: Unpack[ScoreKeywords]) -> "pd.DataFrame":
    """``dialogentail score``: a row for each reply, with the signatures in ``attrs["signatures"]``.

    Rows in memory that hold one reply each keep their order, and a DataFrame's its index.
    A gate that fails raises `GateError`.
    """
    if rows is None and not keywords.get("responses"):
        raise TypeError("score_batch() needs rows, or parallel text files in contexts= and responses=")
    if keywords.get("output") == "-":
        raise InputError("score_batch returns its rows rather than print them", remedy="Name a file, or no output")
    result = score_log([] if rows is None else [rows, *more], keep_rows=True, **keywords)
    frame = in_input_order(result.table.frame, rows, result.settings.source, result.settings.reading)
    if result.slices:
        frame.attrs["slices"] = [each.to_dict() for each in result.slices]
    if failures := result.failures():
        raise GateError(failures, frame)
    return frame


def score_log(
    sources: Sequence[Rows],
    take_rows: Callable[[ScoreTable], object] | None = None,
    *,
    keep_rows: bool = False,
    **keywords: Unpack[ScoreKeywords],
) -> ScoreResult:
    """The rows stream to ``output`` or, if there is none, to `take_rows`."""
    source = as_log(sources) if sources else None
    settings = ScoreSettings.of(ScoreKeywords, keywords, source=source, keep_rows=keep_rows)
    files = _files(settings)
    settings.require_a_gate(junit=settings.junit, by_system=settings.by_system)
    settings.guard(settings.report, settings.junit, scores=settings.output, inputs=files)
    named = [*settings.metrics, *settings.fail_under]
    scorer = settings.scorer(choose_metrics(named, settings.options, beside_coherence=not settings.metrics))
    for metric, minimum in settings.fail_under.items():
        check_minimum(scorer.specs[metric], minimum)
    table = ScoreTable.of(
        scorer.score(_examples(settings), _workers(settings, scorer)), scorer, settings.ignore_reasons
    )
    table.optional = {BESIDE_COHERENCE}.intersection(scorer.specs).difference(named)
    table.history_turns = settings.history_turns
    settings.require_a_judge([table.specs[judge] for judge in table.judges])
    breakdowns = Breakdowns(table, settings.worst)
    slicers: list[Slicer] = []
    if settings.by:
        from dialogentail.report import slices  # it loads SciPy

        slicers = [slices.Slicer(table, name) for name in dict.fromkeys(settings.by)]

    page = None
    if settings.report:
        from dialogentail.jobs.score.page import ScorePage

        page = ScorePage(f"Scores of {PurePath(display_name(files[0])).name}" if files else "Scores", table, slicers)
    if settings.keep_rows:
        table.load()
    if settings.output:
        table.write(settings.output)
        logger.info("Wrote %s to %s", format_count(table.summary.rows, "row"), settings.output)
    elif take_rows:
        take_rows(table)
    else:
        deque(table.conversations(), maxlen=0)  # only the means are wanted
    table.log_notices()

    gates = list(_gates(settings, table, breakdowns)) if settings.is_gated else []
    result = ScoreResult(table, settings, [slicer.slices for slicer in slicers], gates=gates, breakdowns=breakdowns)
    if settings.junit:
        result.write_junit(settings.junit, "dialogentail score")
    if page and settings.report:
        page.write(settings.report, result)
    return result


def offer_shorter_histories(result: ScoreResult) -> None:
    """For a caller that has written the rows out."""
    if result.settings.history_turns is None and (turns := result.table.summary.longest_history) > _LONG_HISTORY:
        logger.info(
            "Every row repeats its history, here up to %s turns. --history_turns 10 writes only the last 10.",
            f"{turns:,}",
        )


def _gates(settings: ScoreSettings, table: ScoreTable, breakdowns: Breakdowns) -> Iterator[Gate]:
    summary = table.summary
    groups: list[tuple[str | None, Mapping[str, Tally], ReplyCounts]] = [(None, summary.overall, breakdowns.overall)]
    if settings.by_system and any(breakdowns.by_system):
        groups = [(s or UNNAMED, summary.by_system.get(s, {}), counts) for s, counts in breakdowns.by_system.items()]
    elif settings.by_system:
        logger.warning("No row names its system, so all are gated as one. Name the column with --columns system=NAME.")
    for system, tallies, counts in groups:
        for metric, minimum in settings.fail_under.items():
            yield _minimum_gate(table.specs[metric], minimum, tallies.get(metric, Tally()), system)
        yield from settings.reply_gates(counts, system, breakdowns)


def _minimum_gate(spec: MetricSpec, minimum: float, tally: Tally, system: str | None) -> Gate:
    metric, whose = spec.name, "" if system is None else f" for {system!r}"
    total, count = tally.total - tally.excused_total, tally.scored - tally.excused
    if not count:
        message = f"no row{whose} has a {metric} score to hold against {minimum:g}"
        return Gate("minimum", "failed", message, None, minimum, system, metric)
    mean = total / count
    # Rounding must not make a failure read as "0.6 is under 0.6".
    shown = format_score(mean) if abs(mean - minimum) > 0.001 else repr(mean)
    message = f"the mean {metric} of {shown}{whose} is {'at least' if mean >= minimum else 'under'} {minimum:g}"
    for left_out, had in ((tally.null, "no score"), (tally.excused, "a reason that is ignored")):
        message += f" ({left_out:,} of {format_count(tally.null + tally.scored, 'row')} had {had})" * bool(left_out)
    gate = Gate("minimum", outcome(mean >= minimum), message, mean, minimum, system, metric)
    at_worst = (total + tally.unscored * tally.worst_score(spec)) / (count + tally.unscored)
    return gate if at_worst >= minimum else gate.unless_passed_for_want_of(metric, tally, system)


def check_minimum(spec: MetricSpec, minimum: float) -> None:
    if spec.better == "lower":
        cause = f"a lower {spec.name} is better, so a minimum would pass the worst replies"
        raise InputError(cause, remedy="Set the minimum on another metric, such as semantic_similarity")
    if minimum > spec.range[1]:
        logger.warning("%s is never above %g, so a minimum of %g cannot be met.", spec.name, spec.range[1], minimum)


def _files(settings: ScoreSettings) -> list[StrPath]:
    logs = settings.source if isinstance(settings.source, list) else [settings.source]
    named = (*logs, settings.responses, settings.contexts, *settings.references)
    return [path for path in named if path and isinstance(path, str | os.PathLike)]


def _examples(settings: ScoreSettings) -> Iterable[Example]:
    if settings.source is not None:
        return stream_source(settings.source, settings.reading)
    assert settings.responses
    return read_parallel(settings.contexts, settings.responses, settings.references, settings.reading)


def _workers(settings: ScoreSettings, scorer: Scorer) -> Workers | None:
    if not settings.ray:
        return None
    from dialogentail.scores.ray_workers import RayWorkers

    return RayWorkers(settings.ray, scorer, settings.ray_workers)
