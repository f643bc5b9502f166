"""Writes score files of any size in constant memory, whole or not at all."""

import csv
import gzip
import json
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING

from dialogentail.errors import InputError
from dialogentail.io.files import StrPath, atomic_path, format_suffix, writing_to
from dialogentail.io.score_cells import Record, marks, to_json, to_spreadsheet

if TYPE_CHECKING:
    import pandas as pd

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_TEXT_SUFFIXES = (".jsonl", ".ndjson", ".json", *_DELIMITERS)
_BYTE_ORDER_MARK = "\ufeff"


def write_scores(table: "pd.DataFrame", path: StrPath) -> None:
    """Write a score table with the signatures in its ``attrs``, in the format that the suffix names."""
    columns = [str(column) for column in table.columns]
    cells = table.astype(object).where(table.notna(), None)
    records = (dict(zip(columns, row, strict=True)) for row in cells.itertuples(index=False, name=None))
    write_records(records, path, columns=columns, signatures=table.attrs.get("signatures", {}))


def write_records(
    records: Iterable[Record], path: StrPath, *, columns: Sequence[str], signatures: Mapping[str, str]
) -> None:
    """Write `records` as they come. `columns` heads the file if there are none.

    A path that cannot be written is refused before the first record is asked for.
    """
    target = Path(path).expanduser()
    suffix, compressed = score_format(target)
    ending = marks(signatures)
    # A table's columns are known only after its last row. The spool has no name, so a kill leaves nothing behind.
    with writing_to(path), _spool_beside(target) as spool:
        seen: dict[str, None] = {}
        only_ascii = True
        for record in records:
            line = to_json(record | ending)
            spool.write(f"{line}\n")
            seen |= dict.fromkeys(record)
            only_ascii &= line.isascii()
        header = list((seen or dict.fromkeys(columns)) | ending)
        spool.seek(0)
        with atomic_path(path) as scratch:
            if suffix == ".parquet":
                from dialogentail.scores.files.parquet import write_parquet

                write_parquet(spool, header, scratch)
                return
            with (gzip.open if compressed else open)(scratch, "wt", encoding="utf-8", newline="") as stream:
                if suffix in _DELIMITERS:
                    # Without the mark, Excel reads UTF-8 in the local code page.
                    stream.write("" if only_ascii else _BYTE_ORDER_MARK)
                    _write_table(spool, header, stream, _DELIMITERS[suffix])
                elif suffix == ".json":
                    stream.write("[")
                    stream.writelines(f"{',' if number else ''}\n{line[:-1]}" for number, line in enumerate(spool))
                    stream.write("\n]\n")
                else:
                    shutil.copyfileobj(spool, stream)


def score_format(path: Path) -> tuple[str, bool]:
    """The suffix that names the format of the score file `path`, and whether it is gzipped."""
    name = path.name.lower()
    suffix, compressed = format_suffix(name), name.endswith(".gz")
    if path.is_dir():
        raise InputError("is a folder", remedy="Name a file, such as scores.jsonl", path=path)
    if suffix not in _TEXT_SUFFIXES and not name.endswith(".parquet"):
        remedy = "End it in .parquet, or in .jsonl, .json, .csv or .tsv with or without .gz"
        raise InputError("the name does not say which format to write", remedy=remedy, path=path)
    return suffix, compressed


def _spool_beside(path: Path) -> IO[str]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace", newline="\n", dir=path.parent)
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror})", remedy="Choose another folder", path=path) from error


def _write_table(spool: IO[str], header: Sequence[str], stream: IO[str], delimiter: str) -> None:
    # Text is always quoted, so a spreadsheet that splits at semicolons cannot find a formula inside a reply.
    writer = csv.writer(stream, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(to_spreadsheet, header))
    for record in map(json.loads, spool):
        writer.writerow(to_spreadsheet(record.get(column)) for column in header)
