"""The dates and times of a reply's evidence, and those that follow from them."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from itertools import chain, product
from typing import NamedTuple

from dialogentail.models.checker.evidence import Evidence, Index, per_index
from dialogentail.models.checker.sentences import MAX_CHARACTERS
from dialogentail.models.checker.values import Day, Number, values_in

DAYS_IN = {"day": 1, "days": 1, "night": 1, "nights": 1, "business": 1, "week": 7, "weeks": 7, "días": 1, "天": 1}

_LEAP_YEAR = 2024
_MOST_SHIFTS = 40
_UNIX_TIMES = (1e9, 2.2e9)
_NEXT_DAY = re.compile(
    r"\b(?:tomorrow|yesterday|(?:next|following|previous|one|a) day|day (?:after|before)|mañana|demain|morgen|завтра)\b"
    r"|[明昨]天|:\d\d ?\+1\b",
    re.I,
)
_THIS_WEEK = re.compile(r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|week(?:end)?|after tomorrow)\b|后天|周", re.I)
_TODAY = re.compile(r"\b(?:today|tonight|hoy|heute|aujourd|сегодня)\b|今天", re.I)
_ZONE = re.compile(r"\d(?:Z|[-+]\d\d:\d\d)\b|\b(?:UTC|GMT)\b")
_BARE_DAY = re.compile(r"(?<![\d/.-])(\d\d?)[/.-](\d\d?)(?![\d/])|\b(\d\d?)(?:st|nd|rd|th)\b")


class _Mentions(NamedTuple):
    """What one text says of time."""

    days: set[Day]
    bare_days: set[tuple[int | None, int]]  # 5/20 either way round, and "the 20th"
    shifts: set[int]  # in days
    times: set[int]
    names_today: bool
    names_a_zone: bool


class Calendar:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence

    def has_date(self, readings: Sequence[Day]) -> bool:
        for year, month, day in readings:
            if self._has_day(year, month, day):
                return True
            bare = {(month, day), (None, day)}
            if (month, day) not in self._years and any(bare & each.bare_days for each in self._mentions):
                return True
        return False

    def may_follow(self, readings: Sequence[Day]) -> bool:
        """Whether it is a known date moved by a known number of days, or may be counted from an unknown today."""
        if not self._years:
            return not self._evidence.is_at_hand or any(each.shifts or each.names_today for each in self._spoken)
        for (year, month, day), shift, sign in product(readings, self._shifts, (1, -1)):
            with suppress(ValueError, OverflowError):
                start = date(year or _LEAP_YEAR, month, day) + timedelta(sign * shift)
                if self._has_day(year and start.year, start.month, start.day):
                    return True
        return False

    def has_time(self, readings: Sequence[int]) -> bool:
        if any(not each.times.isdisjoint(readings) for each in self._mentions):
            return True
        hour, minute = divmod(readings[0], 60)
        if any(each.names_a_zone for each in self._mentions):
            return any(time % 30 == minute % 30 for each in self._mentions for time in each.times)
        # People say "at 7", "half past 7" and "a quarter to 8".
        hours = {each for step in range(1 + (minute == 45)) for each in (hour + step, (hour + step - 1) % 12 + 1)}
        return minute % 15 == 0 and any(not hours.isdisjoint(index.numbers) for index in self._evidence.turns)

    def has_part(self, number: float) -> bool:
        """Whether it is the day or the year of a date."""
        return any(number == day or number in years for (_, day), years in self._years.items())

    @cached_property
    def has_clock(self) -> bool:
        return self._evidence.is_at_hand and any(index.values.times for index in self._evidence.given)

    def _has_day(self, year: int | None, month: int, day: int) -> bool:
        years = self._years.get((month, day), set())
        return bool(years) and (year is None or year in years or None in years)

    @cached_property
    def _mentions(self) -> list[_Mentions]:
        return list(map(_mentions, self._evidence.everything))

    @cached_property
    def _spoken(self) -> list[_Mentions]:
        """Those of the texts that the reply may count days from."""
        evidence = self._evidence
        return list(map(_mentions, (*evidence.recent, *evidence.given[::-1], *evidence.prompts)))

    @cached_property
    def _shifts(self) -> list[int]:
        """A weekday in the reply itself is none: it only goes with its date."""
        reply = self._evidence.example.response[:MAX_CHARACTERS]
        own = _day_counts(values_in(reply).numbers) | ({1} if _NEXT_DAY.search(reply) else set())
        return list(dict.fromkeys(chain(sorted(own), *(sorted(each.shifts) for each in self._spoken))))[:_MOST_SHIFTS]

    @cached_property
    def _years(self) -> dict[tuple[int, int], set[int | None]]:
        years = defaultdict(set)
        for year, month, day in chain(*(each.days for each in self._mentions)):
            years[month, day].add(year)
        return dict(years)


@per_index
def _mentions(index: Index) -> _Mentions:
    text = index.readable
    shifts = _day_counts(index.values.numbers)
    for field in index.fields:
        if re.search("days|nights", "".join(field.keys[-1:]), re.I) and re.fullmatch(r"\d{1,3}", field.value):
            shifts.add(int(field.value))
    shifts.update(range(1, 8) if _THIS_WEEK.search(text) else [1] if _NEXT_DAY.search(text) else [])
    bare_days: set[tuple[int | None, int]] = set()
    for first, second, day in () if index.fields else _BARE_DAY.findall(text):
        bare_days |= {(None, int(day))} if day else {(int(first), int(second)), (int(second), int(first))}
    days, times = {*chain(*index.values.dates), *_unix_days(index)}, set(chain(*index.values.times))
    return _Mentions(days, bare_days, shifts, times, bool(_TODAY.search(text)), bool(_ZONE.search(text)))


def _day_counts(numbers: Sequence[Number]) -> set[int]:
    return {round(number.value) * DAYS_IN[number.unit] for number in numbers if number.unit in DAYS_IN}


def _unix_days(index: Index) -> Iterator[Day]:
    """The days that numbers may be as seconds or milliseconds, anywhere on earth."""
    for scale in (1, 1000):
        first, last = (bisect_left(index.numbers, limit * scale) for limit in _UNIX_TIMES)
        for number, hours in product(index.numbers[first:last], (-12, 12)):
            moment = datetime.fromtimestamp(number / scale, UTC) + timedelta(hours=hours)
            yield moment.year, moment.month, moment.day
