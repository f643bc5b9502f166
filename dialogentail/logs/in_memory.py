"""Rows that a Python caller holds, in the place of a file."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from dialogentail.errors import InputError
from dialogentail.io.files import UNNAMED_ROWS, BadRows, StrPath, display_name, open_binary
from dialogentail.io.records import Records, open_records
from dialogentail.io.tables import HeaderTest
from dialogentail.logs.columns import has_field
from dialogentail.logs.values import is_list, is_missing

_CONVERSIONS = ("to_pylist", "to_dicts", "to_list", "tolist")  # of Arrow, Polars, Hugging Face and NumPy


@dataclass(frozen=True, eq=False)
class InMemory:
    """`name` stands where a file's would. A table of scores has `signatures`."""

    name: str
    rows: Sequence[object] = field(repr=False)
    signatures: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.name

    def records(self, columns: Mapping[str, str] | None = None) -> Iterator[Any]:
        """The rows as a JSON file would hold them, with a mapping for each pair and named tuple."""
        for row in self.rows:
            if (names := getattr(row, "_fields", None)) and (columns or not _is_pair(names)):
                row = {name: getattr(row, name) for name in names}
            match row:
                case (history, response) if not isinstance(response, Mapping):
                    yield {"history": history, "response": response}
                case _:
                    yield row


Input = StrPath | InMemory


def as_source(given: Any, name: str = UNNAMED_ROWS) -> Input:
    """A path or a set's name as it is, and anything else that holds rows as `InMemory`."""
    if isinstance(given, str | os.PathLike):
        return os.fspath(given)
    if hasattr(given, "itertuples"):  # a DataFrame, told without importing pandas
        signatures = {metric: text for metric, text in given.attrs.get("signatures", {}).items() if metric in given}
        return InMemory(name, given.rename(columns=str).to_dict("records"), signatures)
    rows = next((getattr(given, method)() for method in _CONVERSIONS if hasattr(given, method)), given)
    if not is_list(rows):
        remedy = "Give a list of rows, a DataFrame, a Dataset (one split of it), or a path"
        raise InputError(f"is a {type(given).__name__}", remedy=remedy, path=name)
    return InMemory(name, list(rows))


@contextmanager
def open_source(source: Input, is_header: HeaderTest) -> Iterator[Records]:
    """The records of a file of scores, or of a table of them as that file would hold it: signed, with null for NaN."""
    if not isinstance(source, InMemory):
        with open_binary(source) as stream, open_records(stream, BadRows(display_name(source)), is_header) as records:
            yield records
        return
    signed = {f"{metric}_signature": text for metric, text in source.signatures.items()}
    rows = (
        {name: None if is_missing(cell) else cell for name, cell in row.items()} | signed
        if isinstance(row, Mapping)
        else row
        for row in source.records()
    )
    yield Records(enumerate(rows), "memory")


def _is_pair(names: Sequence[str]) -> bool:
    """Whether a named tuple is a history and then a response, as it is unless its names say otherwise."""
    if len(names) != 2:
        return False
    first, second = ({f for f in ("history", "messages", "response", "role") if has_field([n], f, {})} for n in names)
    return "history" in first or not (first & {"response", "role"} or second & {"history", "messages", "role"})
