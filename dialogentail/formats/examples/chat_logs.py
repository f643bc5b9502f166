"""Chat logs: one example for each assistant turn, with all that was said before as its history."""

import hashlib
import json
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dialogentail.dialogue import Example, Turn
from dialogentail.errors import InputError
from dialogentail.formats.columns import Columns
from dialogentail.formats.examples.layouts import message_columns
from dialogentail.formats.examples.options import ReadOptions
from dialogentail.formats.messages import ASSISTANT, USER, as_history, check_turn_count, is_transcript, message_turn
from dialogentail.formats.values import Notation, as_id, as_name, as_ratings, as_texts, is_list, unpack


@dataclass(frozen=True, slots=True)
class Details:
    """What a record says besides who said what."""

    id: str | int | None = None
    conversation_id: str = ""
    system: str | None = None
    references: tuple[str, ...] = ()
    persona: tuple[str, ...] = ()
    ratings: tuple[float, ...] = ()
    extra: Mapping[str, object] | None = None


Message = tuple[Turn, Details]


def read_details(record: Mapping[str, Any], columns: Columns, notation: Notation) -> Details:
    return Details(
        id=as_id(columns.value(record, "id")),
        conversation_id=as_name(columns.value(record, "conversation_id"), "conversation_id"),
        system=as_name(columns.value(record, "system"), "system") or None,
        references=as_texts(columns.values(record, "references"), "reference", notation),
        persona=as_texts(columns.values(record, "persona"), "persona", notation),
        ratings=as_ratings(columns.values(record, "rating"), notation),
        extra=columns.extra(record),
    )


def read_message(
    record: Mapping[str, Any], columns: Columns, notation: Notation, options: ReadOptions
) -> Message | None:
    """A turn whose speaker is known, with its details; None for what is not a turn."""
    turn = message_turn(record, columns, notation, options.assistant_roles)
    if turn is None:
        return None
    if turn.role is None:
        raise InputError(f"the turn {reprlib.repr(turn.content)} has no role", remedy="Say who spoke it")
    if turn.role not in (USER, ASSISTANT):
        cause = f"the role {reprlib.repr(turn.role)} could be the user or the assistant"
        raise InputError(cause, remedy="Name the speakers to score with --assistant_roles")
    return turn, read_details(record, columns, notation)


def conversation_examples(
    record: Mapping[str, Any], columns: Columns, notation: Notation, options: ReadOptions, number: int
) -> Iterator[Example]:
    """The examples of the file's record `number`, which holds a whole conversation."""
    if _is_prompt(columns.value(record, "system")):
        by_field = dict(columns.by_field)
        record = {**record, "system_prompt": record[by_field.pop("system")[0]]}
        columns = Columns(by_field, (*columns.others, "system_prompt"))
    whole = read_details(record, columns, notation)
    messages = _messages(unpack(columns.value(record, "messages"), notation), options)
    if whole.id is not None and whole.conversation_id:
        whole = replace(whole, extra={"record_id": whole.id, **(whole.extra or {})})
    name = whole.conversation_id or ("" if whole.id is None else str(whole.id))
    return assistant_examples(messages, replace(whole, conversation_id=name), number)


def _is_prompt(system: object) -> bool:
    return is_list(system) or (isinstance(system, str) and (len(system.split()) > 4 or system.endswith((".", "!"))))


def _messages(items: Any, options: ReadOptions) -> list[Message]:
    if is_transcript(items):
        return [(turn, Details()) for turn in as_history([items], Notation())]
    if not is_list(items) or not all(isinstance(item, Mapping) for item in items):
        cause = f"the conversation {reprlib.repr(items)} is not a list of messages with roles"
        raise InputError(cause, remedy='Write each turn as {"role": "user", "content": "..."}')
    check_turn_count(len(items))
    read = (read_message(item, message_columns(list(item), options.columns), Notation(), options) for item in items)
    return [message for message in read if message]


def assistant_examples(messages: Sequence[Message], whole: Details, number: int) -> Iterator[Example]:
    """An example for each assistant turn. The conversation's own rating and references go to the last one."""
    turns = [turn for turn, _ in messages]
    conversation_id = whole.conversation_id or _fingerprint(turns)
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
                extra={"turn": index, **(whole.extra or {}), **_filled(own.extra or {})},
            )
        if turn.content:
            history.append(turn)


def _filled(extra: Mapping[str, object]) -> dict[str, object]:
    # Parquet, and SDKs that dump their objects, give every message every key.
    return {name: value for name, value in extra.items() if value is not None}


def _fingerprint(turns: Sequence[Turn]) -> str:
    # Only the user's side counts, so that two systems that were given the same script can be paired.
    script = [turn.content for turn in turns if turn.role == USER] or [turn.content for turn in turns]
    return hashlib.sha256(json.dumps(script).encode()).hexdigest()[:16]
