"""The four jobs. Each is a function from settings to a result: choose metrics, get a score table, compute, render.

The command line and Python both call them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field
from typing import Any, Protocol

from dialogentail.io.files import StrPath
from dialogentail.logs.in_memory import InMemory, Input
from dialogentail.logs.reading import ReadOptions
from dialogentail.metrics import MetricSpec
from dialogentail.metrics.base import MetricOptions
from dialogentail.report.tables import Table
from dialogentail.scores import CHUNK_SIZE
from dialogentail.scores.outputs import guard_outputs
from dialogentail.scores.scorer import Scorer
from dialogentail.stats import RESAMPLES, SEED


@dataclass(frozen=True, kw_only=True)
class JobSettings:
    """What every job is told. With no `metrics`, it runs those that a model flag implies, or else its default."""

    metrics: Sequence[str | MetricSpec] = ()
    options: MetricOptions = field(default_factory=MetricOptions)
    reading: ReadOptions = field(default_factory=ReadOptions)
    cache: bool = True
    keep_loaded: bool = False
    chunk_size: int = CHUNK_SIZE
    resamples: int = RESAMPLES
    seed: int = SEED

    def scorer(self, specs: Iterable[MetricSpec]) -> Scorer:
        return Scorer(specs, self.options, cache=self.cache, keep_loaded=self.keep_loaded, chunk_size=self.chunk_size)

    def guard(self, *outputs: StrPath | None, scores: StrPath | None = None, inputs: Iterable[Input | None]) -> None:
        """`guard_outputs`, with the files that the options name among the inputs."""
        named = [value for value in astuple(self.options) if isinstance(value, str)]
        files = [source for source in inputs if not isinstance(source, InMemory)]
        guard_outputs(*outputs, scores=scores, inputs=[*files, *named])


class Result(Protocol):
    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints."""

    def sections(self) -> Sequence[str | Table]:
        """The same for people."""
