"""Tables as people save them (CSV, TSV, Excel, Parquet): a mapping for each row, without titles or empty rows."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from dialogentail.errors import InputError
from dialogentail.io.files import (
    MAX_LINE_LENGTH,
    BadRows,
    StrPath,
    decoded,
    display_name,
    numbered_lines,
    open_binary,
    read_whole,
)

HeaderTest = Callable[[Sequence[str]], bool]

PARQUET_MAGIC, ZIP_MAGIC, OLD_EXCEL_MAGIC = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

_SUMMARY_LABEL = re.compile(r"(grand )?totals?:?|sum:?|average:?|mean:?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+\d.,]+")
HEADER_WITHIN = 30  # rows

_SEPARATORS = ",\t;|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"? *', re.IGNORECASE)

Line = tuple[int, str]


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
    stream: io.BufferedReader,
    bad_rows: BadRows,
    is_header: HeaderTest,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Iterator[Table]:
    """The table in a stream from `open_binary`. Where no row passes `is_header`, the likeliest row is the header."""
    name, head = bad_rows.name, stream.peek()
    if head.startswith(PARQUET_MAGIC):
        header, rows = _parquet_rows(stream, name)
        yield Table(header, None, rows, textual=False)
    elif head.startswith(ZIP_MAGIC):
        from dialogentail.io.workbook import sheet_rows

        yield _table(sheet_rows(read_whole(stream, name), name, is_header, sheet), bad_rows, separator=None)
    elif head.startswith(OLD_EXCEL_MAGIC):
        cause = "is an old .xls workbook, or one with a password"
        raise InputError(cause, remedy="Save it as .xlsx or CSV, without a password", path=name)
    else:
        with decoded(stream, name, encoding) as text:
            lines = numbered_lines(text, name)
            top = list(islice(lines, 2 * HEADER_WITHIN))
            texts = [line for _, line in top]
            start, separator = find_header(texts, is_header) or _likeliest_header(texts)
            yield _table(_split_rows(chain(top[start:], lines), separator, bad_rows), bad_rows, separator)


def _likeliest_header(lines: Sequence[str]) -> tuple[int, str]:
    # Under the name of a lone column, a quoted cell may have several lines and any separator in it.
    is_quoted = len(lines) > 1 and lines[0].isidentifier() and lines[1].startswith('"')
    if is_quoted and len(_first_row(lines[1:], ",")) == 1:
        return 0, ","
    return find_header(lines, has_two_names) or (0, ",")


def _table(rows: Iterator[tuple[int, list[str]]], bad_rows: BadRows, separator: str | None) -> Table:
    stripped = ((line, [cell.strip().rstrip("\0") for cell in cells]) for line, cells in rows)
    filled = ((line, cells) for line, cells in stripped if any(cells))
    line, header = next(filled, (None, []))
    while header and not header[-1]:
        header.pop()
    header = _numbered_verdicts(header)
    # pandas writes its index first, and again if it is also a column. `_records` checks that the two agree.
    if repeated := [name for name, count in Counter(header[1:]).items() if name and count > 1]:
        cause = f"the header has two columns called {repeated[0]!r}"
        raise InputError(cause, remedy="Rename or remove one", path=bad_rows.name, line=line)
    records = _records(filled, header, bad_rows, separator)
    return Table(
        [name for name in dict.fromkeys(header) if name], line, records, decimal_comma=separator not in (",", None)
    )


def _numbered_verdicts(header: list[str]) -> list[str]:
    """promptfoo repeats Status, Score and more after each provider's column. They are numbered as pandas would."""
    if not ("Grader Reason" in header and any(name.startswith("[") for name in header)):
        return header
    return [f"{name}.{times}" if (times := header[:at].count(name)) else name for at, name in enumerate(header)]


def _records(
    rows: Iterator[tuple[int, list[str]]], header: list[str], bad_rows: BadRows, separator: str | None
) -> Iterator[tuple[int, dict[str, Any]]]:
    width = len(header)
    index_again = next((at for at, name in enumerate(header) if at and name and name == header[0]), 0)
    for line, cells in rows:
        if cells[:width] == header:  # files joined by `cat` repeat their header
            continue
        if separator and (len(cells) < width or any(cells[width:])):
            remedy = f"Give every column a cell, and put quotes around a cell that holds {separator!r} or a line end"
            bad_rows.report(InputError(f"the header has {width} cells, this row {len(cells)}", remedy=remedy), line)
        elif index_again and cells[0] != "".join(cells[index_again : index_again + 1]):
            cause = f"the header has two columns called {header[0]!r}, and they differ here"
            bad_rows.report(InputError(cause, remedy="Rename or remove one"), line)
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


