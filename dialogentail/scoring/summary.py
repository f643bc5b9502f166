"""Running means over a stream of scored rows, and the gates that are set on them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dialogentail.errors import InputError
from dialogentail.metrics import LOWER_IS_BETTER


@dataclass
class Tally:
    total: float = 0.0
    scored: int = 0
    null: int = 0

    @property
    def mean(self) -> float | None:
        return self.total / self.scored if self.scored else None

    def add(self, score: float | None) -> None:
        if score is None:
            self.null += 1
        else:
            self.total += score
            self.scored += 1

    def as_json(self) -> dict[str, float | None]:
        return {"mean": self.mean, "scored": self.scored, "null": self.null}


@dataclass(frozen=True)
class Gate:
    """A floor under a metric's mean. With nothing scored it fails, so that an empty file cannot pass a release."""

    metric: str
    minimum: float
    mean: float | None

    @property
    def passed(self) -> bool:
        return self.mean is not None and self.mean >= self.minimum

    def __str__(self) -> str:
        if self.mean is None:
            return f"Failed: no row has a {self.metric} score to hold against {self.minimum:g}."
        outcome, relation = ("Passed", "at least") if self.passed else ("Failed", "under")
        # Rounding must not make a failure read as "0.6 is under 0.6".
        shown = f"{self.mean:.3f}" if abs(self.mean - self.minimum) > 0.001 else repr(self.mean)
        return f"{outcome}: the mean {self.metric} of {shown} is {relation} {self.minimum:g}."


class Summary:
    """Each metric's tally, over all rows and by system. Its size does not grow with the rows."""

    def __init__(self, metrics: Sequence[str]) -> None:
        self.rows = 0
        self.overall = {metric: Tally() for metric in metrics}
        self.by_system: dict[str | None, dict[str, Tally]] = {}
        self.truncated: Counter[str] = Counter()

    def add(self, row: Mapping[str, Any]) -> None:
        self.rows += 1
        if row["system"] not in self.by_system:
            self.by_system[row["system"]] = {metric: Tally() for metric in self.overall}
        for metric, tally in self.by_system[row["system"]].items():
            tally.add(row[metric])
            self.overall[metric].add(row[metric])
            self.truncated[metric] += bool(row.get(f"{metric}_truncated"))

    def gates(self, minimums: Mapping[str, float]) -> list[Gate]:
        return [Gate(metric, minimum, self.overall[metric].mean) for metric, minimum in minimums.items()]

    def as_json(self) -> dict[str, object]:
        return {
            "count": self.rows,
            "metrics": {
                metric: tally.as_json() | {"truncated": self.truncated[metric]}
                for metric, tally in self.overall.items()
            },
            "systems": [
                {"system": system, "metrics": {metric: tally.as_json() for metric, tally in tallies.items()}}
                for system, tallies in self.by_system.items()
            ],
        }


def require_higher_is_better(metric: str) -> None:
    if metric in LOWER_IS_BETTER:
        cause = f"a lower {metric} is better, so a minimum would pass the worst replies"
        raise InputError(cause, remedy="Set the minimum on another metric, such as semantic_similarity")
