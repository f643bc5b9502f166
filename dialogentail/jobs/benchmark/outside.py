"""Someone else's scores: in a file of their own, or in a column of the rated file."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dialogentail.datasets.rated import RATED_SETS, RatedSet
from dialogentail.errors import InputError, located
from dialogentail.io.files import display_name
from dialogentail.logs.columns import plain_name
from dialogentail.logs.in_memory import Input, open_source
from dialogentail.logs.values import Notation, as_id, as_name, as_ratings
from dialogentail.stats.bootstrap import Floats

_KEYS = ("set", "id")
_EXPORT = "`dialogentail benchmark --metrics length --output rows.jsonl` lists every row with its set and id"


def scores_in_rows(data: RatedSet, columns: Sequence[str]) -> dict[str, Floats]:
    """Columns that the set's own file carries beside the responses and ratings."""
    for column in columns:
        if not any(column in example.extra for example in data.examples):
            raise _no_such_column(column, list(data.examples[0].extra), data.name, "; or pass --scores FILE")
    notation = Notation(decimal_comma=True)
    with located(data.name):
        return {c: np.array([_number(e.extra.get(c), c, notation) for e in data.examples]) for c in columns}


def scores_in_file(path: Input, columns: Sequence[str], sets: Sequence[RatedSet]) -> list[dict[str, Floats]]:
    """For each set, `columns` (by default the only one) joined to its rows by set and id. Other sets are ignored."""
    name = display_name(str(path))
    records, notation = _read(path)
    present = list(dict.fromkeys(key for _, record in records for key in record if key not in _KEYS))
    if not columns and len(present) != 1:
        raise InputError(f"has {_listing(present)}", remedy="Name the scores with --score_column", path=name)
    columns = columns or present
    if absent := [column for column in columns if column not in present]:
        raise _no_such_column(absent[0], present, name)

    wanted = {data.name: {str(example.id) for example in data.examples} for data in sets}
    found: dict[tuple[str, str], list[float]] = {}
    ignored: set[str] = set()
    for line, record in records:
        with located(name, line):
            set_name, row_id = key = _key(record, list(wanted))
            if set_name not in wanted:
                ignored.add(set_name)
                continue
            if row_id not in wanted[set_name]:
                raise InputError(f"{set_name} has no row with the id {row_id!r}", remedy=_EXPORT)
            if key in found:
                raise InputError(f"the id {row_id!r} of {set_name} comes a second time", remedy="Keep one")
            found[key] = [_number(record.get(column), column, notation) for column in columns]
    return [dict(zip(columns, _in_order(found, data, ignored, name).T, strict=True)) for data in sets]


def _read(path: Input) -> tuple[list[tuple[int, dict[str, Any]]], Notation]:
    name, rows = display_name(str(path)), []
    with open_source(path, _is_header) as records:
        for line, item in records.items:
            if not isinstance(item, dict):
                remedy = 'Write each as {"set": ..., "id": ..., "my_metric": ...}'
                raise InputError(f"{reprlib.repr(item)} is not a row", remedy=remedy, path=name, line=line)
            rows.append((line, {plain_name(k) if plain_name(k) in _KEYS else k: value for k, value in item.items()}))
        notation = Notation(decimal_comma=bool(records.table and records.table.decimal_comma))
    if not rows:
        raise InputError("has no rows", remedy=_EXPORT, path=name)
    if not any("id" in row for _, row in rows):
        raise InputError("has no column named id, by which scores are joined to rows", remedy=_EXPORT, path=name)
    return rows, notation


def _is_header(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and "id" in map(plain_name, cells)


def _key(record: Mapping[str, Any], set_names: Sequence[str]) -> tuple[str, str]:
    set_name, row_id = as_name(record.get("set"), "set"), as_id(record.get("id"))
    if row_id is None or not (set_name or len(set_names) == 1):
        raise InputError(f"the row has no {'id' if row_id is None else 'set'}", remedy=_EXPORT)
    return set_name or set_names[0], str(row_id)


def _in_order(found: Mapping[tuple[str, str], list[float]], data: RatedSet, ignored: set[str], path: str) -> Floats:
    ids = [str(example.id) for example in data.examples]
    if len(set(ids)) < len(ids):
        raise InputError("two rows have the same id", remedy="Give each its own, to join scores by", path=data.name)
    if missing := [row_id for row_id in ids if (data.name, row_id) not in found]:
        cause = f"lacks {len(missing):,} of the {len(ids):,} rows of {data.name}, first the id {missing[0]!r}"
        if unknown := sorted(ignored - set(RATED_SETS)):
            cause += f"; it has rows of a set called {unknown[0]!r}"
        remedy = "Give every row (an empty score is allowed), or name only the sets that the file has"
        raise InputError(cause, remedy=remedy, path=path)
    return np.array([found[data.name, row_id] for row_id in ids])


def _number(value: object, column: str, notation: Notation) -> float:
    try:
        (number,) = as_ratings([value], notation) or (np.nan,)
    except ValueError:
        cause = f"the {column} score {reprlib.repr(value)} is not one number"
        raise InputError(cause, remedy="Write a number such as 0.25, or leave it empty") from None
    return number


def _no_such_column(column: str, present: Sequence[str], path: str, otherwise: str = "") -> InputError:
    cause = f"has no scores named {column!r}; it has {_listing(present)}"
    return InputError(cause, remedy=f"Check --score_column{otherwise}", path=path)


def _listing(columns: Sequence[str]) -> str:
    return f"the further columns {', '.join(map(repr, columns[:20]))}" if columns else "no further columns"
