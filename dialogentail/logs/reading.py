"""Examples from a file, or from records in memory, in any layout."""

import codecs
import logging
import reprlib
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from dialogentail.dialogue import Example
from dialogentail.errors import InputError, located
from dialogentail.io.files import (
    UNNAMED_ROWS,
    BadRows,
    StrPath,
    decoded,
    display_name,
    numbered_lines,
    open_binary,
)
from dialogentail.io.json_files import MAX_JSON_DEPTH
from dialogentail.io.records import holds_records, open_records, seems_to_hold_records
from dialogentail.io.score_cells import FORMAT_COLUMN, from_spreadsheet
from dialogentail.io.tables import Table
from dialogentail.logs import markup
from dialogentail.logs.calls import INNER_SPAN, record_examples, span_rows
from dialogentail.logs.columns import (
    SYNONYMS,
    Record,
    first_at,
    has_field,
    is_path,
    plain_name,
    unknown_choices,
    with_paths,
)
from dialogentail.logs.conversations import NO_REPLY
from dialogentail.logs.fields import Reading, Row, Tally
from dialogentail.logs.layouts import FORMATS, Layout, Shape
from dialogentail.logs.matching import Layouts, listing, no_such_column
from dialogentail.logs.messages import Decoder
from dialogentail.logs.response_file import parse_samples, sample_examples
from dialogentail.logs.responses import response_examples
from dialogentail.logs.turn_tables import turn_table_examples
from dialogentail.logs.values import Notation, is_list

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What a user can say about a file that the file does not say itself.

    `columns` maps our fields to the file's columns, or to paths into them; `format` forces a layout;
    `generator_types` names a response file's systems.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    skip_bad_rows: bool = False
    generator_types: Sequence[str] | None = None
    sheet: str | None = None
    assistant_roles: Sequence[str] = ()
    format: str | None = None
    encoding: str | None = None
    keep_markup: bool = False

    def __post_init__(self) -> None:
        for name in self.columns:
            if name not in SYNONYMS:
                remedy = f"Write FIELD=COLUMN, where FIELD is one of {', '.join(SYNONYMS)}"
                raise InputError(f"--columns names the unknown field {name!r}", remedy=remedy)
        if self.format is not None:
            known = [name for name in FORMATS if plain_name(name) == plain_name(self.format)]
            if not known:
                raise InputError(f"there is no format {self.format!r}", remedy=f"Choose from {', '.join(FORMATS)}")
            object.__setattr__(self, "format", known[0])
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                remedy = "Name one that Python knows, such as utf-8, cp1252, cp1251, cp932 or gb18030"
                raise InputError(f"there is no encoding {self.encoding!r}", remedy=remedy) from None


DEFAULT_OPTIONS = ReadOptions()


def read_examples(
    path: StrPath, options: ReadOptions = DEFAULT_OPTIONS, tally: Tally | None = None
) -> Iterator[Example]:
    """Stream the examples of a file, or of stdin for ``-``. `tally` learns how it was read, and what was left out."""
    name, layouts, encoding = display_name(path), Layouts(options.columns, options.format), options.encoding
    inspect = f"`dialogentail inspect {'FILE' if path == '-' else shlex.quote(name)}` shows how it is read"
    with open_binary(path) as stream:
        head = stream.peek()
        likely = not options.generator_types and seems_to_hold_records(name, head, encoding)
        if not (options.columns or options.format or likely or holds_records(head, layouts.is_header, encoding)):
            with decoded(stream, name, encoding) as text:
                yield from _response_file(numbered_lines(text, name), name, options, tally or Tally(), inspect)
            return
        bad_rows = BadRows(name, options.skip_bad_rows, advice="To leave such rows out, pass --skip_bad_rows")
        with open_records(stream, bad_rows, layouts.is_header, options.sheet, encoding) as records:
            table = records.table
            notation = Notation(table.textual, table.decimal_comma) if table else Notation()
            reading = _reading(layouts, notation, bad_rows, options, tally)
            reading.tally.container = records.container
            yield from _examples(records.items, table, reading, inspect)


