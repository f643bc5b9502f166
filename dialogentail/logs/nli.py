"""Entailment pairs as InferConvAI, SNLI, MultiNLI and Dialogue NLI publish them."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

from dialogentail.dialogue import LABELS, Label, NliPair
from dialogentail.errors import InputError
from dialogentail.io.archive import unpacked
from dialogentail.io.files import (
    BadRows,
    StrPath,
    atomic_path,
    decode_head,
    decoded,
    display_name,
    numbered_lines,
    open_binary,
)
from dialogentail.io.records import open_records
from dialogentail.logs.columns import plain_name
from dialogentail.logs.credentials import brief

logger = logging.getLogger(__name__)

_PARSES = ("sentence1_binary_parse", "sentence2_binary_parse", "sentence1_parse", "sentence2_parse")
_TSV_HEADER = ("index", "promptID", "pairID", "genre", *_PARSES, "sentence1", "sentence2", "label1", "gold_label")
_COLUMNS = {
    "premise": ("sentence1", "premise", "prem"),
    "hypothesis": ("sentence2", "hypothesis", "hyp"),
    "label": ("gold_label", "label"),
    "id": ("pairID", "id"),
    "genre": ("genre",),
}
_LABELS: dict[str, Label] = {label: label for label in LABELS} | {"positive": "entailment", "negative": "contradiction"}
_NO_MAJORITY = "-"
_MEMBER_WORDS = {"train": {"train", "training"}, "validation": {"valid", "validation", "val", "dev"}, "test": {"test"}}


def read_nli_pairs(path: StrPath, split: str = "train") -> list[NliPair]:
    """The pairs in a table, JSON lines or a JSON list, gzipped or not, or in a tar archive's member for `split`.

    Rows labelled ``-``, on which SNLI's annotators did not agree, are skipped with a notice.
    """
    if Path(path).name.lower().endswith((".tar", ".tar.gz", ".tgz")):
        pairs, skipped = _read_member(path, split)
    else:
        pairs, skipped = _read_file(path)
    if skipped:
        logger.info("%s: skipped %d %s labelled '-'.", path, skipped, "row" if skipped == 1 else "rows")
    return pairs


def write_nli_pairs(pairs: Iterable[NliPair], tsv_path: StrPath, jsonl_path: StrPath) -> None:
    """Write InferConvAI's TSV and JSON lines. The TSV has no quoting, so TABs and line ends in a text become spaces."""
    encode = json.JSONEncoder(ensure_ascii=False).encode
    with (
        atomic_path(tsv_path) as tsv_scratch,
        atomic_path(jsonl_path) as jsonl_scratch,
        tsv_scratch.open("w", encoding="utf-8", newline="\n") as tsv,
        jsonl_scratch.open("w", encoding="utf-8", newline="\n") as jsonl,
    ):
        tsv.write("\t".join(_TSV_HEADER) + "\n")
        for index, pair in enumerate(pairs):
            name, genre = _one_line(pair.id or str(index)), _one_line(pair.genre)
            premise, hypothesis, label = _one_line(pair.premise), _one_line(pair.hypothesis), pair.label
            tsv.write(f"{index}\t{index}\t{name}\t{genre}\t()\t()\t()\t()\t{premise}\t{hypothesis}\t{label}\t{label}\n")
            jsonl.write(
                f'{{"pairID": {encode(name)}, "genre": {encode(genre)}, "gold_label": "{label}", '
                f'"sentence1": {encode(premise)}, "sentence2": {encode(hypothesis)}}}\n'
            )


def _one_line(text: str) -> str:
    return text if text.isprintable() else " ".join(text.split())


