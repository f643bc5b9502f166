"""Plain-text tables, and one way to write each kind of number."""

import re
from collections.abc import Iterable, Sequence

from tabulate import tabulate

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_STARTS_WITH_NUMBER = re.compile(r"[-+<\[]?\.?\d")


def format_table(rows: Iterable[Sequence[object]], headers: Sequence[str]) -> str:
    """Aligned columns under a ruled header: text to the left, numbers to the right, ``-`` for None."""
    cells = [[format_cell(value) for value in row] for row in rows]
    alignment = [
        "right" if index and _holds_numbers(column) else "left" for index, column in enumerate(zip(*cells, strict=True))
    ]
    table = tabulate(
        cells,
        [printable(header) for header in headers],
        colalign=alignment,
        disable_numparse=True,
        preserve_whitespace=True,
    )
    return "\n".join(line.rstrip() for line in table.splitlines())


def format_cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:z.3f}" if isinstance(value, float) else printable(str(value))


def format_coefficient(value: float, digits: int = 3, *, signed: bool = False) -> str:
    """A number that cannot pass 1, without its leading zero.

    >>> format_coefficient(-0.0512), format_coefficient(0.25, 2, signed=True)
    ('-.051', '+.25')
    """
    return re.sub(r"^([-+]?)0\.", r"\1.", f"{value:{'+' if signed else ''}z.{digits}f}")


def format_p(p: float) -> str:
    return "<.001" if p < 0.001 else format_coefficient(p)


def printable(text: str) -> str:
    """`text` on one line, with nothing that a terminal would obey."""
    return _CONTROL_CHARACTER.sub(" ", text)


def _holds_numbers(column: Sequence[str]) -> bool:
    filled = [cell for cell in column if cell not in ("", "-")]
    return 2 * sum(bool(_STARTS_WITH_NUMBER.match(cell)) for cell in filled) >= len(filled)
