"""The keywords and flags of the two jobs that have gates, `score` and `compare`."""

import os
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypedDict

from dialogentail.jobs.keywords import IntervalKeywords, MetricKeywords, Metrics, ReadingKeywords, metrics_flag
from dialogentail.jobs.kinds import (
    SEVERAL,
    Count,
    Flag,
    Kind,
    Location,
    Names,
    Share,
    Switch,
    Text,
    Whole,
    number,
    pairs,
    text,
)
from dialogentail.jobs.report_keywords import By
from dialogentail.metrics import BESIDE_COHERENCE, DEFAULT_METRICS
from dialogentail.scores import CHUNK_SIZE, LOCAL_RAY, MAX_CANNED, MAX_EMPTY, MAX_REFUSALS, WORST_SHOWN


def _by_metric(value: Any, **bounds: float) -> dict[str, float]:
    return {metric: number(each, **bounds) for metric, each in pairs(value).items()}


def _drops(value: Any) -> float | dict[str, float]:
    return _by_metric(value, least=0) if isinstance(value, Mapping) or "=" in str(value) else number(value, least=0)


def _ray_address(value: Any) -> str | None:
    return (LOCAL_RAY if value else None) if isinstance(value, bool) else text(value)


class GateKeywords(TypedDict, total=False):
    """what broke, and gates (the exit status is 1 if one fails)"""

    report: Annotated[Location, Flag("FILE", "also write one self-contained HTML page")]
    worst: Annotated[Whole, Flag("N", f"replies to show (default: {WORST_SHOWN})")]
    max_empty: Annotated[
        Share,
        Flag("SHARE", f"of empty replies and unanswered conversations (default, with any other gate: {MAX_EMPTY})"),
    ]
    max_breakdowns: Annotated[Share, Flag("SHARE", "of judged replies that got a reason")]
    max_refusals: Annotated[
        Share, Flag("SHARE", f"of judged replies that refuse (default, with any other gate: {MAX_REFUSALS})")
    ]
    max_canned: Annotated[
        Share,
        Flag("SHARE", f"of one answer given to ten or more questions (default, with any other gate: {MAX_CANNED})"),
    ]
    ignore_reasons: Annotated[Names, Flag("A,B", "leave these reasons out of the counts and gates")]
    by_system: Annotated[Switch, Flag(help="hold each system to the gates, as compare always does")]
    junit: Annotated[Location, Flag("FILE", "write the gates as JUnit XML, for a CI's test view")]


class ParallelKeywords(TypedDict, total=False):
    """parallel text files, in place of FILE"""

    contexts: Annotated[Location, Flag("FILE", "a history on each line, its turns separated by tabs")]
    responses: Annotated[Location, Flag("FILE", "a response on each line")]
    references: Annotated[
        str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None,
        SEVERAL,
        Flag("FILE", "a reference on each line of each file"),
    ]


class ScaleKeywords(TypedDict, total=False):
    """scale"""

    chunk_size: Annotated[Count, Flag("N", f"rows read, scored and cached at a time (default: {CHUNK_SIZE})")]
    ray: Annotated[
        str | bool | None,
        Kind("an address, or True", _ray_address, "optional"),
        Flag("ADDRESS", "score on this Ray cluster, or on a local one"),
    ]
    ray_workers: Annotated[Count, Flag("N", "default: one for each GPU, or else for each CPU")]


class ScoreKeywords(GateKeywords, ParallelKeywords, ReadingKeywords, MetricKeywords, ScaleKeywords, total=False):
    """scores"""

    metrics: Annotated[
        Metrics, metrics_flag(f"{','.join(DEFAULT_METRICS)}, and {BESIDE_COHERENCE} where there are sources")
    ]
    output: Annotated[
        Location, Flag("FILE", ".jsonl, .json, .csv, .tsv or .parquet; - for JSON lines on stdout", also=("-o",))
    ]
    by: By
    history_turns: Annotated[Whole, Flag("N", "write only the last N turns of each history")]
    fail_under: Annotated[
        Mapping[str, float] | None,
        Kind("METRIC=MEAN, as in coherence=0.6", _by_metric, "pairs"),
        Flag("METRIC=MEAN,...", "a gate: the least that a metric's mean may be"),
    ]


class CompareKeywords(GateKeywords, IntervalKeywords, ReadingKeywords, MetricKeywords, total=False):
    """the comparison"""

    metrics: Annotated[
        Metrics, metrics_flag(f"those of the score files, or else {','.join(DEFAULT_METRICS)},{BESIDE_COHERENCE}")
    ]
    baseline: Annotated[Text, Flag("SYSTEM", "the system that the others must not fall behind (default: the first)")]
    fail_on_regression: Annotated[
        Switch, Flag(help="a gate: no system may break more often than its baseline, or score clearly lower")
    ]
    min_drop: Annotated[
        float | Mapping[str, float] | None,
        Kind("a number, 0 or more, or METRIC=DROP, as in bleu=2", _drops),
        Flag("DROP", "a smaller drop in the mean is no regression; or METRIC=DROP,... (default: each metric's own)"),
    ]
