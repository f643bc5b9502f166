"""Looks each value of a reply up in its evidence. One that is not there may still follow from those that are.

Among whole numbers nearly anything is some sum, so those follow only from the amounts under discussion. A chance match
to the cent is rare, so an amount with cents may follow from any recent ones.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cached_property, lru_cache
from itertools import chain, combinations, product
from typing import NamedTuple

from dialogentail.models.checker.claims import Claim
from dialogentail.models.checker.evidence import Evidence, Field, Index, stem, words_of
from dialogentail.models.checker.values import Day, Number, Reading, values_in

_RECENT_TURNS = 4
_MOST_DISCUSSED, _MOST_RECENT, _MOST_COUNTED = 10, 50, 12
_MOST_DERIVED = 60  # numbers of one reply. Those after them are doubted, and no more.
_HEDGE = 0.15
_YEARS = range(1500, 2100)
_TIMESTAMPS = (1e9, 2.2e9)

_MONEY_KEY = re.compile(r"price|amount|cost|total|fee|fare|balance|tax|discount|refund|charge|rent|paid|tip|ship", re.I)
_RELATIVE_DAY = re.compile(
    r"\b(?:today|tonight|tomorrow|yesterday|(?:mon|tues|wednes|thurs|fri|satur|sun)day|week(?:end)?|(?:next|following"
    r"|previous|one|a) day|day (?:after|before)|mañana|hoy|demain|morgen|heute|завтра)\b|[今明后昨]天",
    re.I,
)
_DAYS = {"day": 1, "days": 1, "night": 1, "nights": 1, "business": 1, "week": 7, "weeks": 7, "días": 1, "天": 1}
_DURATIONS = {"hour", "hours", "h", "hr", "hrs", "minute", "minutes", "min", "mins", "years", "months", *_DAYS}
_ZONE = re.compile(r"\d(?:Z|[-+]\d\d:\d\d)\b|\b(?:UTC|GMT)\b")
_CAPITALS = r"[A-Z][a-zà-ÿ]+(?:[A-Z][a-z]+)?"
_NAME = re.compile(
    rf"\b(?:Dr|Mr|Mrs|Ms|Prof|Sra?|Herr|Frau|Mme)\.? ({_CAPITALS}(?: {_CAPITALS})?)"
    rf"|\b(?:is|was|by|with|named|called|and|for|under) ({_CAPITALS}(?: {_CAPITALS})+)\b(?! ?[(:])"
)


class Lookup(NamedTuple):
    """How many of a claim's values are nowhere, and for how many of those that is surely a fault."""

    missing: int = 0
    wrong: int = 0


def look_up(claims: Sequence[Claim], evidence: Evidence) -> list[Lookup]:
    known = _Known(evidence)
    missing_numbers = known.missing_numbers([number for claim in claims for number in claim.values.numbers])
    lookups = []
    for claim in claims:
        values = claim.values
        sure = [
            missing_numbers[each] and known.is_definite(each, claim)
            for each in values.numbers
            if each in missing_numbers
        ]
        sure += [not known.may_follow(days, claims) for days in values.dates if not known.has_date(days)]
        sure += [known.has_clock for minutes in values.times if not known.has_time(minutes)]
        sure += [True for each in values.ids if not known.has_id(each)]
        sure += [True for name in _NAME.findall(claim.states) if known.lacks_name("".join(name))]
        lookups.append(Lookup(len(sure), sum(sure)))
    return lookups


