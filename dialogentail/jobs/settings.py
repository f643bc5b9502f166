"""From a call's arguments to what a job is told: its sources, and its keywords checked and filled with defaults."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, fields
from typing import Any, Self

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

    def guard(self, *outputs: StrPath | None, scores: StrPath | None = None, inputs: Iterable[Input | None]) -> None:
        """`guard_outputs`, with the files that the options name among the inputs."""
        named = [value for value in astuple(self.options) if isinstance(value, str)]
        files = [source for source in inputs if not isinstance(source, InMemory)]
        guard_outputs(*outputs, scores=scores, inputs=[*files, *named])


def as_log(given: Sequence[Rows]) -> Input:
    """The one log that a call's arguments mean."""
    if len(given) > 1:
        raise InputError("several logs were given", remedy="Give one")
    return as_source(given[0])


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
