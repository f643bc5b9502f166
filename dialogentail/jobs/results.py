"""What the results of the jobs share: the command's JSON and text, and DataFrames of their figures.

pandas and matplotlib load when they are asked for.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from dialogentail.errors import InputError
from dialogentail.report.tables import Table, format_html, format_sections

if TYPE_CHECKING:
    import pandas as pd


class Result(ABC):
    """A subclass that is a dataclass takes ``repr=False``, so that it prints as the command does."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What the command prints with ``--json``."""

    @abstractmethod
    def sections(self) -> Sequence[str | Table]:
        """The same for people."""

    def to_text(self, table: Literal["latex", "markdown"] | None = None) -> str:
        """What the command prints, with or without ``--table``."""
        style = table and choose(table, ("latex", "markdown"), "kind of table")
        return format_sections(self.sections(), style)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return format_html(self.sections())


def figures_frame(rows: Iterable[Mapping[str, Any]]) -> "pd.DataFrame":
    """An interval becomes ``low`` and ``high``, and a figure that has no value NaN beside its ``undefined`` reason."""
    import pandas as pd

    flat = []
    for row in rows:
        cells: dict[str, Any] = {}
        for name, cell in row.items():
            if name == "interval":
                cells |= cell or {"low": math.nan, "high": math.nan}
            elif name == "undefined":
                cells |= {"value": math.nan, "low": math.nan, "high": math.nan, name: cell}
            else:
                cells[name] = cell
        flat.append(cells)
    return pd.DataFrame(flat)


def choose(name: str | None, choices: Collection[str], kind: str) -> str:
    if not choices:
        raise InputError(f"this result has no {kind}")
    if name is not None and name not in choices:
        raise InputError(f"there is no {kind} named {name!r}", remedy=f"Choose from {', '.join(choices)}")
    return next(iter(choices)) if name is None else name
