"""Running means and counts over a stream of scored rows."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dialogentail.io.score_cells import MODEL_LABELLED

# Any metric can flag a row in a column with one of these endings. The flags are counted, and every job tells the user.
_FLAGS = {
    "truncated": "had to be cut to fit the model",
    "language": "had a reply in another language than English, for which the score is unreliable",
}


@dataclass
class Tally:
    total: float = 0.0
    scored: int = 0
    null: int = 0
    flagged: Counter[str] = field(default_factory=Counter)

    @property
    def mean(self) -> float | None:
        return self.total / self.scored if self.scored else None

    def add(self, score: float | None, flags: Sequence[str]) -> None:
        if score is None:
            self.null += 1
        else:
            self.total += score
            self.scored += 1
        if flags:
            self.flagged.update(flags)

    def to_dict(self) -> dict[str, float | None]:
        return {"mean": self.mean, "scored": self.scored, "null": self.null} | {"truncated": 0, **self.flagged}


class Summary:
    """Each metric's tally, over all rows and by system. Its size does not grow with the rows."""

    def __init__(self, metrics: Sequence[str]) -> None:
        self.rows = 0
        self.longest_history = 0
        self.model_labelled = False
        self.overall = {metric: Tally() for metric in metrics}
        self.by_system: dict[str | None, dict[str, Tally]] = {}

    def add(self, row: Mapping[str, Any]) -> None:
        self.rows += 1
        if isinstance(history := row.get("history"), list):
            self.longest_history = max(self.longest_history, len(history))
        self.model_labelled |= bool(row.get(MODEL_LABELLED))
        if (system := row.get("system")) not in self.by_system:
            self.by_system[system] = {metric: Tally() for metric in self.overall}
        for metric, tally in self.by_system[system].items():
            flags = [flag for flag in _FLAGS if row.get(f"{metric}_{flag}")]
            tally.add(row.get(metric), flags)
            self.overall[metric].add(row.get(metric), flags)

    def notices(self) -> Iterator[str]:
        """What a reader of the means should know."""
        for metric, tally in self.overall.items():
            counts = {"could not be scored: null, and left out of the means": tally.null}
            for what, count in (counts | {what: tally.flagged[flag] for flag, what in _FLAGS.items()}).items():
                if count:
                    yield f"{metric}: {count:,} row{'s' * (count > 1)} {what}."

    def to_dict(self) -> dict[str, object]:
        return {
            "count": self.rows,
            "metrics": {metric: tally.to_dict() for metric, tally in self.overall.items()},
            "systems": [
                {"system": system, "metrics": {metric: tally.to_dict() for metric, tally in tallies.items()}}
                for system, tallies in self.by_system.items()
            ],
        }
