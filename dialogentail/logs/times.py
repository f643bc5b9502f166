"""When a row was said. A date such as 3/4/2026 has two readings, of which the log's other dates settle one."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from dialogentail.logs.columns import Record, plain_name

TIMES = ("timestamp", "created_at", "sent_at", "start_time", "create_time", "created", "datetime", "ts", "date", "time")

_MINUTES = re.compile(r"(?<=\d):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-])(\d\d?)\2\d\d")
# dateutil would take the date that is lacking from today's.
_HAS_A_DATE = re.compile(r"\d[/.-]\d+[/.-]\d|\d[ ,-]+[A-Za-z]{3,}[ ,.-]+\d|[A-Za-z]{3}\.? +\d\d?(?:st|nd|rd|th)?\b[, ]")
_EPOCH_RANGE = (1e8, 1e10)  # in seconds: the years 1973 to 2286


class Time(NamedTuple):
    """Seconds since 1970, or any number. A date has a second reading, `if_day_first`, or shows if it is `day_first`."""

    value: float
    if_day_first: float | None = None
    day_first: bool | None = None


def time_of(record: Record) -> Time | None:
    """The time in a record, or in a row's carried fields."""
    return next(filter(None, (read_time(text) for _, text in stated_times(record))), None)


def stated_times(record: Record, fields: tuple[str, ...] = TIMES) -> list[tuple[str, str]]:
    """The name and the text of each field that may say when a row was said, best first."""
    stated = []
    for name, *others in time_columns(tuple(record), fields):
        text = "" if record[name] is None else str(record[name]).strip()
        if others and record[others[0]] is not None:
            text = f"{text} {record[others[0]]}".strip()
        if text and (":" in text or plain_name(name) != "time"):  # a bare number there may be a latency
            stated.append((name, text))
    return stated


@lru_cache(maxsize=256)
def time_columns(names: tuple[str, ...], fields: tuple[str, ...] = TIMES) -> list[tuple[str, ...]]:
    """A date goes with the time of day beside it."""
    plain = {plain_name(name): name for name in names}
    found: list[tuple[str, ...]] = [(plain[field],) for field in map(plain_name, fields) if field in plain]
    if "date" in plain and "time" in plain:
        found[-2:] = [(plain["time"],), (plain["date"], plain["time"]), (plain["date"],)]
    return found


def read_time(text: str) -> Time | None:
    """A number, or a date as programs or people write it."""
    if ":" not in text:
        with suppress(ValueError):
            return Time(number) if math.isfinite(number := float(text)) else None
    try:
        return Time(_seconds(datetime.fromisoformat(text)))
    except (ValueError, OverflowError):
        if len(text) > 80:
            return None
    # dateutil is slow, so it is asked once for each hour.
    minutes = _MINUTES.search(text)
    hour = _as_people_write(f"{text[: minutes.start()]}:00{text[minutes.end() :]}" if minutes else text)
    if not (hour and minutes):
        return hour
    past = int(minutes[1]) * 60 + float(minutes[2] or 0)
    return Time(hour.value + past, hour.if_day_first and hour.if_day_first + past, hour.day_first)


@lru_cache(maxsize=4096)
def _as_people_write(text: str) -> Time | None:
    from dateutil import parser

    if not _HAS_A_DATE.search(text):
        return None
    numbers = _DAY_AND_MONTH.search(text)
    first, second = (int(numbers[1]), int(numbers[3])) if numbers else (0, 0)
    day_first = second <= 12 if numbers and (max(first, second) > 12 or numbers[2] == ".") else None
    try:
        # Zones with a name are taken to be one zone.
        moment = parser.parse(
            text, default=datetime(2000, 1, 1), dayfirst=bool(day_first), tzinfos=lambda _, offset: offset or 0
        )
        other = _seconds(moment.replace(day=first, month=second)) if day_first is None and first != second else None
        return Time(_seconds(moment), other, day_first)
    except (ValueError, OverflowError):
        return None


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def as_moment(value: float) -> datetime | None:
    """Tools count from 1970 in seconds, or in milli-, micro- or nanoseconds."""
    for seconds in (value / 1000**power for power in range(4)):
        if _EPOCH_RANGE[0] <= seconds < _EPOCH_RANGE[1]:
            return datetime.fromtimestamp(seconds, UTC)
    return None
