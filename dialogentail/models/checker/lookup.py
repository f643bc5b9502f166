"""Looks each value of a reply up in its evidence, and tells for which of the missing ones that is surely a fault."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from dialogentail.models.checker.arithmetic import MOST_COUNTED, Arithmetic
from dialogentail.models.checker.claims import Claim
from dialogentail.models.checker.dates import DAYS_IN, Calendar
from dialogentail.models.checker.evidence import Evidence, Index, per_index, stem, words_of
from dialogentail.models.checker.values import Number

_MOST_DERIVED = 60  # numbers of one reply. Those after them are doubted, and no more.
_NEARBY, _STEPS = 40, 3  # of a reply's own numbers: how many on each side may be built on, and how many times over
_HEDGE = 0.15
_DURATIONS = {"hour", "hours", "h", "hr", "hrs", "minute", "minutes", "min", "mins", "years", "months", *DAYS_IN}
_CAPITALS = r"[A-Z][a-zà-ÿ]+(?:[A-Z][a-z]+)?"
_NAME = re.compile(
    rf"\b(?:Dr|Mr|Mrs|Ms|Prof|Sra?|Herr|Frau|Mme)\.? ({_CAPITALS}(?: {_CAPITALS})?)"
    rf"|\b(?:is|was|by|with|named|called|(and|for|under)) ({_CAPITALS}(?: {_CAPITALS})+)\b(?! ?[(:])"
)


class Lookup(NamedTuple):
    """How many of a claim's values are nowhere, and for how many of those that is surely a fault."""

    missing: int = 0
    wrong: int = 0


class _Figures(NamedTuple):
    """What one text tells of its numbers and names."""

    units: set[str]  # the word after each number
    keys: set[str]  # the words of the keys that hold numbers
    is_in_cents: bool
    initials: set[str]  # the first two and three letters of each word in capitals


def look_up(claims: Sequence[Claim], evidence: Evidence) -> list[Lookup]:
    known = _Known(evidence, [number for claim in claims for number in claim.values.numbers])
    missing = (list(known.missing_values(claim)) for claim in claims)
    return [Lookup(len(each), sum(each)) for each in missing]


class _Known:
    def __init__(self, evidence: Evidence, numbers: Sequence[Number]) -> None:
        """`numbers` are the whole reply's, since a total may follow from those of other sentences."""
        self._evidence, self._indexes, self._calendar = evidence, evidence.everything[::-1], Calendar(evidence)
        absent = [number for number in dict.fromkeys(numbers) if not self._has_number(number)]
        self._missing, self._untried = set(absent), set(absent[_MOST_DERIVED:])
        arithmetic = Arithmetic(evidence)
        for _ in range(_STEPS):
            tried = [number for number in absent[:_MOST_DERIVED] if number in self._missing]
            if not (derived := {each for each in tried if arithmetic.follows(each, self._around(each, numbers))}):
                break
            self._missing -= derived

    def missing_values(self, claim: Claim) -> Iterator[bool]:
        """For each, whether that is surely a fault."""
        values, calendar = claim.values, self._calendar
        yield from (self._is_definite(number, claim) for number in values.numbers if number in self._missing)
        yield from (not calendar.may_follow(days) for days in values.dates if not calendar.has_date(days))
        yield from (calendar.has_clock for minutes in values.times if not calendar.has_time(minutes))
        yield from (True for each in values.ids if not self._has_id(each))
        for titled, vague, name in _NAME.findall(claim.states):
            if self._lacks_name(titled or name):
                yield not vague  # "Under Account Settings" names nobody.

    def _around(self, number: Number, numbers: Sequence[Number]) -> list[Number]:
        """The sound numbers before `number`, from the nearest back, and then those after it."""
        place = numbers.index(number)
        nearby = [*numbers[:place][::-1][:_NEARBY], *numbers[place + 1 :][:_NEARBY]]
        return [each for each in nearby if each not in self._missing]

    def _has_number(self, number: Number) -> bool:
        for (value, step), index in product(number.readings, self._indexes):
            margin = max(step / 2, value * _HEDGE * number.hedged)
            if _within(index, value, margin) or (
                number.kind == "percent" and _within(index, value / 100, margin / 100)
            ):
                return True
            # A payment service counts in cents.
            if (
                number.kind == "amount"
                and _within(index, value * 100, 1e-6)
                and (step < 1 or _figures(index).is_in_cents)
            ):
                return True
        if number.kind == "amount":
            return False
        if " " in number.written and all(
            any(_within(index, part, 0) for index in self._indexes) for part in number.parts
        ):
            return True
        # It may be the end of a card's number, or a part of a telephone's.
        is_long = number.written.isdecimal() and len(number.written) >= 4
        return self._calendar.has_part(number.value) or (is_long and self._has_id(number.written))

    def _is_definite(self, number: Number, claim: Claim) -> bool:
        """Whether the sources ought to have it. Counts, durations and converted measures are worked out unseen."""
        if number in self._untried or not number.value:
            return False
        if number.kind == "amount":
            return True
        if not self._evidence.is_at_hand or number.hedged:
            return False
        if number.kind == "percent":
            return number.value != 100
        if number.written.isdecimal() and len(number.written) >= 4 and number.value % 100:
            return True  # a year, or an id
        if number.unit in _DURATIONS:
            has_timetable = any(each.fields and (each.values.dates or each.values.times) for each in self._indexes)
            if has_timetable or (number.unit.startswith("min") and "hour" in claim.text):
                return False
        elif number.value <= MOST_COUNTED and number.value.is_integer():
            return False
        # Without a unit, it is the sentence that names the field: "Your balance is 1,530.20."
        figures = list(map(_figures, self._evidence.given))
        if not words_of(number.unit) and number.unit != "°":
            return any(not each.keys.isdisjoint(words_of(claim.text)) for each in figures)
        return any(stem(number.unit) in each.units | each.keys for each in figures)

    def _has_id(self, folded: str) -> bool:
        return any(folded in index.folded for index in self._indexes)

    def _lacks_name(self, name: str) -> bool:
        words, initials = words_of(name), "".join(word[0] for word in name.split())
        return (
            self._evidence.is_at_hand
            and bool(words)
            and not any(word in index.places for word in words for index in self._indexes)
            and not any(initials in _figures(index).initials for index in self._indexes)
        )


def _within(index: Index, value: float, margin: float) -> bool:
    place = bisect_left(index.numbers, value - margin - 1e-9)
    return place < len(index.numbers) and index.numbers[place] <= value + margin + 1e-9


@per_index
def _figures(index: Index) -> _Figures:
    units = words_of(" ".join({number.unit for number in index.values.numbers}))
    keys = words_of(" ".join({"".join(field.keys[-1:]) for field, _ in index.numeric_fields}))
    is_in_cents = bool(index.fields and re.search(r"cents|minor|currency", index.text, re.I))
    capitals = set(re.findall(r"\b[A-Z]{2,4}\b", index.text))
    return _Figures(
        set(units), set(keys), is_in_cents, {word[:size] for word in capitals for size in (2, 3)} | capitals
    )
