"""Excel workbooks: finding the sheet with the data, and its cells as text."""

import datetime
import io
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, dropwhile, islice
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from dialogentail.errors import InputError
from dialogentail.io.files import MAX_DOCUMENT_BYTES
from dialogentail.io.tables import HEADER_WITHIN

Row = tuple[int, list[str]]


def sheet_rows(data: bytes, name: str, is_header: Callable[[Sequence[str]], bool], sheet: str | None) -> Iterator[Row]:
    """The rows, from the header on, of `sheet` or of the only sheet with a header. Failing that, of the first."""
    with _explaining_damage(name):
        if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_DOCUMENT_BYTES:
            cause = f"unpacks to more than the limit of {MAX_DOCUMENT_BYTES:,} bytes"
            raise InputError(cause, remedy="Save the sheet as CSV", path=name)
        with warnings.catch_warnings(action="ignore"):  # they are about styles and extensions
            values = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            formulas = openpyxl.load_workbook(io.BytesIO(data), read_only=True)
        titles = [worksheet.title for worksheet in values.worksheets]
        if sheet is not None:
            titles = _named(sheet, titles, name)
        tables = {}
        for title in titles:
            rows = _rows(values[title], formulas[title])
            top = list(dropwhile(lambda row: not is_header(row[1]), islice(rows, HEADER_WITHIN)))
            if top:
                tables[title] = chain(top, rows)
        if len(tables) > 1:
            cause = f"several sheets hold such a table: {', '.join(map(repr, tables))}"
            raise InputError(cause, remedy="Choose one with --sheet", path=name)
        yield from next(iter(tables.values()), None) or _rows(values[titles[0]], formulas[titles[0]])


def _named(sheet: str, titles: list[str], name: str) -> list[str]:
    if matching := [title for title in titles if title.strip().casefold() == sheet.strip().casefold()]:
        return matching
    raise InputError(f"has no sheet {sheet!r}", remedy=f"Choose from {', '.join(map(repr, titles))}", path=name)


def _rows(values: Any, formulas: Any) -> Iterator[Row]:
    for worksheet in (values, formulas):
        worksheet.reset_dimensions()  # some programs state a wrong size, which would cut the table short
    for number, (cells, typed) in enumerate(zip(values.iter_rows(), formulas.values, strict=True), start=1):
        # A script that writes the reply "=)" makes a formula with no value; what was typed is then the text.
        row = [
            _text(entry if cell.value is None and cell.data_type == "n" else cell.value)
            for cell, entry in zip(cells, typed, strict=True)
        ]
        if any(row):
            yield number, row


def _text(value: object) -> str:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else unescape(str(value)).replace("\r\n", "\n")


@contextmanager
def _explaining_damage(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever zipfile, the XML parser or its own models raise
        cause = f"is a zip file, but not a whole Excel workbook ({error})"
        raise InputError(cause, remedy="Unzip it, or save it again as .xlsx or CSV", path=name) from error
