"""JSON lines to Parquet, with each column's type taken from all of its values."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from dialogentail.io.score_cells import to_json

_CHARACTERS_PER_GROUP = 2**21  # not a number of rows, since one row can hold a whole long chat
_TURN = pa.struct([("role", pa.string()), ("content", pa.string())])
# A column takes the first type that covers every kind of value in it; failing that, it is text.
_TYPES = [
    (set(), pa.float64()),
    ({"int"}, pa.int64()),
    ({"int", "float"}, pa.float64()),
    ({"bool"}, pa.bool_()),
    ({"empty list", "texts"}, pa.list_(pa.string())),
    ({"empty list", "turns"}, pa.list_(_TURN)),
]


def write_parquet(lines: IO[str], columns: Sequence[str], path: Path) -> None:
    kinds: dict[str, set[str]] = {column: set() for column in columns}
    for record in map(json.loads, lines):
        for column, value in record.items():
            if value is not None:
                kinds[column].add(_kind(value))
    schema = pa.schema(
        (column, next((arrow for covered, arrow in _TYPES if found <= covered), pa.string()))
        for column, found in kinds.items()
    )
    lines.seek(0)
    with pq.ParquetWriter(path, schema) as writer:
        while records := [json.loads(line) for line in lines.readlines(_CHARACTERS_PER_GROUP)]:
            arrays = [_array([record.get(field.name) for record in records], field.type) for field in schema]
            writer.write_table(pa.table(arrays, schema=schema))


def _kind(value: object) -> str:
    match value:
        case []:
            return "empty list"
        case list() if all(isinstance(item, str) for item in value):
            return "texts"
        case list() if all(map(_is_turn, value)):
            return "turns"
        case int() if not -(2**63) <= value < 2**63:
            return "huge int"
    return type(value).__name__


def _is_turn(item: object) -> bool:
    match item:
        case {"role": str() | None, "content": str(), **others}:
            return not others
    return False


def _array(values: list[Any], arrow_type: pa.DataType) -> pa.Array:
    if arrow_type == pa.string():
        values = [value if value is None or isinstance(value, str) else to_json(value) for value in values]
    elif arrow_type == pa.float64():
        values = [None if value is None else float(value) for value in values]
    return pa.array(values, arrow_type)
