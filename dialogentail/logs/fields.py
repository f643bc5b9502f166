"""What all shapes of record share: the state of reading, its tally, and the fields besides the turns."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from dialogentail.dialogue import Generation, Source
from dialogentail.errors import InputError
from dialogentail.io.files import BadRows
from dialogentail.logs.columns import Columns, Record
from dialogentail.logs.credentials import without_credentials
from dialogentail.logs.generation import PLAIN, generation_in, merged, stored_generation
from dialogentail.logs.layouts import Layout, Shape
from dialogentail.logs.matching import Layouts
from dialogentail.logs.messages import MAX_TURNS, Decoder
from dialogentail.logs.values import Notation, as_id, as_name, as_ratings, as_texts, is_filled, is_list

logger = logging.getLogger(__name__)

_ADDRESSES_THE_BOT = re.compile(r"You(?:'re)? \w|.*\s.*(?<! al)[.!]\Z", re.DOTALL)


class Unanswered(NamedTuple):
    """A conversation that ends on the user's `turn` (counted from 0), in the record at `line`.

    `words` are that turn's. It ends `in_call` if the bot went on to call a tool, and then said nothing.
    """

    system: str | None
    conversation_id: str
    turn: int
    line: int
    never_replied: bool
    words: str = ""
    in_call: bool = False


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
    files: list[str] = field(default_factory=list)


class Place(NamedTuple):
    """Where a record is. Many may be on one line, so `index_in_log` counts the log's records."""

    file: str
    line: int
    index_in_log: int = 0

    def error(self, cause: str, remedy: str) -> InputError:
        return InputError(cause, remedy=remedy, path=self.file, line=self.line)


@dataclass
class Reading:
    """The state of reading one log, of one file or many. Without `lists_unanswered`, memory does not grow with it."""

    name: str
    layouts: Layouts
    decoder: Decoder
    tally: Tally
    lists_unanswered: bool = False
    files: dict[str, tuple[BadRows, Notation]] = field(default_factory=dict)
    numbers: Iterator[int] = field(default_factory=count)  # the default ids, which run on from file to file
    _noted: set[str] = field(default_factory=set)

    @property
    def in_memory(self) -> bool:
        """Whether the rows are a caller's, whose text must not wait on disk."""
        return any(bad_rows.in_memory for bad_rows, _ in self.files.values())

    def note(self, kind: str, message: str, level: int = logging.WARNING) -> None:
        """Give a notice, once for each `kind`."""
        if kind not in self._noted:
            self._noted.add(kind)
            logger.log(level, "%s: %s.", self.name, message)

    def report(self, error: InputError, place: Place) -> None:
        """Raise the error of a bad row or, when skipping, list it. It is at `place`, unless it says where it is."""
        if error.path in self.files and error.line is not None:
            place = Place(error.path, error.line)
        self.files[place.file][0].report(error, place.line)

    def report_too_long(self, place: Place) -> None:
        cause = f"the conversation has more turns than the limit of {MAX_TURNS:,}"
        self.report(InputError(cause, remedy="Split it, or check that each has its own conversation_id"), place)

    def turn_to(self, file: str) -> None:
        """Read values as `file` writes them."""
        self.decoder.notation = self.files[file][1]


class Row(NamedTuple):
    """A record in one of the shapes that we read, with the layout that it came in. A span keeps its `original`."""

    place: Place
    record: Record
    layout: Layout
    is_further_side: bool = False  # another system's reply to the same conversation as the row before
    original: Record | None = None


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
    generation: Generation = PLAIN


def read_details(record: Record, columns: Columns, decoder: Decoder, sources: Sequence[Source] = ()) -> Details:
    """`sources` are those that were found in the record: a field that gave them is not carried through as well."""
    notation, has = decoder.notation, columns.by_field
    try:
        ratings = as_ratings(columns.values(record, "rating"), notation) if "rating" in has else ()
    except InputError as error:
        remedy = f"{error.remedy}; if {has['rating'][0]!r} holds no ratings, pass --columns rating="
        raise InputError(error.cause, remedy=remedy) from None
    parent = columns.value(record, "parent") if "parent" in has else None
    extra, generation = columns.extra(record), generation_in(record)
    for name in has.get("sources", ()):
        if sources or not is_filled(record[name]):
            extra.pop(name, None)
    if "generation" in extra and (stored := stored_generation(extra["generation"])):
        del extra["generation"]
        generation = merged(stored, generation)
    return Details(
        as_id(columns.value(record, "id")) if "id" in has else None,
        as_name(record[has["conversation_id"][0]], "conversation_id") if "conversation_id" in has else "",
        as_name(record[has["system"][0]], "system") or None if "system" in has else None,
        as_texts(columns.values(record, "references"), "reference", notation) if "references" in has else (),
        as_texts(columns.values(record, "persona"), "persona", notation) if "persona" in has else (),
        ratings,
        without_credentials(extra) if extra else extra,
        decoder.system_prompt(columns.value(record, "system_prompt")) if "system_prompt" in has else "",
        as_name(parent, "parent") if "parent" in has and not isinstance(parent, dict | list) else None,
        generation,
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
