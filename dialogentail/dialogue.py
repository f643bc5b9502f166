"""The few types that every other module speaks."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter
from statistics import fmean
from typing import Literal, TypeVar, overload

Label = Literal["entailment", "neutral", "contradiction"]
LABELS: tuple[Label, ...] = ("entailment", "neutral", "contradiction")

T = TypeVar("T")


class Prefix(Sequence[T]):
    """The first items of a list that only grows. The replies of a chat share one, where tuples would be quadratic."""

    __slots__ = ("_items", "_length")

    def __init__(self, items: Iterable[T] = ()) -> None:
        self._items = list(items)
        self._length = len(self._items)

    def then(self, *items: T) -> "Prefix[T]":
        """This with `items` after it. The list is copied only where a conversation branches."""
        longer: Prefix[T] = Prefix()
        longer._items = self._items if self._length == len(self._items) or not items else self._items[: self._length]
        longer._items += items
        longer._length = self._length + len(items)
        return longer

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        return islice(self._items, self._length)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[T, ...]: ...
    def __getitem__(self, index: int | slice) -> T | tuple[T, ...]:
        if isinstance(index, slice):
            return tuple(map(self._items.__getitem__, range(self._length)[index]))
        return self._items[range(self._length)[index]]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prefix | tuple) and len(other) == self._length and starts_with(self, other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return repr(tuple(self))


def starts_with(items: Sequence[T], opening: Sequence[T]) -> bool:
    """In constant time for two prefixes of one list."""
    if len(opening) > len(items):
        return False
    if isinstance(items, Prefix) and isinstance(opening, Prefix) and items._items is opening._items:
        return True
    return tuple(islice(items, len(opening))) == tuple(opening)


@dataclass(frozen=True, slots=True)
class Turn:
    """One utterance. `role` is None where the data does not say who spoke."""

    content: str
    role: str | None = None

    def __reduce__(self) -> tuple[type["Turn"], tuple[object, ...]]:
        return Turn, (self.content, self.role)  # several times as quick as a dataclass's own way of being pickled


@dataclass(frozen=True, slots=True)
class Source:
    """What a reply may rest on besides the turns. Structured values are JSON in `text`."""

    kind: Literal["call", "result", "document"]
    text: str
    name: str | None = None  # of the tool, or the document's title
    after: int = 0  # how many turns of the history came before it
    failed: bool = False  # whether the log itself marks a result as an error

    @property
    def is_evidence(self) -> bool:
        """A call whose result was not logged is nothing to rest on."""
        return self.kind != "call" and (self.failed or bool(self.text.strip()))


@dataclass(frozen=True, slots=True)
class Generation:
    """What the log tells of how a reply was asked for and how it ended."""

    hit_token_limit: bool = False
    response_format: str | None = None  # as the request set it, such as "json_object"; None for plain text
    ran_on: str | None = None  # the user's next turn, as the model wrote it after its own had ended
    removed: tuple[Literal["reasoning", "template_token"], ...] = ()  # what the reader took out of the reply


@dataclass(frozen=True, slots=True)
class Example:
    """A response to score, after its history (oldest turn first).

    `conversation_id` is the unit of resampling and pairing; left empty, it becomes a hash of the history.
    `ratings` holds one number for each rater, or a single mean. `extra` carries the user's other fields.
    `system_prompt` is what the bot was told beforehand, and `sources` what it has called and read so far, oldest
    first. Neither is a turn of the history.
    """

    history: Sequence[Turn]
    response: str
    id: str | int | None = None
    system: str | None = None
    conversation_id: str = ""
    references: tuple[str, ...] = ()
    persona: tuple[str, ...] = ()
    ratings: tuple[float, ...] = ()
    extra: Mapping[str, object] = field(default_factory=dict, hash=False)
    system_prompt: str | None = None
    sources: Sequence[Source] = ()
    generation: Generation = Generation()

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
