"""Chat logs: one example for each assistant turn, with all that was said before as its history."""

import reprlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from dialogentail.dialogue import Example, Turn
from dialogentail.errors import InputError
from dialogentail.formats.columns import Columns
from dialogentail.formats.examples.fields import Conventions, Details, Record, read_details
from dialogentail.formats.messages import (
    ASSISTANT,
    USER,
    as_history,
    check_turn_count,
    fingerprint,
    is_transcript,
    message_turn,
)
from dialogentail.formats.values import Notation, is_list, unpack

Message = tuple[Turn, Details]


def read_message(record: Record, columns: Columns, conventions: Conventions) -> Message | None:
    """A turn whose speaker is known, with its details; None for what is not a turn."""
    turn = message_turn(record, columns, conventions.notation, conventions.assistant_roles)
    if turn is None:
        return None
    if turn.role is None:
        raise InputError(f"the turn {reprlib.repr(turn.content)} has no role", remedy="Say who spoke it")
    if turn.role not in (USER, ASSISTANT):
        cause = f"the role {reprlib.repr(turn.role)} could be the user or the assistant"
        raise InputError(cause, remedy="Name the speakers to score with --assistant_roles")
    return turn, read_details(record, columns, conventions.notation)


def conversation_examples(record: Record, columns: Columns, conventions: Conventions, number: int) -> Iterator[Example]:
    """The examples of the file's record `number`, which holds a whole conversation."""
    if _is_prompt(record.get("system")) and "system" not in conventions.layouts.chosen:
        record = {"system_prompt" if name == "system" else name: value for name, value in record.items()}
        _, columns = conventions.layouts.match(tuple(record))
    whole = read_details(record, columns, conventions.notation)
    if whole.id is not None and whole.conversation_id:
        whole = replace(whole, extra={"record_id": whole.id, **whole.extra})
    elif whole.id is not None:
        whole = replace(whole, conversation_id=str(whole.id))
    messages = _messages(unpack(columns.value(record, "messages"), conventions.notation), conventions)
    return assistant_examples(messages, whole, number)


def _is_prompt(system: object) -> bool:
    return is_list(system) or (isinstance(system, str) and (len(system.split()) > 4 or system.endswith((".", "!"))))


def _messages(items: Any, conventions: Conventions) -> list[Message]:
    if is_transcript(items):
        return [(turn, Details()) for turn in as_history([items], Notation())]
    if not is_list(items) or not all(isinstance(item, dict) for item in items):
        cause = f"the conversation {reprlib.repr(items)} is not a list of messages with roles"
        raise InputError(cause, remedy='Write each turn as {"role": "user", "content": "..."}')
    check_turn_count(len(items))
    read = (read_message(item, conventions.layouts.match_message(tuple(item)), conventions) for item in items)
    return [message for message in read if message]


def assistant_examples(messages: Sequence[Message], whole: Details, number: int) -> Iterator[Example]:
    """An example for each assistant turn. The conversation's own rating and references go to the last one."""
    turns = [turn for turn, _ in messages]
    # Only the user's side counts, so that two systems that were given the same script can be paired.
    script = [turn.content for turn in turns if turn.role == USER] or [turn.content for turn in turns]
    conversation_id = whole.conversation_id or fingerprint(script)
    last = max((index for index, turn in enumerate(turns) if turn.role == ASSISTANT), default=None)
    history: list[Turn] = []
    for index, (turn, own) in enumerate(messages):
        if turn.role == ASSISTANT:
            yield Example(
                history=tuple(history),
                response=turn.content,
                id=f"{whole.conversation_id or number}:{index}" if own.id is None else own.id,
                system=own.system or whole.system,
                conversation_id=conversation_id,
                references=own.references or (whole.references if index == last else ()),
                persona=own.persona or whole.persona,
                ratings=own.ratings or (whole.ratings if index == last else ()),
                extra={"turn": index, **whole.extra, **_filled(own.extra)},
            )
        if turn.content:
            history.append(turn)


def _filled(extra: Mapping[str, object]) -> dict[str, object]:
    # Parquet, and SDKs that dump their objects, give every message every key.
    return {name: value for name, value in extra.items() if value is not None}
