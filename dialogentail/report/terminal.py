"""Plain-text tables, and one way to write each kind of number."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from tabulate import tabulate

if TYPE_CHECKING:
    from dialogentail.stats.bootstrap import Interval

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_STARTS_WITH_NUMBER = re.compile(r"\[?[-+<]?\.?\d")
_NUMBER_AND_TAIL = re.compile(r"[-+]?[\d.,]*%?((?: [(\[].*)?)")


def format_table(rows: Iterable[Sequence[object]], headers: Sequence[str]) -> str:
    """Aligned columns under a ruled header: text to the left, numbers to the right, ``-`` for None."""
    columns = [[format_cell(value) for value in column] for column in zip(*rows, strict=True)]
    numeric = [index > 0 and holds_numbers(column) for index, column in enumerate(columns)]
    columns = [_pad_tails(column) if right else column for column, right in zip(columns, numeric, strict=True)]
    table = tabulate(
        zip(*columns, strict=True),
        [printable(header) for header in headers],
        colalign=["right" if right else "left" for right in numeric],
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


def format_estimate(value: float, interval: "Interval | None", *, signed: bool = False) -> str:
    """A coefficient and its interval, as in ``.491 [.42, .55]``."""
    ends = f" [{format_coefficient(interval.low, 2)}, {format_coefficient(interval.high, 2)}]" if interval else ""
    return format_coefficient(value, signed=signed) + ends


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_p(p: float) -> str:
    return "<.001" if p < 0.001 else format_coefficient(p)


def printable(text: str) -> str:
    """`text` on one line, with nothing that a terminal would obey."""
    return _CONTROL_CHARACTER.sub(" ", text)


def holds_numbers(column: Sequence[str]) -> bool:
    filled = [cell for cell in column if cell not in ("", "-")]
    return 2 * sum(bool(_STARTS_WITH_NUMBER.match(cell)) for cell in filled) >= len(filled)


def _pad_tails(column: Sequence[str]) -> list[str]:
    """Make what follows each number, such as its interval, equally long, so that the numbers line up."""
    tails = [len(match[1]) if (match := _NUMBER_AND_TAIL.fullmatch(cell)) else None for cell in column]
    longest = max(tail or 0 for tail in tails)
    return [cell if tail is None else cell + " " * (longest - tail) for cell, tail in zip(column, tails, strict=True)]
