"""One mapping for each row of a table, without its titles, empty rows and stray spaces."""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from dialogentail.errors import InputError
from dialogentail.formats.bad_rows import BadRows
from dialogentail.formats.files import StrPath, decoded, display_name, numbered_lines, open_binary, read_whole
from dialogentail.formats.tables.delimited import HEADER_WITHIN, find_header, split_rows

HeaderTest = Callable[[Sequence[str]], bool]

PARQUET_MAGIC, ZIP_MAGIC, OLD_EXCEL_MAGIC = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

_SUMMARY_LABEL = re.compile(r"(grand )?totals?:?|sum:?|average:?|mean:?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+\d.,]+")


@dataclass(frozen=True)
class Table:
    """Rows by column name, each with its line or row number. `textual` says that every cell is a string."""

    header: Sequence[str]
    header_line: int | None
    rows: Iterator[tuple[int, dict[str, Any]]]
    textual: bool = True
    decimal_comma: bool = False


def has_two_names(cells: Sequence[str]) -> bool:
    """Whether a row could be a header rather than a title."""
    return sum(bool(cell.strip()) for cell in cells) > 1


def read_table(
    path: StrPath, *, is_header: HeaderTest = has_two_names, sheet: str | None = None
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row's line number and its cells by header, stripped. Rows above the header and empty rows are left out."""
    with open_binary(path) as stream, open_table(stream, BadRows(display_name(path)), is_header, sheet) as table:
        yield from table.rows


@contextmanager
def open_table(
    stream: io.BufferedReader, bad_rows: BadRows, is_header: HeaderTest, sheet: str | None = None
) -> Iterator[Table]:
    """The table in a stream from `open_binary`. Where no row passes `is_header`, the likeliest row is the header."""
    name, head = bad_rows.name, stream.peek()
    if head.startswith(PARQUET_MAGIC):
        from dialogentail.formats.tables.parquet import parquet_rows

        header, rows = parquet_rows(stream, name)
        yield Table(header, None, rows, textual=False)
    elif head.startswith(ZIP_MAGIC):
        from dialogentail.formats.tables.workbook import sheet_rows

        yield _table(sheet_rows(read_whole(stream, name), name, is_header, sheet), bad_rows, separator=None)
    elif head.startswith(OLD_EXCEL_MAGIC):
        cause = "is an old .xls workbook, or one with a password"
        raise InputError(cause, remedy="Save it as .xlsx or CSV, without a password", path=name)
    else:
        with decoded(stream, name) as text:
            lines = numbered_lines(text, name)
            top = list(islice(lines, 2 * HEADER_WITHIN))
            texts = [line for _, line in top]
            start, separator = find_header(texts, is_header) or find_header(texts, has_two_names) or (0, ",")
            yield _table(split_rows(chain(top[start:], lines), separator, bad_rows), bad_rows, separator)


def _table(rows: Iterator[tuple[int, list[str]]], bad_rows: BadRows, separator: str | None) -> Table:
    stripped = ((line, [cell.strip().rstrip("\0") for cell in cells]) for line, cells in rows)
    filled = ((line, cells) for line, cells in stripped if any(cells))
    line, header = next(filled, (None, []))
    while header and not header[-1]:
        header.pop()
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        cause = f"the header has two columns called {repeated[0]!r}"
        raise InputError(cause, remedy="Rename or remove one", path=bad_rows.name, line=line)
    records = _records(filled, header, bad_rows, separator)
    return Table([name for name in header if name], line, records, decimal_comma=separator not in (",", None))


def _records(
    rows: Iterator[tuple[int, list[str]]], header: list[str], bad_rows: BadRows, separator: str | None
) -> Iterator[tuple[int, dict[str, Any]]]:
    width = len(header)
    for line, cells in rows:
        if cells[:width] == header:  # files joined by `cat` repeat their header
            continue
        if separator and (len(cells) < width or any(cells[width:])):
            remedy = f"Give every column a cell, and put quotes around a cell that holds {separator!r} or a line end"
            bad_rows.report(InputError(f"the header has {width} cells, this row {len(cells)}", remedy=remedy), line)
        elif _is_summary(cells, width):
            bad_rows.report(InputError("this row sums up the others", remedy="Delete it"), line)
        else:
            cells += [""] * (width - len(cells))
            names = header + [""] * (len(cells) - width)
            named = enumerate(zip(names, cells, strict=True), start=1)
            yield line, {name or f"column_{number}": cell for number, (name, cell) in named if name or cell}


def _is_summary(cells: list[str], width: int) -> bool:
    if not _SUMMARY_LABEL.fullmatch(next(filter(None, cells))):
        return False
    _, *others = filter(None, cells)
    return 0 < len(others) < width - 1 and all(map(_NUMBER.fullmatch, others))