class _Known:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._indexes = evidence, evidence.everything[::-1]
        self._recent = evidence.turns[-_RECENT_TURNS:][::-1]
        example = evidence.example
        # Once the talk has moved on from a tool's answer, a figure or a name may be the bot's own knowledge.
        self._answers_from_sources = any(
            source.kind == "document" or source.after >= len(example.history) for source in example.sources
        )

    def missing_numbers(self, numbers: Sequence[Number]) -> dict[Number, bool]:
        """Those that are not there and do not follow, each with whether it was tried. What follows may be built on."""
        distinct = list(dict.fromkeys(numbers))
        missing = [number for number in distinct if not self._has_number(number)]
        missing, untried = missing[:_MOST_DERIVED], missing[_MOST_DERIVED:]
        for _ in range(3):
            if (
                left := [each for each in missing if not self._follows(each, _around(each, numbers, missing))]
            ) == missing:
                break
            missing = left
        return dict.fromkeys(missing, True) | dict.fromkeys(untried, False)

    def is_definite(self, number: Number, claim: Claim) -> bool:
        """Whether the sources ought to have it. Counts, durations and converted measures are worked out unseen."""
        if number.kind == "amount":
            return number.value > 0
        if not (self._answers_from_sources and claim.states) or number.hedged:
            return False
        if number.written.isdecimal() and (len(number.written) >= 4 and number.value % 100):
            return True  # a year, or an id
        if number.kind == "percent":
            return number.value != 100
        if number.unit in _DURATIONS and any(
            index.fields and (index.values.dates or index.values.times) for index in self._indexes
        ):
            return False
        if number.unit in ("minutes", "seconds") and "hour" in claim.text:
            return False
        units = set(chain(*(_units(index) for index in self._evidence.given)))
        return stem(number.unit) in units and (
            number.value > _MOST_COUNTED or number.unit in _DURATIONS or number.value % 1 > 0
        )

    def has_id(self, folded: str) -> bool:
        return any(folded in index.folded for index in self._indexes)

    def lacks_name(self, name: str) -> bool:
        words = words_of(name)
        if not self._answers_from_sources or any(word in index.places for word in words for index in self._indexes):
            return False
        initials = re.compile(rf"\b{''.join(word[0] for word in name.split())}[A-Z]?\b")
        return bool(words) and not any(initials.search(index.text) for index in self._indexes)

    def has_date(self, days: Sequence[Day]) -> bool:
        for year, month, day in days:
            if self._is_known_day(year, month, day):
                return True
            written = re.compile(
                rf"(?<![\d/.])(?:0?{month}[/-]0?{day}|0?{day}[/.]0?{month})(?![\d/])|\b{day}(?:st|nd|rd|th)\b"
            )
            if (month, day) not in self._dates and any(
                written.search(index.text) for index in self._indexes if not index.fields
            ):
                return True
        return False

    def may_follow(self, days: Sequence[Day], claims: Sequence[Claim]) -> bool:
        """Whether it is a known date moved by a known number of days, or by a word such as "tomorrow"."""
        numbers = [*chain(*(each.values.numbers for each in (*claims, *self._indexes)))]
        shifts = {round(number.value) * _DAYS[number.unit] for number in numbers if number.unit in _DAYS}
        shifts |= {
            int(field.value)
            for index in self._indexes
            for field in index.fields
            if _counts_days(field.keys, field.value)
        }
        texts = [*(claim.text for claim in claims), *(index.text for index in (*self._recent, *self._evidence.given))]
        if any(map(_RELATIVE_DAY.search, texts[: len(claims) + len(self._recent)])):
            shifts |= set(range(1, 8))
        if not self._dates:
            return not self._answers_from_sources or bool(shifts) or any(map(_RELATIVE_DAY.search, texts))
        if any("+1" in index.text for index in self._evidence.given):  # a timetable's next day
            shifts.add(1)
        for (year, month, day), shift, sign in product(days, shifts, (1, -1)):
            with suppress(ValueError, OverflowError):
                start = date(year or 2024, month, day) + timedelta(sign * shift)
                if shift and self._is_known_day(year and start.year, start.month, start.day):
                    return True
        return False

    def has_time(self, minutes: Sequence[int]) -> bool:
        if not self._times.isdisjoint(minutes):
            return True
        hour, minute = divmod(minutes[0], 60)
        if any(_ZONE.search(index.text) for index in self._indexes):
            return any(each % 30 == minute % 30 for each in self._times)
        # People say "at 7", "half past 7" and "a quarter to 8".
        hours = {each for step in range(1 + (minute == 45)) for each in (hour + step, (hour + step - 1) % 12 + 1)}
        return minute % 15 == 0 and any(not hours.isdisjoint(index.numbers) for index in self._evidence.turns)

    @cached_property
    def has_clock(self) -> bool:
        return self._answers_from_sources and any(index.values.times for index in self._evidence.given)

    @cached_property
    def _times(self) -> set[int]:
        return {minute for index in self._indexes for minutes in index.values.times for minute in minutes}

    @cached_property
    def _dates(self) -> dict[tuple[int, int], set[int | None]]:
        dates = defaultdict(set)
        for index in self._indexes:
            for year, month, day in chain(*index.values.dates, _timestamps(index)):
                dates[month, day].add(year)
        return dict(dates)

    def _is_known_day(self, year: int | None, month: int, day: int) -> bool:
        years = self._dates.get((month, day), set())
        return bool(years) and (year is None or year in years or None in years)

    def _has_number(self, number: Number) -> bool:
        # A payment service counts in cents, and a rate is often a fraction.
        scales = {"amount": (1, 100), "percent": (1, 0.01), "plain": (1,)}[number.kind]
        for (value, step), scale in product(number.readings, scales):
            margin = max(step / 2, value * _HEDGE * number.hedged) if scale <= 1 else step / 1000
            indexes = (
                self._indexes if scale <= 1 or step < 1 else [each for each in self._indexes if _is_in_cents(each)]
            )
            if any(_within(index.numbers, value * scale, margin * scale) for index in indexes):
                return True
        if number.kind == "amount":
            return False
        if number.written.isdecimal() and len(number.written) >= 4 and number.value not in _YEARS:
            return self.has_id(number.written)  # the end of a card's number, or a part of a telephone's
        if number.parts and all(
            any(_within(index.numbers, part, 0) for index in self._indexes) for part in number.parts
        ):
            return " " in number.written
        in_dates = {part for (_, day), years in self._dates.items() for part in (day, *years)}
        return number.value in in_dates or (len(number.written) == 4 and self.has_id(number.written))

    def _follows(self, number: Number, stated: Sequence[Number]) -> bool:
        value, step = number.readings[0]
        margin = max(step / 2, value * 0.02 * number.hedged) + 1e-9
        said = [*stated, *chain(*(index.values.numbers[::-1] for index in self._recent))]
        if number.kind == "amount":
            results = self._amounts_that_follow(Reading(value, step), stated, said)
        else:
            operands = _first((each.value for each in said if each.kind != "percent" or number.kind == "percent"), 6)
            results = chain(
                _sums_and_differences(operands), (a * b for a, b in combinations(operands, 2)), self._totals
            )
            if number.kind == "percent":
                ratios = [100 * a / b for a, b in product(operands, operands) if a != b]
                results = chain(results, ratios, (abs(100 - each) for each in (*ratios, *operands)))
        return any(abs(result - value) <= margin for result in results)

    def _amounts_that_follow(
        self, amount: Reading, stated: Sequence[Number], said: Sequence[Number]
    ) -> Iterator[float]:
        latest = [_amounts(index) for index in self._evidence.sources[::-1]]
        own = [each.value for each in stated if each.kind == "amount"]
        spoken = _first((each.value for each in said if each.kind == "amount"), _MOST_DISCUSSED)
        looked_up = _first(chain(*(each for each in latest[:4] if len(each) <= _MOST_DISCUSSED)), _MOST_DISCUSSED)
        fees = _first(chain(*map(_amounts, self._evidence.prompts)), 4)
        discussed = _first([*spoken, *looked_up, *fees, *self._totals[:4]], 3 * _MOST_DISCUSSED)
        factors = [
            *said,
            *chain(*(index.values.numbers for index in self._evidence.given[-1:] if len(index.numbers) <= 20)),
        ]
        counts = _first(
            chain(
                (each.value for each in factors if each.kind == "plain" and (each.value % 1 or 1 < each.value <= 60)),
                (each for index in self._recent for each in index.numbers if 1 < each <= _MOST_COUNTED),
                *(_counts(index) for index in self._evidence.given[::-1][:3]),
            ),
            5,
        )
        percents = [
            *factors,
            *chain(*(index.values.numbers for index in (*self._evidence.given[::-1], *self._evidence.prompts))),
        ]
        rates = _first((each.value / 100 for each in percents if each.kind == "percent"), 4)

        yield from self._totals
        yield from _sums_and_differences(discussed if amount.step < 1 else spoken)
        yield from (abs(a + sign * b) for a in spoken[:4] for b in discussed for sign in (1, -1))
        yield from _sums_and_differences(looked_up)
        yield from (sum(own[start:end]) for start in range(len(own[:40])) for end in range(start + 2, start + 9))
        for a, count in product([*discussed, *_sums_and_differences(spoken[:4])], counts):
            yield a * count
        yield from (a / count for a in spoken for count in counts)
        yield from (a * factor for a, rate in product(discussed, rates) for factor in (rate, 1 + rate, 1 - rate))
        if amount.value % 1:
            yield from _sums_and_differences(_first(chain(spoken, *latest), _MOST_RECENT))
            yield from _sums_and_differences([*spoken[:6], *map(sum, combinations(spoken[:6], 2))])
            yield from (sum(three) for three in combinations(_first([*spoken, *looked_up], _MOST_DISCUSSED), 3))

    @cached_property
    def _totals(self) -> list[float]:
        """The sum of each short column of numbers, the latest source's first."""
        return _first(chain(*map(_column_sums, self._evidence.sources[::-1])), 2 * _MOST_RECENT)


