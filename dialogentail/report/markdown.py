"""Tables for a README or a pull request."""

import re
from collections.abc import Iterable, Sequence

from tabulate import tabulate

from dialogentail.report.terminal import format_cell, holds_numbers

# An underscore inside a word and a bracket that opens no link are text already, and read better unescaped.
_MARKUP = re.compile(r"[\\`*|<>&~$]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[])")


def format_markdown(rows: Iterable[Sequence[object]], headers: Sequence[str]) -> str:
    """A GitHub-flavoured table."""
    cells = [[format_cell(value) for value in row] for row in rows]
    alignment = [
        "right" if index and holds_numbers(column) else "left" for index, column in enumerate(zip(*cells, strict=True))
    ]
    escaped = [[_escape(cell) for cell in row] for row in cells]
    names = [_escape(format_cell(header)) for header in headers]
    return tabulate(escaped, names, tablefmt="pipe", colalign=alignment, disable_numparse=True)


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
