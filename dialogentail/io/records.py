"""Telling JSON from a table, by content, and opening either as a stream of records."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from dialogentail.errors import InputError
from dialogentail.io.files import BadRows, decode_head, decoded, detect_encoding, format_suffix
from dialogentail.io.json_files import json_records
from dialogentail.io.tables import (
    OLD_EXCEL_MAGIC,
    PARQUET_MAGIC,
    ZIP_MAGIC,
    HeaderTest,
    Table,
    find_header,
    open_table,
)

_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*([{\[]|"[^"\n]*"\s*,)|\[\s*\]\s*\Z)')
_COLUMN_NAME = re.compile(r"\w*( \w+){0,2}")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_BINARY_MAGIC = (PARQUET_MAGIC, ZIP_MAGIC, OLD_EXCEL_MAGIC)


@dataclass(frozen=True)
class Records:
    """Values with their line numbers. `table` is where they come from, or None for JSON; `container` names that."""

    items: Iterator[tuple[int, Any]]
    container: str
    table: Table | None = None


def holds_records(head: bytes, is_header: HeaderTest, encoding: str | None = None) -> bool:
    """Whether a file that starts with `head` is JSON or a table, whatever its name."""
    if head.startswith(_BINARY_MAGIC):
        return True
    text = decode_head(head, encoding)
    return bool(_JSON_START.match(text) or find_header(re.split(r"\r\n?|\n", text), is_header))


def seems_to_hold_records(name: str, head: bytes, encoding: str | None = None) -> bool:
    """Whether the suffix says JSON or table, or the first lines look like a table whose columns we do not know."""
    if format_suffix(name) in (*_JSON_SUFFIXES, ".csv", ".tsv"):
        return True
    lines = decode_head(head, encoding).splitlines()[:6]
    for separator in ",\t;":
        rows = list(csv.reader(lines, delimiter=separator))
        if len({len(row) for row in rows}) == 1 and len(rows[0]) > 1 and all(map(_COLUMN_NAME.fullmatch, rows[0])):
            return True
    return False


@contextmanager
def open_records(
    stream: io.BufferedReader,
    bad_rows: BadRows,
    is_header: HeaderTest,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Iterator[Records]:
    """The records in a stream from `open_binary`."""
    name, head = bad_rows.name, stream.peek()
    start = decode_head(head, encoding).lstrip()
    if start.startswith("```"):
        raise InputError("starts with a Markdown code fence", remedy="Delete the lines of ```", path=name, line=1)
    if sheet is not None and not head.startswith(ZIP_MAGIC):
        raise InputError("is not an Excel workbook", remedy="Leave out --sheet", path=name)
    is_binary = head.startswith(_BINARY_MAGIC)
    if encoding and is_binary:
        raise InputError("is not a text file", remedy="Leave out --encoding", path=name)
    codec = "" if is_binary else encoding or detect_encoding(head)
    if not is_binary and (_JSON_START.match(start) or format_suffix(name) in _JSON_SUFFIXES):
        with decoded(stream, name, encoding) as text:
            yield Records(json_records(text, bad_rows), f"JSON, in {codec}")
    else:
        with open_table(stream, bad_rows, is_header, sheet, encoding) as table:
            kind = "Parquet" if head.startswith(PARQUET_MAGIC) else "Excel" if is_binary else f"a table, in {codec}"
            yield Records(table.rows, kind, table)