def _around(number: Number, numbers: Sequence[Number], missing: Sequence[Number]) -> list[Number]:
    """The sound numbers of a reply: those before `number` from the nearest back, and then those after it."""
    place = numbers.index(number)
    nearby = [*numbers[:place][::-1][:_MOST_RECENT], *numbers[place + 1 :][:_MOST_RECENT]]
    return [each for each in nearby if each not in missing]


def _within(numbers: Sequence[float], value: float, margin: float) -> bool:
    place = bisect_left(numbers, value - margin - 1e-9)
    return place < len(numbers) and numbers[place] <= value + margin + 1e-9


def _first(numbers: Iterable[float], count: int) -> list[float]:
    return list(dict.fromkeys(filter(None, numbers)))[:count]


def _sums_and_differences(numbers: Sequence[float]) -> Iterator[float]:
    for a, b in combinations(numbers, 2):
        yield from (a + b, abs(a - b))


def _counts_days(keys: Sequence[str], value: str) -> bool:
    return len(value) < 4 and value.isdecimal() and bool(re.search("days|nights", "".join(keys[-1:]), re.I))


def _is_in_cents(index: Index) -> bool:
    return any(re.search("cents|minor|currency", "".join(field.keys[-1:]), re.I) for field in index.fields)


@lru_cache(2**8)
def _numeric_fields(index: Index) -> list[tuple[Field, Number]]:
    """Each field that holds a number and little else."""
    found = ((field, values_in(field.value)) for field in index.fields if len(field.value) <= 20)
    return [(field, values.numbers[0]) for field, values in found if len(values) == len(values.numbers) == 1]


