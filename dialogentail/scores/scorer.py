"""Scoring a stream chunk by chunk: look up what is cached, compute the rest, keep it."""

import gc
import logging
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import lru_cache
from operator import length_hint
from pathlib import Path
from typing import Any

from tqdm import tqdm

from dialogentail.dialogue import Example, Generation, Prefix
from dialogentail.errors import InputError
from dialogentail.metrics import METRICS, Fact, MetricSpec
from dialogentail.metrics.base import Metric, MetricOptions, Row, RowByRow
from dialogentail.scores import CHUNK_SIZE
from dialogentail.scores.cache import ContentDigests, ScoreCache
from dialogentail.scores.signatures import signature

logger = logging.getLogger(__name__)

Scored = tuple[Example, Row]

_TURNS_PER_ROW = 100  # on average, in a full chunk
_UNKNOWN: Mapping[Fact, Any] = {"system_prompt": None, "sources": (), "generation": Generation()}


@dataclass
class Chunk:
    """Examples on their way to being scored. Each mapping has an entry for each metric, by content digest.

    `inputs` holds the distinct examples, with only the facts that the metric reads.
    """

    examples: list[Example]
    digests: dict[str, list[bytes]] = field(default_factory=dict)
    inputs: dict[str, dict[bytes, Example]] = field(default_factory=dict)
    cached: dict[str, dict[bytes, Row]] = field(default_factory=dict)
    fresh: dict[str, dict[bytes, Row]] = field(default_factory=dict)

    def missing(self, name: str) -> dict[bytes, Example]:
        """The examples that metric `name` has yet to score."""
        cached, fresh = self.cached[name], self.fresh[name]
        return {key: example for key, example in self.inputs[name].items() if key not in cached and key not in fresh}

    def compute(self, metrics: Mapping[str, Metric]) -> "Chunk":
        for name, metric in metrics.items():
            if missing := self.missing(name):
                rows = metric.score(list(missing.values()))
                self.fresh[name] = {key: _without_nan(row) for key, row in zip(missing, rows, strict=True)}
        return self


def without_facts(example: Example, facts: Iterable[Fact]) -> Example:
    known: dict[str, Any] = {fact: _UNKNOWN[fact] for fact in facts if getattr(example, fact) != _UNKNOWN[fact]}
    return replace(example, **known) if known else example


Workers = Callable[[Iterator[Chunk]], Iterator[Chunk]]
"""Computes the `distributed` metrics of chunks somewhere else, and gives the chunks back in order."""