def read_records(
    rows: Iterable[object], options: ReadOptions = DEFAULT_OPTIONS, tally: Tally | None = None, name: str = UNNAMED_ROWS
) -> Iterator[Example]:
    """The examples in records that are in memory already: mappings or lists of messages, in any layout.

    An error names the row, counted from 0.
    """
    for flag in ("generator_types", "sheet", "encoding"):
        if getattr(options, flag):
            raise InputError(f"{flag} applies to files only", remedy="Leave it out")
    bad_rows = BadRows(name, options.skip_bad_rows, in_memory=True)
    reading = _reading(Layouts(options.columns, options.format), Notation(), bad_rows, options, tally)
    return _examples(enumerate(rows), None, reading, "")


def example_from_record(record: Record) -> Example:
    """The example in a mapping with ``history`` and ``response``, or their synonyms, and any optional fields."""
    reading = Reading(_ONE_RECORD, Decoder(Notation()), BadRows("the record"), Tally())
    layout = _ONE_RECORD.of(record)
    (plain,) = _ONE_RECORD.plain_records(layout, record, reading.decoder)
    examples = response_examples(plain, layout, reading, number=None)
    if len(examples) != 1:
        cause = f"the response holds {len(examples)} replies" if examples else "the response only calls a tool"
        raise InputError(cause, remedy="Give one reply")
    return examples[0]


# One record stands alone, so its question is its history even where it is numbered as part of a conversation.
_ONE_RECORD = Layouts({}, "responses", are_related=False)


def _reading(
    layouts: Layouts, notation: Notation, bad_rows: BadRows, options: ReadOptions, tally: Tally | None
) -> Reading:
    kept = tally or Tally()
    decoder = Decoder(
        notation,
        assistant_roles=options.assistant_roles,
        keep_markup=options.keep_markup,
        chosen=options.columns,
        left_out=kept.left_out,
    )
    return Reading(layouts, decoder, bad_rows, kept, lists_unanswered=tally is not None)


def _response_file(
    lines: Iterable[tuple[int, str]], name: str, options: ReadOptions, tally: Tally, inspect: str
) -> Iterator[Example]:
    tally.container = "text"
    try:
        for example in sample_examples(parse_samples(lines, name, options.generator_types)):
            tally.layouts["the 2019 response file"] += 1
            yield example
    except InputError as error:
        raise _advised(error, inspect) from None
    if not tally.layouts:
        logger.warning("%s holds no rows.", name)


def _advised(error: InputError, advice: str) -> InputError:
    error.remedy = ". ".join(filter(None, (error.remedy, advice)))
    return error


def _examples(
    items: Iterator[tuple[int, Any]], table: Table | None, reading: Reading, inspect: str
) -> Iterator[Example]:
    bad_rows, tally = reading.bad_rows, reading.tally
    systems: set[str | None] = set()
    try:
        if table and table.header:
            items = _checked_header(items, table, reading)
        records = _rows(items, reading)
        if first := next(records, None):
            is_turns = first.layout.shape in (Shape.TURN, Shape.EXCHANGE)
            for example in (turn_table_examples if is_turns else record_examples)(chain([first], records), reading):
                systems.add(example.system)
                yield example
        tally.bad_rows = bad_rows.count
        if tally.layouts and not (systems or bad_rows.count):
            raise _no_replies(reading)
    except InputError as error:
        if tally.first_record and (names := listing(list(tally.first_record))) not in error.cause:
            _advised(error, f"The fields are {names}")
        raise _advised(error, inspect) from None
    bad_rows.summarize(any_kept=bool(systems))
    if not systems:
        logger.warning("%s holds no rows.", bad_rows.name)
    _give_notices(systems, reading)


def _no_replies(reading: Reading) -> InputError:
    left_out, name = reading.tally.left_out, reading.bad_rows.name
    if left_out[INNER_SPAN] or (left_out[markup.TOOL_USE] and not left_out[NO_REPLY]):
        remedy = "Export the calls of the model with their messages, or name the fields with --columns"
        return InputError("no record holds a reply that a user saw", remedy=remedy, path=name)
    remedy = "Name the speakers to score with --assistant_roles (--assistant_roles system, if the bot is called that)"
    return InputError("no conversation has an assistant turn", remedy=remedy, path=name)


