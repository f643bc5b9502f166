"""What a rated set is, and the entry that says where one lives and how it is read."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from dialogentail.datasets.download import Check
from dialogentail.dialogue import Example, Turn

Scale = tuple[float, float]

Kind = Literal["graded", "binary", "pairs", "conversations"]
"""What people judged. The rows are `Example`s in every kind.

- ``graded``: each reply, on a scale.
- ``binary``: each reply, as 1 (good) or 0 (bad).
- ``pairs``: which of two replies is better. Rows 2i and 2i + 1 are a pair, rated 1 (preferred) and 0.
- ``conversations``: a whole conversation. Each of the bot's turns is a row, and carries the conversation's rating.
"""


@dataclass(frozen=True, slots=True)
class RatedSet:
    """Examples and what is known of their ratings. A user's file states neither a `scale` nor the `aspect` rated."""

    name: str
    examples: list[Example]
    scale: Scale | None = None
    model_labelled: bool = False
    kind: Kind = "graded"
    aspect: str | None = None

    @property
    def rates_replies(self) -> bool:
        """Whether a row's rating is of that reply alone."""
        return self.kind in ("graded", "binary")

    def sha256(self) -> str:
        """Of the rows' texts, systems, conversations and ratings as read, and so not of a file's name or format."""
        digest = hashlib.sha256()
        for row in self.examples:
            history = [(turn.role, turn.content) for turn in row.history]
            texts: list[object] = [row.system_prompt, row.persona, history, row.response, row.references]
            texts += [(source.kind, source.name, source.text) for source in row.sources]
            digest.update(json.dumps([*texts, row.system, row.conversation_id, [*map(float, row.ratings)]]).encode())
        return digest.hexdigest()

    def pairs(self) -> list[tuple[Example, Example]]:
        """The preferred and the other reply of each pair, in a set of pairs."""
        both = zip(self.examples[::2], self.examples[1::2], strict=True)
        return [(first, second) if first.rating else (second, first) for first, second in both]

    def conversations(self) -> list[list[Example]]:
        """The rows of each conversation, in order."""
        rows: dict[str, list[Example]] = {}
        for example in self.examples:
            rows.setdefault(example.conversation_id, []).append(example)
        return list(rows.values())


@dataclass(frozen=True, slots=True)
class RatedSource:
    """A named set. Report sets are never trained, fitted or chosen on.

    `aspects` holds the scale of each quality that was rated, under the file's own name for it; the first is the set's
    rating. `read` takes one of `files`, or all of them if they are read `together`; where there are several aspects,
    it also takes `aspect`. `checks` parse the downloads that have no known hash.
    """

    use: Literal["report", "fit", "paper", "demo"]
    kind: Kind
    credit: str
    terms: str
    aspects: Mapping[str, Scale]
    files: tuple[str, ...]
    read: Callable[..., Iterable[Example]]
    together: bool = False
    checks: Mapping[str, Check] = field(default_factory=dict)
    model_labelled: bool = False


def alternating_turns(texts: Sequence[str]) -> tuple[Turn, ...]:
    """The history of two speakers who are known to take strict turns, the user last."""
    return tuple(Turn(text, "user" if (len(texts) - i) % 2 else "assistant") for i, text in enumerate(texts))


def bot_turns(turns: Sequence[Turn]) -> Iterator[tuple[int, tuple[Turn, ...], str]]:
    """The place, history and text of each of the assistant's turns. An empty turn is no part of a later history."""
    for place, turn in enumerate(turns):
        if turn.role == "assistant":
            yield place, tuple(earlier for earlier in turns[:place] if earlier.content), turn.content
