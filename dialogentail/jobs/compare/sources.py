"""A score table for each source of a comparison: read if it holds scores, or else scored as those that do were."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from dialogentail.datasets.sources import options_by_source, stream_source
from dialogentail.errors import InputError, located
from dialogentail.io.files import display_name
from dialogentail.io.score_cells import FORMAT_COLUMN, SIGNATURE_SUFFIX, without_version
from dialogentail.jobs.gates import GateSettings
from dialogentail.logs.fields import Tally
from dialogentail.logs.in_memory import InMemory, Input
from dialogentail.logs.reading import ReadOptions
from dialogentail.logs.values import as_name
from dialogentail.metrics import METRICS, MetricSpec, choose_metrics, column_spec
from dialogentail.scores.files.reading import first_record
from dialogentail.scores.table import ScoreTable

logger = logging.getLogger(__name__)


def load_tables(given: Sequence[Input], names: Sequence[str], settings: GateSettings) -> dict[str, ScoreTable]:
    """The tables have the same metrics, scored alike: by default, those that all stored scores have."""
    sources = names or list(map(str, given))
    origins = dict(zip(sources, given, strict=True))
    if repeated := [source for source, count in Counter(sources).items() if count > 1]:
        raise InputError("is named twice", remedy="Name each file once", path=repeated[0])
    columns = [metric if isinstance(metric, str) else metric.name for metric in settings.metrics]
    stored = {s: ScoreTable.read(origins[s]) for s in sources if _holds_scores(origins[s], columns, settings.reading)}
    if len(stored) == len(sources):  # beside a log, the reading flags are that log's
        stored = {source: _as_told(table, settings.reading, source) for source, table in stored.items()}
    named = settings.metrics or (_shared_metrics(stored) if stored else ())
    specs = choose_metrics(named, settings.options, find=column_spec)
    tables = {source: table.select(specs, source) for source, table in stored.items()}
    signatures = {display_name(source): table.signatures for source, table in tables.items()}
    _check_signatures(signatures, specs)

    unscored = [source for source in sources if source not in stored]
    signed = {metric for each in signatures.values() for metric in each}
    if unscored and (theirs := [spec.name for spec in specs if spec.name in signed and not spec.builder]):
        cause = f"cannot be scored for {theirs[0]}, which the stored scores have but is not one of our metrics"
        remedy = "Give the function in --metrics, as module:function, or name only other metrics there"
        raise InputError(cause, remedy=remedy, path=display_name(unscored[0]))

    # Even with nothing to score, a model or function that the user names must be the one that gave the stored scores.
    ours = [
        spec for spec in specs if spec.builder and (unscored or not spec.cached or spec.is_implied_by(settings.options))
    ]
    scorer = settings.scorer(ours)
    _check_signatures(signatures | {"this run": scorer.signatures}, ours)
    readings = options_by_source([origins[source] for source in unscored], settings.reading)
    streams = {source: stream_source(origins[source], readings[origins[source]]) for source in unscored}
    waiting = {source: ScoreTable.of(scorer.score(examples), scorer) for source, examples in streams.items()}
    settings.require_a_judge(shared_judges([*tables.values(), *waiting.values()]))
    tables |= {source: table.select(specs, source) for source, table in waiting.items()}

    for spec in specs:
        if spec.name not in tables[sources[0]].signatures:
            logger.info("%s has no signature, so nothing shows that every system was scored alike.", spec.name)
    return {source: tables[source] for source in sources}


def shared_judges(tables: Sequence[ScoreTable]) -> list[str]:
    return [judge for judge in tables[0].judges if all(judge in table.judges for table in tables)]


def _holds_scores(source: Input, metrics: Sequence[str], options: ReadOptions) -> bool:
    if isinstance(source, InMemory):
        if source.signatures:
            return True
    elif source == "-" or Path(source).expanduser().is_fifo():
        return True  # a pipe can be read only once, so it cannot be looked at first
    elif not Path(source).expanduser().is_file():
        return False
    record = first_record(source)
    if FORMAT_COLUMN in record or any(f"{metric}{SIGNATURE_SUFFIX}" in record for metric in METRICS):
        return True
    if record.keys().isdisjoint(metrics or METRICS):
        return False
    try:
        next(stream_source(source, options, Tally()), None)
    except InputError:
        return True  # a column of scores, and no text to score
    return False


def _as_told(table: ScoreTable, reading: ReadOptions, source: str) -> ScoreTable:
    """Of the reading flags, stored scores heed only the choice of the columns that say whose row is whose."""
    unset = ReadOptions(columns=reading.columns, skip_bad_rows=reading.skip_bad_rows)  # a bad row here is an error
    flags = [f"--{name}" for name, value in vars(reading).items() if value and value != getattr(unset, name)]
    flags += [f"--columns {field}=" for field in reading.columns if field not in ("id", "system", "conversation_id")]
    if flags:
        raise InputError(f"every source holds scores, so {flags[0]} cannot apply", remedy="Leave it out")
    for column in filter(None, reading.columns.values()):
        if not any(column in row for row in table):
            raise InputError(f"has no column {column!r}", remedy="Check --columns", path=display_name(source))
    with located(display_name(source)):
        rows = [row | {f: as_name(row.get(name), f) or None for f, name in reading.columns.items()} for row in table]
    return ScoreTable(rows, table.specs.values(), table.signatures, table.score_columns).load()


def _shared_metrics(tables: Mapping[str, ScoreTable]) -> list[str]:
    found = {
        source: list(table.signatures or dict.fromkeys(column for row in table for column in row if column in METRICS))
        for source, table in tables.items()
    }
    first, *others = found.values()
    if shared := [metric for metric in first if all(metric in other for other in others)]:
        return shared
    holdings = "; ".join(f"{display_name(source)} has {', '.join(names) or 'none'}" for source, names in found.items())
    raise InputError(f"no metric is in every file ({holdings})", remedy="Score them with the same --metrics")


def _check_signatures(by_source: Mapping[str, Mapping[str, str]], specs: Sequence[MetricSpec]) -> None:
    for spec in specs:
        found = {without_version(each.get(spec.name, "none")): source for source, each in by_source.items()}
        if len(found) > 1:
            listing = "; ".join(f"{source} has {signature}" for signature, source in found.items())
            raise InputError(
                f"the signatures of {spec.name} differ, so its scores cannot be compared: {listing}",
                remedy="Give compare the baseline's scores, the flags that made them, and the new logs unscored",
            )
