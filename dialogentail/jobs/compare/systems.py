"""The systems to compare, from score files or from anything that can be scored."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from dialogentail.datasets.sources import stream_source
from dialogentail.errors import InputError
from dialogentail.formats.examples import ReadOptions, read_examples
from dialogentail.formats.files import display_name
from dialogentail.formats.score_files.cells import FORMAT_COLUMN, SIGNATURE_SUFFIX
from dialogentail.formats.score_files.reading import as_score, first_record, read_scores
from dialogentail.formats.values import Notation
from dialogentail.jobs.compare.naming import split_systems
from dialogentail.metrics import METRICS
from dialogentail.metrics.base import MetricOptions
from dialogentail.scoring.chunks import Scorer, create_metrics
from dialogentail.scoring.defaults import default_metrics
from dialogentail.scoring.records import MODEL_LABELLED
from dialogentail.scoring.table import record_table

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Systems:
    """Each system's rows, and each candidate's baseline. A metric that is a column of the user's has no signature."""

    tables: Mapping[str, pd.DataFrame]
    baselines: Mapping[str, str]
    metrics: Sequence[str]
    signatures: Mapping[str, str]
    model_labelled: bool = False

    def scores(self, system: str, metric: str) -> "pd.Series[float]":
        """The scores that are not null, indexed by conversation."""
        return self.tables[system].set_index("conversation_id")[metric].dropna()


def load_systems(
    sources: Sequence[str],
    metrics: Sequence[str] | None,
    *,
    baseline: str | None,
    read_options: ReadOptions,
    metric_options: MetricOptions,
    cache: bool,
) -> Systems:
    """Read the sources that hold scores and score the others, by default with the metrics that the former have."""
    if repeated := [source for source, count in Counter(sources).items() if count > 1]:
        raise InputError("is named twice", remedy="Name each file once", path=repeated[0])
    files = {source: read_scores(source) for source in sources if _holds_scores(source, metrics, read_options)}
    names = list(dict.fromkeys(metrics or (_shared_metrics(files) if files else default_metrics(metric_options))))
    if unscored := [source for source in sources if source not in files]:
        ours = [name for name in names if name in METRICS]
        scorer = Scorer(create_metrics(ours, metric_options) if ours else {}, cache=cache)
        files |= {source: record_table(stream_source(source, read_options), scorer) for source in unscored}
    files = {source: _usable(files[source], names, display_name(source)) for source in sources}
    signatures = _common_signatures(files, names)
    model_labelled = "demo" in sources or any(MODEL_LABELLED in table for table in files.values())
    tables, baselines = split_systems(files, baseline)
    return Systems(tables, baselines, names, signatures, model_labelled)


def _holds_scores(source: str, metrics: Sequence[str] | None, options: ReadOptions) -> bool:
    path = Path(source).expanduser()
    if source == "-" or path.is_fifo():
        return True  # a pipe can be read only once, so it cannot be looked at first
    record = first_record(path) if path.is_file() else {}
    if FORMAT_COLUMN in record or any(f"{metric}{SIGNATURE_SUFFIX}" in record for metric in METRICS):
        return True
    if record.keys().isdisjoint(metrics or METRICS):
        return False
    try:
        next(read_examples(path, options), None)
    except InputError:
        return True  # a column of scores, and no text to score
    return False


def _shared_metrics(files: Mapping[str, pd.DataFrame]) -> list[str]:
    found = {
        source: list(table.attrs["signatures"] or (column for column in table if column in METRICS))
        for source, table in files.items()
    }
    first, *others = found.values()
    if shared := [metric for metric in first if all(metric in other for other in others)]:
        return shared
    holdings = "; ".join(f"{display_name(source)} has {', '.join(names) or 'none'}" for source, names in found.items())
    raise InputError(f"no metric is in every file ({holdings})", remedy="Score them with the same --metrics")


def _usable(table: pd.DataFrame, metrics: Sequence[str], name: str) -> pd.DataFrame:
    if table.empty:
        raise InputError("has no rows", remedy="Check the file", path=name)
    for metric in metrics:
        if metric not in table:
            remedy = f"Choose from its columns, or score it with one of {', '.join(METRICS)}"
            raise InputError(f"has no {metric} column", remedy=remedy, path=name)
        try:
            table[metric] = (
                table[metric].map(lambda cell, metric=metric: as_score(cell, metric, Notation())).astype(float)
            )
        except InputError as error:
            raise InputError(error.cause, remedy=error.remedy, path=name) from None
    if "conversation_id" not in table and "id" in table:
        table["conversation_id"] = table["id"].map(str, na_action="ignore")
    if "conversation_id" not in table or table["conversation_id"].isna().any():
        remedy = "Give every row one, the same for the replies that answer the same conversation"
        raise InputError("a row has no conversation_id", remedy=remedy, path=name)
    return table


def _common_signatures(files: Mapping[str, pd.DataFrame], metrics: Sequence[str]) -> dict[str, str]:
    signatures = {}
    for metric in metrics:
        sources = {table.attrs["signatures"].get(metric): display_name(source) for source, table in files.items()}
        if len(sources) > 1:
            listing = "; ".join(f"{source} has {signature or 'none'}" for signature, source in sources.items())
            remedy = "Score them again with the same model, settings and version"
            raise InputError(
                f"the signatures of {metric} differ, so its scores cannot be compared: {listing}", remedy=remedy
            )
        (signature,) = sources
        if signature:
            signatures[metric] = signature
        else:
            logger.info("%s has no signature, so nothing shows that every system was scored alike.", metric)
    return signatures
