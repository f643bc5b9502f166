"""Putting the rows of one conversation in the order in which they were said."""

import math
import reprlib
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby, pairwise

from dialogentail.dialogue import Turn
from dialogentail.errors import InputError
from dialogentail.formats.columns import Columns, plain_name
from dialogentail.formats.examples.fields import Details, Record
from dialogentail.formats.messages import MAX_TURNS

_ORDER_HINTS = ("turnid", "timestamp", "createdat", "sentat")


@dataclass(frozen=True, slots=True)
class TurnRow:
    line: int
    position: float | None
    numbered: bool  # whether `position` counts turns, rather than tells the time
    turn: Turn
    details: Details


def placed(row: TurnRow, record: Record, columns: Columns) -> TurnRow:
    """`row` with the position that its record states or hints at."""
    if "turn" not in columns:
        return replace(row, position=_position(_order_hint(record)))
    stated = columns.value(record, "turn")
    if (position := _position(stated)) is None:
        raise InputError(f"the turn {reprlib.repr(stated)} is no number or ISO date", remedy="Number every turn")
    numbered = position.is_integer() and position <= MAX_TURNS
    extra = {columns.by_field["turn"][0]: int(position) if numbered else stated, **row.details.extra}
    return TurnRow(row.line, position, numbered, row.turn, replace(row.details, extra=extra))


def _order_hint(record: Record) -> object:
    values = {plain_name(name): value for name, value in record.items()}
    time = values.get("time") if ":" in str(values.get("time")) else None  # a bare number may be a latency
    return next((values[name] for name in _ORDER_HINTS if name in values), time)


def _position(value: object) -> float | None:
    with suppress(ValueError):
        return number if math.isfinite(number := float(str(value))) else None
    with suppress(ValueError):
        moment = datetime.fromisoformat(str(value))
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return None


def by_system(rows: list[TurnRow]) -> list[list[TurnRow]]:
    """One list for each system that went through the conversation from its start; one in all if they took turns."""
    versions: dict[str | None, list[TurnRow]] = {}
    for row in rows:
        versions.setdefault(row.details.system, []).append(row)
    if len(versions) > 1 and None not in versions:
        openings = [in_order(version)[0] for version in versions.values()]
        if len({row.turn for row in openings}) == 1 or {row.position for row in openings} in ({0}, {1}):
            return list(versions.values())
    return [rows]


def in_order(rows: list[TurnRow]) -> list[TurnRow]:
    positions = [row.position for row in rows if row.position is not None]
    if len(positions) < len(rows):
        return rows
    # One speaker may send several messages in a turn, but only one after the other.
    seen = set()
    for (position, role, _), run in groupby(rows, key=lambda row: (row.position, row.turn.role, row.details.system)):
        row = next(run)
        if row.numbered and (position, role) in seen:
            remedy = "Give each conversation its own conversation_id, or name the system on the user's rows too"
            raise InputError(f"turn {position:g} comes twice in one conversation", remedy=remedy, line=row.line)
        seen.add((position, role))
    newest_first = positions[0] > positions[-1] and all(a >= b for a, b in pairwise(positions))
    if newest_first and not rows[0].numbered:
        rows = sorted(rows, key=lambda row: -row.line)  # which decides among equal times too
    return sorted(rows, key=lambda row: row.position or 0)
