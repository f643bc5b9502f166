"""Whether a number that stands nowhere follows from those that do.

Among whole numbers nearly anything is some sum, so those follow only from the amounts under discussion. A chance match
to the cent is rare, so an amount with cents may follow from any recent ones.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, combinations, product
from typing import NamedTuple

from dialogentail.models.checker.evidence import Evidence, Field, Index, per_index
from dialogentail.models.checker.values import Number, numbers_in_words

MOST_COUNTED = 12  # items of a list, or things that a reply may count for itself

_FEW, _DISCUSSED, _RECENT = 4, 10, 50  # how many operands each kind of step may choose from
_LARGEST_QUANTITY = 60
_HEDGE = 0.02
_MONEY_KEY = re.compile(r"price|amount|cost|total|fee|fare|balance|tax|discount|refund|charge|rent|paid|tip|ship", re.I)
_YEARLY = re.compile(r"\b(?:year|annual)", re.I)
_MINUTES_IN = {"minute": 1, "hour": 60, "day": 1440, "week": 7 * 1440, "month": 30 * 1440, "year": 360 * 1440}
_DURATION = re.compile(rf"\b(\d{{1,4}}(?:\.\d+)?|[a-z]{{3,9}})[ -]({'|'.join(_MINUTES_IN)})s?\b", re.I)


class _Ledger(NamedTuple):
    """The figures of one text that a reply may reckon with."""

    amounts: list[float]
    totals: list[float]  # of each short column, and of price times quantity
    counts: list[float]  # how many items each short list has, such as that of the passengers
    rates: list[float]


class Arithmetic:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence

    def follows(self, number: Number, stated: Sequence[Number]) -> bool:
        """`stated` are the reply's sound numbers, the nearest first."""
        value, step = number.readings[0]
        said = [*stated, *chain(*(index.values.numbers[::-1] for index in self._evidence.recent))]
        results = self._amounts(number, stated, said) if number.kind == "amount" else self._figures(number, said)
        margin = max(step / 2, value * _HEDGE * number.hedged) + 1e-9
        return any(abs(result - value) <= margin for result in chain(self._totals, results))

    def _figures(self, number: Number, said: Sequence[Number]) -> Iterator[float]:
        operands = _first((each.value for each in said if each.kind in ("plain", "amount", number.kind)), 6)
        yield from _sums_and_differences(operands)
        yield from (a * b for a, b in combinations(operands, 2))
        if unit := _MINUTES_IN.get(number.unit.removesuffix("s")):
            yield from (minutes / unit for index in self._evidence.given[-_RECENT:] for minutes in _durations(index))
        if _YEARLY.search(self._evidence.example.response):
            yield from (12 * monthly for monthly in operands)
        if number.kind == "percent":
            ratios = [100 * a / b for a, b in product(operands, operands) if a != b]
            yield from chain(ratios, (abs(100 - each) for each in (*ratios, *operands)))

    def _amounts(self, amount: Number, stated: Sequence[Number], said: Sequence[Number]) -> Iterator[float]:
        own = [each.value for each in stated if each.kind == "amount"]
        spoken = _first((each.value for each in said if each.kind == "amount"), _DISCUSSED)
        short = [each.amounts for each in self._sources if 0 < len(each.amounts) <= _DISCUSSED]
        looked_up = _first(chain(*short[:_FEW]), _DISCUSSED)
        fees = _first(chain(*(each.amounts for each in self._prompts)), _FEW)
        discussed = _first([*spoken, *looked_up, *fees, *self._totals[:_FEW]], 3 * _DISCUSSED)
        counts = self._quantities(said)
        ledgers = (each.rates for each in (*self._sources, *self._prompts))
        rates = _first(chain((each.value / 100 for each in said if each.kind == "percent"), *ledgers), _FEW)

        yield from chain(_sums_and_differences(spoken), _sums_and_differences(looked_up))
        yield from (abs(a + sign * b) for a, b, sign in product(spoken[:_FEW], discussed, (1, -1)))
        yield from (sum(own[start : start + size]) for start in range(len(own)) for size in range(2, 9))
        if len(looked_up) <= _FEW:  # a bill: its items and charges, less a discount
            yield from (sum(looked_up) - times * a for a in looked_up for times in (0, 1, 2))
        yield from (a * count for a, count in product([*discussed, *_sums_and_differences(spoken[:_FEW])], counts))
        yield from (a / count for a, count in product(spoken, counts))
        yield from (a * factor for a, rate in product(discussed, rates) for factor in (rate, 1 + rate, 1 - rate))
        if amount.value % 1:
            recent = chain(spoken, discussed, *(each.amounts[:_RECENT] for each in self._sources))
            yield from _sums_and_differences(_first(recent, _RECENT))
            yield from _sums_and_differences([*spoken[:6], *map(sum, combinations(spoken[:6], 2))])
            yield from map(sum, combinations(_first([*spoken, *looked_up], _DISCUSSED), 3))

    def _quantities(self, said: Sequence[Number]) -> list[float]:
        """What an amount may be multiplied by: a count of nights or people, or a rate of exchange."""
        evidence = self._evidence
        answered = chain(*(index.values.numbers for index in evidence.given[-1:] if len(index.numbers) <= 20))
        plain = (each.value for each in chain(said, answered) if each.kind == "plain")
        quantities = chain(
            (value for value in plain if value % 1 or 1 < value <= _LARGEST_QUANTITY),
            (value for index in evidence.recent for value in index.numbers if 1 < value <= MOST_COUNTED),
            *(_ledger(index).counts for index in evidence.given[::-1][:3]),
        )
        return _first(quantities, _FEW + 1) + [12] * bool(_YEARLY.search(evidence.example.response))

    @cached_property
    def _sources(self) -> list[_Ledger]:
        """The latest first."""
        return list(map(_ledger, self._evidence.sources[::-1][:_RECENT]))

    @cached_property
    def _prompts(self) -> list[_Ledger]:
        return list(map(_ledger, self._evidence.prompts))

    @cached_property
    def _totals(self) -> list[float]:
        return _first(chain(*(each.totals for each in self._sources)), 2 * _RECENT)


