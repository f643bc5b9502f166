"""The CoNLL and SDP forms: a token a line, with a blank line between passages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from dialogentail.errors import InputError
from dialogentail.formats.files import read_lines
from dialogentail.scorers.ucca.formats.checks import check_length
from dialogentail.scorers.ucca.formats.dependencies import Arc, add_units
from dialogentail.scorers.ucca.graph import TOKEN_KINDS, Kind, Passage

_ID_COMMENT = re.compile(r"#\s*sent_id\s*=\s*(.+)|#(\d+)")
_CONLL_COLUMNS = 8  # up to the label; the last two are not read
_SDP_COLUMNS = 7  # before the predicates' own


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    path: Path
    line: int

    def error(self, cause: str, remedy: str) -> InputError:
        return InputError(cause, remedy=remedy, path=self.path, line=self.line)


def read_conll(path: Path) -> list[Passage]:
    return [_from_conll(passage, rows) for passage, rows in _blocks(path, _CONLL_COLUMNS)]


def read_sdp(path: Path) -> list[Passage]:
    return [_from_sdp(passage, rows) for passage, rows in _blocks(path, _SDP_COLUMNS)]


def _from_conll(passage: Passage, rows: list[_Row]) -> Passage:
    for _, same_token in groupby(rows, key=lambda row: row.cells[:2]):
        _add_token(passage, next(same_token))
    heads = {str(position): position for position in (0, *passage.tokens)}
    arcs = []
    for row in rows:
        position, head, label = row.cells[0], row.cells[6], row.cells[7]
        if head == label == "_":
            continue
        if head not in heads:
            raise row.error(f"the head is {head!r}", f"Column 7 takes 0 or a position up to {len(passage.tokens)}")
        arcs.append(_arc(row, heads[head], int(position), label))
    add_units(passage, arcs)
    return passage


def _from_sdp(passage: Passage, rows: list[_Row]) -> Passage:
    for row in rows:
        _add_token(passage, row)
        if row.cells[5] not in ("+", "-"):
            raise row.error(f"column 6 is {row.cells[5]!r}", "Write + for a predicate and - for any other token")
    predicates = [position for position, row in enumerate(rows, start=1) if row.cells[5] == "+"]
    arcs = []
    for position, row in enumerate(rows, start=1):
        labels = row.cells[_SDP_COLUMNS:]
        if len(labels) != len(predicates):
            cause = f"the number of label columns is {len(labels)}, but that of predicates is {len(predicates)}"
            raise row.error(cause, "Give each token one label or _ for each + in column 6")
        labelled = [(head, label) for head, label in zip(predicates, labels, strict=True) if label != "_"]
        labelled.sort(key=lambda arc: arc[1].endswith("*"))
        arcs += [_arc(row, head, position, label) for head, label in labelled]
    add_units(passage, arcs)
    return passage


def _add_token(passage: Passage, row: _Row) -> None:
    position, text, _, kind = row.cells[:4]
    if position != str(len(passage.tokens) + 1):
        cause = f"the position is {position!r} where {len(passage.tokens) + 1} should follow"
        raise row.error(cause, "Number the tokens from 1, and put a blank line between passages only")
    if kind not in TOKEN_KINDS:
        raise row.error(f"column 4 is {kind!r}", "A UCCA parse has Word or Punctuation there")
    check_length(int(position), passage.path, row.line)
    passage.add_token(Kind(kind), text)


def _arc(row: _Row, head: int, dependent: int, label: str) -> Arc:
    if (name := label.removesuffix("*")) in ("", "_"):
        raise row.error("an arc has no label", "Write its category, such as A")
    return Arc(head, dependent, name)


def _blocks(path: Path, min_columns: int) -> Iterator[tuple[Passage, list[_Row]]]:
    """For each run of token lines, a passage that is still empty and those lines."""
    passage_id = ""
    for _, lines in groupby(read_lines(path), key=lambda line: not line[1].strip()):
        rows = []
        for number, line in lines:
            if comment := _ID_COMMENT.fullmatch(text := line.strip()):
                passage_id = comment[1] or comment[2]
            elif text and not text.startswith("#"):
                rows.append(row := _Row([cell.strip() for cell in text.split("\t")], path, number))
                if len(row.cells) < min_columns:
                    cause = f"the line has {len(row.cells)} of at least {min_columns} columns"
                    raise row.error(cause, "Separate the columns by tabs, and begin comments with #")
        if rows:
            yield Passage(passage_id, str(path)), rows
            passage_id = ""
