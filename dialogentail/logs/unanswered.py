"""A conversation that ends on the user's turn has no row for that turn, so the rows around it keep the record.

A score file thus tells a gate all that its log would. Rows get these columns only where there is something to tell.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any, NamedTuple

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.io.score_cells import (
    ENDS_IN_CALL,
    NEVER_REPLIED,
    ONLY_CALLED,
    UNANSWERED_TURN,
    UNANSWERED_WORDS,
    to_json,
)
from dialogentail.logs.fields import Unanswered


class Ending(NamedTuple):
    """The user's last turn, which got no reply. Score files of format 1 do not hold its `words`."""

    words: str
    in_call: bool  # whether the bot went on to call a tool

    @classmethod
    def of(cls, example: Example) -> "Ending | None":
        extra = example.extra
        if extra.get(UNANSWERED_TURN) is None:
            return None
        return cls(str(extra.get(UNANSWERED_WORDS) or ""), bool(turn_number(extra.get(ENDS_IN_CALL))))


def with_unanswered(examples: Iterable[Example], unanswered: list[Unanswered]) -> Iterator[Example]:
    """Move the entries of `unanswered` onto the examples, as the reader of `examples` adds them.

    An `Ending` goes on a reply of the conversation itself. Those with no reply at all are counted by system on a
    neighbour, where "" stands for the neighbour's system: many logs name it only in the replies.
    """
    open_ends: dict[tuple[str | None, str], Unanswered] = {}
    # The reader tells how a conversation ended only when it is asked for what follows.
    for example, _ in pairwise(chain(examples, [None])):
        assert example is not None
        if unanswered or open_ends:
            open_ends |= {(end.system, end.conversation_id): end for end in unanswered if not end.never_replied}
            marks: dict[str, object] = {}
            if end := open_ends.pop((example.system, example.conversation_id), None):
                marks = {
                    UNANSWERED_TURN: end.turn,
                    UNANSWERED_WORDS: end.words,
                    ENDS_IN_CALL: int(end.in_call),
                }
            for column, in_call in ((NEVER_REPLIED, False), (ONLY_CALLED, True)):
                if systems := [end.system for end in unanswered if end.never_replied and end.in_call == in_call]:
                    marks[column] = to_json(Counter("" if s == example.system else s or "" for s in systems))
            unanswered.clear()
            if marks:
                example = replace(example, extra={**example.extra, **marks})
        yield example


def counts_on(example: Example, column: str) -> Counter[str | None]:
    """By system, the conversations with no reply that `example` keeps the count of in `column`."""
    counts: Counter[str | None] = Counter()
    cell: Any = example.extra.get(column)
    if not cell:
        return counts
    with suppress(ValueError, TypeError, AttributeError):
        for system, count in (json.loads(cell) if isinstance(cell, str) else cell).items():
            counts[system or example.system] += int(count)
        return counts
    raise InputError(f"the {column} {cell!r} is damaged", remedy="Score the log again")


def turn_number(cell: object) -> int | None:
    """The number of a turn, as a log, a CSV file or a column with gaps spells it."""
    text = str(cell).removesuffix(".0")
    return int(text) if text.isdecimal() and len(text) < 10 else None
