"""Logs with a row for each turn, or each exchange, whose conversations may be interleaved and out of order."""

import logging
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.logs.columns import Columns, Record
from dialogentail.logs.context import Message, spoken_turns
from dialogentail.logs.conversations import Node, as_tree, assistant_examples, checked, linked
from dialogentail.logs.exports.apps import RESTART, restarted
from dialogentail.logs.fields import Details, Place, Reading, Row, read_details
from dialogentail.logs.generation import PLAIN
from dialogentail.logs.layouts import Layout, Shape
from dialogentail.logs.messages import SYSTEM
from dialogentail.logs.responses import as_users, read_answers
from dialogentail.logs.turn_order import Clock, Position, grouped
from dialogentail.logs.values import as_name

logger = logging.getLogger(__name__)


class TurnRow(NamedTuple):
    place: Place
    position: Position | None
    message: Message
    details: Details

    @property
    def role(self) -> str | None:
        return self.message.turn.role if self.message.turn else None


def turn_table_examples(records: Iterable[Row], reading: Reading) -> Iterator[Example]:
    """The examples of each conversation, in the order in which the conversations start."""
    clock, skipped = Clock(reading), set[str | None]()
    found = _rows(records, reading, clock, skipped)
    for key, stored in grouped(found, lambda row: reading.report_too_long(Place(*row[0])), reading.in_memory):
        rows = [
            TurnRow(Place(*place), position, Message(*said), Details(*told)) for place, position, said, told in stored
        ]
        number, name = next(reading.numbers), key[1:] if key and key.startswith("=") else ""
        if key in skipped:
            logger.warning("%s: skipped all of conversation %r, whose history has a gap.", rows[0].place.file, name)
            continue
        try:
            conversations = _conversations(name, rows, clock)
        except InputError as error:
            reading.report(error, rows[0].place)
            continue
        if not name and len(conversations) == 1:
            reading.note(
                "unnamed", "with no conversation_id, a file's turns are read as one conversation", logging.INFO
            )
        for own_name, nodes in conversations:
            spoken = [node.details for node in nodes if node.message.is_spoken]
            whole = Details(
                conversation_id=own_name,
                system=next((details.system for details in spoken if details.system), None),
                persona=next((details.persona for details in spoken if details.persona), ()),
                system_prompt=next((details.system_prompt for details in spoken if details.system_prompt), ""),
            )
            yield from assistant_examples(nodes, whole, reading, number, rows[-1].place.line)


