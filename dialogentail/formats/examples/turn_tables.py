"""Logs with one row for each turn, whose conversations may be interleaved and out of order."""

import logging
import math
import pickle
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from dialogentail.dialogue import Example, Turn
from dialogentail.errors import InputError
from dialogentail.formats.bad_rows import BadRows
from dialogentail.formats.columns import plain_name
from dialogentail.formats.examples.chat_logs import Details, assistant_examples, read_message
from dialogentail.formats.examples.layouts import Layout, match_layout
from dialogentail.formats.examples.options import ReadOptions
from dialogentail.formats.limits import MAX_TURNS
from dialogentail.formats.messages import ASSISTANT, check_turn_count
from dialogentail.formats.values import Notation, as_name

logger = logging.getLogger(__name__)

_ORDER_HINTS = ("turnid", "timestamp", "createdat", "sentat", "time")


@dataclass(frozen=True, slots=True)
class _Row:
    line: int
    position: float | None
    turn: Turn
    details: Details


def turn_table_examples(
    records: Iterable[tuple[int, Mapping[str, Any]]], notation: Notation, options: ReadOptions, bad_rows: BadRows
) -> Iterator[Example]:
    """The examples of each conversation, in the order in which the conversations start."""
    for number, (name, rows) in enumerate(_grouped(_rows(records, notation, options, bad_rows))):
        if not name:
            logger.info("%s: with no conversation_id, its turns are read as one conversation.", bad_rows.name)
        sound = [row for row in rows if row]
        if len(sound) < len(rows):
            logger.warning("%s: skipped all of conversation %r, whose history has a gap.", bad_rows.name, name)
            continue
        try:
            check_turn_count(len(sound))
            versions = [_in_order(version) for version in _by_system(sound)]
            if not name:
                _check_is_one_conversation(sound)
        except InputError as error:
            bad_rows.report(error, error.line or sound[0].line)
            continue
        for version in versions:
            whole = Details(
                conversation_id=name,
                system=next((row.details.system for row in version if row.details.system), None),
                persona=next((row.details.persona for row in version if row.details.persona), ()),
            )
            yield from assistant_examples([(row.turn, row.details) for row in version], whole, number)


def _rows(
    records: Iterable[tuple[int, Mapping[str, Any]]], notation: Notation, options: ReadOptions, bad_rows: BadRows
) -> Iterator[tuple[str, _Row | None]]:
    """Each turn under its conversation's name; None stands for one that was skipped."""
    named = False
    for line, record in records:
        name = None
        try:
            layout, columns = match_layout(list(record), options.columns)
            if layout is not Layout.TURN:
                raise InputError("this is not a single turn, as the first record is", remedy="Give it role and content")
            named = named or "conversation_id" in columns
            given = as_name(columns.value(record, "conversation_id"), "conversation_id")
            if named and not given:
                raise InputError("the conversation_id is empty", remedy="Fill it in on every row, merging no cells")
            name = given
            if message := read_message(record, columns, notation, options):
                turn, details = message
                stated = columns.value(record, "turn")
                position = _position(stated if "turn" in columns else _order_hint(record))
                if "turn" in columns:
                    if position is None:
                        raise InputError(f"the turn {stated!r} is no number or ISO date", remedy="Number every turn")
                    kept = {columns.by_field["turn"][0]: int(position) if str(stated).isdecimal() else stated}
                    details = replace(details, extra={**kept, **(details.extra or {})})
                yield name, _Row(line, position, turn, details)
        except InputError as error:
            bad_rows.report(error, line)
            if name is not None:
                yield name, None


def _order_hint(record: Mapping[str, Any]) -> object:
    values = {plain_name(name): value for name, value in record.items()}
    return next((values[name] for name in _ORDER_HINTS if name in values), None)


def _position(value: object) -> float | None:
    with suppress(ValueError):
        return number if math.isfinite(number := float(str(value))) else None
    with suppress(ValueError):
        moment = datetime.fromisoformat(str(value))
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return None


def _grouped(rows: Iterable[tuple[str, _Row | None]]) -> Iterator[tuple[str, list[_Row | None]]]:
    # A conversation is only known to be whole at the end of the file, so the rows wait on disk rather than in memory.
    with closing(sqlite3.connect("", check_same_thread=False)) as spool:
        spool.execute("CREATE TABLE turns (name TEXT, row BLOB)")
        spool.executemany("INSERT INTO turns VALUES (?, ?)", ((name, pickle.dumps(row)) for name, row in rows))
        spool.execute("CREATE INDEX by_name ON turns (name)")
        query = "SELECT name, row FROM turns t ORDER BY (SELECT MIN(rowid) FROM turns WHERE name = t.name), rowid"
        for name, group in groupby(spool.execute(query), key=itemgetter(0)):
            yield name, [pickle.loads(row) for _, row in islice(group, MAX_TURNS + 1)]


def _by_system(rows: list[_Row]) -> list[list[_Row]]:
    """One list for each system that went through the conversation from its start; one in all if they took turns."""
    versions: dict[str | None, list[_Row]] = {}
    for row in rows:
        versions.setdefault(row.details.system, []).append(row)
    if len(versions) > 1 and None not in versions:
        openings = [_in_order(version)[0] for version in versions.values()]
        if len({row.turn for row in openings}) == 1 or {row.position for row in openings} in ({0}, {1}):
            return list(versions.values())
    return [rows]


def _in_order(rows: list[_Row]) -> list[_Row]:
    if any(row.position is None for row in rows):
        return rows
    answered_by: dict[float | None, str | None] = {}
    for row in rows:
        system = row.details.system
        if row.turn.role == ASSISTANT and answered_by.setdefault(row.position, system) != system:
            remedy = "Give each system its own conversation_id, or name the system on the user's rows too"
            raise InputError("two systems answer at the same point of a conversation", remedy=remedy, line=row.line)
    return sorted(rows, key=lambda row: row.position or 0)


def _check_is_one_conversation(rows: list[_Row]) -> None:
    seen: set[tuple[object, ...]] = set()
    for row in rows:
        marks = {("id", row.details.id), ("turn", row.turn.role, (row.details.extra or {}).get("turn"))}
        if marks & seen:
            cause = "an id or turn number comes twice, but no column tells the conversations apart"
            raise InputError(cause, remedy="Name it with --columns conversation_id=NAME", line=row.line)
        seen |= {mark for mark in marks if mark[-1] is not None}
