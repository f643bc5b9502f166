"""Rebuild units from arcs between tokens. The arcs do not say what a head is within its unit, so that is guessed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from dialogentail.scorers.ucca.graph import TERMINAL, Edge, Kind, Node, Passage


class Arc(NamedTuple):
    head: int  # a token's position, or 0 for the root
    dependent: int
    label: str


def add_units(passage: Passage, arcs: Sequence[Arc]) -> None:
    """Give units to a passage that has only tokens. A token's first arc is primary, and its others are remote."""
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