class Scorer:
    """Runs metrics over any number of examples, holding one chunk at a time.

    All are built at once, so that a mistake in the last one's settings shows before the first one runs.
    With `keep_loaded` their models outlive the scorer, for the next call from Python. `keep_markup` says that the
    texts were read with their markup, for the signatures. Scorers that share `terms_told` tell a metric's terms once.
    """

    def __init__(
        self,
        specs: Iterable[MetricSpec],
        options: MetricOptions,
        *,
        cache: bool = True,
        keep_loaded: bool = False,
        keep_markup: bool = False,
        terms_told: set[str] | None = None,
        chunk_size: int = CHUNK_SIZE,
    ) -> None:
        self.options, self.keep_markup = options, keep_markup
        build = _kept_loaded if keep_loaded else MetricSpec.build
        built = [(spec, build(spec, options)) for spec in specs]
        self.metrics = {spec.name: metric for spec, metric in built}
        self.specs = {spec.name: spec for spec, _ in built}
        # A model that the user names has its own revision, terms and needs, which its metric then gives.
        self.reads: dict[str, Sequence[Fact]] = {s.name: getattr(metric, "reads", s.reads) for s, metric in built}
        self._terms = {spec.name: getattr(metric, "terms", spec.terms) for spec, metric in built}
        self._terms_told = set() if terms_told is None else terms_told
        markup = {"markup": "kept"} if keep_markup else {}
        self.signatures = {
            spec.name: signature(
                spec.alias_of or spec.name, getattr(metric, "revision", spec.revision), {**metric.settings, **markup}
            )
            for spec, metric in built
        }
        # From the names that a metric and the cache give its columns to those that the user gets.
        self._columns = {
            name: {own: name + own.removeprefix(spec.alias_of or name) for own in self.metrics[name].columns}
            for name, spec in self.specs.items()
        }
        self.columns = [column for columns in self._columns.values() for column in columns.values()]
        if shared := [column for column, count in Counter(self.columns).items() if count > 1]:
            raise InputError(f"two metrics have a column named {shared[0]}", remedy="Rename your function")
        store = ScoreCache()
        self._caches = {name: store for name, spec in self.specs.items() if cache and spec.cached}
        self._chunk_size = chunk_size

    def score(self, examples: Iterable[Example], workers: Workers | None = None) -> Iterator[Scored]:
        """Each example with its scores, in order. A chunk is in the cache before any of its rows is given out."""
        self._tell_terms()
        count = from_cache = 0
        for example, row, was_cached in self._run(examples, list(self.specs), workers):
            count += 1
            from_cache += was_cached
            yield example, row
        _log_cache_use(from_cache, count)

    def score_in_turn(self, examples: Sequence[Example]) -> list[Scored]:
        """`score` with one metric after another, each let go when done, so that peak memory is one model's."""
        self._tell_terms()
        rows: list[Row] = [{} for _ in examples]
        all_cached = [bool(self.specs)] * len(examples)
        for name in self.specs:
            for index, (_, scores, was_cached) in enumerate(self._run(examples, [name])):
                rows[index] |= scores
                all_cached[index] &= was_cached
            del self.metrics[name]
            if self.metrics:
                gc.collect()  # a network holds reference cycles, and must be gone before the next one loads
        _log_cache_use(sum(all_cached), len(examples))
        return list(zip(examples, rows, strict=True))

    def _tell_terms(self) -> None:
        names_by_terms: dict[str, list[str]] = {}
        for name, terms in self._terms.items():
            if terms and name not in self._terms_told:
                names_by_terms.setdefault(terms, []).append(name)
                self._terms_told.add(name)
        for terms, names in names_by_terms.items():
            logger.warning("The weights of %s are for %s.", ", ".join(names), terms)

    def _run(
        self, examples: Iterable[Example], names: Sequence[str], workers: Workers | None = None
    ) -> Iterator[tuple[Example, Row, bool]]:
        chunks = self._look_up(iter(examples), names)
        total = length_hint(examples) or None
        with tqdm(desc=", ".join(names), total=total, unit=" rows", disable=None, delay=1, leave=False) as progress:
            for chunk in workers(chunks) if workers else chunks:
                # What is done, or quickly done, reaches the cache before a user's function or a server can fail.
                for name in sorted(names, key=lambda name: not self.specs[name].distributed):
                    for rows in self._complete(chunk, name):
                        if name in self._caches:
                            self._caches[name].put(
                                self.signatures[name], list(self._columns[name]), rows, chunk.inputs[name]
                            )
                progress.update(len(chunk.examples))
                yield from self._rows(chunk)

    def _complete(self, chunk: Chunk, name: str) -> Iterator[Mapping[bytes, Row]]:
        """Compute what `chunk` lacks of one metric, and give the new rows that are worth keeping."""
        metric = self.metrics[name]
        if not isinstance(metric, RowByRow):
            yield chunk.compute({name: metric}).fresh[name]
            return
        missing = chunk.missing(name)
        keys = list(missing)
        rows = metric.score_as_completed(list(missing.values()))
        for index, row in tqdm(rows, desc=name, total=len(keys), unit=" rows", disable=None, delay=1, leave=False):
            chunk.fresh[name][keys[index]] = row
            if row[metric.columns[0]] is not None:
                yield {keys[index]: row}

    def _look_up(self, examples: Iterator[Example], names: Sequence[str]) -> Iterator[Chunk]:
        digest_of = ContentDigests()
        for batch in _batches(examples, self._chunk_size):
            chunk = Chunk(batch)
            for name in names:
                unread = _UNKNOWN.keys() - self.reads[name]
                inputs = [without_facts(example, unread) for example in batch]
                chunk.digests[name] = list(map(digest_of, inputs))
                chunk.inputs[name] = dict(zip(chunk.digests[name], inputs, strict=True))
                chunk.cached[name], chunk.fresh[name] = {}, {}
                if cache := self._caches.get(name):
                    chunk.cached[name] = cache.get(self.signatures[name], list(self._columns[name]), chunk.inputs[name])
            yield chunk

    def _rows(self, chunk: Chunk) -> Iterator[tuple[Example, Row, bool]]:
        """Each example, its scores, and whether the cache held them all."""
        for index, example in enumerate(chunk.examples):
            row: Row = {}
            was_cached = bool(chunk.digests)
            for name, keys in chunk.digests.items():
                cached = chunk.cached[name].get(keys[index])
                scores = cached or chunk.fresh[name][keys[index]]
                row |= {column: scores[own] for own, column in self._columns[name].items()}
                was_cached &= bool(cached)
            yield example, row, was_cached


def _batches(examples: Iterable[Example], size: int) -> Iterator[list[Example]]:
    """`size` examples at a time, or fewer from a long chat, if each has a copy of the turns before it."""
    batch, turns = [], 0
    for example in examples:
        batch.append(example)
        if not isinstance(example.history, Prefix):
            turns += len(example.history)
        if len(batch) == size or turns >= size * _TURNS_PER_ROW:
            yield batch
            batch, turns = [], 0
    if batch:
        yield batch


def _without_nan(row: Row) -> Row:
    return {
        column: None if isinstance(value, float) and not math.isfinite(value) else value
        for column, value in row.items()
    }


def _log_cache_use(from_cache: int, count: int) -> None:
    if from_cache:
        logger.info("%s of %s row%s came from the cache.", f"{from_cache:,}", f"{count:,}", "s" * (count > 1))


def _kept_loaded(spec: MetricSpec, options: MetricOptions) -> Metric:
    if not spec.cached:
        return spec.build(options)  # a user's function, which must not push a loaded model out
    edits = tuple(_edit_times(Path(value)) for value in astuple(options) if isinstance(value, str))
    return _loaded(spec, options, edits)


@lru_cache(maxsize=len(METRICS))
def _loaded(spec: MetricSpec, options: MetricOptions, edits: object) -> Metric:
    """`edits` is here to be part of the key: a checkpoint saved over the old one is loaded again."""
    return spec.build(options)


def _edit_times(path: Path) -> tuple[tuple[int, int, int], ...]:
    try:
        path = path.expanduser()
        states = [file.stat() for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    except OSError:
        return ()  # a name on the hub, or a setting that is no path
    return tuple((state.st_ino, state.st_size, state.st_ctime_ns) for state in states)
