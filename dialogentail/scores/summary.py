"""Running means and counts over a stream of scored conversations."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dialogentail.io.score_cells import MODEL_LABELLED
from dialogentail.metrics import MetricSpec
from dialogentail.scores.conversations import ScoredConversation, ScoredReply


@dataclass
class Tally:
    """One metric's. Of the `null` replies, the `unscored` ones had words and all else that it needs."""

    total: float = 0.0
    lowest: float = 0.0
    highest: float = 0.0
    excused_total: float = 0.0
    excused: int = 0
    scored: int = 0
    null: int = 0
    unscored: int = 0
    flagged: Counter[str] = field(default_factory=Counter)

    @property
    def mean(self) -> float | None:
        return self.total / self.scored if self.scored else None

    @property
    def is_idle(self) -> bool:
        return not (self.scored or self.unscored)

    def worst_score(self, spec: MetricSpec) -> float:
        """The end of its range or, where it has none, the worst of its scores and 0."""
        end, seen = (spec.range[1], self.highest) if spec.better == "lower" else (spec.range[0], self.lowest)
        return end if math.isfinite(end) else seen

    def add(self, reply: ScoredReply, metric: str) -> None:
        if (score := reply.scores.get(metric)) is None:
            self.null += 1
            self.unscored += metric in reply.unscored
        else:
            self.total += score
            self.lowest, self.highest = min(self.lowest, score), max(self.highest, score)
            self.scored += 1
            if metric in reply.excused:
                self.excused_total += score
                self.excused += 1
        for flag in ("truncated", "language"):
            if reply.scores.get(f"{metric}_{flag}"):
                self.flagged[flag] += 1

    def to_dict(self) -> dict[str, float | None]:
        return {"mean": self.mean, "scored": self.scored, "null": self.null} | {"truncated": 0, **self.flagged}


class Summary:
    """Each metric's tally, over all rows and by system. Its size does not grow with the rows."""

    def __init__(self, specs: Sequence[MetricSpec]) -> None:
        self.rows = 0
        self.longest_history = 0
        self.model_labelled = False
        self.overall = {spec.name: Tally() for spec in specs}
        self.by_system: dict[str | None, dict[str, Tally]] = {}
        self._specs = {spec.name: spec for spec in specs}

    def add(self, conversation: ScoredConversation) -> None:
        if (system := conversation.system) not in self.by_system:
            self.by_system[system] = {metric: Tally() for metric in self.overall}
        for reply in conversation.replies:
            self.rows += 1
            self.longest_history = max(self.longest_history, len(reply.example.history))
            self.model_labelled |= bool(reply.example.extra.get(MODEL_LABELLED))
            for metric, tally in self.by_system[system].items():
                tally.add(reply, metric)
                self.overall[metric].add(reply, metric)

    def forget(self, metric: str) -> None:
        for tallies in (self.overall, *self.by_system.values()):
            del tallies[metric]

    def notices(self) -> Iterator[str]:
        """What a reader of the means should know."""
        for metric, tally in self.overall.items():
            spec = self._specs[metric]
            why = f". {spec.limit}" if spec.limit and tally.unscored else ""
            null = f"could not be scored: null, and left out of the means{why}"
            if spec.needs == "sources" and not tally.unscored:
                null = "had no sources or no words: null, and left out of the means"
            for what, count in {null: tally.null, "had to be cut to fit the model": tally.flagged["truncated"]}.items():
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
