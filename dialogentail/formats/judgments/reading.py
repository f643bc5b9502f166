"""Judgments from a pickle, a table or JSON."""

import re
import reprlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.formats.bad_rows import BadRows
from dialogentail.formats.columns import SYNONYMS, Columns, match_columns
from dialogentail.formats.files import StrPath, display_name, format_suffix, open_binary, read_whole
from dialogentail.formats.judgments.joining import Judgment, join_ratings
from dialogentail.formats.judgments.pickles import load_plain_pickle, looks_like_pickle
from dialogentail.formats.records import open_records
from dialogentail.formats.values import Notation, as_id, as_name, as_ratings

_SYNONYMS = {
    "system": (*SYNONYMS["system"], "method generator_type"),
    "index": ("sample_index sample sample_id", "index idx i item"),
    "id": SYNONYMS["id"],
    "rating": SYNONYMS["rating"],
    "rater": ("rater rater_id annotator annotator_id judge worker worker_id",),
}
_PADDED_NUMBER = re.compile(r"^\s*0{0,15}(\d+)(\.0*)?\s*$")
_REMEDY = "Give each a system, an index and a rating, under those names in a table"


def read_judgments(path: StrPath) -> list[Judgment]:
    """The judgments of a file, in its order."""
    name = display_name(path)
    bad_rows = BadRows(name)
    with open_binary(path) as stream:
        if format_suffix(name) in (".pkl", ".pickle") or looks_like_pickle(stream.peek()):
            return _pickled(load_plain_pickle(read_whole(stream, name), name), name)
        with open_records(stream, bad_rows, _is_header) as records:
            table, judgments = records.table, []
            notation = Notation(decimal_comma=bool(table and table.decimal_comma))
            for line, item in records.items:
                try:
                    judgments.append(_judgment(item, notation, line))
                except InputError as error:
                    bad_rows.report(error, line)
    return judgments


def _is_header(cells: Sequence[str]) -> bool:
    try:
        return not _lacking(_columns(tuple(cells)))
    except InputError:
        return True  # an ambiguous header is still the header, and is reported with the first row


@lru_cache(maxsize=256)
def _columns(names: tuple[str, ...]) -> Columns:
    return match_columns(names, _SYNONYMS, {}, _SYNONYMS)


def _lacking(columns: Columns) -> str | None:
    if "rating" not in columns:
        return "rating"
    return None if "index" in columns or "id" in columns else "index"


def _pickled(items: Any, name: str) -> list[Judgment]:
    if not isinstance(items, list | tuple):
        raise InputError(f"the pickle holds {reprlib.repr(items)}, not a list", remedy=_REMEDY, path=name)
    judgments = []
    for number, item in enumerate(items, start=1):
        try:
            judgment = _judgment(item, Notation())
        except InputError as error:
            raise InputError(f"in item {number}, {error.cause}", remedy=error.remedy, path=name) from None
        with suppress(UnicodeError):  # Python 2's strings are bytes, which were read as Latin-1
            judgment = replace(judgment, system=judgment.system and judgment.system.encode("latin-1").decode())
        judgments.append(judgment)
    return judgments


def _judgment(item: Any, notation: Notation, line: int | None = None) -> Judgment:
    if isinstance(item, list | tuple) and len(item) == 3:
        item = dict(zip(("system", "index", "rating"), item, strict=True))
    if not isinstance(item, dict):
        raise InputError(f"{reprlib.repr(item)} is not (system, index, rating)", remedy=_REMEDY)
    try:
        columns = _columns(tuple(item))
    except InputError as error:
        raise InputError(error.cause, remedy="Rename or remove one") from None
    if lacking := _lacking(columns):
        raise InputError(f"found no {lacking} among {reprlib.repr(list(item))}", remedy=_REMEDY)
    by_id = "index" not in columns
    stated = columns.value(item, "id" if by_id else "index")
    if isinstance(stated, str) and not by_id:
        stated = _PADDED_NUMBER.sub(r"\1", stated)
    index = as_id(stated)
    if index is None or not (by_id or isinstance(index, int)):
        raise InputError(f"the index {reprlib.repr(stated)} is not a whole number", remedy="Count from 0 or from 1")
    return Judgment(
        system=as_name(columns.value(item, "system"), "system") or None,
        index=index,
        ratings=as_ratings(columns.values(item, "rating"), notation),
        rater=as_name(columns.value(item, "rater"), "rater"),
        by_id=by_id,
        line=line,
    )


def join_judgments(examples: Iterable[Example], path: StrPath) -> list[Example]:
    """`examples` with the ratings in the file at `path` in place of their own."""
    return join_ratings(list(examples), read_judgments(path), display_name(path))