def _rows(
    records: Iterable[Row], reading: Reading, clock: Clock, skipped: set[str | None]
) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Each message under its conversation's name or, without one, its file's. `skipped` gains those with a bad row."""
    named = set()
    for place, record, layout, *_ in records:
        key = None
        try:
            if layout.shape not in (Shape.TURN, Shape.EXCHANGE):
                raise InputError("this is not a turn, as the first record is", remedy="Keep one layout in a file")
            columns = reading.layouts.columns(layout, tuple(record))
            if "conversation_id" in columns:
                named.add(place.file)
            name = as_name(columns.value(record, "conversation_id"), "conversation_id")
            if place.file in named and not name:
                raise InputError("the conversation_id is empty", remedy="Fill it in on every row, merging no cells")
            key = f"={name}" if name else f"@{place.file}"
            for message, details in _messages(record, layout, columns, reading):
                position = None
                if message.turn is None or message.turn.role != SYSTEM:
                    position = clock.position(record, columns, name, is_turn=message.turn is not None)
                    if position and "turn" in columns:
                        stated = int(position[0]) if position[1] else columns.value(record, "turn")
                        details = details._replace(extra={columns.by_field["turn"][0]: stated, **details.extra})
                # Plain tuples are pickled several times as fast as named ones.
                said = message[:3] if message.generation is PLAIN else message[:4]
                yield (
                    key,
                    (tuple(place), position, said, details[:-1] if details.generation is PLAIN else tuple(details)),
                )
        except InputError as error:
            reading.report(error, place)
            skipped.add(key)


def _messages(record: Record, layout: Layout, columns: Columns, reading: Reading) -> list[tuple[Message, Details]]:
    if layout.shape is Shape.TURN:
        message = checked(reading.decoder.message(record, columns))
        if "parent" in columns or message.is_spoken or RESTART in record:
            return [(message, read_details(record, columns, reading.decoder, message.sources))]
        return [(message, Details(system=as_name(columns.value(record, "system"), "system") or None))]
    answers = read_answers(record, layout, reading, None)
    if not (answer := next((answer for answer in reversed(answers) if answer.reply.turn), None)):
        return []
    if len(spoken_turns(answer.before)) > 1:
        column = columns.by_field["history"][0]
        remedy = f"If it is the whole history, pass --columns history={column}"
        raise InputError(f"{column!r} holds several turns, where one was expected", remedy=remedy)
    asked = [message for message in as_users(answer.before) if message.is_spoken or not message.turn]
    details = answer.details._replace(system_prompt=answer.context().system_prompt or "", parent=None)
    return [*((message, Details(system=details.system)) for message in asked), (answer.reply, details)]


def _conversations(name: str, rows: list[TurnRow], clock: Clock) -> list[tuple[str, list[Node]]]:
    """The rows of one name as conversations: one, or one for each system, restart, or tree if there is no name."""
    if tree := as_tree([Node(row.message, row.details) for row in rows], above_is_parent=False):
        starts = [0] if name else [place for place, node in enumerate(tree) if node.after < 0]
        return [
            (name, [node._replace(after=max(node.after - start, -1)) for node in tree[start:end]])
            for start, end in pairwise([*starts, len(tree)])
        ]
    prompts = [Node(row.message, row.details) for row in rows if row.role == SYSTEM]
    others = [row for row in rows if row.role != SYSTEM]
    if not name:
        _check_ids_differ(others)
    conversations = []
    for version in _by_system(others, clock):
        systems = {None, *(row.details.system for row in version)}
        own = [prompt for prompt in prompts if prompt.details.system in systems]
        nodes = [Node(row.message, row.details) for row in _in_order(version, clock)]
        sessions = restarted(name, nodes, lambda node: RESTART in node.details.extra)
        conversations += [(session, linked([*own, *said])) for session, said in sessions]
    return conversations


def _by_system(rows: list[TurnRow], clock: Clock) -> list[list[TurnRow]]:
    """One list for each system that went through the conversation from its start; one in all if they took turns."""
    systems = {row.details.system for row in rows if row.role}
    if len(systems) < 2 or None in systems:
        return [rows]
    versions: dict[str | None, list[TurnRow]] = {}
    system = next(row.details.system for row in rows if row.role)
    for row in rows:
        system = row.details.system if row.details.system in systems else system  # a tool's row goes with the one above
        versions.setdefault(system, []).append(row)
    openings = [next(row for row in _in_order(version, clock) if row.role) for version in versions.values()]
    starts = {row.position and row.position[0] for row in openings}
    return (
        list(versions.values()) if len({row.message.turn for row in openings}) == 1 or starts in ({0}, {1}) else [rows]
    )


def _in_order(rows: list[TurnRow], clock: Clock) -> list[TurnRow]:
    # One speaker may send several messages in a turn, but only one after the other.
    seen = set()
    counted = (row for row in rows if row.position and row.position[1] and row.role)
    for (position, role, _), run in groupby(counted, lambda row: (row.position, row.role, row.details.system)):
        if position and (position, role) in seen:
            remedy = "Give each conversation its own conversation_id, or name the system on the user's rows too"
            raise next(run).place.error(f"turn {position[0]:g} comes twice in one conversation", remedy)
        seen.add((position, role))
    positions, places = [row.position for row in rows], [row.place for row in rows]
    return [rows[index] for index in clock.order(positions, places, [bool(row.role) for row in rows])]


def _check_ids_differ(rows: list[TurnRow]) -> None:
    seen = set()
    for row in rows:
        if row.role and row.details.id is not None:
            if row.details.id in seen:
                cause = f"the id {row.details.id!r} comes twice, but no column tells the conversations apart"
                raise row.place.error(cause, "If the id does, pass --columns conversation_id=id")
            seen.add(row.details.id)