@lru_cache(2**8)
def _amounts(index: Index) -> list[float]:
    if not index.fields:
        numbers = index.values.numbers
        # A calculator answers with a bare number.
        return [each.value for each in numbers if each.kind == "amount" or each.written == index.text.strip("- \n")]
    return [number.value for field, number in _numeric_fields(index) if number.value % 1 or _is_money(field, number)]


@lru_cache(2**8)
def _column_sums(index: Index) -> list[float]:
    """Also of price times quantity, and of the fields of one kind in a mapping from ids."""
    columns: dict[object, list[float]] = defaultdict(list)
    records: dict[int, dict[str, float]] = defaultdict(dict)
    for field, number in _numeric_fields(index):
        if re.search("quantity|qty", "".join(field.keys[-1:]), re.I):
            records[field.record]["quantity"] = number.value
        elif _is_money(field, number):
            columns[field.group, re.sub(r"\d+", "", " ".join(field.keys))].append(number.value)
            records[field.record].setdefault("price", number.value)
    bill = sum(each["price"] * each["quantity"] for each in records.values() if len(each) == 2)
    return [bill, *(sum(column) for column in columns.values() if 1 < len(column) <= _MOST_COUNTED)]


def _is_money(field: Field, number: Number) -> bool:
    return number.kind == "amount" or bool(_MONEY_KEY.search(" ".join(field.keys[-2:])))


def _counts(index: Index) -> list[float]:
    """How many items each short list has, such as that of the passengers."""
    records = defaultdict(set)
    for field in index.fields:
        records[field.keys].add(field.record)
    return [len(each) for each in records.values() if 1 < len(each) <= _MOST_COUNTED]


@lru_cache(2**8)
def _units(index: Index) -> set[str]:
    """What the text's numbers measure: the word after each, or its key."""
    keys = (word for field, _ in _numeric_fields(index) for word in words_of(" ".join(field.keys[-1:])))
    return {*keys, *chain(*(words_of(number.unit) for number in index.values.numbers))}


def _timestamps(index: Index) -> Iterator[Day]:
    """The days that Unix times may be, in seconds or milliseconds, anywhere on earth."""
    for scale in (1, 1000):
        first, last = (bisect_left(index.numbers, limit * scale) for limit in _TIMESTAMPS)
        for number, hours in product(index.numbers[first:last], (-12, 12)):
            moment = datetime.fromtimestamp(number / scale, UTC) + timedelta(hours=hours)
            yield moment.year, moment.month, moment.day
