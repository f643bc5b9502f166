"""Scoring a stream chunk by chunk: look up what is cached, compute the rest, keep it."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from operator import length_hint

from tqdm import tqdm

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.metrics import create_metric
from dialogentail.metrics.base import Metric, MetricOptions, Row
from dialogentail.scoring import CHUNK_SIZE
from dialogentail.scoring.cache import ScoreCache, cache_keys, content_digest
from dialogentail.scoring.signatures import signature

Scored = tuple[Example, Row]


@dataclass
class Chunk:
    """Examples on their way to being scored. `keys`, `cached` and `fresh` hold one entry for each metric."""

    examples: list[Example]
    keys: dict[str, list[bytes]] = field(default_factory=dict)
    cached: dict[str, dict[bytes, Row]] = field(default_factory=dict)
    fresh: dict[str, dict[bytes, Row]] = field(default_factory=dict)

    def missing(self, name: str) -> dict[bytes, Example]:
        """The distinct examples that metric `name` has yet to score."""
        keyed = zip(self.keys[name], self.examples, strict=True)
        return {key: example for key, example in keyed if key not in self.cached[name]}

    def compute(self, metrics: Mapping[str, Metric]) -> "Chunk":
        for name, metric in metrics.items():
            if missing := self.missing(name):
                rows = metric.score(list(missing.values()))
                self.fresh[name] = {key: _without_nan(row) for key, row in zip(missing, rows, strict=True)}
        return self

    def rows(self) -> list[Row]:
        rows: list[Row] = [{} for _ in self.examples]
        for name, keys in self.keys.items():
            known = self.cached[name] | self.fresh.get(name, {})
            for row, key in zip(rows, keys, strict=True):
                row.update(known[key])
        return rows


Workers = Callable[[Iterator[Chunk]], Iterator[Chunk]]
"""Computes chunks somewhere else and gives them back in order."""


def create_metrics(names: Sequence[str], options: MetricOptions) -> dict[str, Metric]:
    if not names:
        raise InputError("no metric is named", remedy="Name at least one, such as coherence")
    return {name: create_metric(name, options) for name in names}


class Scorer:
    """Runs metrics over any number of examples, holding one chunk at a time."""

    def __init__(self, metrics: Mapping[str, Metric], *, cache: bool = True, chunk_size: int = CHUNK_SIZE) -> None:
        self.metrics = metrics
        self.signatures = {name: signature(name, metric) for name, metric in metrics.items()}
        self.columns = [column for metric in metrics.values() for column in metric.columns]
        self.rows_from_cache = 0
        self._cache = ScoreCache() if cache else None
        self._chunk_size = chunk_size

    def score(self, examples: Iterable[Example], workers: Workers | None = None) -> Iterator[Scored]:
        """Each example with its scores, in order. A chunk is in the cache before any of its rows is given out."""
        chunks = self._look_up(iter(examples))
        done = workers(chunks) if workers else (chunk.compute(self.metrics) for chunk in chunks)
        total = length_hint(examples) or None
        label = ", ".join(self.metrics)
        with tqdm(desc=label, total=total, unit=" rows", disable=None, delay=1, leave=False) as progress:
            for chunk in done:
                if self._cache:
                    for name, rows in chunk.fresh.items():
                        self._cache.put(self.signatures[name], rows)
                self.rows_from_cache += sum(
                    all(chunk.keys[name][index] in chunk.cached[name] for name in self.metrics)
                    for index in range(len(chunk.examples))
                )
                progress.update(len(chunk.examples))
                yield from zip(chunk.examples, chunk.rows(), strict=True)

    def _look_up(self, examples: Iterator[Example]) -> Iterator[Chunk]:
        while batch := list(islice(examples, self._chunk_size)):
            chunk = Chunk(batch)
            digests = [content_digest(example) for example in batch]
            for name, metric in self.metrics.items():
                chunk.keys[name] = cache_keys(self.signatures[name], metric.columns, digests)
                chunk.cached[name] = self._cache.get(chunk.keys[name]) if self._cache else {}
            yield chunk


def _without_nan(row: Row) -> Row:
    return {
        column: None if isinstance(value, float) and not math.isfinite(value) else value
        for column, value in row.items()
    }
