"""A conversation that ends on the user's turn has no row for that turn, so the rows around it keep the record.

A score file thus tells a gate all that its log would. Rows get these columns only where there is something to tell.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.io.score_cells import NEVER_REPLIED, UNANSWERED_TURN, to_json
from dialogentail.logs.fields import Unanswered


def with_unanswered(examples: Iterable[Example], unanswered: list[Unanswered]) -> Iterator[Example]:
    """Move the entries of `unanswered` onto the examples, as the reader of `examples` adds them.

    `UNANSWERED_TURN` goes on a reply of the conversation itself. Those with no reply at all are counted by system in
    `NEVER_REPLIED` of a neighbour, where "" stands for the neighbour's system: many logs name it only in the replies.
    """
    open_ends: dict[tuple[str | None, str], int] = {}
    # The reader tells how a conversation ended only when it is asked for what follows.
    for example, _ in pairwise(chain(examples, [None])):
        assert example is not None
        if unanswered or open_ends:
            open_ends |= {(end.system, end.conversation_id): end.turn for end in unanswered if not end.never_replied}
            systems = [end.system for end in unanswered if end.never_replied]
            unanswered.clear()
            marks: dict[str, object] = {}
            if (turn := open_ends.pop((example.system, example.conversation_id), None)) is not None:
                marks[UNANSWERED_TURN] = turn
            if systems:
                marks[NEVER_REPLIED] = to_json(Counter("" if s == example.system else s or "" for s in systems))
            example = replace(example, extra={**example.extra, **marks})
        yield example


def never_replied(row: Mapping[str, Any]) -> Counter[str | None]:
    """By system, the conversations with no reply that `row` keeps the count of."""
    counts: Counter[str | None] = Counter()
    if not (cell := row.get(NEVER_REPLIED)):
        return counts
    with suppress(ValueError, TypeError, AttributeError):
        for system, count in (json.loads(cell) if isinstance(cell, str) else cell).items():
            counts[system or row.get("system")] += int(count)
        return counts
    raise InputError(f"the {NEVER_REPLIED} {cell!r} is damaged", remedy="Score the log again")


def turn_number(cell: object) -> int | None:
    """The number of a turn, as a log, a CSV file or a column with gaps spells it."""
    text = str(cell).removesuffix(".0")
    return int(text) if text.isdecimal() and len(text) < 10 else None
