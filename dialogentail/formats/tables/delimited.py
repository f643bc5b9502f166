"""CSV and TSV: finding the separator and the header, and splitting rows into cells."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from dialogentail.errors import InputError
from dialogentail.formats.bad_rows import BadRows
from dialogentail.formats.limits import MAX_LINE_LENGTH

HEADER_WITHIN = 30  # rows

_SEPARATORS = ",\t;|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"? *', re.IGNORECASE)

Line = tuple[int, str]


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


def split_rows(lines: Iterator[Line], separator: str, bad_rows: BadRows) -> Iterator[tuple[int, list[str]]]:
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
