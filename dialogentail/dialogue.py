"""The few types that every other module speaks."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from statistics import fmean
from typing import Literal

Label = Literal["entailment", "neutral", "contradiction"]
LABELS: tuple[Label, ...] = ("entailment", "neutral", "contradiction")


@dataclass(frozen=True, slots=True)
class Turn:
    """One utterance. `role` is None where the data does not say who spoke."""

    content: str
    role: str | None = None

    def __reduce__(self) -> tuple[type["Turn"], tuple[object, ...]]:
        return Turn, (self.content, self.role)  # several times as quick as a dataclass's own way of being pickled


@dataclass(frozen=True, slots=True)
class Example:
    """A response to score, after its history (oldest turn first).

    `conversation_id` is the unit of resampling and pairing; left empty, it becomes a hash of the history.
    `ratings` holds one number for each rater, or a single mean. `extra` carries the user's other fields.
    `system_prompt` is what the bot was told beforehand; it is no turn of the history.
    """

    history: tuple[Turn, ...]
    response: str
    id: str | int | None = None
    system: str | None = None
    conversation_id: str = ""
    references: tuple[str, ...] = ()
    persona: tuple[str, ...] = ()
    ratings: tuple[float, ...] = ()
    extra: Mapping[str, object] = field(default_factory=dict, hash=False)
    system_prompt: str | None = None

    def __post_init__(self) -> None:
        if not self.conversation_id:
            digest = hashlib.sha256(json.dumps(self.turns).encode()).hexdigest()
            object.__setattr__(self, "conversation_id", digest[:16])

    def __reduce__(self) -> tuple[type["Example"], tuple[object, ...]]:
        return Example, _EXAMPLE_FIELDS(self)

    @property
    def turns(self) -> tuple[str, ...]:
        """The history's texts, without roles."""
        return tuple([turn.content for turn in self.history])

    @property
    def rating(self) -> float | None:
        """The raters' mean."""
        return fmean(self.ratings) if self.ratings else None


_EXAMPLE_FIELDS = attrgetter(*Example.__match_args__)


@dataclass(frozen=True, slots=True)
class Dialogue:
    """A whole conversation from a corpus, as training data."""

    turns: tuple[str, ...]
    self_persona: tuple[str, ...] = ()
    partner_persona: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class NliPair:
    premise: str
    hypothesis: str
    label: Label
    id: str = ""
    genre: str = "dialogue"
