"""Gathering the rows of one conversation, and putting them in order by their numbers or their dates."""

import math
import pickle
import re
import reprlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain, groupby, islice, pairwise
from operator import itemgetter
from typing import NamedTuple, TypeVar

from dialogentail.errors import InputError
from dialogentail.logs.columns import Columns, Record, plain_name
from dialogentail.logs.fields import Reading
from dialogentail.logs.layouts import TIMES
from dialogentail.logs.messages import MAX_TURNS

_HINTS = [plain_name(name) for name in ("turn_id", *TIMES)]
_MINUTES = re.compile(r"(?<=\d):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-])(\d\d?)\2\d\d")
_HAS_A_DATE = re.compile(r"\d[/.-]\d+[/.-]\d|\d[ ,-]+[A-Za-z]{3,}[ ,.-]+\d|[A-Za-z]{3}\.? +\d\d?(?:st|nd|rd|th)?\b[, ]")
_WRITE_ISO = "Write the dates as 2026-03-14 09:05, or pass --columns turn= to keep the file's order"

T = TypeVar("T")


def grouped(rows: Iterable[tuple[str | None, T]]) -> Iterator[tuple[str | None, list[T]]]:
    """The rows of each name, in the order in which the names first come. A row with no name is a group of its own."""
    rows = iter(rows)
    for first in rows:
        if first[0] is not None:
            break
        yield None, [first[1]]
    else:
        return
    # A group is only known to be whole at the end of the file, so the rows wait on disk rather than in memory.
    with closing(sqlite3.connect("", check_same_thread=False)) as spool:
        spool.execute("CREATE TABLE rows (name TEXT, row BLOB)")
        pickled = ((name, pickle.dumps(row)) for name, row in chain([first], rows))
        spool.executemany("INSERT INTO rows VALUES (?, ?)", pickled)
        spool.execute("CREATE INDEX by_name ON rows (name)")
        start = "COALESCE((SELECT MIN(rowid) FROM rows WHERE name = r.name), rowid)"
        found = spool.execute(f"SELECT {start} AS start, name, row FROM rows r ORDER BY start, rowid")
        for (_, name), group in groupby(found, key=itemgetter(0, 1)):
            yield name, [pickle.loads(row) for _, _, row in islice(group, MAX_TURNS + 1)]


class Position(NamedTuple):
    """A turn's number, or its time in seconds. `day_first` is the time if a date such as 3/4/2026 is in April."""

    value: float
    is_count: bool = False
    day_first: float | None = None


class Clock:
    """Reads when the rows of one file were said. What some rows show about the file settles the others."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._is_off = reading.layouts.chosen.get("turn") == ""
        self._day_first: set[bool] = set()  # as the dates that can be read in only one way have it
        self._backwards: set[bool] = set()  # whether one conversation's next row was earlier
        self._last: tuple[str, float] | None = None

    def position(self, record: Record, columns: Columns, conversation: str) -> Position | None:
        """Where a row stands in its conversation, if it says so."""
        if "turn" in columns:
            stated = columns.value(record, "turn")
            if not (position := self._parsed(stated)):
                raise InputError(f"the turn {reprlib.repr(stated)} is no number or date", remedy="Number every turn")
            if position.value.is_integer() and position.value <= MAX_TURNS:
                return Position(position.value, is_count=True)
        elif self._is_off or not (position := self._hinted(record)):
            return None
        if self._last and self._last[0] == conversation and self._last[1] != position.value:
            self._backwards.add(position.value < self._last[1])
        self._last = conversation, position.value
        return position

    def order(self, positions: Sequence[Position | None], lines: Sequence[int]) -> list[int]:
        """The places of a conversation's rows, oldest first."""
        known = [position for position in positions if position]
        if not known or len(known) < len(positions):
            if known:
                cause = f"the conversation at line {lines[0]} has rows with no time, so such keep the file's order"
                self._reading.note("gap", cause)
            return list(range(len(positions)))
        order = self._sorted([position.value for position in known], lines, known[0].is_count)
        if self._day_first != {False} and any(position.day_first for position in known):
            other = self._sorted([position.day_first or position.value for position in known], lines, False)
            if self._day_first == {True}:
                return other
            if other != order:
                cause = "the order of the turns depends on whether their dates start with the day or the month"
                raise InputError(cause, remedy=_WRITE_ISO, line=lines[0])
        return order

    def _sorted(self, values: list[float], lines: Sequence[int], is_count: bool) -> list[int]:
        places = list(range(len(values)))
        newest_first = values[0] > values[-1] or self._backwards == {True}
        if newest_first and not is_count and all(a >= b for a, b in pairwise(values)):
            places.sort(key=lambda place: -lines[place])  # which decides among equal times too
        return sorted(places, key=values.__getitem__)

    def _hinted(self, record: Record) -> Position | None:
        unread = None
        for names in _time_columns(tuple(record)):
            stated = " ".join(str(record[name]) for name in names if record[name] is not None).strip()
            if plain_name(names[0]) == "time" and ":" not in stated:  # a bare number may be a latency
                continue
            if position := self._parsed(stated):
                return position
            if stated and plain_name(names[0]) != "turnid":
                unread = unread or f"the {names[0]} {reprlib.repr(stated)} is no whole date"
        if unread:
            self._reading.note("time", f"{unread}, so such turns keep the file's order. {_WRITE_ISO}")
        return None

    def _parsed(self, value: object) -> Position | None:
        text = str(value)
        with suppress(ValueError):
            return Position(number) if math.isfinite(number := float(text)) else None
        with suppress(ValueError):
            return Position(_seconds(datetime.fromisoformat(text)))
        if len(text) > 80:
            return None
        # dateutil is slow, so it is asked once for each hour.
        minutes = _MINUTES.search(text)
        hour = f"{text[: minutes.start()]}:00{text[minutes.end() :]}" if minutes else text
        if not (found := _hour(hour)):
            return None
        start, other, day_first = found
        if day_first is not None:
            self._day_first.add(day_first)
        past = int(minutes[1]) * 60 + float(minutes[2] or 0) if minutes else 0
        return Position(start + past, day_first=other and other + past)


@lru_cache(maxsize=256)
def _time_columns(names: tuple[str, ...]) -> list[tuple[str, ...]]:
    """The columns that may order the rows, best first. A date goes with the time of day beside it."""
    plain = {plain_name(name): name for name in names}
    found: list[tuple[str, ...]] = [(plain[hint],) for hint in _HINTS if hint in plain]
    if "date" in plain and "time" in plain:
        found[-2:] = [(plain["time"],), (plain["date"], plain["time"]), (plain["date"],)]
    return found


@lru_cache(maxsize=4096)
def _hour(text: str) -> tuple[float, float | None, bool | None] | None:
    """A date as people write it; its other reading if it has two; and whether its day comes first, if that shows."""
    from dateutil import parser

    def read(*, dayfirst: bool) -> float:
        # Zones with a name are taken to be one zone.
        zones = lambda name, offset: offset or 0  # noqa: E731
        return _seconds(parser.parse(text, default=datetime(2000, 1, 1), dayfirst=dayfirst, tzinfos=zones))

    if not _HAS_A_DATE.search(text):
        return None
    try:
        if not (numbers := _DAY_AND_MONTH.search(text)):
            return read(dayfirst=False), None, None
        first, second = int(numbers[1]), int(numbers[3])
        if first > 12 or second > 12 or numbers[2] == ".":
            day_first = second <= 12
            return read(dayfirst=day_first), None, day_first
        return read(dayfirst=False), read(dayfirst=True) if first != second else None, None
    except (ValueError, OverflowError):
        return None


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
