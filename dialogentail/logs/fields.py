"""What all shapes of record share: the state of reading, its tally, and the fields besides the turns."""

import logging
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dialogentail.errors import InputError
from dialogentail.io.files import BadRows
from dialogentail.logs.columns import Columns, Record
from dialogentail.logs.layouts import Layout, Shape
from dialogentail.logs.matching import Layouts
from dialogentail.logs.messages import Decoder
from dialogentail.logs.values import as_id, as_name, as_ratings, as_texts, is_filled, is_list

logger = logging.getLogger(__name__)

_ADDRESSES_THE_BOT = re.compile(r"You(?:'re)? \w|.*\s.*(?<! al)[.!]\Z", re.DOTALL)


class Unanswered(NamedTuple):
    """A conversation that ends on the user's `turn` (counted from 0), in the record at `line`."""

    system: str | None
    conversation_id: str
    turn: int
    line: int
    never_replied: bool


@dataclass
class Tally:
    """How an input was read, and what was left out. It fills as the examples are taken, and is whole after the last.

    `layouts` counts the records of each layout, and `fields` says where each layout's first record had our fields.
    `left_out` counts by kind, under a noun such as "reasoning block".
    """

    container: str = ""
    first_record: Record = field(default_factory=dict)
    layouts: Counter[str] = field(default_factory=Counter)
    fields: dict[str, dict[str, str]] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    unanswered: list[Unanswered] = field(default_factory=list)
    bad_rows: int = 0


@dataclass
class Reading:
    """The state of reading one input. Without `lists_unanswered`, memory does not grow with it."""

    layouts: Layouts
    decoder: Decoder
    bad_rows: BadRows
    tally: Tally
    lists_unanswered: bool = False
    _noted: set[str] = field(default_factory=set)

    def note(self, kind: str, message: str) -> None:
        """Give a notice, once for each `kind`."""
        if kind not in self._noted:
            self._noted.add(kind)
            logger.warning("%s: %s.", self.bad_rows.name, message)


class Row(NamedTuple):
    """A record in one of the shapes that we read, with its line and the layout that it came in."""

    line: int
    record: Record
    layout: Layout
    is_further_side: bool = False  # another system's reply to the same conversation as the row before
    trace: str | None = None
    is_model_call: bool = False


class Details(NamedTuple):
    """What a record says besides who said what."""

    id: str | int | None = None
    conversation_id: str = ""
    system: str | None = None
    references: tuple[str, ...] = ()
    persona: tuple[str, ...] = ()
    ratings: tuple[float, ...] = ()
    extra: Mapping[str, object] = {}
    system_prompt: str = ""
    parent: str | None = None  # empty for a root, and None where there are no links


def read_details(record: Record, columns: Columns, decoder: Decoder) -> Details:
    notation, has = decoder.notation, columns.by_field
    try:
        ratings = as_ratings(columns.values(record, "rating"), notation) if "rating" in has else ()
    except InputError as error:
        remedy = f"{error.remedy}; if {has['rating'][0]!r} holds no ratings, pass --columns rating="
        raise InputError(error.cause, remedy=remedy) from None
    parent = columns.value(record, "parent")
    return Details(
        as_id(columns.value(record, "id")) if "id" in has else None,
        as_name(columns.value(record, "conversation_id"), "conversation_id"),
        as_name(columns.value(record, "system"), "system") or None,
        as_texts(columns.values(record, "references"), "reference", notation) if "references" in has else (),
        as_texts(columns.values(record, "persona"), "persona", notation) if "persona" in has else (),
        ratings,
        columns.extra(record),
        decoder.system_prompt(columns.value(record, "system_prompt")) if "system_prompt" in has else "",
        as_name(parent, "parent") if "parent" in has and not isinstance(parent, dict | list) else None,
    )


def with_prompt_named(record: Record, layout: Layout, reading: Reading) -> Record:
    """`record`, with its "system" called "system_prompt" if it is one, rather than the name of a system."""
    system = record.get("system")
    if not is_filled(system) or "system" in reading.layouts.chosen or "system" in layout.paths or layout.reshape:
        return record
    if not isinstance(system, str):
        is_prompt = is_list(system)
    elif layout.shape is Shape.CONVERSATION or "instruction" in record:
        is_prompt = len(system.split()) > 4 or system.endswith((".", "!", "。"))
    else:  # beside a response, a long name is likelier
        is_prompt = " " in system and (len(system.split()) > 10 or bool(_ADDRESSES_THE_BOT.match(system)))
    if not is_prompt:
        return record
    return {"system_prompt" if name == "system" else name: value for name, value in record.items()}


def joined_prompts(*prompts: str) -> str | None:
    return "\n".join(dict.fromkeys(filter(None, prompts))) or None
