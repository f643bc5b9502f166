"""Logs with a row for each turn, or each exchange, whose conversations may be interleaved and out of order."""

import logging
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from dialogentail.dialogue import Example, Turn
from dialogentail.errors import InputError
from dialogentail.logs.columns import Columns, Record
from dialogentail.logs.conversations import Node, as_tree, assistant_examples, checked, linked
from dialogentail.logs.fields import Details, Reading, Row, read_details
from dialogentail.logs.layouts import Layout, Shape
from dialogentail.logs.messages import ASSISTANT, SYSTEM, USER, check_turn_count
from dialogentail.logs.responses import response_examples
from dialogentail.logs.turn_order import Clock, Position, grouped
from dialogentail.logs.values import as_name

logger = logging.getLogger(__name__)


class TurnRow(NamedTuple):
    line: int
    position: Position | None
    turn: Turn | None
    details: Details


def turn_table_examples(records: Iterable[Row], reading: Reading) -> Iterator[Example]:
    """The examples of each conversation, in the order in which the conversations start."""
    bad_rows, clock = reading.bad_rows, Clock(reading)
    for number, (name, rows) in enumerate(grouped(_rows(records, reading, clock))):
        sound = [row for row in rows if row]
        if len(sound) < len(rows):
            logger.warning("%s: skipped all of conversation %r, whose history has a gap.", bad_rows.name, name)
            continue
        try:
            check_turn_count(len(sound))
            conversations = _conversations(name or "", sound, clock)
        except InputError as error:
            bad_rows.report(error, error.line or sound[0].line)
            continue
        if not name and len(conversations) == 1:
            logger.info("%s: with no conversation_id, its turns are read as one conversation.", bad_rows.name)
        for nodes in conversations:
            spoken = [details for turn, details, _ in nodes if turn and turn.role != SYSTEM]
            whole = Details(
                conversation_id=name or "",
                system=next((details.system for details in spoken if details.system), None),
                persona=next((details.persona for details in spoken if details.persona), ()),
                system_prompt=next((details.system_prompt for details in spoken if details.system_prompt), ""),
            )
            yield from assistant_examples(nodes, whole, reading, number, sound[-1].line)


def _rows(records: Iterable[Row], reading: Reading, clock: Clock) -> Iterator[tuple[str, TurnRow | None]]:
    """Each turn under its conversation's name; None stands for one that was skipped."""
    named = False
    for line, record, layout, *_ in records:
        name = None
        try:
            if layout.shape not in (Shape.TURN, Shape.EXCHANGE):
                raise InputError("this is not a turn, as the first record is", remedy="Keep one layout in a file")
            columns = reading.layouts.columns(layout, tuple(record))
            named = named or "conversation_id" in columns
            given = as_name(columns.value(record, "conversation_id"), "conversation_id")
            if named and not given:
                raise InputError("the conversation_id is empty", remedy="Fill it in on every row, merging no cells")
            name = given
            for turn, details in _messages(record, layout, columns, reading):
                position = None
                if turn and turn.role != SYSTEM:
                    position = clock.position(record, columns, name)
                    if position and "turn" in columns:
                        stated = int(position.value) if position.is_count else columns.value(record, "turn")
                        details = details._replace(extra={columns.by_field["turn"][0]: stated, **details.extra})
                yield name, TurnRow(line, position, turn, details)
        except InputError as error:
            reading.bad_rows.report(error, line)
            if name is not None:
                yield name, None


def _messages(record: Record, layout: Layout, columns: Columns, reading: Reading) -> list[tuple[Turn | None, Details]]:
    if layout.shape is Shape.TURN:
        turn = checked(reading.decoder.turn(record, columns))
        system = as_name(columns.value(record, "system"), "system") or None
        is_needed = "parent" in columns or (turn and turn.role != SYSTEM)
        return [(turn, read_details(record, columns, reading.decoder) if is_needed else Details(system=system))]
    messages: list[tuple[Turn | None, Details]] = []
    for example in response_examples(record, layout, reading, None)[-1:]:
        if len(example.history) > 1:
            column = columns.by_field["history"][0]
            remedy = f"If it is the whole history, pass --columns history={column}"
            raise InputError(f"{column!r} holds several turns, where one was expected", remedy=remedy)
        details = Details(
            example.id, "", example.system, example.references, example.persona, example.ratings, example.extra
        )
        messages += [(Turn(text, USER), Details(system=example.system)) for text in example.turns]
        messages.append(
            (Turn(example.response, ASSISTANT), details._replace(system_prompt=example.system_prompt or ""))
        )
    return messages


def _conversations(name: str, rows: list[TurnRow], clock: Clock) -> list[list[Node]]:
    """The rows of one name as conversations: one, or one for each system, or one for each tree if there is no name."""
    if tree := as_tree([Node(row.turn, row.details) for row in rows], above_is_parent=False):
        starts = [0] if name else [place for place, node in enumerate(tree) if node.after < 0]
        bounds = pairwise([*starts, len(tree)])
        return [[node._replace(after=max(node.after - start, -1)) for node in tree[start:end]] for start, end in bounds]
    prompts = [Node(row.turn, row.details) for row in rows if row.turn and row.turn.role == SYSTEM]
    spoken = [row for row in rows if row.turn and row.turn.role != SYSTEM]
    if not name:
        _check_ids_differ(spoken)
    conversations = []
    for version in _by_system(spoken, clock):
        systems = {None, *(row.details.system for row in version)}
        own = [prompt for prompt in prompts if prompt.details.system in systems]
        conversations.append(linked([*own, *(Node(row.turn, row.details) for row in _in_order(version, clock))]))
    return conversations


def _by_system(rows: list[TurnRow], clock: Clock) -> list[list[TurnRow]]:
    """One list for each system that went through the conversation from its start; one in all if they took turns."""
    versions: dict[str | None, list[TurnRow]] = {}
    for row in rows:
        versions.setdefault(row.details.system, []).append(row)
    if len(versions) > 1 and None not in versions:
        openings = [_in_order(version, clock)[0] for version in versions.values()]
        starts = {row.position and row.position.value for row in openings}
        if len({row.turn for row in openings}) == 1 or starts in ({0}, {1}):
            return list(versions.values())
    return [rows]


def _in_order(rows: list[TurnRow], clock: Clock) -> list[TurnRow]:
    if all(row.position for row in rows):
        # One speaker may send several messages in a turn, but only one after the other.
        seen = set()
        for (position, role, _), run in groupby(rows, lambda r: (r.position, r.turn and r.turn.role, r.details.system)):
            if position and position.is_count and (position, role) in seen:
                remedy = "Give each conversation its own conversation_id, or name the system on the user's rows too"
                cause = f"turn {position.value:g} comes twice in one conversation"
                raise InputError(cause, remedy=remedy, line=next(run).line)
            seen.add((position, role))
    return [rows[place] for place in clock.order([row.position for row in rows], [row.line for row in rows])]


def _check_ids_differ(rows: list[TurnRow]) -> None:
    seen = set()
    for row in rows:
        if row.details.id is not None and row.details.id in seen:
            cause = f"the id {row.details.id!r} comes twice, but no column tells the conversations apart"
            raise InputError(cause, remedy="If the id does, pass --columns conversation_id=id", line=row.line)
        seen.add(row.details.id)
