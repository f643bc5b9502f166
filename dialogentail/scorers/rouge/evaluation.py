"""Scoring all that a config lists, the bootstrap over its topics, and the report."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from dialogentail.errors import InputError, located
from dialogentail.io.files import StrPath, display_name, open_binary, read_whole
from dialogentail.scorers.rouge.config import Topic, read_config
from dialogentail.scorers.rouge.scorer import PLACES, Score, Scorer, Text
from dialogentail.scorers.rouge.settings import DEFAULT_SETTINGS, Settings

logger = logging.getLogger(__name__)


class Estimate(NamedTuple):
    """The mean of the bootstrap means, which differs a little from the plain mean, and its interval."""

    mean: float
    low: float
    high: float


def _estimate_columns(rows: Sequence[Sequence[float]], resamples: int, confidence: float) -> list[Estimate]:
    """An estimate for each column, from resamples of the rows.

    The script's seeds are fixed and its sums run in a set order, so both are kept, to the last digit.
    """
    means = np.sort(_resampled_means(np.array(rows), resamples), axis=0)
    average = means.cumsum(axis=0)[-1] / resamples  # sum() may add in another order
    tail = resamples * ((100 - confidence) / 2) / 100
    upper = int(resamples - tail - 1)
    weight = resamples - tail - 1 - upper  # the script uses the upper end's weight at both ends

    def interpolated(rank: int) -> np.ndarray:
        below, above = means[rank], means[min(rank + 1, resamples - 1)]
        return np.asarray(below + (above - below) * weight)

    columns = np.column_stack([average, interpolated(int(tail)), interpolated(upper)]).tolist()
    return [Estimate(*(round(value, PLACES) for value in column)) for column in columns]


def _resampled_means(rows: np.ndarray, resamples: int) -> np.ndarray:
    """Resample i draws from drand48 seeded with i. All the generators step together."""
    states = np.arange(resamples, dtype=np.uint64) << 16 | 0x330E
    totals = np.zeros((resamples, rows.shape[1]))
    for _ in rows:
        states = (states * 0x5DEECE66D + 11) & (2**48 - 1)
        totals += rows.take((states / 2**48 * len(rows)).astype(np.intp), axis=0)
    return totals / len(rows)


@dataclass(frozen=True)
class MetricResult:
    """One system under one measure. `topics` is keyed by ``<topic>.<system>``."""

    recall: Estimate
    precision: Estimate
    f: Estimate
    topics: dict[str, Score]


@dataclass(frozen=True)
class Results:
    """``systems[system][measure]``, such as ``systems["1"]["ROUGE-2"]``."""

    systems: dict[str, dict[str, MetricResult]]
    settings: Settings

    def to_text(self, *, per_topic: bool = False) -> str:
        """What ROUGE-1.5.5 prints; `per_topic` is its -d."""
        return "".join(
            f"{line}\n"
            for system, results in self.systems.items()
            for measure, result in results.items()
            for line in _report_lines(f"{system} {measure}", result, self.settings.confidence, per_topic)
        )

    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints."""
        systems = {
            system: {name: {"average": _averages(result), "topics": result.topics} for name, result in results.items()}
            for system, results in self.systems.items()
        }
        return {"signature": self.settings.signature, "systems": systems}


def evaluate(config: StrPath, settings: Settings = DEFAULT_SETTINGS, *, system: str | None = None) -> Results:
    """Score one system of a ROUGE config, or all of them."""
    topics = read_config(config)
    systems = sorted({name for topic in topics for name in topic.peers})
    if not systems:
        raise InputError("lists no summary", remedy="Add a <P> to <PEERS>", path=display_name(config))
    if system is not None and system not in systems:
        remedy = f"Choose from {', '.join(systems)}"
        raise InputError(f"lists no system {system!r}", remedy=remedy, path=display_name(config))
    scores = _score_topics(topics, systems if system is None else [system], Scorer(settings))
    return Results({name: _summarize(by_topic, settings) for name, by_topic in scores.items()}, settings)


def _score_topics(topics: list[Topic], systems: list[str], scorer: Scorer) -> dict[str, dict[str, dict[str, Score]]]:
    """Scores by system, topic and measure."""
    scores: dict[str, dict[str, dict[str, Score]]] = {system: {} for system in systems}
    for topic in topics:
        references = [_read(f"{topic.model_root}/{file}", scorer) for file in topic.models.values()]
        for system in systems:
            if system in topic.peers:
                summary = _read(f"{topic.peer_root}/{topic.peers[system]}", scorer)
                scores[system][f"{topic.id}.{system}"] = scorer.compare(summary, references)
            else:
                logger.warning("System %s has no summary for topic %s, so its averages omit it.", system, topic.id)
    return scores


def _read(path: str, scorer: Scorer) -> Text:
    try:
        with open_binary(path) as stream:
            content = read_whole(stream, path)
    except UnicodeEncodeError:
        raise InputError("this locale cannot spell the name", remedy="Set PYTHONUTF8=1", path=path) from None
    except InputError as error:
        if isinstance(error.__cause__, FileNotFoundError):
            error.remedy = "Check the config, whose folders are relative to the working directory"
        raise
    if b"\0" in content:  # read as bytes, every letter of UTF-16 would be a token
        raise InputError("is UTF-16, or not text", remedy="Save it as UTF-8", path=path)
    with located(path):
        return scorer.prepare(content)


def _summarize(scores: dict[str, dict[str, Score]], settings: Settings) -> dict[str, MetricResult]:
    rows = [list(chain.from_iterable(scores[topic].values())) for topic in sorted(scores)]
    estimates = iter(_estimate_columns(rows, settings.resamples, settings.confidence))
    topics = sorted(scores, key=_report_order)
    return {
        measure: MetricResult(recall, precision, f, {topic: scores[topic][measure] for topic in topics})
        for measure, recall, precision, f in zip(scores[topics[0]], estimates, estimates, estimates, strict=True)
    }


def _report_order(topic: str) -> tuple[str, float, str]:
    """By leading number where two IDs both have one, else as text."""
    number = re.match(r"[0-9]+", topic)
    return ("0", float(number[0]), topic) if number else (topic, 0, topic)


def _averages(result: MetricResult) -> dict[str, Estimate]:
    return {"R": result.recall, "P": result.precision, "F": result.f}


def _report_lines(label: str, result: MetricResult, confidence: float, per_topic: bool) -> Iterator[str]:
    yield "-" * 45
    for letter, (mean, low, high) in _averages(result).items():
        yield f"{label} Average_{letter}: {mean:.5f} ({confidence}%-conf.int. {low:.5f} - {high:.5f})"
    if per_topic:
        yield "." * 45
        for topic, (recall, precision, f) in result.topics.items():
            yield f"{label} Eval {topic} R:{recall:.5f} P:{precision:.5f} F:{f:.5f}"
