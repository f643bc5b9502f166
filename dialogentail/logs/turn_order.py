"""Gathering the rows of one conversation, and putting them in order by their numbers or their dates."""

import pickle
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, groupby, islice, pairwise
from operator import itemgetter
from typing import TypeVar

from dialogentail.errors import InputError
from dialogentail.logs.columns import SYNONYMS, Columns, Record, plain_name
from dialogentail.logs.credentials import brief
from dialogentail.logs.fields import Place, Reading
from dialogentail.logs.messages import MAX_TURNS
from dialogentail.logs.times import TIMES, read_time, stated_times, time_columns

# A turn's number or its time; whether it is a count; and the time if a date such as 3/4/2026 is in April.
Position = tuple[float, bool, float | None]
T = TypeVar("T")

_HINTS = (*" ".join(SYNONYMS["turn"]).split(), "turn_id", *TIMES)
_WRITE_ISO = "Write the dates as 2026-03-14 09:05"
_BATCH, _MAX_COUNTED = 100, 20_000


def grouped(
    rows: Iterable[tuple[str | None, T]], too_long: Callable[[T], None], in_memory: bool
) -> Iterator[tuple[str | None, list[T]]]:
    """The rows of each name, in the order in which the names first come. A row with no name is a group of its own.

    A group past the limit is left out, and `too_long` gets one of its rows as soon as that is known.
    """
    rows = iter(rows)
    for first in rows:
        if first[0] is not None:
            break
        yield None, [first[1]]
    else:
        return
    refused: set[str | None] = set()
    # A group is only known to be whole at the end of the file, so the rows wait on disk rather than in memory.
    with closing(sqlite3.connect(":memory:" * in_memory, check_same_thread=False)) as spool:
        spool.execute("CREATE TABLE batches (name TEXT, batch BLOB)")
        spool.executemany("INSERT INTO batches VALUES (?, ?)", _batches(chain([first], rows), refused, too_long))
        spool.execute("CREATE INDEX by_name ON batches (name)")
        start = "COALESCE((SELECT MIN(rowid) FROM batches WHERE name = b.name), rowid)"
        found = spool.execute(f"SELECT {start} AS start, name, batch FROM batches b ORDER BY start, rowid")
        for (_, name), batches in groupby(found, key=itemgetter(0, 1)):
            if name in refused:
                continue
            group = list(islice(chain.from_iterable(pickle.loads(batch) for _, _, batch in batches), MAX_TURNS + 1))
            if len(group) > MAX_TURNS:
                too_long(group[-1])
            else:
                yield name, group


def _batches(
    rows: Iterable[tuple[str | None, T]], refused: set[str | None], too_long: Callable[[T], None]
) -> Iterator[tuple[str | None, bytes]]:
    """Neighbours of one name are stored together. Only the largest groups stay counted, to keep memory flat."""
    counts: dict[str, int] = {}
    for name, run in groupby(rows, key=itemgetter(0)):
        while batch := [row for _, row in islice(run, 1 if name is None else _BATCH)]:
            if name in refused:
                continue
            if name is not None:
                counts[name] = count = counts.get(name, 0) + len(batch)
                if count > MAX_TURNS:
                    refused.add(name)
                    too_long(batch[MAX_TURNS - count])
            yield name, pickle.dumps(batch)
        if len(counts) > _MAX_COUNTED:
            counts = dict(Counter(counts).most_common(_BATCH))


class Clock:
    """Reads when the rows of one log were said. What some rows show about the log settles the others."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._is_off = reading.layouts.chosen.get("turn") == ""
        self._day_first: set[bool] = set()  # as the dates that can be read in only one way have it
        self._backwards: set[bool] = set()  # whether one conversation's next row was earlier
        self._last: tuple[str, float] | None = None

    def is_in(self, record: Record) -> bool:
        """Whether a record has a field for its time, filled or not."""
        return not self._is_off and bool(time_columns(tuple(record), _HINTS))

    def position(self, record: Record, columns: Columns, conversation: str, *, is_turn: bool = True) -> Position | None:
        """Where a row stands in its conversation, if it says so. A tool's row need not."""
        if "turn" in columns:
            stated = columns.value(record, "turn")
            if not (time := read_time(str(stated))):
                if not is_turn:
                    return None
                raise InputError(f"the turn {brief(stated)} is no number or date", remedy="Number every turn")
            if time.value.is_integer() and time.value <= MAX_TURNS:
                return time.value, True, None
        else:
            time, unread = None, ""
            for name, text in () if self._is_off else stated_times(record, _HINTS):
                if time := read_time(text):
                    break
                if plain_name(name) not in ("turnid", "turn"):
                    unread = unread or f"the {name} {brief(text)} is no whole date"
            if not time:
                if unread:
                    self._reading.note("time", f"{unread}, so such turns stay beside their neighbours. {_WRITE_ISO}")
                return None
        if time.day_first is not None:
            self._day_first.add(time.day_first)
        if self._last and self._last[0] == conversation and self._last[1] != time.value:
            self._backwards.add(time.value < self._last[1])
        self._last = conversation, time.value
        return time.value, False, time.if_day_first

    def order(
        self, positions: Sequence[Position | None], places: Sequence[Place], are_turns: Sequence[bool] = ()
    ) -> list[int]:
        """The indices of a conversation's rows, oldest first. Rows that are no turns may go without a time."""
        known = [position for position in positions if position]
        if len(known) == len(positions) and all(a[0] < b[0] and not (a[2] or b[2]) for a, b in pairwise(known)):
            return list(range(len(positions)))  # as in most logs
        if not known:
            is_backwards = self._backwards == {True} and not self._is_off
            return _backwards(places) if is_backwards else list(range(len(positions)))
        has_gaps = len(known) < len(positions) and any(
            not position and (not are_turns or are_turns[index]) for index, position in enumerate(positions)
        )
        readings = []
        if self._day_first != {True} or not any(other for _, _, other in known):
            readings.append([position and position[0] for position in positions])
        if self._day_first != {False} and any(other for _, _, other in known):
            readings.append([position and (position[2] or position[0]) for position in positions])
        orders = [self._sorted(values, places, known[0][1], has_gaps) for values in readings]
        if orders[0] != orders[-1]:
            cause = "the order of the turns depends on whether their dates start with the day or the month"
            raise places[0].error(cause, _WRITE_ISO)
        return orders[0]

    def _sorted(self, values: list[float | None], places: Sequence[Place], is_count: bool, has_gaps: bool) -> list[int]:
        known = [value for value in values if value is not None]
        rises, falls = known == sorted(known), not is_count and all(a >= b for a, b in pairwise(known))
        newest_first = falls and (not rises or self._backwards == {True})
        if has_gaps and not (rises or falls):
            raise places[values.index(None)].error(
                "the row has no time, and its conversation is out of order", "Fill it in"
            )
        if has_gaps and rises and falls and len(self._backwards) != 1:
            cause = (
                f"the conversation at line {places[0].line} has too few times to tell its order, so it keeps the file's"
            )
            self._reading.note("gap", cause)
        indices = _backwards(places) if newest_first else list(range(len(values)))  # which decides among equal times
        if rises or falls:
            return indices
        filled, last = [], known[0]
        for value in values:  # a tool's row with no time follows the row above it
            filled.append(last := last if value is None else value)
        return sorted(indices, key=filled.__getitem__)


def _backwards(places: Sequence[Place]) -> list[int]:
    """The rows from the last to the first. The question and the answer of one row stay in their order."""
    runs = [list(run) for _, run in groupby(range(len(places)), key=places.__getitem__)]
    return [index for run in reversed(runs) for index in run]
