"""The commands as functions. Their keyword arguments are the commands' flags, and models stay loaded between calls."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dialogentail.api.arguments import Metrics, command_settings, named_sources, scorer_for
from dialogentail.api.results import Benchmark, Comparison, Evaluation, Scores
from dialogentail.cli import benchmark as benchmark_command
from dialogentail.cli import compare as compare_command
from dialogentail.cli import evaluate as evaluate_command
from dialogentail.cli import score as score_command
from dialogentail.errors import GateError, InputError
from dialogentail.logs.in_memory import InMemory, as_source
from dialogentail.logs.layouts import Shape
from dialogentail.logs.matching import Layouts
from dialogentail.logs.reading import ReadOptions, example_from_record

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["History", "Scores", "benchmark", "compare", "evaluate", "score", "score_batch"]

logger = logging.getLogger(__name__)

History = str | Sequence[str | Mapping[str, Any]]
Rows = str | os.PathLike[str] | Iterable[Any]
"""A path, an address or a set's name; or in memory, a DataFrame, a Hugging Face ``Dataset``, or a list of records."""


def score(
    history: History,
    response: str,
    *,
    metrics: Metrics | None = None,
    references: str | Sequence[str] = (),
    persona: str | Sequence[str] = (),
    **options: Any,
) -> Scores:
    """Score one reply.

    `history` is a list of texts or of ``{"role", "content"}`` messages, oldest first; a string is one turn.
    `options` are the flags that set up metrics, such as ``entailment_model``, ``device`` or ``fast``.
    """
    example = example_from_record(
        {"history": history, "response": response, "references": references, "persona": persona}
    )
    scorer = scorer_for(metrics, options)
    ((_, row),) = scorer.score([example])
    scores = Scores(row)
    scores.signatures = scorer.signatures
    return scores


def score_batch(
    rows: Rows | None = None, *, metrics: Metrics | None = None, cache: bool = True, **options: Any
) -> "pd.DataFrame":
    """``dialogentail score``: a row for each reply, in order, with the signatures in ``attrs["signatures"]``.

    A DataFrame with a reply in each row keeps its index. A gate that fails raises `GateError`.
    """
    import pandas as pd

    from dialogentail.jobs import score as job

    if rows is None and not options.get("responses"):
        raise TypeError("score_batch() needs rows, or parallel text files in contexts= and responses=")
    if options.get("output") == "-":
        raise InputError("score_batch returns its rows rather than print them", remedy="Name a file, or no output")
    settings = command_settings(score_command, metrics, options | {"cache": cache}, has_source=rows is not None)
    is_row_for_row = False
    if rows is not None:
        settings = replace(settings, source=as_source(rows))
        if isinstance(settings.source, InMemory):
            reading, is_row_for_row = _batch_reading(settings.source, settings.reading)
            settings = replace(settings, reading=reading)
    result = job.score(replace(settings, keep_rows=True))
    frame = result.table.frame
    is_row_for_row |= list(frame["id"]) == list(range(len(frame)))  # a record with no id is given its place
    if isinstance(rows, pd.DataFrame) and is_row_for_row and len(frame) == len(rows):
        frame = frame.set_axis(rows.index)
    if failures := result.failures():
        raise GateError(failures, frame)
    return frame


def compare(*systems: Rows | Mapping[str, Rows], metrics: Metrics | None = None, **options: Any) -> Comparison:
    """``dialogentail compare``, of logs or of their scores: ``compare({"old": old_logs, "new": new_logs})``.

    The first system is the baseline, unless ``baseline=`` names another. A gate that fails raises `GateError`.
    """
    from dialogentail.jobs import compare as job

    sources, names = named_sources(systems, "system")
    if not sources:
        raise InputError("compare needs at least one source", remedy='Write compare({"old": logs, "new": logs})')
    settings = command_settings(compare_command, metrics, options, has_source=True)
    result = job.compare(replace(settings, sources=sources, names=names))
    if failures := result.failures():
        raise GateError(failures, Comparison(result))
    return Comparison(result)


def benchmark(
    *sets: Rows | Mapping[str, Rows], metrics: Metrics | None = None, scores: Rows | None = None, **options: Any
) -> Benchmark:
    """``dialogentail benchmark``: how far metrics agree with the ratings of named sets, files or rows in memory."""
    from dialogentail.jobs import benchmark as job

    sources, names = named_sources(sets, "set")
    if names and not all(isinstance(source, InMemory) for source in sources):
        raise InputError("a file or a named set keeps its own name", remedy="Give it outside the mapping")
    settings = command_settings(benchmark_command, metrics, options)
    scores_file = None if scores is None else as_source(scores, "scores")
    return Benchmark(job.benchmark(replace(settings, sets=sources, scores_file=scores_file)))


def evaluate(response_file: Rows | None = None, *, metrics: Metrics | None = None, **options: Any) -> Evaluation:
    """``dialogentail evaluate``: the paper's statistics and plots. It writes the folder only if given ``plots_dir``."""
    from dialogentail.jobs import evaluate as job

    settings = command_settings(evaluate_command, metrics, options)
    if not (options.get("plots_dir") or options.get("plot_dir")):
        if options.get("plot_format"):
            raise InputError("plot_format is for the plots that are written", remedy="Add plots_dir")
        settings = replace(settings, folder=None)
    responses = None if response_file is None else as_source(response_file)
    return Evaluation(job.evaluate(replace(settings, responses=responses)))


def _batch_reading(rows: InMemory, reading: ReadOptions) -> tuple[ReadOptions, bool]:
    """How `score_batch` reads rows in memory, and whether each of them gives one row of scores.

    Callers count on a question and its answer being scored alone, where a file's would join the rows before them.
    """
    first = next(rows.records(reading.columns), None)
    layout = Layouts(reading.columns, reading.format).find(first) if isinstance(first, Mapping) else None
    if layout is None:
        return reading, first is None
    if layout.name in ("exchanges", "sessions") and not (reading.format or reading.columns):
        logger.warning('Each row is scored alone. To score it after its earlier rows, pass format="%s".', layout.name)
        return replace(reading, format="responses"), True
    return reading, layout.shape is Shape.RESPONSE and not (layout.span or layout.in_sessions)
