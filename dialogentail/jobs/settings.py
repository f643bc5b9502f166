"""From a call's arguments to what a job is told: its sources, and its keywords checked and filled with defaults."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from dialogentail.datasets.sources import Log, log_files
from dialogentail.errors import InputError
from dialogentail.io.files import StrPath
from dialogentail.jobs.keywords import Rows
from dialogentail.jobs.kinds import checked
from dialogentail.logs.in_memory import InMemory, Input, as_source
from dialogentail.logs.reading import ReadOptions
from dialogentail.metrics import MetricSpec
from dialogentail.metrics.base import MetricOptions
from dialogentail.metrics.functions import with_functions
from dialogentail.scores import CHUNK_SIZE
from dialogentail.scores.outputs import guard_outputs
from dialogentail.scores.scorer import Scorer
from dialogentail.stats import RESAMPLES, SEED


@dataclass(frozen=True, kw_only=True)
class JobSettings:
    """A field has its keyword's name. With no `metrics`, a job runs those that a model implies, or else its default."""

    metrics: Sequence[str | MetricSpec] = ()
    options: MetricOptions = field(default_factory=MetricOptions)
    reading: ReadOptions = field(default_factory=ReadOptions)
    cache: bool = True
    keep_loaded: bool = True
    terms_told: set[str] = field(default_factory=set)
    chunk_size: int = CHUNK_SIZE
    resamples: int = RESAMPLES
    seed: int = SEED

    @classmethod
    def of(cls, keywords: type, given: Mapping[str, Any], **unless_given: Any) -> Self:
        """`keywords` is the TypedDict that declares what may be `given`."""
        values = unless_given | checked(keywords, given)
        options, reading = (
            {each.name: values.pop(each.name) for each in fields(group) if each.name in values}
            for group in (MetricOptions, ReadOptions)
        )
        metrics = with_functions(values.pop("metrics", ()))
        return cls(metrics=metrics, options=MetricOptions(**options), reading=ReadOptions(**reading), **values)

    def scorer(self, specs: Iterable[MetricSpec]) -> Scorer:
        return Scorer(
            specs,
            self.options,
            cache=self.cache,
            keep_loaded=self.keep_loaded,
            keep_markup=self.reading.keep_markup,
            terms_told=self.terms_told,
            chunk_size=self.chunk_size,
        )

    def guard(self, *outputs: StrPath | None, scores: StrPath | None = None, inputs: Iterable[Log | None]) -> None:
        """`guard_outputs`, with the files of each folder or glob, and those that the options name, among the inputs."""
        files: list[StrPath] = [value for value in astuple(self.options) if isinstance(value, str)]
        for log in inputs:
            if log is None or isinstance(log, InMemory):
                continue
            paths = [log] if isinstance(log, str | os.PathLike) else log
            with without_notices():  # the reader gives them
                found = log_files(log)
            files += found or paths
            if found and scores and any(_real(path) in _real(scores).parents for path in paths):
                cause = "is in a folder of logs, where the next run would read it as one more"
                raise InputError(cause, remedy="Write it outside that folder", path=scores)
        guard_outputs(*outputs, scores=scores, inputs=files)


def _real(path: StrPath) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


@contextmanager
def without_notices() -> Iterator[None]:
    logger = logging.getLogger("dialogentail")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def as_log(given: Sequence[Rows]) -> Log:
    """The one log that ``f(rows)``, ``f(path, path)`` or ``f([path, path])`` means."""
    log = as_source(given[0]) if len(given) == 1 else InMemory("", given)
    if not isinstance(log, InMemory):
        return log
    paths = [os.fspath(each) for each in log.rows if isinstance(each, str | os.PathLike)]
    if paths and len(paths) == len(log.rows):
        return paths
    if len(given) > 1:
        raise InputError("only files can be read together as one log", remedy="Join the rows into one list")
    return log


def named_sources(given: Sequence[Any], noun: str) -> tuple[list[Input], list[str]]:
    """The sources of ``f(a, b)``, ``f([a, b])`` or ``f({"a": a, "b": b})``, and the mapping's names if there is one."""
    match given:
        case [Mapping() as by_name] if by_name:
            names = list(map(str, by_name))
            return list(map(as_source, by_name.values(), names)), names
        # Rows that stand alone must name their system or rating, so a list of anything else is a list of sources.
        case [[*several]] if several and not any(isinstance(s, Mapping) or hasattr(s, "_fields") for s in several):
            given = several
    if len(given) == 1:
        return [as_source(given[0])], []
    return [as_source(source, f"{noun}{number}") for number, source in enumerate(given, start=1)], []