def _checked_header(items: Iterator[tuple[int, Any]], table: Table, reading: Reading) -> Iterator[tuple[int, Any]]:
    """The table's rows, if its header names the columns of a layout."""
    layouts = reading.layouts
    # A path stands in for the column that it will give.
    paths = _chosen_paths(layouts)
    known = set(map(plain_name, table.header))
    given = [path for path in paths if plain_name(path) not in known]
    blank = layouts.unflattened(dict.fromkeys([*table.header, *given], ""))
    reading.tally.first_record = dict.fromkeys(table.header, "")
    try:
        with located(reading.bad_rows.name, table.header_line):
            layout = layouts.of(blank)
            if not (layout.reshape or layout.paths):
                layouts.columns(layout, tuple(blank))
            _check_choices(tuple(blank), layout, layouts)
    except InputError as error:
        # Some layouts are told by their values.
        if unknown_choices(tuple(blank), layouts.chosen) or not (first := _first_row(items)):
            raise
        reading.tally.first_record = first[1]
        if not ((found := layouts.find(first[1])) and found.test):
            raise error from None
        items = chain([first], items)
    if FORMAT_COLUMN in table.header and table.textual:  # we guarded its cells against being run as formulas
        return ((line, {from_spreadsheet(name): from_spreadsheet(row[name]) for name in row}) for line, row in items)
    return items


def _first_row(items: Iterator[tuple[int, Any]]) -> tuple[int, Any] | None:
    try:
        return next(items, None)
    except InputError:
        return None


def _check_choices(names: tuple[str, ...], layout: Layout, layouts: Layouts) -> None:
    unknown = unknown_choices(names, layouts.chosen)
    if unknown and layout.shape is not Shape.CONVERSATION and not layout.reshape:  # they may be keys of the messages
        raise no_such_column(unknown[0], names, layouts.chosen)


def _rows(items: Iterable[tuple[int, Any]], reading: Reading) -> Iterator[Row]:
    layouts, tally = reading.layouts, reading.tally
    paths = dict.fromkeys(_chosen_paths(layouts), False)
    is_first = True
    for line, record in _records(items, reading):
        try:
            if is_first:
                tally.first_record = record
            if paths:
                record = _with_paths(record, paths, layouts)
            layout = layouts.of(record)
            if is_first:
                _warn_of_choices(record, layout, reading, line)
            plain = layouts.plain_records(layout, record, reading.decoder)
            rows = [Row(line, one, layout, place > 0) for place, one in enumerate(plain)]
            if layout.span:
                rows = span_rows(rows[0], layout.span, record, reading)
            if rows and layout.label not in tally.fields:
                tally.fields[layout.label] = {}
                with suppress(InputError):  # it is met again when the row is read
                    tally.fields[layout.label] = _sources(record, rows[0].record, layout, layouts)
            tally.layouts[layout.label] += 1
        except InputError as error:
            reading.bad_rows.report(error, line)
            rows = []
        is_first = False
        yield from rows


def _chosen_paths(layouts: Layouts) -> list[str]:
    return [part.strip() for choice in layouts.chosen.values() for part in choice.split("+") if is_path(part)]


def _with_paths(record: Record, seen: dict[str, bool], layouts: Layouts) -> Record:
    """`record` with the user's paths. One that led somewhere before, and now does not, is a gap."""
    record = with_paths(record, layouts.chosen)
    seen.update({path: True for path in seen if path in record})
    return {**dict.fromkeys(path for path, was_found in seen.items() if was_found and path not in record), **record}


def _warn_of_choices(record: Record, layout: Layout, reading: Reading, line: int) -> None:
    try:
        _check_choices(tuple(record), layout, reading.layouts)
    except InputError as error:  # in JSON, a later record may have the key
        logger.warning("%s:%s: %s.", reading.bad_rows.name, line, error.cause)


