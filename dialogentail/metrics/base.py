"""What a metric is, the settings that metrics share, and the parts of a history that they score against."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from dialogentail.dialogue import Example

Value = float | int | str | None
Row = dict[str, Value]

NON_COMMERCIAL = "non-commercial use only"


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
    llm_url: str | None = field(default=None, repr=False)  # it may hold a password
    llm_model: str | None = None
    llm_prompt: str | None = None
    llm_concurrency: int | None = None
    llm_timeout: float | None = None
    last_turns: int = 0
    max_length: int | None = None
    device: str = "auto"
    fast: bool = False


class Metric(Protocol):
    """Scores examples, each by itself. Building one is cheap: weights load on the first call of `score`.

    Where a model that the user names changes them, it may have its own `revision`, `terms` or `reads`, as its spec has.
    """

    @property
    def columns(self) -> tuple[str, ...]:
        """The keys of every row: the metric's name first, then further columns that start with it."""

    @property
    def settings(self) -> Mapping[str, str | int | float]:
        """All that changes the numbers: each model and its revision or content hash, and each option in use."""

    def score(self, examples: Sequence[Example]) -> list[Row]:
        """One row for each example, in order; None in place of what cannot be scored."""


@runtime_checkable
class RowByRow(Protocol):
    """A metric whose every row is costly, and may fail. Each is cached as it comes; one with no score is not."""

    def score_as_completed(self, examples: Sequence[Example]) -> Iterator[tuple[int, Row]]:
        """Each example's index and row, in any order."""


def part_names(metric: str, last_turns: int) -> list[str]:
    """The column of each part: `metric` for the whole history, ``<metric>_turn1`` for the last turn, and so on."""
    return [metric, *(f"{metric}_turn{back}" for back in range(1, last_turns + 1))]


def parts(examples: Sequence[Example], names: Sequence[str]) -> Iterator[tuple[int, str, tuple[str, ...]]]:
    """The example's index, the name and the turns of each part that can be scored: it and the reply hold text."""
    whole, *by_turn = names
    for index, example in enumerate(examples):
        turns = example.turns
        if not example.response.strip() or not any(turn.strip() for turn in reversed(turns)):
            continue
        yield index, whole, turns
        for name, turn in zip(by_turn, reversed(turns), strict=False):
            if turn.strip():
                yield index, name, (turn,)