def _read_member(path: StrPath, split: str) -> tuple[list[NliPair], int]:
    def wanted(name: str) -> bool:
        file_name = PurePosixPath(name).name.lower()
        # Archives made on macOS hold a hidden twin of each file.
        return not file_name.startswith(".") and not _MEMBER_WORDS[split].isdisjoint(re.split("[^a-z]", file_name))

    with unpacked(path, wanted) as members:
        # The same pairs may come in two layouts, as in SNLI.
        if len({PurePosixPath(name).with_suffix("") for name in members}) != 1:
            found = f"several {split} files ({', '.join(members)})" if members else f"no file named for {split}"
            raise InputError(f"the archive has {found}", remedy="Unpack it, and name the file to read", path=path)
        name = min(members)
        try:
            return _read_file(members[name])
        except InputError as error:
            error.path = f"{path}/{name}"
            raise


def _read_file(path: StrPath) -> tuple[list[NliPair], int]:
    pairs, skipped = [], 0
    # A premise comes with several hypotheses, so one copy of it is kept.
    shared: dict[str, str] = {}
    for line, record in _records(path):
        try:
            keys = _keys(tuple(record) if isinstance(record, dict) else ())
            written = _text(record[keys["label"]], "label").lower()
            if written == _NO_MAJORITY:
                skipped += 1
                continue
            if written not in _LABELS:
                raise InputError(f"{brief(written)} is not a label", remedy=f"Use one of {', '.join(LABELS)}")
            premise = _text(record[keys["premise"]], "premise")
            hypothesis = _text(record[keys["hypothesis"]], "hypothesis")
        except InputError as error:
            raise InputError(error.cause, remedy=error.remedy, path=display_name(path), line=line) from None
        name, genre = str(record.get(keys.get("id"), "")), str(record.get(keys.get("genre"), "dialogue"))
        premise, genre = shared.setdefault(premise, premise), shared.setdefault(genre, genre)
        pairs.append(NliPair(premise, hypothesis, _LABELS[written], name, genre))
    return pairs, skipped


@lru_cache(maxsize=64)
def _keys(names: tuple[str, ...]) -> dict[str, str]:
    """What a record with these keys calls each field."""
    spelled = {plain_name(name): name for name in names}
    keys = {}
    for field, synonyms in _COLUMNS.items():
        if found := [spelled[name] for name in map(plain_name, synonyms) if name in spelled]:
            keys[field] = found[0]
        elif field not in ("id", "genre"):
            raise InputError(f"there is no {field}", remedy=f"Name its column or field {' or '.join(synonyms)}")
    return keys


def _text(value: object, field: str) -> str:
    if not isinstance(value, str):
        remedy = f"Name each label: {', '.join(LABELS)}" if field == "label" else "Write it in quotes"
        raise InputError(f"the {field} is {brief(value)}, not text", remedy=remedy)
    return value.strip()


def _records(path: StrPath) -> Iterator[tuple[int, Any]]:
    name = display_name(path)
    with open_binary(path) as stream:
        if f"\t{_PARSES[0]}\t" in decode_head(stream.peek()).lstrip().partition("\n")[0]:
            with decoded(stream, name) as text:
                yield from _unquoted_rows(numbered_lines(text, name), name)
        else:
            with open_records(stream, BadRows(name), _is_header) as records:
                if (table := records.table) and table.header and not _is_header(table.header):
                    remedy = "Start a table with a header such as sentence1, sentence2, gold_label"
                    raise InputError("no column holds hypotheses", remedy=remedy, path=name, line=table.header_line)
                yield from records.items


def _is_header(cells: Sequence[str]) -> bool:
    return any(plain_name(cell) in _COLUMNS["hypothesis"] for cell in cells)


def _unquoted_rows(lines: Iterable[tuple[int, str]], name: str) -> Iterator[tuple[int, dict[str, str]]]:
    """The TSV of SNLI, MultiNLI and InferConvAI, where a quotation mark is always text."""
    header: list[str] = []
    for number, line in lines:
        cells = line.split("\t")
        if not line.strip() or cells == header:
            continue
        if not header:
            header = cells
        elif len(cells) == len(header):
            yield number, dict(zip(header, cells, strict=True))
        else:
            cause = f"the header has {len(header)} cells, this row {len(cells)}"
            raise InputError(cause, remedy="Write one pair a line, with no TAB inside a cell", path=name, line=number)
