"""The CoNLL and SDP forms: a token a line, with a blank line between passages, and units rebuilt from the arcs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from dialogentail.errors import InputError
from dialogentail.io.files import read_lines
from dialogentail.scorers.ucca.graph import TERMINAL, TOKEN_KINDS, Edge, Kind, Node, Passage, check_length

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


class Arc(NamedTuple):
    head: int  # a token's position, or 0 for the root
    dependent: int
    label: str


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
    _add_units(passage, arcs)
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
    _add_units(passage, arcs)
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


def _add_units(passage: Passage, arcs: Sequence[Arc]) -> None:
    """Give units to a passage that has only tokens. A token's first arc is primary, and its others are remote.

    The arcs do not say what a head is within its unit, so that is guessed.
    """
    incoming: dict[int, list[Arc]] = {position: [] for position in passage.tokens}
    dependents_labels: defaultdict[int, set[str]] = defaultdict(set)
    for arc in arcs:
        incoming[arc.dependent].append(arc)
        if arc.label != TERMINAL and passage.tokens[arc.dependent].kind is Kind.WORD:
            dependents_labels[arc.head].add(arc.label)

    units = {0: passage.root}  # what each token heads
    holders: dict[int, Node] = {}  # the unit directly above each token
    for position in _heads_first(incoming):
        token = passage.tokens[position]
        kind = Kind.ORDINARY_UNIT if token.kind is Kind.WORD else Kind.PUNCTUATION_UNIT
        first = next(iter(incoming[position]), None)
        if first and first.label == TERMINAL:
            holders[position] = holders.get(first.head, passage.root)
        elif labels := dependents_labels[position]:
            if first:
                units[position] = passage.add_unit(units.get(first.head, passage.root), first.label)
            holders[position] = passage.add_unit(units.get(position, passage.root), _head_label(labels), kind=kind)
        elif first:
            parent = units.get(first.head, passage.root)
            holders[position] = units[position] = passage.add_unit(parent, first.label, kind=kind)
        if position in holders:
            Edge(holders[position], token, (TERMINAL,)).attach()

    for arc in (arc for token_arcs in incoming.values() for arc in token_arcs[1:]):
        if arc.dependent in units:
            _add_remote(units.get(arc.head, passage.root), units[arc.dependent], arc.label)


def _head_label(dependents_labels: set[str]) -> str:
    if "H" in dependents_labels:
        return "H"
    return "P" if dependents_labels & {"A", "D"} else "C"


def _add_remote(source: Node, child: Node, label: str) -> None:
    if all(edge.source is not source for edge in child.incoming) and child not in source.upward():
        Edge(source, child, (label,), remote=True).attach()


def _heads_first(incoming: dict[int, list[Arc]]) -> Iterator[int]:
    """The positions, level by level. Where arcs form a cycle, its earliest token goes first."""
    heads = {position: {arc.head for arc in arcs} - {0} for position, arcs in incoming.items()}
    while True:
        sorter = TopologicalSorter(heads)
        try:
            sorter.prepare()
            break
        except CycleError as error:
            cycle = error.args[1]
            heads[min(cycle)].difference_update(cycle)
    while level := sorted(sorter.get_ready()):
        yield from level
        sorter.done(*level)
