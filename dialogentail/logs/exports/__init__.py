"""The functions that entries in the table of layouts call. Here are those that belong to no one tool."""

from collections.abc import Mapping, Sequence
from typing import Any

from dialogentail.dialogue import Turn
from dialogentail.errors import InputError
from dialogentail.logs.cells import from_cell
from dialogentail.logs.columns import Record, first_at, has_field, plain_name, root_name, value_at
from dialogentail.logs.messages import ASSISTANT, USER, Decoder
from dialogentail.logs.values import Notation

MESSAGE_LISTS = ("messages", "conversations", "conversation", "dialogue", "dialog", "turns", "chat")


def at(record: Record, *paths: str) -> Any:
    return from_cell(first_at(record, paths))


def without(record: Record, *keys: str) -> dict[str, Any]:
    unwanted = set(map(plain_name, keys))
    return {name: value for name, value in record.items() if root_name(name) not in unwanted}


def objects(items: object, what: str) -> list[Record]:
    if not isinstance(items, list) or not all(isinstance(item, Mapping) for item in items):
        raise InputError(f"{what} is not a list of objects", remedy="Check that the export is whole")
    return items


def context_holds_turns(record: Record) -> bool:
    """Whether a "context" beside a question is the earlier turns, rather than documents."""
    context = at(record, "context")
    turns = turns_in(context)
    if isinstance(context, str):
        return len(turns) > 1 or any(turn.role for turn in turns)
    return any(turn.role in (USER, ASSISTANT) for turn in turns)


def names_the_user(record: Record) -> bool:
    """Whether "user" holds a name or an id, rather than what the user said."""
    user = str(value_at(record, "user"))
    return len(user.split()) <= 3 and not user.endswith(("?", "!", ".", "？", "。"))


def messages_say_more(record: Record) -> bool:
    """Whether a list of messages holds more than the question and the response that stand beside it."""
    beside = {value.strip() for value in record.values() if isinstance(value, str)}
    return any(
        turn.role in (USER, ASSISTANT) and turn.content not in beside for turn in turns_in(at(record, *MESSAGE_LISTS))
    )


def conversation_column(record: Record) -> str | None:
    """The one column with messages that end in a reply. A question beside them has its reply somewhere else."""
    found = [name for name, cell in record.items() if _is_whole_conversation(turns_in(from_cell(cell)))]
    others = [name for name in record if name not in found]
    return found[0] if len(found) == 1 and not has_field(others, "history", {}) else None


def named_conversation(record: Record, decoder: Decoder) -> list[Record]:
    column = conversation_column(record)
    return [{"messages" if name == column else name: value for name, value in record.items()}]


def _is_whole_conversation(turns: Sequence[Turn]) -> bool:
    return any(turn.role == USER for turn in turns) and turns[-1].role == ASSISTANT


def turns_in(value: object) -> list[Turn]:
    """The turns in a value that may be anything."""
    try:
        return (
            [turn for turn, *_ in Decoder(Notation()).history(value) if turn] if isinstance(value, str | list) else []
        )
    except InputError:
        return []