def _records(items: Iterable[tuple[int, Any]], reading: Reading) -> Iterator[tuple[int, Record]]:
    """Each record with its line, also those inside an export."""
    for line, item in items:
        try:
            record = _as_record(item, reading)
            inner = _bundled(record, reading)
        except InputError as error:
            reading.bad_rows.report(error, line)
            continue
        if inner is None:
            yield line, record
        else:
            yield from _records(((line, one) for one in inner), reading)


def _as_record(item: Any, reading: Reading) -> Record:
    if reading.bad_rows.in_memory:
        item = _with_lists(dict(item) if isinstance(item, Mapping) else list(item) if is_list(item) else item)
    if isinstance(item, list):
        return {"messages": item}
    if not isinstance(item, dict):
        if reading.bad_rows.in_memory:
            remedy = "Give a (history, response) pair, a mapping, or a list of messages"
            raise InputError(f"is a {type(item).__name__}", remedy=remedy)
        raise InputError(
            f"{reprlib.repr(item)} is not a JSON object", remedy='Write {"history": [...], "response": "..."}'
        )
    return reading.layouts.unflattened(item)


def _with_lists(value: Any, depth: int = 0) -> Any:
    """`value` with lists for the arrays that pandas makes of them."""
    if depth > MAX_JSON_DEPTH:
        raise InputError(f"the record is nested deeper than the limit of {MAX_JSON_DEPTH} levels", remedy="Flatten it")
    if type(value) is dict:
        return {name: _with_lists(inner, depth + 1) for name, inner in value.items()}
    if type(value) is list or getattr(value, "ndim", 0) > 0:
        return [_with_lists(inner, depth + 1) for inner in value]
    return value


def _bundled(record: Record, reading: Reading) -> Iterable[Any] | None:
    """The records inside an export such as ``{"version": 2, "data": [...]}``; None if `record` is no such thing."""
    layouts = reading.layouts.unforced
    outer = layouts.find(record)
    if outer and outer.shape is Shape.BUNDLE and outer.reshape:
        return outer.reshape(record, reading.decoder)
    if outer and outer.name != "conversations":
        return None
    lists = {name: cell for name, cell in record.items() if type(cell) is list and cell and type(cell[0]) is dict}
    if len(lists) != 1:
        return None
    ((name, items),) = lists.items()
    first = with_paths(items[0], layouts.chosen)
    if not (inner := layouts.find(first)) or not all(isinstance(item, dict) for item in items):
        return None
    if inner.shape is Shape.TURN:  # without names they are one conversation of many, which must not run together
        return items if not outer and (inner.reshape or has_field(list(first), "conversation_id", {})) else None
    if outer and (has_field([name], "messages", layouts.chosen) or has_field([name], "history", {})):
        # Here questions with their answers are one conversation, but {"conversations": [{"messages": ...}]} is many.
        is_whole = inner.shape is Shape.CONVERSATION and not inner.test
        return items if is_whole or not {"history", "context"}.isdisjoint(first) else None
    return items


def _sources(record: Record, plain: Record, layout: Layout, layouts: Layouts) -> dict[str, str]:
    """Where each of our fields is in a record."""
    taken = ", ".join(str(name) for name in record if name not in plain)
    sources = {}
    for name, found in layouts.columns(layout, tuple(plain)).by_field.items():
        if name in layout.paths and name not in layouts.chosen:
            sources[name] = next((path for path in layout.paths[name] if first_at(record, [path]) is not None), "")
        elif all(column in record for column in found):
            sources[name] = " + ".join(map(str, found))
        else:
            sources[name] = f"the layout, out of {taken}"
    return {name: source for name, source in sources.items() if source}


def _give_notices(systems: Iterable[str | None], reading: Reading) -> None:
    name = reading.bad_rows.name
    reading.decoder.announce(name)
    spellings: dict[str, str] = {}
    for system in sorted(filter(None, systems)):
        if (first := spellings.setdefault(plain_name(system), system)) != system:
            logger.warning("%s: %r and %r count as two systems. Respell one if they are one.", name, first, system)
