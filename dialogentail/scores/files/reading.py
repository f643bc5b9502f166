"""Reads score files back, even after a spreadsheet has saved them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from dialogentail.errors import InputError, located
from dialogentail.io.files import StrPath, display_name
from dialogentail.io.json_files import parse_json
from dialogentail.io.score_cells import (
    ENDS_IN_CALL,
    FORMAT,
    FORMAT_COLUMN,
    MODEL_LABELLED,
    MODEL_LABELLED_RATING,
    NEVER_REPLIED,
    SHORTENED,
    SIGNATURE_SUFFIX,
    UNANSWERED_TURN,
    Record,
    from_spreadsheet,
    is_signature,
)
from dialogentail.logs.in_memory import Input, open_source
from dialogentail.logs.values import Notation, as_id, as_name, as_ratings
from dialogentail.scores.signatures import meaning

if TYPE_CHECKING:
    import pandas as pd

_OWN_COLUMNS = ("id", "system", "conversation_id", "response", "history", UNANSWERED_TURN, NEVER_REPLIED, FORMAT_COLUMN)
_LAST_OF_FORMAT_1 = "|dialogentail:0.1.0"
_JSON_COLUMNS = ("history", "references", "persona", "sources", "generation")
_TEXT_ENDINGS = ("consistency_turn", "_quote", "_reason", "_explanation", "_language")


@dataclass
class Marks:
    """What the rows read so far say of themselves: each metric's signature, and the oldest format among them."""

    signatures: dict[str, str] = field(default_factory=dict)
    format: int = FORMAT


def read_scores(path: StrPath) -> "pd.DataFrame":
    """The table in a score file. ``attrs["signatures"]`` maps each metric to its signature.

    A file that mixes two signatures of one metric is refused, since a mean over it would mean nothing.
    """
    import pandas as pd

    marks = Marks()
    table = pd.DataFrame(list(read_rows(path, marks))).astype(dict.fromkeys(marks.signatures, float))
    table.attrs["signatures"] = marks.signatures
    return table


def read_rows(path: Input, marks: Marks) -> Iterator[Record]:
    """The rows of a score file, one at a time. `marks` fills as they pass."""
    with _open(path) as (items, notation):
        for line, item in items:
            with located(display_name(str(path)), line):
                row = _row(item, notation, marks)
            yield row


def first_record(path: Input) -> Record:
    """The first row of a table or of JSON records; empty if the file holds neither."""
    with suppress(InputError), _open(path) as (items, _):
        _, item = next(items, (0, None))
        return item if isinstance(item, dict) else {}
    return {}


def as_score(cell: object, column: str, notation: Notation) -> float | None:
    if isinstance(cell, float) and math.isfinite(cell):
        return cell
    try:
        (score,) = as_ratings([cell], notation) or (None,)
    except ValueError:
        raise InputError(f"the {column} {cell!r} is not a number", remedy="Write one, or leave it empty") from None
    return score


@contextmanager
def _open(path: Input) -> Iterator[tuple[Iterator[tuple[int, object]], Notation]]:
    with open_source(path, _is_header) as records:
        if (table := records.table) is None:
            yield records.items, Notation()
        else:
            names = _our_spellings(table.header)
            items = ((line, {names.get(name, name): cell for name, cell in row.items()}) for line, row in table.rows)
            yield items, Notation(table.textual, table.decimal_comma)


def _our_spellings(header: Sequence[str]) -> dict[str, str]:
    """Our columns that were retyped, as in ``Conversation ID``. The user's own keep their names."""
    plain = {name: _snake_case(name) for name in header}
    signed = [name for name in plain.values() if name.endswith(SIGNATURE_SUFFIX)]
    ours = {*_OWN_COLUMNS, *signed, *(name.removesuffix(SIGNATURE_SUFFIX) for name in signed)}
    return {name: spelling for name, spelling in plain.items() if spelling in ours and spelling not in header}


def _snake_case(name: str) -> str:
    return "_".join(name.lower().split())


def _is_header(cells: Sequence[str]) -> bool:
    return any(_snake_case(cell) in (FORMAT_COLUMN, "conversation_id") for cell in cells)


def _row(item: object, notation: Notation, marks: Marks) -> Record:
    signatures = marks.signatures
    if not isinstance(item, dict):
        raise InputError("this is not a row of scores", remedy="Name a file that `dialogentail score` wrote")
    row = {from_spreadsheet(name): _cell(name, cell) for name, cell in item.items()} if notation.lists_as_text else item
    version = as_score(row.pop(FORMAT_COLUMN, None), FORMAT_COLUMN, notation)
    if version and version > FORMAT:
        cause = f"is in score format {version:g}, and this version reads up to {FORMAT}"
        raise InputError(cause, remedy="Upgrade dialogentail")
    for column in [column for column, cell in row.items() if is_signature(column, cell)]:
        metric = column.removesuffix(SIGNATURE_SUFFIX)
        if metric not in row:
            continue
        signature = str(row.pop(column)).strip()
        if version == 1 or (version is None and signature.endswith(_LAST_OF_FORMAT_1)):  # a DataFrame has no version
            marks.format = 1
        if signature != signatures.setdefault(metric, signature) and meaning(signature) != meaning(signatures[metric]):
            cause = f"the signatures of {metric} differ: {signature} here, but {signatures[metric]} above"
            raise InputError(cause, remedy="Score all rows with the same model and settings")
    for metric in signatures.keys() & row.keys():
        row[metric] = as_score(row[metric], metric, notation)
    if notation.lists_as_text:
        _restore_numbers(
            row,
            ("rating", MODEL_LABELLED_RATING, "turn", UNANSWERED_TURN, ENDS_IN_CALL, SHORTENED, *signatures),
            notation,
        )
    if MODEL_LABELLED_RATING in row and "rating" not in row:
        row |= {"rating": row[MODEL_LABELLED_RATING], MODEL_LABELLED: True}
    if "id" in row:
        row["id"] = as_id(row["id"])
    for column in row.keys() & {"system", "conversation_id"}:
        row[column] = as_name(row[column], column) or None
    return row


def _cell(column: str, text: str) -> object:
    if column in _JSON_COLUMNS and text.startswith(("[", "{")):
        with suppress(InputError):
            return parse_json(text)
    return from_spreadsheet(text) if text or column == "response" else None


def _restore_numbers(row: Record, prefixes: tuple[str, ...], notation: Notation) -> None:
    for column, cell in row.items():
        if column.startswith(prefixes) and not column.endswith(_TEXT_ENDINGS) and isinstance(cell, str):
            with suppress(InputError):
                row[column] = int(cell) if cell.isdecimal() and len(cell) < 19 else as_score(cell, column, notation)
