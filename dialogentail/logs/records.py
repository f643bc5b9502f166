"""A file's records as rows: each out of its export, matched to its layout, with its fields under our names."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

from dialogentail.errors import InputError, located
from dialogentail.io.files import BadRows
from dialogentail.io.json_files import MAX_JSON_DEPTH
from dialogentail.io.score_cells import FORMAT_COLUMN, from_spreadsheet
from dialogentail.io.tables import Table
from dialogentail.logs.columns import Record, first_at, has_field, is_path, plain_name, unknown_choices, with_paths
from dialogentail.logs.credentials import brief
from dialogentail.logs.fields import Place, Reading, Row
from dialogentail.logs.layouts import Layout, Shape
from dialogentail.logs.matching import Layouts, no_such_column
from dialogentail.logs.spans import inner_spans, with_events
from dialogentail.logs.values import is_filled, is_list

logger = logging.getLogger(__name__)


def plain_rows(items: Iterator[tuple[int, Any]], table: Table | None, file: str, reading: Reading) -> Iterator[Row]:
    """The rows in the values of one of `reading.files`, which come with their lines."""
    layouts, tally, bad_rows = reading.layouts, reading.tally, reading.files[file][0]
    if table and table.header:
        items = _checked_header(items, table, file, reading)
    paths = dict.fromkeys(_chosen_paths(layouts), False)
    for index, (line, record) in enumerate(_records(items, bad_rows, reading)):
        reading.turn_to(file)
        try:
            if not index:
                tally.first_record = record
            if paths:
                record = _with_paths(record, paths, layouts)
            layout = layouts.of(record)
            if not index:
                _warn_of_choices(record, layout, layouts, f"{file}:{line}")
            if layout.span:
                record = with_events(record)
            plain = layouts.plain_records(layout, record, reading.decoder)
            if plain and not tally.fields.get(layout.label):
                tally.fields[layout.label] = {}
                with suppress(InputError):  # it is met again when the row is read
                    tally.fields[layout.label] = _origins(record, plain[0], layout, layouts)
            tally.layouts[layout.label] += 1
        except InputError as error:
            bad_rows.report(error, line)
            continue
        for side, one in enumerate(plain):
            yield Row(Place(file, line, index), one, layout, side > 0, record if layout.span else None)


def _checked_header(
    items: Iterator[tuple[int, Any]], table: Table, file: str, reading: Reading
) -> Iterator[tuple[int, Any]]:
    """The table's rows, if its header names the columns of a layout."""
    layouts = reading.layouts
    # A path stands in for the column that it will give.
    paths = _chosen_paths(layouts)
    known = set(map(plain_name, table.header))
    given = [path for path in paths if plain_name(path) not in known]
    blank = layouts.unflattened(dict.fromkeys([*table.header, *given], ""))
    reading.tally.first_record = dict.fromkeys(table.header, "")
    try:
        with located(file, table.header_line):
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


def _chosen_paths(layouts: Layouts) -> list[str]:
    return [part.strip() for choice in layouts.chosen.values() for part in choice.split("+") if is_path(part)]


def _with_paths(record: Record, seen: dict[str, bool], layouts: Layouts) -> Record:
    """`record` with the user's paths. One that led somewhere before, and now does not, is a gap."""
    record = with_paths(record, layouts.chosen)
    seen.update({path: True for path in seen if path in record})
    return {**dict.fromkeys(path for path, was_found in seen.items() if was_found and path not in record), **record}


def _warn_of_choices(record: Record, layout: Layout, layouts: Layouts, place: str) -> None:
    try:
        _check_choices(tuple(record), layout, layouts)
    except InputError as error:  # in JSON, a later record may have the key
        logger.warning("%s: %s.", place, error.cause)


def _records(items: Iterable[tuple[int, Any]], bad_rows: BadRows, reading: Reading) -> Iterator[tuple[int, Record]]:
    """Each record with its line, also those inside an export."""
    for line, item in items:
        try:
            record = reading.layouts.unflattened(_as_record(item, bad_rows.in_memory))
            inner = _bundled(record, reading)
        except InputError as error:
            bad_rows.report(error, line)
            continue
        if inner is None:
            yield line, record
        else:
            yield from _records(((line, one) for one in inner), bad_rows, reading)


def _as_record(item: Any, in_memory: bool) -> Record:
    if in_memory:
        item = _with_lists(dict(item) if isinstance(item, Mapping) else list(item) if is_list(item) else item)
    if isinstance(item, list):
        return {"messages": item}
    if not isinstance(item, dict):
        if in_memory:
            remedy = "Give a (history, response) pair, a mapping, or a list of messages"
            raise InputError(f"is a {type(item).__name__}", remedy=remedy)
        raise InputError(f"{brief(item)} is not a JSON object", remedy='Write {"history": [...], "response": "..."}')
    return item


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
    if outer and outer.span:
        return inner_spans(record)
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
        return items if inner.reshape or (not outer and has_field(list(first), "conversation_id", {})) else None
    if outer and (has_field([name], "messages", layouts.chosen) or has_field([name], "history", {})):
        # Here questions with their answers are one conversation, but {"conversations": [{"messages": ...}]} is many.
        is_whole = inner.shape is Shape.CONVERSATION and not inner.test
        return items if is_whole or not {"history", "context"}.isdisjoint(first) else None
    return items


def _origins(record: Record, plain: Record, layout: Layout, layouts: Layouts) -> dict[str, str]:
    """Where each of our fields is in a record."""
    taken = ", ".join(str(name) for name in record if name not in plain)
    origins = {}
    if layout.span and not any(map(is_filled, (plain.get("history", True), plain.get("response", True)))):
        return {}  # a later span may hold the messages
    for name, found in layouts.columns(layout, tuple(plain)).by_field.items():
        if name in layout.paths and name not in layouts.chosen:
            origins[name] = next((path for path in layout.paths[name] if first_at(record, [path]) is not None), "")
        elif all(column in record for column in found):
            origins[name] = " + ".join(map(str, found))
        else:
            origins[name] = f"the layout, out of {taken}"
    return {name: origin for name, origin in origins.items() if origin}