def find_header(lines: Sequence[str], is_header: Callable[[Sequence[str]], bool]) -> tuple[int, str] | None:
    """The index of the first line that some separator makes a header of, and the separator that splits it most."""
    hint = _EXCEL_HINT.fullmatch(lines[0]) if lines else None
    for index in range(1 if hint else 0, min(len(lines), HEADER_WITHIN)):
        splits = {separator: _first_row(lines[index:], separator) for separator in (hint[1] if hint else _SEPARATORS)}
        if headers := [separator for separator, cells in splits.items() if is_header(cells)]:
            return index, max(headers, key=lambda separator: len(splits[separator]))
    return None


def _first_row(lines: Sequence[str], separator: str) -> list[str]:
    try:
        return next(csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []


def _split_rows(lines: Iterator[Line], separator: str, bad_rows: BadRows) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row from the header on, with the line that the row starts on."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    feed = _Feed(lines)
    reader = csv.reader(feed, delimiter=separator, skipinitialspace=True, strict=True)
    width = 0
    while True:
        feed.taken.clear()
        try:
            cells, fault = next(reader), None
        except StopIteration:
            return
        except csv.Error as error:
            cells, fault = [], error
        number, first_line = feed.taken[0]
        # Many programs write TSV without quoting, so there a quote that breaks the row is part of the text.
        suspects = feed.taken[:1] if fault else feed.taken if len(feed.taken) > 1 else []
        if separator == "\t" and suspects and all(line.count("\t") + 1 == width > 1 for _, line in suspects):
            cells = first_line.split("\t")
            feed.keep_first_line_only()
        elif fault:
            bad_rows.report(_explain(fault), number)
            feed.keep_first_line_only()
            continue
        width = width or len(cells)
        yield number, cells


def _explain(fault: csv.Error) -> InputError:
    if "field limit" in str(fault):
        cause = f"a cell is longer than the limit of {MAX_LINE_LENGTH:,} characters"
        return InputError(cause, remedy="Look for a quote that is never closed")
    return InputError(
        "a cell starts with a quote but does not end with one",
        remedy='Put the whole cell in quotes, and write each quote inside it as ""',
    )


class _Feed:
    """Lines for ``csv.reader``, which can be given again after a stray quote has swallowed them."""

    def __init__(self, lines: Iterator[Line]) -> None:
        self.taken: list[Line] = []
        self._lines = lines
        self._returned: deque[Line] = deque()

    def __iter__(self) -> "_Feed":
        return self

    def __next__(self) -> str:
        self.taken.append(self._returned.popleft() if self._returned else next(self._lines))
        line = self.taken[-1][1]
        trimmed = line.rstrip(" ")
        return (trimmed if trimmed.endswith('"') else line) + "\n"

    def keep_first_line_only(self) -> None:
        self._returned.extendleft(reversed(self.taken[1:]))


def _parquet_rows(stream: io.BufferedReader, name: str) -> tuple[list[str], Iterator[tuple[int, dict[str, Any]]]]:
    """The column names, and each row with its number from 1."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    # Parquet's index is at its end, which a pipe or a gzip stream cannot jump to.
    on_disk = isinstance(stream.raw, io.BufferedReader) and stream.seekable()
    with _explaining_damage(name):
        source = stream if on_disk else pa.BufferReader(read_whole(stream, name))
        file = pq.ParquetFile(source, buffer_size=2**20, pre_buffer=False)
    columns = [column for column in file.schema_arrow.names if not column.startswith("__index_level_")]

    def rows() -> Iterator[dict[str, Any]]:
        with _explaining_damage(name):
            for batch in file.iter_batches(batch_size=1024, columns=columns, use_threads=False):
                yield from batch.to_pylist()

    return columns, enumerate(rows(), start=1)


@contextmanager
def _explaining_damage(name: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"is not a whole Parquet file ({error})", remedy="Get a whole copy", path=name) from error
