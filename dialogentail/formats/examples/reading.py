"""Examples from a file in any supported format and layout."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.formats.bad_rows import BadRows
from dialogentail.formats.columns import Columns, unknown_choices
from dialogentail.formats.examples.chat_logs import conversation_examples, read_details
from dialogentail.formats.examples.layouts import Layout, is_header, layout_of, match_layout, no_such_column
from dialogentail.formats.examples.options import DEFAULT_OPTIONS, ReadOptions
from dialogentail.formats.examples.turn_tables import turn_table_examples
from dialogentail.formats.files import StrPath, decoded, display_name, format_suffix, numbered_lines, open_binary
from dialogentail.formats.messages import as_history, is_transcript, without_speaker_label
from dialogentail.formats.records import Records, holds_records, open_records
from dialogentail.formats.response_file import parse_samples, sample_examples
from dialogentail.formats.values import Notation, as_text

_RECORD_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv")


def read_examples(path: StrPath, options: ReadOptions = DEFAULT_OPTIONS) -> Iterator[Example]:
    """Stream the examples of a file, or of stdin for ``-``."""
    name = display_name(path)
    header_test = partial(is_header, chosen=options.columns)
    with open_binary(path) as stream:
        named_as_records = format_suffix(name) in _RECORD_SUFFIXES and not options.generator_types
        if not (options.columns or named_as_records or holds_records(stream.peek(), header_test)):
            with decoded(stream, name) as text:
                yield from sample_examples(parse_samples(numbered_lines(text, name), name, options.generator_types))
            return
        bad_rows = BadRows(name, options.skip_bad_rows)
        kept = 0
        with open_records(stream, bad_rows, header_test, options.sheet) as records:
            for example in _examples(records, options, bad_rows):
                kept += 1
                yield example
        bad_rows.summarize(kept)


def example_from_record(record: Mapping[str, Any]) -> Example:
    """The example in a mapping with ``history`` and ``response``, or their synonyms, and any optional fields."""
    layout, columns = match_layout(list(record), {})
    if layout is not Layout.RESPONSE:
        raise no_such_column("response", list(record), {})
    return _response_example(record, columns, Notation(), DEFAULT_OPTIONS, number=None)


def _examples(records: Records, options: ReadOptions, bad_rows: BadRows) -> Iterator[Example]:
    notation = Notation()
    if table := records.table:
        notation = Notation(table.textual, table.decimal_comma)
        if table.header:
            _check_header(table.header, options, bad_rows.name, table.header_line)
    mappings = _mappings(records.items, options, bad_rows)
    if (first := next(mappings, None)) is None:
        return
    mappings = chain([first], mappings)
    if layout_of(list(first[1]), options.columns) is Layout.TURN:
        examples = turn_table_examples(mappings, notation, options, bad_rows)
    else:
        examples = _record_examples(mappings, notation, options, bad_rows)
    if example := next(examples, None):
        yield example
        yield from examples
    elif not bad_rows.count:
        remedy = "Name the speakers to score with --assistant_roles"
        raise InputError("no conversation has an assistant turn", remedy=remedy, path=bad_rows.name)


def _check_header(header: Iterable[str], options: ReadOptions, name: str, line: int | None) -> None:
    names = list(header)
    try:
        layout, _ = match_layout(names, options.columns)
        unknown = unknown_choices(names, options.columns)
        if unknown and layout is not Layout.CONVERSATION:  # there they may be keys of the messages
            raise no_such_column(unknown[0], names, options.columns)
    except InputError as error:
        raise InputError(error.cause, remedy=error.remedy, path=name, line=line) from None


def _mappings(
    items: Iterable[tuple[int, Any]], options: ReadOptions, bad_rows: BadRows
) -> Iterator[tuple[int, Mapping[str, Any]]]:
    for line, item in items:
        if isinstance(item, list):
            yield line, {"messages": item}
        elif not isinstance(item, dict):
            cause = f"{reprlib.repr(item)} is not a JSON object"
            bad_rows.report(InputError(cause, remedy='Write {"history": [...], "response": "..."}'), line)
        else:
            yield from ((line, record) for record in _unwrapped(item, options))


def _unwrapped(item: dict[str, Any], options: ReadOptions) -> list[dict[str, Any]]:
    """The records inside an export such as ``{"version": 2, "data": [...]}``, or else the item itself."""
    lists = [value for value in item.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) == 1 and all(isinstance(record, dict) for record in lists[0]):
        outer, inner = (layout_of(list(record), options.columns) for record in (item, lists[0][0]))
        if inner and (outer is None or (outer is Layout.CONVERSATION and inner is Layout.CONVERSATION)):
            return lists[0]
    return [item]


def _record_examples(
    records: Iterable[tuple[int, Mapping[str, Any]]], notation: Notation, options: ReadOptions, bad_rows: BadRows
) -> Iterator[Example]:
    for index, (line, record) in enumerate(records):
        try:
            layout, columns = match_layout(list(record), options.columns)
            examples: Iterable[Example]
            if layout is Layout.RESPONSE:
                examples = [_response_example(record, columns, notation, options, index)]
            elif layout is Layout.CONVERSATION:
                examples = conversation_examples(record, columns, notation, options, index)
            else:
                raise InputError("this is a single turn, unlike the first record", remedy="Keep one layout in a file")
        except InputError as error:
            bad_rows.report(error, line)
        else:
            yield from examples


def _response_example(
    record: Mapping[str, Any], columns: Columns, notation: Notation, options: ReadOptions, number: int | None
) -> Example:
    details = read_details(record, columns, notation)
    history = columns.values(record, "history")
    response = as_text(columns.value(record, "response"), "response")
    return Example(
        history=as_history(history, notation, options.assistant_roles),
        response=without_speaker_label(response) if any(map(is_transcript, history)) else response,
        id=number if details.id is None else details.id,
        system=details.system,
        conversation_id=details.conversation_id,
        references=details.references,
        persona=details.persona,
        ratings=details.ratings,
        extra=details.extra or {},
    )
