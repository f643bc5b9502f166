"""Examples from a file in any supported format and layout."""

import logging
import reprlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.formats.columns import plain_name, unknown_choices
from dialogentail.formats.examples.chat_logs import conversation_examples
from dialogentail.formats.examples.fields import Conventions, Record, response_example
from dialogentail.formats.examples.layouts import Layout, Layouts, no_such_column
from dialogentail.formats.examples.options import DEFAULT_OPTIONS, ReadOptions
from dialogentail.formats.examples.turn_tables import turn_table_examples
from dialogentail.formats.files import BadRows, StrPath, decoded, display_name, numbered_lines, open_binary
from dialogentail.formats.records import Records, holds_records, open_records, seems_to_hold_records
from dialogentail.formats.response_file import parse_samples, sample_examples
from dialogentail.formats.values import Notation

logger = logging.getLogger(__name__)

# One record stands alone, so its question is its history even where it is numbered as part of a conversation.
_PYTHON = Conventions(Layouts({"turn": ""}))


def read_examples(path: StrPath, options: ReadOptions = DEFAULT_OPTIONS) -> Iterator[Example]:
    """Stream the examples of a file, or of stdin for ``-``."""
    name, layouts = display_name(path), Layouts(options.columns)
    with open_binary(path) as stream:
        head = stream.peek()
        likely = options.columns or (not options.generator_types and seems_to_hold_records(name, head))
        if not (likely or holds_records(head, layouts.is_header)):
            with decoded(stream, name) as text:
                yield from sample_examples(parse_samples(numbered_lines(text, name), name, options.generator_types))
            return
        bad_rows = BadRows(name, options.skip_bad_rows, advice="To leave such rows out, pass --skip_bad_rows")
        systems: set[str | None] = set()
        with open_records(stream, bad_rows, layouts.is_header, options.sheet) as records:
            table = records.table
            notation = Notation(table.textual, table.decimal_comma) if table else Notation()
            for example in _examples(records, Conventions(layouts, notation, options.assistant_roles), bad_rows):
                systems.add(example.system)
                yield example
        bad_rows.summarize(any_kept=bool(systems))
        _warn_of_near_namesakes(systems, name)


def example_from_record(record: Record) -> Example:
    """The example in a mapping with ``history`` and ``response``, or their synonyms, and any optional fields."""
    layout, columns = _PYTHON.layouts.match(tuple(record))
    if layout is not Layout.RESPONSE:
        raise no_such_column("response", list(record), {})
    return response_example(record, columns, _PYTHON, number=None)


def _examples(records: Records, conventions: Conventions, bad_rows: BadRows) -> Iterator[Example]:
    layouts = conventions.layouts
    if records.table and records.table.header:
        try:
            layouts.match(tuple(records.table.header))
            _check_choices(tuple(records.table.header), layouts)
        except InputError as error:
            line = records.table.header_line
            raise InputError(error.cause, remedy=error.remedy, path=bad_rows.name, line=line) from None
    mappings = _mappings(records.items, layouts, bad_rows)
    if (first := next(mappings, None)) is None:
        return
    names = tuple(first[1])
    try:
        _check_choices(names, layouts)
    except InputError as error:  # in JSON, a later record may have the key
        logger.warning("%s:%s: %s.", bad_rows.name, first[0], error.cause)
    read = turn_table_examples if layouts.layout(names) in (Layout.TURN, Layout.EXCHANGE) else _record_examples
    examples = read(chain([first], mappings), conventions, bad_rows)
    if example := next(examples, None):
        yield example
        yield from examples
    elif not bad_rows.count:
        remedy = "Name the speakers to score with --assistant_roles"
        raise InputError("no conversation has an assistant turn", remedy=remedy, path=bad_rows.name)


def _check_choices(names: tuple[str, ...], layouts: Layouts) -> None:
    unknown = unknown_choices(names, layouts.chosen)
    if unknown and layouts.layout(names) not in (Layout.CONVERSATION, None):  # they may be keys of the messages
        raise no_such_column(unknown[0], names, layouts.chosen)


def _mappings(items: Iterable[tuple[int, Any]], layouts: Layouts, bad_rows: BadRows) -> Iterator[tuple[int, Record]]:
    for line, item in items:
        if isinstance(item, list):
            yield line, {"messages": item}
        elif isinstance(item, dict):
            yield from ((line, record) for record in _unwrapped(item, layouts))
        else:
            cause = f"{reprlib.repr(item)} is not a JSON object"
            bad_rows.report(InputError(cause, remedy='Write {"history": [...], "response": "..."}'), line)


def _unwrapped(item: Record, layouts: Layouts) -> list[Record]:
    """The records inside an export such as ``{"version": 2, "data": [...]}``, or else the item itself."""
    outer = layouts.layout(tuple(item))
    if outer in (None, Layout.CONVERSATION):
        lists = [value for value in item.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
        if len(lists) == 1 and all(isinstance(record, dict) for record in lists[0]):
            inner = layouts.layout(tuple(lists[0][0]))
            # Turns under an unknown key are one conversation of many, which must not run together.
            if inner is Layout.CONVERSATION or (inner is Layout.RESPONSE and outer is None):
                return lists[0]
    return [item]


def _record_examples(
    records: Iterable[tuple[int, Record]], conventions: Conventions, bad_rows: BadRows
) -> Iterator[Example]:
    for number, (line, record) in enumerate(records):
        try:
            examples = _examples_of(record, conventions, number)
        except InputError as error:
            bad_rows.report(error, line)
        else:
            yield from examples


def _examples_of(record: Record, conventions: Conventions, number: int) -> Iterable[Example]:
    layout, columns = conventions.layouts.match(tuple(record))
    if layout is Layout.CONVERSATION:
        return conversation_examples(record, columns, conventions, number)
    if layout is not Layout.RESPONSE:
        raise InputError("this is a single turn, unlike the first record", remedy="Keep one layout in a file")
    example = response_example(record, columns, conventions, number)
    if conventions.notation.lists_as_text and not (example.history or example.response or example.references):
        raise InputError("the row has neither a history nor a response", remedy="Delete it if it is a note")
    return [example]


def _warn_of_near_namesakes(systems: Iterable[str | None], name: str) -> None:
    spellings: dict[str, str] = {}
    for system in sorted(filter(None, systems)):
        if (first := spellings.setdefault(plain_name(system), system)) != system:
            logger.warning("%s: %r and %r count as two systems. Respell one if they are one.", name, first, system)
