"""The values of one record: all that it says besides the turns, and the example if it holds just one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.formats.columns import Columns
from dialogentail.formats.examples.layouts import Layouts
from dialogentail.formats.messages import as_history, id_without_history, is_transcript, without_speaker_label
from dialogentail.formats.values import Notation, as_id, as_name, as_ratings, as_text, as_texts

Record = Mapping[str, Any]


@dataclass(frozen=True)
class Conventions:
    """How to read the records of one file."""

    layouts: Layouts
    notation: Notation = field(default_factory=Notation)
    assistant_roles: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Details:
    """What a record says besides who said what."""

    id: str | int | None = None
    conversation_id: str = ""
    system: str | None = None
    references: tuple[str, ...] = ()
    persona: tuple[str, ...] = ()
    ratings: tuple[float, ...] = ()
    extra: Mapping[str, object] = field(default_factory=dict)


def read_details(record: Record, columns: Columns, notation: Notation) -> Details:
    try:
        ratings = as_ratings(columns.values(record, "rating"), notation)
    except InputError as error:
        remedy = f"{error.remedy}; if {columns.by_field['rating'][0]!r} holds no ratings, pass --columns rating="
        raise InputError(error.cause, remedy=remedy) from None
    return Details(
        id=as_id(columns.value(record, "id")),
        conversation_id=as_name(columns.value(record, "conversation_id"), "conversation_id"),
        system=as_name(columns.value(record, "system"), "system") or None,
        references=as_texts(columns.values(record, "references"), "reference", notation),
        persona=as_texts(columns.values(record, "persona"), "persona", notation),
        ratings=ratings,
        extra=columns.extra(record),
    )


def response_example(record: Record, columns: Columns, conventions: Conventions, number: int | None) -> Example:
    """The example in a record with a response and its history; `number` is its id unless it has one."""
    details = read_details(record, columns, conventions.notation)
    stated = columns.values(record, "history")
    history = as_history(stated, conventions.notation, conventions.assistant_roles)
    response = as_text(columns.value(record, "response"), "response")
    return Example(
        history=history,
        response=without_speaker_label(response) if any(map(is_transcript, stated)) else response,
        id=number if details.id is None else details.id,
        system=details.system,
        conversation_id=details.conversation_id or ("" if history else id_without_history(details.references, number)),
        references=details.references,
        persona=details.persona,
        ratings=details.ratings,
        extra=details.extra,
    )
