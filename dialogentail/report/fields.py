"""The fields of a row, by which replies are sliced and filtered: the user's own, and a few that we work out."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from itertools import islice
from typing import NamedTuple
from zlib import crc32

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.io.score_cells import is_reserved, to_json
from dialogentail.logs.cells import from_cell
from dialogentail.logs.columns import value_at
from dialogentail.logs.credentials import without_credentials
from dialogentail.logs.times import as_moment, time_of
from dialogentail.logs.values import as_name, is_filled, is_list
from dialogentail.models.language import language_of
from dialogentail.report.wording import shorten

NONE = "(none)"
PERIODS = ("hour", "day", "week")

_LONGEST_VALUE = 200
_LONGEST_SHOWN = 80
_MOST_SHOWN = 30
_DEEPEST = 4
_TURNS_FOR_A_LANGUAGE = 10


class Value(NamedTuple):
    """`period` counts hours, days or weeks from a fixed start, so that a plot can leave gaps."""

    text: str
    period: int | None = None
    if_day_first: "Value | None" = None  # the other reading of a date such as 3/4/2026


class Field:
    """A column or a path into one. Where a row has no such column, `PERIODS` and ``language`` are worked out."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._day_first: set[bool] = set()  # as the dates that can be read in only one way have it

    def value(self, example: Example) -> Value:
        """It is to be `settled` once all rows have been seen."""
        if self.name not in example.extra:
            if self.name in PERIODS:
                return self._time(example)
            if self.name == "language":
                return Value(_users_language(example) or NONE)
            if self.name in ("system", "conversation_id", "id", "rating", "system_prompt"):
                return _group_name(getattr(example, self.name))
        try:
            found = value_at(example.extra, self.name)
        except InputError as error:
            raise InputError(
                f"--by names {self.name!r}, which is neither a column nor a path", remedy=error.remedy
            ) from None
        # A score file of an earlier release may hold them.
        return _group_name(without_credentials({self.name: found}).get(self.name))

    def settled(self, value: Value) -> Value:
        if value.if_day_first is None:
            return value
        if len(self._day_first) != 1:
            cause = f"--by {self.name} cannot tell whether the day or the month comes first in these rows' dates"
            raise InputError(cause, remedy="Write them as 2026-03-14 09:05")
        return value.if_day_first if True in self._day_first else Value(value.text, value.period)

    def _time(self, example: Example) -> Value:
        if (time := time_of(example.extra)) is None:
            return Value(NONE)
        if time.day_first is not None:
            self._day_first.add(time.day_first)
        value = _period(self.name, time.value)
        return value._replace(if_day_first=_period(self.name, time.if_day_first)) if time.if_day_first else value


def own_fields(example: Example) -> dict[str, str]:
    """The short values of a row, under their paths."""
    carried = {name: cell for name, cell in example.extra.items() if not _is_ours(str(name))}
    leaves = _leaves(without_credentials({"system": example.system, **carried}), "", _DEEPEST)
    return dict(islice(((path, text) for path, text in leaves if 0 < len(text) <= _LONGEST_SHOWN), _MOST_SHOWN))


def _is_ours(column: str) -> bool:
    return is_reserved(column) or column.startswith("dialogentail_")


def _leaves(fields: Mapping[str, object], prefix: str, depth: int) -> Iterator[tuple[str, str]]:
    for name, cell in fields.items():
        if not isinstance(inner := from_cell(cell), Mapping):
            yield f"{prefix}{name}", _as_value(cell)
        elif depth:
            yield from _leaves(inner, f"{prefix}{name}.", depth - 1)


def _group_name(cell: object) -> Value:
    if len(text := _as_value(cell)) > _LONGEST_VALUE:  # two versions of a prompt may differ only in their last line
        text = f"{shorten(text, 30)} #{crc32(text.encode(errors='replace')):08x}"
    return Value(text or NONE)


def _as_value(cell: object) -> str:
    """The same text whether JSON, CSV or a DataFrame held it."""
    if not is_filled(cell := from_cell(cell)):
        return ""
    if is_list(cell) or isinstance(cell, Mapping):
        return to_json(cell)
    text = as_name(cell if isinstance(cell, str | float) else str(cell), "field")
    return text.lower() if text in ("True", "False", "TRUE", "FALSE") else text


def _period(unit: str, stated: float) -> Value:
    """In UTC. A week goes by its Monday."""
    if (time := as_moment(stated)) is None:
        return Value(NONE)
    day = time.date()
    if unit == "hour":
        return Value(f"{day} {time.hour:02}:00", 24 * day.toordinal() + time.hour)
    if unit == "day":
        return Value(str(day), day.toordinal())
    monday = day - timedelta(days=day.weekday())
    return Value(str(monday), monday.toordinal() // 7)


def _users_language(example: Example) -> str | None:
    """The user's rather than the reply's, which may be an English error message or in the wrong language."""
    latest = enumerate(reversed(example.history[-_TURNS_FOR_A_LANGUAGE:]))
    said = (turn.content for back, turn in latest if (turn.role != "assistant" if turn.role else back % 2 == 0))
    return next(filter(None, map(language_of, said)), None) or language_of(example.response)
