"""What a metric is, and the settings that metrics share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from dialogentail.dialogue import Example

Value = float | int | str | None
Row = dict[str, Value]


@dataclass(frozen=True, kw_only=True)
class MetricOptions:
    """Settings for every metric; each reads the ones that concern it. None means the metric's default."""

    entailment_model: str | None = None
    esim_model: str | None = None
    elmo_options: str | None = None
    label_order: tuple[str, ...] | None = None
    embedding: str | None = None
    dull_responses: str | None = None
    coherence_model: str | None = None
    consistency_model: str | None = None
    consistency_turns: int = 20
    last_turns: int = 0
    max_length: int | None = None
    device: str = "auto"
    fast: bool = False


class Metric(Protocol):
    """Scores examples, each by itself. Building one is cheap: weights load on the first call of `score`."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The keys of every row: the metric's name first, then further columns that start with it."""

    @property
    def settings(self) -> Mapping[str, str | int | float]:
        """All that changes the numbers: each model and its revision or content hash, and each option in use."""

    def score(self, examples: Sequence[Example]) -> list[Row]:
        """One row for each example, in order; None in place of what cannot be scored."""
