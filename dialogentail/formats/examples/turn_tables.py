"""Logs with a row for each turn, or each exchange, whose conversations may be interleaved and out of order."""

import logging
import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby, islice
from operator import itemgetter

from dialogentail.dialogue import Example, Turn
from dialogentail.errors import InputError
from dialogentail.formats.columns import Columns
from dialogentail.formats.examples.chat_logs import Message, assistant_examples, read_message
from dialogentail.formats.examples.fields import Conventions, Details, Record, read_details, response_example
from dialogentail.formats.examples.layouts import Layout
from dialogentail.formats.examples.turn_order import TurnRow, by_system, in_order, placed
from dialogentail.formats.files import BadRows
from dialogentail.formats.messages import ASSISTANT, MAX_TURNS, USER, check_turn_count
from dialogentail.formats.values import as_name

logger = logging.getLogger(__name__)


def turn_table_examples(
    records: Iterable[tuple[int, Record]], conventions: Conventions, bad_rows: BadRows
) -> Iterator[Example]:
    """The examples of each conversation, in the order in which the conversations start."""
    for number, (name, rows) in enumerate(_grouped(_rows(records, conventions, bad_rows))):
        sound = [row for row in rows if row]
        if len(sound) < len(rows):
            logger.warning("%s: skipped all of conversation %r, whose history has a gap.", bad_rows.name, name)
            continue
        try:
            check_turn_count(len(sound))
            if not name:
                _check_ids_differ(sound)
            versions = [in_order(version) for version in by_system(sound)]
        except InputError as error:
            bad_rows.report(error, error.line or sound[0].line)
            continue
        if not name:
            logger.info("%s: with no conversation_id, its turns are read as one conversation.", bad_rows.name)
        for version in versions:
            whole = Details(
                conversation_id=name,
                system=next((row.details.system for row in version if row.details.system), None),
                persona=next((row.details.persona for row in version if row.details.persona), ()),
            )
            yield from assistant_examples([(row.turn, row.details) for row in version], whole, number)


def _rows(
    records: Iterable[tuple[int, Record]], conventions: Conventions, bad_rows: BadRows
) -> Iterator[tuple[str, TurnRow | None]]:
    """Each turn under its conversation's name; None stands for one that was skipped."""
    named = False
    for line, record in records:
        name = None
        try:
            layout, columns = conventions.layouts.match(tuple(record))
            if layout not in (Layout.TURN, Layout.EXCHANGE):
                raise InputError("this is not a turn, as the first record is", remedy="Keep one layout in a file")
            named = named or "conversation_id" in columns
            given = as_name(columns.value(record, "conversation_id"), "conversation_id")
            if named and not given:
                raise InputError("the conversation_id is empty", remedy="Fill it in on every row, merging no cells")
            name = given
            for turn, details in _messages(record, layout, columns, conventions):
                yield name, placed(TurnRow(line, None, False, turn, details), record, columns)
        except InputError as error:
            bad_rows.report(error, line)
            if name is not None:
                yield name, None


def _messages(record: Record, layout: Layout, columns: Columns, conventions: Conventions) -> list[Message]:
    if layout is Layout.TURN:
        message = read_message(record, columns, conventions)
        return [message] if message else []
    example = response_example(record, columns, conventions, None)
    if len(example.history) > 1:
        column = columns.by_field["history"][0]
        remedy = f"If it is the whole history, pass --columns history={column}"
        raise InputError(f"{column!r} holds several turns, where one was expected", remedy=remedy)
    details = read_details(record, columns, conventions.notation)
    question = [(Turn(text, USER), Details(system=details.system)) for text in example.turns]
    return [*question, (Turn(example.response, ASSISTANT), details)]


def _grouped(rows: Iterable[tuple[str, TurnRow | None]]) -> Iterator[tuple[str, list[TurnRow | None]]]:
    # A conversation is only known to be whole at the end of the file, so the rows wait on disk rather than in memory.
    with closing(sqlite3.connect("", check_same_thread=False)) as spool:
        spool.execute("CREATE TABLE turns (name TEXT, row BLOB)")
        spool.executemany("INSERT INTO turns VALUES (?, ?)", ((name, pickle.dumps(row)) for name, row in rows))
        spool.execute("CREATE INDEX by_name ON turns (name)")
        query = "SELECT name, row FROM turns t ORDER BY (SELECT MIN(rowid) FROM turns WHERE name = t.name), rowid"
        for name, group in groupby(spool.execute(query), key=itemgetter(0)):
            yield name, [pickle.loads(row) for _, row in islice(group, MAX_TURNS + 1)]


def _check_ids_differ(rows: list[TurnRow]) -> None:
    seen = set()
    for row in rows:
        if row.details.id is not None and row.details.id in seen:
            cause = f"the id {row.details.id!r} comes twice, but no column tells the conversations apart"
            raise InputError(cause, remedy="If the id does, pass --columns conversation_id=id", line=row.line)
        seen.add(row.details.id)