def _first(numbers: Iterable[float], count: int) -> list[float]:
    """Without zeros and repeats."""
    first: dict[float, None] = {}
    for number in filter(None, numbers):
        first[number] = None
        if len(first) == count:
            break
    return list(first)


def _sums_and_differences(numbers: Sequence[float]) -> Iterator[float]:
    for a, b in combinations(numbers, 2):
        yield from (a + b, abs(a - b))


@per_index
def _durations(index: Index) -> set[float]:
    """In minutes, so that "two weeks" bears out "14 days"."""
    return {
        count * _MINUTES_IN[unit.lower()]
        for written, unit in _DURATION.findall(index.readable)
        for count in ([float(written)] if written[0].isdigit() else numbers_in_words(written))
    }


@per_index
def _ledger(index: Index) -> _Ledger:
    numbers = index.values.numbers
    rates = [number.value / 100 for number in numbers if number.kind == "percent"]
    if not index.fields:
        bare = index.text.strip("- \n")  # as a calculator answers
        return _Ledger([each.value for each in numbers if each.kind == "amount" or each.written == bare], [], [], rates)
    columns: dict[object, list[float]] = defaultdict(list)
    lines: dict[int, dict[str, float]] = defaultdict(dict)
    for field, number in index.numeric_fields:
        if re.search("quantity|qty", "".join(field.keys[-1:]), re.I):
            lines[field.record]["quantity"] = number.value
        elif _is_money(field, number):
            # Without their digits, the keys of a mapping from ids are one column.
            columns[field.group, re.sub(r"\d+", "", " ".join(field.keys))].append(number.value)
            lines[field.record].setdefault("price", number.value)
    bill = sum(each["price"] * each["quantity"] for each in lines.values() if len(each) == 2)
    records = defaultdict(set)
    for field in index.fields:
        records[field.keys].add(field.record)
    return _Ledger(
        [number.value for field, number in index.numeric_fields if number.value % 1 or _is_money(field, number)],
        [bill, *(sum(column) for column in columns.values() if 1 < len(column) <= MOST_COUNTED)],
        [len(each) for each in records.values() if 1 < len(each) <= MOST_COUNTED],
        rates,
    )


def _is_money(field: Field, number: Number) -> bool:
    return number.kind == "amount" or bool(_MONEY_KEY.search(" ".join(field.keys[-2:])))
